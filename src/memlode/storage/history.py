"""Earlier versions of a memory, each kept as its difference from the next."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from memlode.model.records import Memory
from memlode.storage.account import Account
from memlode.storage.encoding import Stored, from_columns, to_columns


class Step(NamedTuple):
    """An earlier version. Its `content` is only what lies between the ends that it shares with the next."""

    memory: Memory
    head: int
    tail: int


def step(before: Memory, after: Memory) -> Step:
    old, new = before.content, after.content
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    return Step(replace(before, content=old[head : len(old) - tail]), head, tail)


def keep(account: Account, before: Stored, after: Memory) -> None:
    add(account, Stored(before.number, after), [step(before.memory, after)])


def add(account: Account, current: Stored, earlier: Iterable[Step]) -> None:
    """Keep these versions, the latest first."""
    rows, new = [], to_columns(current.memory)
    for memory, head, tail in earlier:
        old = to_columns(memory)
        fields = json.dumps({name: v for name, v in old.items() if v != new[name] and name != "content"})
        rows.append((account.owner, current.number, memory.version, fields, head, tail, memory.content))
        new = old
    account.sql.run_many("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def overwrite(account: Account, before: Stored, memory: Memory, earlier: Sequence[Step]) -> None:
    """Give a memory another history, writing only from where the two part."""
    pairs = zip(reversed(list(steps(account, before))), reversed(earlier), strict=False)
    # The last that both have is written too, as its row is a difference from one that they don't share.
    shared = max(sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) - 1, 0)
    kept = earlier[-shared].memory.version if shared else 0
    sql = "DELETE FROM versions WHERE owner = ? AND memory = ? AND version > ?"
    account.sql.run(sql, account.owner, before.number, kept)
    add(account, Stored(before.number, memory), earlier[: len(earlier) - shared])


def steps(account: Account, current: Stored, since: int = 0) -> Iterator[Step]:
    """The earlier versions, from the latest back to the one numbered `since`."""
    if current.memory.version <= max(since, 1):
        return
    columns = to_columns(current.memory)
    for fields, head, tail, middle in account.sql.run(
        """SELECT fields, head, tail, middle FROM versions
           WHERE owner = ? AND memory = ? AND version >= ? ORDER BY version DESC""",
        *(account.owner, current.number, since),
    ):
        columns |= json.loads(fields) | {"content": middle}
        yield Step(from_columns(account.user, dict(columns)), head, tail)


def versions(account: Account, current: Stored) -> Iterator[Memory]:
    """Every version, from the current one back. They are rebuilt one at a time, as they are asked for."""
    return rebuilt(current.memory, steps(account, current))


def rebuilt(current: Memory, earlier: Iterable[Step]) -> Iterator[Memory]:
    yield current
    text = current.content
    for memory, head, tail in earlier:
        text = text[:head] + memory.content + text[len(text) - tail :]
        yield replace(memory, content=text)


def _shared_start(one: str, other: str) -> int:
    """How many characters both start with, by halving, so that the comparing is done in C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low
