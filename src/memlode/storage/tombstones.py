"""Carrying the record of forgotten captures and imports from one copy of a store to another."""

from typing import NamedTuple

from memlode.storage import changes, lookup
from memlode.storage.account import Account
from memlode.storage.changes import Reason


class Tombstone(NamedTuple):
    id: str
    origin: str
    place: int
    reason: Reason


def with_origins(account: Account) -> list[Tombstone]:
    """The tombstones that keep an item from coming back, unless the user has since let it back."""
    rows = account.sql.run(
        """SELECT id, origin, place, reason FROM tombstones t WHERE owner = ? AND origin IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM memories m WHERE m.owner = t.owner AND m.origin = t.origin)""",
        account.owner,
    )
    return list(map(Tombstone._make, rows))


def repeats(account: Account) -> list[str]:
    """The origins of messages that left no tombstone, because they only repeated a memory."""
    return [
        origin for (origin,) in account.sql.run("SELECT origin FROM repeats WHERE owner = ?", account.owner)
    ]


def honour(account: Account, tombstones: list[Tombstone]) -> None:
    """Erase what the tombstones name, and keep them."""
    for id, origin, place, reason in tombstones:
        named = lookup.where(account, "m.origin = ?", origin)
        named += lookup.by_id_prefix(account, id.replace("-", ""))
        if found := list({stored.number: stored for stored in named}.values()):
            changes.erase(account, found, reason)
        if not lookup.known_origins(account, [origin]):
            number = account.next_number()
            account.sql.run(
                "INSERT INTO tombstones VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(account.owner, number, number, id, origin, place, reason),
            )
