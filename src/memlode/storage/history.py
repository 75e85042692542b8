"""Earlier versions of a memory, each kept as its difference from the next."""

import json
from collections.abc import Iterator

from memlode.model.records import Memory
from memlode.storage.account import Account
from memlode.storage.encoding import Stored, from_columns, to_columns


def keep(account: Account, before: Stored, after: Memory) -> None:
    old, new = to_columns(before.memory), to_columns(after)
    old_text, new_text = old.pop("content"), new.pop("content")
    head = _shared_start(old_text, new_text)
    tail = _shared_start(old_text[head:][::-1], new_text[head:][::-1])
    fields = json.dumps({name: value for name, value in old.items() if value != new[name]})
    account.sql.run(
        "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(account.owner, before.number, old["version"], fields),
        *(head, tail, old_text[head : len(old_text) - tail]),
    )


def versions(account: Account, current: Stored) -> Iterator[Memory]:
    """Every version, from the current one back. They are rebuilt one at a time, as they are asked for."""
    yield current.memory
    columns = to_columns(current.memory)
    for fields, head, tail, middle in account.sql.run(
        """SELECT fields, head, tail, middle FROM versions
           WHERE owner = ? AND memory = ? ORDER BY version DESC""",
        *(account.owner, current.number),
    ):
        text = columns["content"]
        columns |= json.loads(fields) | {"content": text[:head] + middle + text[len(text) - tail :]}
        yield from_columns(account.user, dict(columns))


def _shared_start(one: str, other: str) -> int:
    """How many characters both start with, by halving, so that the comparing is done in C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low
