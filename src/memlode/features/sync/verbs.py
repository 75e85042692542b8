"""Syncing with a server: logging in and out, and one round at a time."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from filelock import FileLock

from memlode.core.store import Store
from memlode.features.sync import companion, ledger, login, pulling, rounds
from memlode.features.sync.line import Line
from memlode.features.sync.login import Login
from memlode.features.sync.rounds import OtherHub, Synced
from memlode.model.errors import InvalidInput, StoreError
from memlode.storage import links
from memlode.transport import BadKey, Transport, Unavailable, server_url


class Stopped(Exception):
    """The round was told to stop. The next one goes on from there."""


def login_for(
    store: Store, user: str, url: str | None, key: str | None, *, allow_http: bool = False
) -> Login:
    """What was given, with the rest from the login that is known. A key only goes to its own hub."""
    address = None if url is None else str(server_url(url, allow_http=allow_http))
    if address and key is not None:
        return Login(address, str(key).strip(), allow_http)
    if not (known := companion.of(store).login(store, user)):
        raise InvalidInput("sync needs a hub's URL and a key; give both, or run `memlode sync login URL`")
    if address not in (None, known.url):
        raise InvalidInput(f"the key that is known is for {known.url}; give one for {address}")
    return known if key is None else replace(known, key=str(key).strip())


def log_in(store: Store, user: str, given: Login, *, mix: bool = False) -> str:
    """Check the key and keep it, and return its user. It syncs nothing yet."""
    with _line(store, user, given) as line:
        rounds.greet(line, given.url, given.contact, mix=mix)
        login.save(store, user, given)
    companion.of(store).logins.pop(user, None)
    return str(line.ledger.user)


def log_out(store: Store, user: str) -> None:
    """Delete the key. The memories stay, and so does the note of which hub they belong with."""
    companion.of(store).logins.pop(user, None)
    login.path(store, user).unlink(missing_ok=True)


def sync(
    store: Store,
    user: str,
    given: Login,
    *,
    mix: bool = False,
    retry: bool = False,
    stop: threading.Event | None = None,
) -> Synced:
    """One round, after any that is running. With `stop` it raises TimeoutError rather than wait."""
    with _line(store, user, given, stop) as line:
        if retry:
            with line.write() as (account, notes):
                rounds.retry(account, notes)
        return rounds.run(line, given.url, given.contact, mix=mix)


def sync_with(store: Store, user: str, given: Login, *, mix: bool, retry: bool) -> Synced:
    """One round with a key that this process then keeps, unless it turns out to be a wrong one."""
    logins = companion.of(store).logins
    before, logins[user] = logins.get(user), given
    try:
        return sync(store, user, given, mix=mix, retry=retry)
    except (OtherHub, BadKey, InvalidInput):
        del logins[user]
        logins.update({user: before} if before else {})
        raise


def recover(store: Store, user: str, id: str) -> None:
    """Fetch the dropped memories whose id starts so. If there are none, the hub may have a new one."""
    digits = str(id).strip().strip("[]#").lower().replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{4,32}", digits):
        return
    with store.read(user) as account:
        dropped = [
            each
            for each in links.dropped_starting(account, digits[:8])
            if each.replace("-", "").startswith(digits)
        ]
    given = login_for(store, user, None, None) if dropped else companion.of(store).login(store, user)
    if not given:
        return
    with _line(store, user, given) as line:
        if line.ledger.contact != given.contact:
            rounds.greet(line, given.url, given.contact)
        if dropped:
            pulling.fetch(line, dropped)
        else:
            with suppress(Unavailable):  # the caller is about to say that there is no such memory
                pulling.pull(line)


@contextmanager
def _line(store: Store, user: str, given: Login, stop: threading.Event | None = None) -> Iterator[Line]:
    with ExitStack() as stack:
        transport = stack.enter_context(Transport(given.url, given.key, allow_http=given.allow_http))
        # The system's lock ends with its process, so a round that is killed holds up no other.
        lock = login.path(store, user, ".lock")
        try:
            lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock, timeout=0 if stop else -1))
        except TimeoutError:
            raise
        except OSError as error:
            raise StoreError(f"can't use {lock}: {error.strerror}") from error

        def call(name: str, request: dict[str, Any]) -> Any:
            if stop and stop.is_set():
                raise Stopped
            return transport.call("POST", f"/api/sync/{name}", request)

        yield Line(store, user, call, ledger.settings())
