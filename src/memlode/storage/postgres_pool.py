"""Reaching a PostgreSQL server: its URL, a pool that outlives restarts and forks, and its errors."""

import os
import re
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from memlode.model.errors import InvalidInput, StoreError
from memlode.storage.database import LOCK_TIMEOUT, Row

Raw = psycopg.Connection[Row]

_OWN_OPTIONS = {"schema": "memlode", "pool_size": "10"}
_OWN_OPTION = re.compile(rf"(?<=[?&])({'|'.join(_OWN_OPTIONS)})=([^&]*)&?")
_DEFAULTS = {
    "application_name": "memlode",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "tcp_user_timeout": "60000",
}
_SESSION = {
    "lock_timeout": f"{LOCK_TIMEOUT:.0f}s",
    "tcp_keepalives_idle": "30",  # so that a machine which vanishes lets go of its user's lock
    "tcp_keepalives_interval": "5",
    # Statements follow an index at any size, so each is planned once.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "random_page_cost": "1.1",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
}
_CONFIGURE = """
    SELECT set_config('search_path', concat_ws(', ', quote_ident($1),
               (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector')), false),
           set_config('synchronous_commit',
               replace(current_setting('synchronous_commit'), 'off', 'on'), false)
""" + "".join(f", set_config('{name}', '{value}', false)" for name, value in _SESSION.items())
_ADVICE: dict[type, str] = {
    errors.LockNotAvailable: "another process has kept it locked",
    errors.DiskFull: "the disk is full",
    errors.ReadOnlySqlTransaction: "the server is read-only",
}
_GLANCE = 0.25  # seconds between looks at why no connection has come


@dataclass(frozen=True, slots=True)
class Address:
    location: str  # with no password
    schema: str
    pool_size: int
    parameters: dict[str, Any] = field(repr=False)


def address(url: str) -> Address:
    own = _OWN_OPTIONS | {name: unquote(value) for name, value in _OWN_OPTION.findall(url)}
    given = {}
    with suppress(psycopg.Error, UnicodeError):  # its message quotes the URL
        given = _DEFAULTS | conninfo_to_dict(_OWN_OPTION.sub("", url).rstrip("?&"))
    user, host, port, name = (str(given.get(part, "")) for part in ("user", "host", "port", "dbname"))
    # A stray "@" means that part of a password was taken for something that messages show.
    if not given or "@" in host + port + name or "\0" in url:
        raise InvalidInput(
            "the URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE; "
            "check its options, and percent-encode any @, / or % in the password"
        )
    if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", own["schema"]):
        raise InvalidInput("the URL's schema must be a name of up to 63 small letters, digits and _")
    if not re.fullmatch(r"[1-9][0-9]{0,2}", own["pool_size"]):
        raise InvalidInput("the URL's pool_size must be a number from 1 to 999")
    location = f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{name}?schema={own['schema']}"
    return Address(location, own["schema"], int(own["pool_size"]), given | {"client_encoding": "utf8"})


class Pool:
    def __init__(self, address: Address) -> None:
        self.address = address
        self._options: dict[str, Any] = address.parameters | {
            "autocommit": True,
            "cursor_factory": psycopg.RawCursor,
        }
        self._connections: weakref.WeakSet[Raw] = weakref.WeakSet()
        self._pool: ConnectionPool[Raw] | None = None
        self._opening = threading.Lock()
        self._refused = threading.Event()  # the pool's last attempt to connect failed
        self._closed = False
        _pools.add(self)

    def connect(self) -> Raw:
        """A connection of the caller's own, with the server's settings."""
        raw = psycopg.connect(**self._options)
        self._connections.add(raw)
        return raw

    def take(self) -> Raw:
        """A connection, to be given back. The server may have dropped it since its last use."""
        deadline = time.monotonic() + LOCK_TIMEOUT
        while time.monotonic() < deadline:
            with suppress(PoolTimeout):
                return self._opened().getconn(_GLANCE)
            if self._refused.is_set():
                self.connect().close()  # raises the cause, which the pool keeps to itself
        raise StoreError(
            f"can't use {self.address.location}: no connection came free; raise pool_size in the URL"
        )

    def give_back(self, raw: Raw) -> None:
        if self._pool:
            self._pool.putconn(raw)

    def close(self) -> None:
        with self._opening:
            self._closed = True
        if self._pool:
            self._pool.close()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            advice = _ADVICE.get(type(error))
            cause = f"{advice} ({reason(error)})" if advice else reason(error)
            # Not chained: the driver's error can quote a row, and holds the connection's password.
            raise StoreError(f"can't use {self.address.location}: {cause}") from None

    def leave_to_parent(self) -> None:
        """After a fork: let go of the inherited sockets without a word on them, and start a new pool."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        for raw in self._connections:
            with suppress(psycopg.OperationalError):  # it was closed already
                os.dup2(nowhere, raw.fileno(), inheritable=False)
        os.close(nowhere)
        _inherited.append((self._pool, list(self._connections)))
        self._pool, self._connections = None, weakref.WeakSet()
        self._opening, self._refused = threading.Lock(), threading.Event()

    def _opened(self) -> ConnectionPool[Raw]:
        with self._opening:
            if self._closed:
                raise StoreError(f"{self.address.location} has been closed")
            if self._pool is None:
                # The callbacks don't hold `self`, so that dropping a store stops the pool's threads.
                schema, connections, refused = self.address.schema, self._connections, self._refused

                def welcome(raw: Raw) -> None:
                    connections.add(raw)
                    configure(raw, schema)
                    raw.prepare_threshold, raw.prepared_max = 0, 256
                    refused.clear()

                self._pool = ConnectionPool(
                    kwargs=self._options,
                    min_size=0,
                    max_size=self.address.pool_size,
                    configure=welcome,
                    reconnect_timeout=0,  # no backing off: each caller tries anew, so recovery is at once
                    reconnect_failed=lambda _: refused.set(),
                    num_workers=1,
                    name="memlode",
                    open=True,
                )
            return self._pool


def configure(raw: Raw, schema: str) -> None:
    raw.execute(_CONFIGURE, [schema])


def reason(error: psycopg.Error) -> str:
    """One line, without the detail in which the server quotes a row."""
    return error.diag.message_primary or str(error).partition("\n")[0]


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
_inherited: list[object] = []  # never finalised, because threads that are gone may hold their locks


def _after_fork() -> None:
    for pool in _pools:
        pool.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
