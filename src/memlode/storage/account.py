"""One user's part of the store, inside one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from memlode.storage.database import OWNER_SHIFT, Connection, Database
from memlode.storage.database import Model as Model

NOBODY = -1  # the owner of a user who has never written, which matches no row
_LOCK = (
    "UPDATE counters SET change = change WHERE owner = (SELECT owner FROM users WHERE name = ?) RETURNING 1"
)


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
        yield _read(sql, user)


@contextmanager
def writing(database: Database, user: str) -> Iterator[Account]:
    """The user's account, created if need be, with other writers to it kept waiting."""
    while True:
        with database.write() as sql:
            if not sql.run(_LOCK, user):
                _create(sql, user)  # in a transaction of its own, so that a long first write holds up nobody
                continue
            account = _read(sql, user)
            yield account
            sql.run(
                "UPDATE counters SET change = ?, passages = ?, pending = ? WHERE owner = ?",
                *(account.change, account.passages, account.pending, account.owner),
            )
            return


def users(sql: Connection) -> list[str]:
    return [name for (name,) in sql.run("SELECT name FROM users ORDER BY owner")]


def _read(sql: Connection, user: str) -> Account:
    [(owner, change, passages, pending, epoch, model, dimensions)] = sql.run(
        """SELECT c.owner, c.change, c.passages, c.pending, s.epoch, s.model, s.dimensions
           FROM store s LEFT JOIN counters c ON c.owner = (SELECT owner FROM users WHERE name = ?)""",
        user,
    )
    counters: tuple[int, int, int, int] = (owner, change, passages, pending)
    if owner is None:
        counters = (NOBODY, 0, 0, 0)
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
