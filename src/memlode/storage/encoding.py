"""How a Memory is written as a row, and the hashes that rows are found by."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from memlode.model.identity import Place
from memlode.model.records import FIELDS, SHORT_ID, Memory, field_values

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_TIMES = ("at", "created_at", "updated_at", "expires_at")
_LISTS = ("tags", "entities")

Slot = tuple[str | None, ...]

COLUMNS = tuple(field for field in FIELDS if field != "user")
SELECT = "m.number, " + ", ".join(f"m.{column}" for column in COLUMNS)


class Stored(NamedTuple):
    """A memory and its number, by which this store's other tables refer to it."""

    number: int
    memory: Memory


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def moment(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def to_columns(memory: Memory) -> dict[str, Any]:
    columns = dict(zip(FIELDS, field_values(memory), strict=True))
    del columns["user"]
    for name in _TIMES:
        columns[name] = columns[name] and micros(columns[name])
    for name in (*_LISTS, "metadata"):
        columns[name] = json.dumps(columns[name], ensure_ascii=False) if columns[name] else None
    return columns


def from_columns(user: str, columns: dict[str, Any]) -> Memory:
    for name in _TIMES:
        if columns[name] is not None:
            columns[name] = moment(columns[name])
    for name in _LISTS:
        columns[name] = tuple(json.loads(columns[name])) if columns[name] else ()
    columns["metadata"] = json.loads(columns["metadata"]) if columns["metadata"] else {}
    return Memory(user=user, **columns)


def from_row(user: str, row: Sequence[Any]) -> Stored:
    """Read a row that starts with SELECT."""
    return Stored(row[0], from_columns(user, dict(zip(COLUMNS, row[1:], strict=False))))


def digest(*parts: str | None) -> int:
    # No part holds a NUL and no name is empty, so different parts never join to the same bytes.
    joined = "\0".join([part or "" for part in parts])
    return int.from_bytes(blake2b(joined.encode(), digest_size=8).digest(), signed=True)


name_digest = lru_cache(maxsize=4_096)(digest)  # for names that recur, never for content


def place_of(place: Place) -> int:
    return name_digest(*place)


def shelf_of(memory: Memory) -> int:
    return name_digest(*memory.place, memory.kind, memory.type, memory.tier)


def thread(place: Place, session: str | None) -> int:
    return name_digest(*place, session)


def thread_of(memory: Memory) -> int | None:
    return thread(memory.place, memory.session) if memory.kind == "turn" else None


def short_of(id: str) -> int:
    return int(id[:SHORT_ID], 16)


def slot(place: Place, kind: str, key: str | None, content: str) -> Slot:
    """What makes a note or document the same one: its key, or its text if it has none, in its place."""
    return (*place, kind, key, None if key else content)


def slot_of(memory: Memory) -> Slot:
    return slot(memory.place, memory.kind, memory.key, memory.content)


def fingerprint_of(memory: Memory) -> int | None:
    return None if memory.kind == "turn" else digest(*slot_of(memory))


def labels(
    *,
    tag: Iterable[str] = (),
    entity: Iterable[str] = (),
    metadata: Mapping[str, Any] | None = None,
    key: str | None = None,
    session: str | None = None,
) -> list[int]:
    """The labels for these values, the likeliest to be rare first."""
    named = [("key", key), ("session", session)]
    named += [(f"metadata {name}", _canonical(value)) for name, value in (metadata or {}).items()]
    named += [("entity", each.casefold()) for each in entity]
    named += [("tag", each.casefold()) for each in tag]
    return list(dict.fromkeys(digest(*pair) for pair in named if pair[1]))


def labels_of(memory: Memory) -> list[int]:
    return labels(
        tag=memory.tags,
        entity=memory.entities,
        metadata=memory.metadata,
        key=memory.key,
        session=memory.session,
    )


def _canonical(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if whole else value, sort_keys=True)  # type: ignore[call-overload]
