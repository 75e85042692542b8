"""The changes that can happen to a memory. Every write goes through one of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from memlode.model.records import Memory
from memlode.storage import encoding, history, passages
from memlode.storage.account import Account
from memlode.storage.encoding import Stored

# Only forgetting is final. The others let a later edit from another machine bring the memory back:
# "merged" is for one whose versions live on in another, and "dropped" for a copy that only the hub now keeps.
Reason = Literal["forgotten", "expired", "merged", "dropped"]

_LONG = 16_000  # characters
_WRITTEN = ("change", "shelf", "short", "fingerprint", "thread", *encoding.COLUMNS)
_INSERT = f"INSERT INTO memories ({', '.join(_WRITTEN)}, owner, number) VALUES (?, ?{', ?' * len(_WRITTEN)})"
_UPDATE = f"UPDATE memories SET {' = ?, '.join(_WRITTEN)} = ? WHERE owner = ? AND number = ?"


def insert(account: Account, memories: Iterable[Memory]) -> list[Stored]:
    added = [Stored(account.next_number(), memory) for memory in memories]
    account.sql.run_many(_INSERT, [_row(account, stored, change=stored.number) for stored in added])
    file(account, added)
    passages.add(account, added)
    return added


def replace(account: Account, before: Stored, memory: Memory) -> Stored:
    """Make `memory` the current version, and keep the one before."""
    history.keep(account, before, memory)
    return rewrite(account, before, memory)


def rewrite(account: Account, before: Stored, memory: Memory) -> Stored:
    """Make `memory` the current version. The caller sees to its history."""
    after = Stored(before.number, memory)
    if len(before.memory.content) > _LONG:
        # SQLite writes the new row before it frees the old one, which would grow the file by a whole copy.
        account.sql.run(
            "UPDATE memories SET content = '' WHERE owner = ? AND number = ?", account.owner, before.number
        )
    account.sql.run(_UPDATE, *_row(account, after, change=account.next_number()))
    _unfile(account, [before])
    file(account, [after])
    passages.revise(account, before.memory, after)
    return after


def erase(account: Account, memories: Sequence[Stored], reason: Reason) -> None:
    """Delete memories with their history, terms and vectors, and leave tombstones."""
    numbers = [stored.number for stored in memories]
    passages.delete(account, "memory", numbers, dict(memories))
    _unfile(account, memories)
    for table in ("versions", "conflicts", "receipts"):
        account.sql.run(f"DELETE FROM {table} WHERE owner = ? AND memory = ANY(?)", account.owner, numbers)
    account.sql.run(  # a hub's complaint may quote the memory
        "UPDATE links SET problem = NULL WHERE owner = ? AND number = ANY(?)", account.owner, numbers
    )
    account.sql.run("DELETE FROM memories WHERE owner = ? AND number = ANY(?)", account.owner, numbers)
    account.sql.run_many(
        "INSERT INTO tombstones VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (account.owner, number, account.next_number(), m.id, m.origin, encoding.place_of(m.place), reason)
            for number, m in memories
        ],
    )
    account.sql.run_many(
        "INSERT INTO homes VALUES (?, ?, ?, ?)",
        [(account.owner, n, m.namespace, m.agent) for n, m in memories],
    )


def file(account: Account, memories: Sequence[Stored]) -> None:
    """Count memories on their shelves, and label them."""
    _count(account, memories, +1)
    account.sql.run_many("INSERT INTO labels VALUES (?, ?, ?, ?)", _labels(account, memories))


def _unfile(account: Account, memories: Sequence[Stored]) -> None:
    shelves = _count(account, memories, -1)
    account.sql.run(
        "DELETE FROM shelves WHERE owner = ? AND shelf = ANY(?) AND size = 0", account.owner, shelves
    )
    account.sql.run_many(
        "DELETE FROM labels WHERE owner = ? AND label = ? AND at = ? AND number = ?",
        _labels(account, memories),
    )


def _count(account: Account, memories: Sequence[Stored], sign: int) -> list[int]:
    sizes = Counter((encoding.shelf_of(m), m.place, m.kind, m.type, m.tier) for _, m in memories)
    account.sql.run_many(
        """INSERT INTO shelves VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (owner, shelf) DO UPDATE SET size = shelves.size + excluded.size""",
        [
            (account.owner, shelf, encoding.place_of(place), *place, *rest, sign * size)
            for (shelf, place, *rest), size in sizes.items()
        ],
    )
    return [shelf for shelf, *_ in sizes]


def _labels(account: Account, memories: Sequence[Stored]) -> list[tuple[int, int, int, int]]:
    return [
        (account.owner, label, encoding.micros(memory.at), number)
        for number, memory in memories
        for label in encoding.labels_of(memory)
    ]


def _row(account: Account, stored: Stored, *, change: int) -> tuple[Any, ...]:
    memory = stored.memory
    return (
        change,
        encoding.shelf_of(memory),
        encoding.short_of(memory.id),
        encoding.fingerprint_of(memory),
        encoding.thread_of(memory),
        *encoding.to_columns(memory).values(),
        account.owner,
        stored.number,
    )
