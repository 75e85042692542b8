"""Documents without their text, which may be long."""

from collections.abc import Sequence
from typing import NamedTuple

from memlode.model.identity import Place
from memlode.storage import selection
from memlode.storage.account import Account


class Head(NamedTuple):
    path: str
    number: int
    change: int
    shelf: int


def heads(account: Account, places: Sequence[Place] | None, kind: str = "document") -> list[Head]:
    """The documents in these places (None for all), those of the first place first."""
    shelves = selection.shelves(account, places, {"kind": kind})
    if places:
        order = {tuple(place): rank for rank, place in enumerate(places)}
        shelves.sort(key=lambda shelf: order[shelf.namespace, shelf.agent, shelf.scope, shelf.anchor])
    sql = "SELECT key, number, change, shelf FROM memories WHERE owner = ? AND shelf = ?"
    return [Head._make(row) for shelf in shelves for row in account.sql.run(sql, account.owner, shelf.shelf)]


class Indexed(NamedTuple):
    path: str
    scope: str
    chunks: int
    embedded: int


def indexed(account: Account, places: Sequence[Place] | None) -> list[Indexed]:
    """How far each document is indexed, by path."""
    rows = account.sql.run(
        """SELECT m.key, m.scope, count(p.number), count(c.number) FROM memories m
           LEFT JOIN passages p ON p.owner = m.owner AND p.memory = m.number
           LEFT JOIN codes c ON c.owner = p.owner AND c.number = p.number
           WHERE m.owner = ? AND m.number = ANY(?) GROUP BY m.owner, m.number, m.key, m.scope""",
        *(account.owner, [head.number for head in heads(account, places)]),
    )
    return sorted(map(Indexed._make, rows))
