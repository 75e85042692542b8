"""What adapters need beyond reading and writing memories: a log's end, and distinct sources."""

import json
from typing import Any, NamedTuple

from memlode.model.identity import Place
from memlode.storage import encoding
from memlode.storage.account import Account


class Entry(NamedTuple):
    number: int
    at: int
    metadata: dict[str, Any]


def latest(account: Account, place: Place, session: str, source: str, limit: int) -> list[Entry]:
    """A session's live memories from one source, newest first. It is quicker than reading them whole."""
    rows = account.sql.run(
        """SELECT m.number, m.at, m.metadata FROM labels l CROSS JOIN memories m
           WHERE l.owner = ? AND l.label = ? AND m.owner = l.owner AND m.number = l.number
             AND m.shelf + 0 IN (SELECT shelf FROM shelves WHERE owner = ? AND place = ?)
             AND m.source = ? AND m.metadata IS NOT NULL AND (m.expires_at IS NULL OR m.expires_at > ?)
           ORDER BY l.at DESC, l.number DESC LIMIT ?""",
        *(account.owner, *encoding.labels(session=session), account.owner, encoding.place_of(place)),
        *(source, encoding.micros(account.now), limit),
    )
    return [Entry(number, at, json.loads(metadata)) for number, at, metadata in rows]


def sources(account: Account, numbers: list[int]) -> list[str]:
    sql = "SELECT DISTINCT source FROM memories WHERE owner = ? AND number = ANY(?) AND source IS NOT NULL"
    return [source for (source,) in account.sql.run(sql, account.owner, numbers)]
