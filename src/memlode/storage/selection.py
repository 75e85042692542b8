"""The live memories that a caller sees and that pass some filters: counted, paged or listed by number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from memlode.model.identity import Place
from memlode.storage import encoding, lookup
from memlode.storage.account import Account
from memlode.storage.encoding import Stored, micros

Filters = Mapping[str, Any]  # as `check_filters` returns them
Order = Literal["at", "updated_at", "importance"]

_ON_SHELVES = ("kind", "type", "tier", "scope")
_LABELLED = ("tag", "entity", "metadata", "key", "session")
_ON_ROWS = ("workspace", "speaker", "source")
_ON_TIMES = {"since": ">=", "until": "<"}
_SCANS = 16


class Shelf(NamedTuple):
    shelf: int
    namespace: str
    agent: str | None
    scope: str
    anchor: str | None
    kind: str
    type: str
    tier: str
    size: int


def shelves(account: Account, places: Sequence[Place] | None, filters: Filters) -> list[Shelf]:
    """The shelves in these places (None for all) on which something could pass the filters."""
    sql = f"SELECT {', '.join(Shelf._fields)} FROM shelves WHERE owner = ?"
    if places is None:
        rows = account.sql.run(sql, account.owner)
    else:
        rows = account.sql.run(
            f"{sql} AND place = ANY(?)", account.owner, list(map(encoding.place_of, places))
        )
    wanted = [(name, filters[name]) for name in _ON_SHELVES if name in filters]
    return [
        shelf
        for shelf in map(Shelf._make, rows)
        if all(getattr(shelf, name) == value for name, value in wanted)
        and (shelf.scope != "workspace" or shelf.anchor == filters.get("workspace", shelf.anchor))
    ]


def without_expired(account: Account, found: Sequence[Shelf]) -> list[Shelf]:
    """The shelves, sized without what has expired but is not yet swept."""
    sql = "SELECT shelf FROM memories WHERE owner = ? AND expires_at <= ?"
    expired = Counter(shelf for (shelf,) in account.sql.run(sql, account.owner, micros(account.now)))
    return [shelf._replace(size=shelf.size - expired[shelf.shelf]) for shelf in found]


def page(
    account: Account,
    on: Sequence[Shelf],
    filters: Filters,
    *,
    limit: int,
    order: Order = "at",
    below: tuple[float, int] | None = None,
) -> list[Stored]:
    """The first memories by falling `order` and number, after `below`. Only "at" orders turns."""
    labels = _labels(filters)
    # Each source is an index that is already in order, so only the first rows of each are read.
    if labels and order == "at":
        table, source = "l", "labels l CROSS JOIN memories m"
        start = (
            "l.owner = ? AND l.label = ? AND m.owner = l.owner AND m.number = l.number AND m.shelf = ANY(?)"
        )
        sources: list[tuple[object, ...]] = [(labels.pop(0), [shelf.shelf for shelf in on])]
    else:
        table, source = "m", "memories m"
        start = "m.owner = ? AND m.shelf = ?" + ("" if order == "at" else " AND m.thread IS NULL")
        sources = [(shelf.shelf,) for shelf in on]
    key = f"{table}.{order}"
    condition, parameters = _condition(account, filters, labels, at=f"{table}.at")
    # Two ranges, because for `(at, number) < (?, ?)` SQLite would walk through all that share the `at`.
    ranges: dict[str, Sequence[float]] = {"true": ()}
    if below:
        ranges = {f"{key} = ? AND {table}.number < ?": below, f"{key} < ?": below[:1]}
    scans = [
        (
            f"""SELECT {key} AS ordered, {table}.number FROM {source}
                WHERE {start} AND {within} AND {condition}
                ORDER BY {key} DESC, {table}.number DESC LIMIT ?""",
            (account.owner, *each, *bounds, *parameters, limit),
        )
        for each in (sources if on else ())
        for within, bounds in ranges.items()
    ]
    first = _highest(account, scans, limit)
    found = lookup.by_numbers(account, first)
    return [found[number] for number in first]


def numbers(account: Account, on: Sequence[Shelf], filters: Filters, changed_after: int | None) -> list[int]:
    """The numbers of all that pass, or of those among them that changed after a given change."""
    labels = _labels(filters)
    shelved = [shelf.shelf for shelf in on]
    start: tuple[Any, ...]
    # "+ 0" keeps the planner off the shelves' index where another is far narrower.
    if changed_after is not None:
        start = (
            "memories m WHERE m.owner = ? AND m.change > ? AND m.shelf + 0 = ANY(?)",
            changed_after,
            shelved,
        )
    elif labels:
        joined = "l.owner = ? AND l.label = ? AND m.owner = l.owner AND m.number = l.number"
        start = (
            f"labels l CROSS JOIN memories m WHERE {joined} AND m.shelf + 0 = ANY(?)",
            labels.pop(0),
            shelved,
        )
    else:
        start = ("memories m WHERE m.owner = ? AND m.shelf = ANY(?)", shelved)
    condition, parameters = _condition(account, filters, labels, at="m.at")
    sql = f"SELECT m.number FROM {start[0]} AND {condition}"
    return [number for (number,) in account.sql.run(sql, account.owner, *start[1:], *parameters)]


def _highest(account: Account, scans: Sequence[tuple[str, Sequence[object]]], limit: int) -> list[int]:
    """The numbers of the first rows of all the scans. Several go in a statement, to save round trips."""
    keys = []
    for start in range(0, len(scans), _SCANS):
        batch = scans[start : start + _SCANS]
        union = " UNION ALL ".join(f"SELECT * FROM ({sql}) scan" for sql, _ in batch)
        parameters = [value for _, values in batch for value in values]
        keys += account.sql.run(f"{union} ORDER BY ordered DESC, number DESC LIMIT ?", *parameters, limit)
    return [number for _, number in sorted(keys, reverse=True)[:limit]]


def _labels(filters: Filters) -> list[int]:
    return encoding.labels(**{name: filters[name] for name in _LABELLED if name in filters})


def _condition(account: Account, filters: Filters, labels: list[int], *, at: str) -> tuple[str, list[object]]:
    clauses: list[tuple[str, object]] = [("(m.expires_at IS NULL OR m.expires_at > ?)", micros(account.now))]
    clauses += [(f"m.{name} = ?", filters[name]) for name in _ON_ROWS if name in filters]
    clauses += [
        (f"{at} {sign} ?", micros(filters[name])) for name, sign in _ON_TIMES.items() if name in filters
    ]
    labelled = """EXISTS (SELECT 1 FROM labels x
                  WHERE x.owner = m.owner AND x.label = ? AND x.at = m.at AND x.number = m.number)"""
    clauses += [(labelled, label) for label in labels]
    return " AND ".join(clause for clause, _ in clauses), [value for _, value in clauses]
