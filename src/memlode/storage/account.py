"""One user's part of the store, inside one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

from memlode.storage.database import OWNER_SHIFT, Connection, Database
from memlode.storage.database import Model as Model

NOBODY = -1  # the owner of a user who has never written, which matches no row

# Each user's owner, as last seen. Naming it in a statement keeps that statement on one shard.
_owners: WeakKeyDictionary[Database, dict[str, int]] = WeakKeyDictionary()


@dataclass(slots=True)
class Account:
    sql: Connection
    user: str
    owner: int
    change: int  # the last number drawn
    passages: int
    pending: int
    epoch: str
    model: Model | None
    now: datetime

    @property
    def numbers(self) -> tuple[int, int]:
        """All of the owner's numbers are in this half-open range. Scans name it, to use SQLite's rowid."""
        return self.owner << OWNER_SHIFT, (self.owner + 1) << OWNER_SHIFT

    def next_number(self) -> int:
        self.change += 1
        return self.change


@contextmanager
def reading(database: Database, user: str) -> Iterator[Account]:
    with database.read() as sql:
        yield _find(database, sql, user, lock=False) or _nobody(sql, user)


@contextmanager
def writing(database: Database, user: str) -> Iterator[Account]:
    """The user's account, created if need be, with other writers to it kept waiting."""
    while True:
        with database.write() as sql:
            if not (account := _find(database, sql, user, lock=True)):
                _create(sql, user)  # in a transaction of its own, so that a long first write holds up nobody
                continue
            yield account
            sql.run(
                "UPDATE counters SET change = ?, passages = ?, pending = ? WHERE owner = ?",
                *(account.change, account.passages, account.pending, account.owner),
            )
            return


def users(sql: Connection) -> list[str]:
    return [name for (name,) in sql.run("SELECT name FROM users ORDER BY owner")]


def everyone(database: Database, sql: Connection) -> list[Account]:
    """Every user's account, to read in the caller's transaction."""
    return [account for user in users(sql) if (account := _find(database, sql, user, lock=False))]


def _find(database: Database, sql: Connection, user: str, *, lock: bool) -> Account | None:
    known = _owners.setdefault(database, {})
    if user in known and (account := _read(sql, user, known[user], lock=lock)):
        return account
    for (owner,) in sql.run("SELECT owner FROM users WHERE name = ?", user):
        known[user] = owner
        return _read(sql, user, owner, lock=lock)
    return None


def _read(sql: Connection, user: str, owner: int, *, lock: bool) -> Account | None:
    """None unless this is the user's owner: a restore may have given it to another."""
    if lock:
        sql.run("UPDATE counters SET change = change WHERE owner = ?", owner)
    for change, passages, pending, *store in sql.run(
        """SELECT c.change, c.passages, c.pending, s.epoch, s.model, s.dimensions
           FROM counters c CROSS JOIN users u CROSS JOIN store s
           WHERE c.owner = ? AND u.owner = c.owner AND u.name = ?""",
        *(owner, user),
    ):
        return _account(sql, user, (owner, change, passages, pending), store)
    return None


def _nobody(sql: Connection, user: str) -> Account:
    [store] = sql.run("SELECT epoch, model, dimensions FROM store")
    return _account(sql, user, (NOBODY, 0, 0, 0), store)


def _account(
    sql: Connection, user: str, counters: tuple[int, int, int, int], store: Sequence[Any]
) -> Account:
    epoch, model, dimensions = store
    return Account(sql, user, *counters, epoch, model and Model(model, dimensions), datetime.now(UTC))


def _create(sql: Connection, user: str) -> None:
    sql.run("UPDATE store SET format = format")  # takes turns with other new users, and a change of model
    sql.run(
        """INSERT INTO users (name, owner) VALUES (?, (SELECT coalesce(max(owner) + 1, 0) FROM users))
           ON CONFLICT DO NOTHING""",
        user,
    )
    sql.run(
        f"""INSERT INTO counters SELECT owner, owner << {OWNER_SHIFT}, 0, 0 FROM users WHERE name = ?
            ON CONFLICT DO NOTHING""",
        user,
    )
