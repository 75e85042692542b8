"""A machine's own rows: how far each memory has been synced, and so what is in the queue.

The queue is no table. It is whatever has a change that its link doesn't, so a write is queued by being made.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from memlode.model.identity import Place
from memlode.model.records import Tier
from memlode.storage import inventory
from memlode.storage.account import Account
from memlode.storage.database import Row
from memlode.storage.encoding import micros, moment, place_of

_LINKED = "LEFT JOIN links l ON l.owner = m.owner AND l.number = m.number"
_UNSENT = "m.owner = ? AND m.change > ? AND (l.change IS NULL OR l.change <> m.change)"
# A memory that never left needs no word of its end, unless it was forgotten: a reply may have been lost.
_ENDED = f"""tombstones m {_LINKED} WHERE {_UNSENT}
             AND (m.reason = 'forgotten' OR (m.reason <> 'dropped' AND l.change IS NOT NULL))"""
_DROPPABLE = f"""memories m {_LINKED} WHERE m.owner = ? AND m.kind IN ('note', 'turn')
                 AND l.change = m.change AND l.problem IS NULL
                 AND coalesce(m.metadata, '') NOT LIKE ? AND coalesce(m.metadata, '') NOT LIKE ?"""
# A framework's value is in such metadata. Its adapter reads only this store, so a drop would be a loss.
_VALUES = ('%"json":%', '%"mask":%')


class Link(NamedTuple):
    change: int  # of the memory or tombstone, as it is now
    version: int  # the latest that the hub has; 0 for none
    sent: bool  # the hub has answered to this change,
    confirmed: bool  # and has taken it
    at: datetime | None
    size: int  # of the text, in bytes


def of(account: Account, numbers: list[int]) -> dict[int, Link]:
    """The links of these memories and tombstones."""
    return {
        number: Link(
            change, version or 0, sent == change, sent == change and not why, at and moment(at), size
        )
        for table, length in (("memories", "octet_length(m.content)"), ("tombstones", "0"))
        for number, change, size, sent, version, why, at in account.sql.run(
            f"""SELECT m.number, m.change, {length}, l.change, l.version, l.problem, l.at
                FROM {table} m {_LINKED} WHERE m.owner = ? AND m.number = ANY(?)""",
            *(account.owner, numbers),
        )
    }


def confirm(account: Account, rows: Sequence[tuple[int, int, int]]) -> None:
    """Note that the hub has each memory or tombstone, given as its number, change and version."""
    now = micros(account.now)
    _put(account, [(*row, now, None) for row in rows])


def set_aside(account: Account, number: int, link: Link, problem: str) -> None:
    _put(account, [(number, link.change, link.version, link.at and micros(link.at), problem)])


def refused(account: Account) -> list[tuple[str, str]]:
    """The id of each change that is set aside, and why."""
    return [
        row
        for table in ("tombstones", "memories")
        for row in account.sql.run(
            f"""SELECT m.id, l.problem FROM links l CROSS JOIN {table} m
                WHERE l.owner = ? AND l.problem IS NOT NULL
                  AND m.owner = l.owner AND m.number = l.number AND m.change = l.change""",
            account.owner,
        )
    ]


def retry_refused(account: Account) -> None:
    sql = "UPDATE links SET change = 0, problem = NULL WHERE owner = ? AND problem IS NOT NULL"
    account.sql.run(sql, account.owner)


def clear(account: Account) -> None:
    for table in ("links", "wanted"):
        account.sql.run(f"DELETE FROM {table} WHERE owner = ?", account.owner)


def queue(account: Account, after: int, excluded: Collection[str]) -> list[int]:
    """The numbers of what waits: ends first, as they free slots, and each session's turns in order."""
    ended = account.sql.run(f"SELECT m.number FROM {_ENDED} ORDER BY m.change", account.owner, after)
    source, parameters = _edited(account, after, excluded)
    order = "ORDER BY m.position NULLS FIRST, m.change"
    edited = account.sql.run(f"SELECT m.number FROM {source} {order}", *parameters)
    return [number for (number,) in ended + edited]


