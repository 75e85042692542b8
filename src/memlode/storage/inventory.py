"""Going through all that an account holds, a little at a time."""

from collections.abc import Iterable, Iterator

from memlode.storage import encoding, lookup
from memlode.storage.account import Account
from memlode.storage.database import Row
from memlode.storage.encoding import Stored
from memlode.storage.tombstones import Tombstone

_PAGE = 1_000
_PAGE_TEXT = 2_000_000  # characters
_LIVE = "(expires_at IS NULL OR expires_at > ?)"


def count(account: Account) -> int:
    sql = f"SELECT count(*) FROM memories WHERE owner = ? AND {_LIVE}"
    return int(account.sql.run(sql, account.owner, encoding.micros(account.now))[0][0])


def as_written(account: Account) -> Iterator[Stored]:
    """The live memories, in the order in which they were first stored."""
    rows = _paged(account, "length(content) FROM memories", _LIVE, encoding.micros(account.now))
    return _loaded(account, rows)


def by_place(account: Account) -> Iterator[Stored]:
    """The live memories, place by place and kind by kind, with each session's turns in order."""
    rows = account.sql.run(
        f"""SELECT number, length(content) FROM memories WHERE owner = ? AND {_LIVE}
            ORDER BY namespace, agent NULLS FIRST, scope,
                     CASE scope WHEN 'workspace' THEN workspace WHEN 'session' THEN session END, kind,
                     min(at) OVER (PARTITION BY coalesce(thread, number)), thread, position, number""",
        *(account.owner, encoding.micros(account.now)),
    )
    return _loaded(account, rows)


def gone(account: Account) -> Iterator[Tombstone]:
    """What no import or replay may bring back: what was forgotten, and origins whose memory has expired."""
    for _, *row in _paged(
        account,
        "id, origin, place, reason FROM tombstones t",
        """(reason = 'forgotten' OR (origin IS NOT NULL AND reason <> 'dropped'))
           AND NOT EXISTS (SELECT 1 FROM memories m WHERE m.owner = t.owner AND m.origin = t.origin)""",
    ):
        yield Tombstone._make(row)
    unswept = "origin IS NOT NULL AND expires_at <= ?"
    rows = _paged(account, "length(content) FROM memories", unswept, encoding.micros(account.now))
    for _, memory in _loaded(account, rows):
        yield Tombstone(memory.id, memory.origin or "", encoding.place_of(memory.place), "expired")


def by_ids(account: Account, ids: Iterable[str]) -> dict[str, Stored]:
    wanted = set(ids)
    found = lookup.where(account, "m.short = ANY(?)", [encoding.short_of(id) for id in wanted])
    return {stored.memory.id: stored for stored in found if stored.memory.id in wanted}


def erased(account: Account, ids: Iterable[str]) -> set[str]:
    sql = "SELECT id FROM tombstones WHERE owner = ? AND id = ANY(?)"
    return {id for (id,) in account.sql.run(sql, account.owner, list(ids))}


def _paged(account: Account, columns_from: str, condition: str, *parameters: object) -> Iterator[Row]:
    sql = f"""SELECT number, {columns_from} WHERE owner = ? AND number >= ? AND number < ? AND {condition}
              ORDER BY number LIMIT {_PAGE}"""
    start, end = account.numbers
    while rows := account.sql.run(sql, account.owner, start, end, *parameters):
        yield from rows
        start = rows[-1][0] + 1


def _loaded(account: Account, lengths: Iterable[Row]) -> Iterator[Stored]:
    numbers, size = [], 0
    for number, length in lengths:
        numbers.append(number)
        size += length
        if len(numbers) == _PAGE or size >= _PAGE_TEXT:
            yield from map(lookup.by_numbers(account, numbers).__getitem__, numbers)
            numbers, size = [], 0
    yield from map(lookup.by_numbers(account, numbers).__getitem__, numbers)
