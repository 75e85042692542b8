"""What looking around a store needs: a turn's neighbours, the tags in use, paths, and counts over time."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from memlode.model.records import Memory
from memlode.storage import encoding, lookup
from memlode.storage.account import Account
from memlode.storage.encoding import micros
from memlode.storage.selection import Shelf

_LIVE = "(m.expires_at IS NULL OR m.expires_at > ?)"


def neighbours(account: Account, turn: Memory, count: int, *, later: bool) -> list[Memory]:
    """The turns next to this one on one side, nearest first."""
    sign, order = (">", "ASC") if later else ("<", "DESC")
    found = lookup.where(
        account,
        f"m.thread = ? AND m.position {sign} ? AND {_LIVE} ORDER BY m.position {order} LIMIT ?",
        *(encoding.thread_of(turn), turn.position, micros(account.now), count),
    )
    return [memory for _, memory in found]


def latest_tags(account: Account, shelf: Shelf, count: int) -> list[str]:
    """The tags of the shelf's newest memories, with repeats."""
    rows = account.sql.run(
        f"""SELECT m.tags FROM memories m WHERE m.owner = ? AND m.shelf = ? AND {_LIVE}
            ORDER BY m.at DESC LIMIT ?""",
        *(account.owner, shelf.shelf, micros(account.now), count),
    )
    return [tag for (tags,) in rows if tags for tag in json.loads(tags)]


def paths(account: Account, shelves: Sequence[Shelf]) -> list[tuple[Shelf, str, str]]:
    """The shelf, path and id of each document."""
    sql = "SELECT key, id FROM memories WHERE owner = ? AND shelf = ?"
    return [
        (shelf, path, id)
        for shelf in shelves
        for path, id in account.sql.run(sql, account.owner, shelf.shelf)
    ]


def any_before(account: Account, shelves: list[int], moment: int) -> bool:
    sql = f"SELECT 1 FROM memories m WHERE m.owner = ? AND m.shelf = ANY(?) AND m.at < ? AND {_LIVE} LIMIT 1"
    return bool(account.sql.run(sql, account.owner, shelves, moment, micros(account.now)))


def counts_between(account: Account, shelves: list[int], moments: Sequence[int]) -> list[int]:
    """How many live memories happened from each moment until the next.

    A count walks only the index by time, which doesn't say what has expired, so those are taken off after.
    """
    sql = "SELECT count(*) FROM memories WHERE owner = ? AND shelf = ANY(?) AND at >= ? AND at < ?"
    counts = [account.sql.run(sql, account.owner, shelves, *span)[0][0] for span in pairwise(moments)]
    sql = "SELECT at FROM memories WHERE owner = ? AND expires_at <= ? AND shelf + 0 = ANY(?)"
    for (at,) in account.sql.run(sql, account.owner, micros(account.now), shelves):
        if moments[0] <= at < moments[-1]:
            counts[bisect_right(moments, at) - 1] -= 1
    return counts


def dismiss_conflict(account: Account, number: int, version: int) -> None:
    sql = "UPDATE conflicts SET seen = 1 WHERE owner = ? AND memory = ? AND version = ?"
    account.sql.run(sql, account.owner, number, version)