def backlog(account: Account, after: int, excluded: Collection[str]) -> tuple[int, int]:
    """How many changes wait, and the change up to which none does."""
    select = "SELECT count(*), min(m.change) FROM"
    rows = account.sql.run(f"{select} {_ENDED}", account.owner, after)
    source, parameters = _edited(account, after, excluded)
    rows += account.sql.run(f"{select} {source}", *parameters)
    firsts = (first - 1 for count, first in rows if count)
    return sum(count for count, _ in rows), min(firsts, default=account.change)


def _edited(account: Account, after: int, excluded: Collection[str]) -> tuple[str, list[object]]:
    """The unsent memories outside these workspaces, and those below any that ends as a folder does."""
    folders = [name for name in excluded if name.endswith(os.sep)]
    inside = "m.workspace = ANY(?)" + " OR substr(m.workspace, 1, ?) = ?" * len(folders)
    outside = f"m.scope = 'global' OR m.workspace IS NULL OR NOT ({inside})"
    starts = [each for folder in folders for each in (len(folder), folder)]
    source = f"memories m {_LINKED} WHERE {_UNSENT} AND ({outside})"
    return source, [account.owner, after, list(excluded), *starts]


def want(account: Account, ids: Iterable[str]) -> None:
    sql = "INSERT INTO wanted VALUES (?, ?) ON CONFLICT DO NOTHING"
    account.sql.run_many(sql, [(account.owner, id) for id in ids])


def unwant(account: Account, ids: Iterable[str]) -> None:
    account.sql.run("DELETE FROM wanted WHERE owner = ? AND id = ANY(?)", account.owner, list(ids))


def wanted(account: Account) -> list[str]:
    return sorted(id for (id,) in account.sql.run("SELECT id FROM wanted WHERE owner = ?", account.owner))


def outlived(account: Account, cutoffs: Mapping[Tier, datetime], limit: int) -> list[int]:
    """Confirmed notes and turns that were last written before their tier's cutoff."""
    sql = f"SELECT m.number FROM {_DROPPABLE} AND m.tier = ? AND m.updated_at < ? LIMIT ?"
    return [
        number
        for tier, cutoff in cutoffs.items()
        for (number,) in account.sql.run(sql, account.owner, *_VALUES, tier, micros(cutoff), limit)
    ]


def surplus(account: Account, most: int, limit: int) -> list[int]:
    """The confirmed notes and turns to drop, coldest and oldest first, to come down to so many."""
    count = "SELECT coalesce(sum(size), 0) FROM shelves WHERE owner = ? AND kind IN ('note', 'turn')"
    if (over := int(account.sql.run(count, account.owner)[0][0]) - most) <= 0:
        return []
    rows = account.sql.run(
        f"""SELECT m.number FROM {_DROPPABLE}
            ORDER BY m.tier = 'hot', m.tier = 'warm', m.updated_at, m.at, m.number LIMIT ?""",
        *(account.owner, *_VALUES, min(over, limit)),
    )
    return [number for (number,) in rows]


def dropped_from(account: Account, place: Place) -> list[str]:
    return _dropped(account, "place = ?", place_of(place))


def dropped_starting(account: Account, prefix: str) -> list[str]:
    return _dropped(account, "id >= ? AND id < ?", prefix, f"{prefix}g")


def _dropped(account: Account, condition: str, *parameters: object) -> list[str]:
    """The ids of which the last that this store knows is that it dropped them."""
    rows = account.sql.run(
        f"""SELECT id FROM tombstones t WHERE owner = ? AND reason = 'dropped' AND {condition}
            AND NOT EXISTS (SELECT 1 FROM tombstones u
                            WHERE u.owner = t.owner AND u.id = t.id AND u.change > t.change)""",
        *(account.owner, *parameters),
    )
    ids = {id for (id,) in rows}
    return sorted(ids - inventory.by_ids(account, ids).keys())


def _put(account: Account, rows: Sequence[Row]) -> None:
    numbers = [row[0] for row in rows]
    account.sql.run("DELETE FROM links WHERE owner = ? AND number = ANY(?)", account.owner, numbers)
    account.sql.run_many(
        "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", [(account.owner, *row) for row in rows]
    )
