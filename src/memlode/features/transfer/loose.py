"""Readers for records of no fixed shape: memories, role/content messages, and knowledge graphs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import tzinfo
from hashlib import blake2b
from typing import Any, NamedTuple, get_args

from memlode.features.capture import wording
from memlode.features.capture.messages import storable, text_of
from memlode.features.transfer import columns, items
from memlode.features.transfer.items import Home, Item, Note, Said, Skip
from memlode.features.transfer.json_records import Record
from memlode.features.transfer.options import DateOrder
from memlode.features.transfer.times import read_time
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.records import MemoryType, Tier
from memlode.text.redact import redact

CHATS = Home(workspace="chats")

_EVERYWHERE = Home()
_CHOICES = {"type": get_args(MemoryType), "tier": get_args(Tier)}
_NOTHING = {"", "-", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan", "\\n"}
_FRACTION = re.compile(r"(\d*[.,]?\d+(?:[eE][-+]?\d+)?)\s*(%?)")
_CONVERSATIONS = ("messages", "chat_messages")


class Clock(NamedTuple):
    """How to read a file's times."""

    zone: tzinfo
    order: DateOrder | None


def flattened(records: Iterable[Record | Skip]) -> Iterator[Record | Skip]:
    """The records, with one that only holds lists of others, such as a conversation, replaced by those."""
    for record in records:
        if isinstance(record, Skip) or not (inner := _inner(record.data)):
            yield record
            continue
        line, data = record
        shared: dict[str, Any] = {"user_id": user} if (user := columns.user_of(data)) else {}
        if any(name in data for name in _CONVERSATIONS):
            session = columns.field_of(data, "session") or data.get("id") or data.get("uuid")
            shared["session_id"] = session or next(filter(None, map(_session_opened_by, inner)), None)
            shared["created"] = columns.field_of(data, "at")
        for each in inner:
            is_record = isinstance(each, dict)
            yield Record(line, shared | each) if is_record else Skip(line, items.INVALID, "not a JSON object")


def _inner(data: Mapping[str, Any]) -> list[Any]:
    if "content" in columns.meanings(tuple(data)):
        return []
    lists = [value for value in data.values() if isinstance(value, list)]
    return [each for value in lists if any(isinstance(each, dict) for each in value) for each in value]


def messages(records: Iterable[Record | Skip], clock: Clock) -> Iterator[Item]:
    unnamed = None
    for record in records:
        if isinstance(record, Skip):
            yield record
            continue
        line, data = record
        given = {field: data[name] for field, name in columns.names_in(data).items()}
        if not given.get("role"):
            yield Skip(line, items.BOOKKEEPING, "no role")
            continue
        try:
            at = None if _is_nothing(given.get("at")) else read_time("the time", given["at"], *clock)
        except InvalidInput as error:
            yield Skip(line, items.INVALID, str(error))
            continue
        unnamed = unnamed or _session_opened_by(data)
        name = given.get("speaker") or data.get("name")
        message = {
            "role": given["role"],
            "content": given.get("content") or _content(data),
            "at": at,
            "name": name,
        }
        session = str(given["session"]) if given.get("session") else unnamed
        user = columns.user_of(data) if "user" in given or "metadata" in given else None
        yield Said(line, message, session, CHATS, user)


def _content(data: Mapping[str, Any]) -> Any:
    return columns.field_of(data, "content") or data.get("message") or data.get("parts")


def _session_opened_by(data: object) -> str | None:
    """A name for a conversation that has none, which stays the same when its file grows or is renamed."""
    if not isinstance(data, dict) or str(columns.field_of(data, "role")).lower() in ("system", "developer"):
        return None
    with suppress(InvalidInput):  # capture reports it
        if not wording.is_noise(text := redact(storable(text_of(_content(data))))[0]):
            return f"chat-{blake2b(' '.join(text.split()).encode(), digest_size=6).hexdigest()}"
    return None


def memories(records: Iterable[Record | Skip], clock: Clock, *, personal: bool = False) -> Iterator[Item]:
    """`personal`: they come from a tool that has no projects, so they are for all of them."""
    home = _EVERYWHERE if personal else None
    for record in records:
        if isinstance(record, Skip):
            yield record
            continue
        line, data = record
        try:
            found = [_fields(data, clock)] if columns.field_of(data, "content") else _facts(data)
        except InvalidInput as error:
            yield Skip(line, items.INVALID, str(error))
            continue
        if not found:
            yield Skip(line, columns.NO_TEXT)
        for fields in found:
            times = {name: fields.pop(name) for name in columns.TIMES if name in fields}
            yield Note(line, fields, times, home, columns.user_of(data))


def _fields(data: Mapping[str, Any], clock: Clock) -> dict[str, Any]:
    """A memory's fields. What is not one of them, or doesn't fit it, is kept in the metadata."""
    rest, fields = dict(data), {}
    for field, name in columns.names_in(data).items():
        value = data[name]
        if field == "user" or (field != "content" and _is_nothing(value)):
            del rest[name]
        elif (value := _converted(field, name, value, clock)) is not None:
            fields[field] = value
            del rest[name]
    if rest and (rest := {name: value for name, value in rest.items() if value is not None}):
        fields["metadata"] = rest | fields.get("metadata", {})
    return fields


def _converted(field: str, name: str, value: Any, clock: Clock) -> Any:
    match field:
        case "content":
            return str(value) if type(value) in (int, float) else storable(text_of(value)).strip()
        case "at" | "expires_at":
            return read_time(name, value, *clock)
        case "summary" | "key" | "speaker" | "source":
            return str(value).strip() if type(value) in (str, int) else None
        case "type" | "tier":
            return chosen if (chosen := str(value).strip().lower()) in _CHOICES[field] else None
        case "tags" | "entities":
            return _names(value)
        case "importance":
            return _fraction(value)
        case "metadata":
            return value if isinstance(value := columns.unpacked(value), dict) else None
    return None


def _names(value: object) -> list[str] | None:
    if isinstance(value := columns.unpacked(value), str):
        value = [name.strip(" []'\"") for name in re.split(r"[,;|\n]", value)]
    if not isinstance(value, list) or any(isinstance(name, dict | list) for name in value):
        return None
    return [str(name) for name in value if name is not None and str(name).strip()]


def _fraction(value: object) -> float | None:
    if not (found := _FRACTION.fullmatch(columns.short_value(value))):
        return None
    number = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
    return number if number <= 1 else None


def _is_nothing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def _facts(data: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A knowledge graph's entity or relation, as sentences that stand by themselves."""
    for names in (("from", "relationType", "to"), ("source", "relationship", "target")):
        if all(isinstance(data.get(name), str) for name in names):
            subject, relation, target = (data[name] for name in names)
            sentence = f"{subject} {relation.replace('_', ' ')} {target}"
            return [{"content": sentence, "entities": [subject, target]}]
    name, kind, observations = data.get("name"), data.get("entityType"), data.get("observations") or []
    if not isinstance(name, str) or not (kind or observations):
        return []
    observations = observations if isinstance(observations, list) else [observations]
    about = {"entities": [values.name("name", name)]} | ({"tags": [kind]} if kind else {})
    return [{"content": f"{name}: {each}"} | about for each in observations or [kind]]
