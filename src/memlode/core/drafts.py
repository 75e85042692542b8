"""What a caller asks to store, checked and redacted before any transaction begins."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from hashlib import blake2b
from typing import Any, NamedTuple

from memlode.model.errors import InvalidInput
from memlode.model.fields import check_fields
from memlode.model.records import Turn
from memlode.text.redact import redact_value

_MAY_HOLD_SECRETS = ("content", "summary", "key", "tags", "metadata", "entities", "speaker", "source")


class Draft(NamedTuple):
    fields: dict[str, Any]
    redacted: tuple[str, ...]


def edit(given: Mapping[str, Any], zone: tzinfo, *, keep_secrets: bool = False) -> Draft:
    """Changes to a memory. None clears a field."""
    if "content" in given:
        _require_text(given["content"])
    return _draft(given, zone, keep_secrets)


def notes(
    items: object, shared: Mapping[str, Any], zone: tzinfo, *, keep_secrets: bool = False
) -> list[Draft]:
    """Memories to remember, each a text or a record. None leaves a field out."""
    common = _repeatable(shared)
    return _each(items, "texts or records", lambda item: _note(item, common, zone, keep_secrets))


def turns(
    items: object, shared: Mapping[str, Any], zone: tzinfo, *, keep_secrets: bool = False
) -> list[Draft]:
    """Turns to record. Their text may be blank."""
    common = _repeatable(shared)
    return _each(items, "turns", lambda item: _turn(item, common, zone, keep_secrets))


def _each(items: object, noun: str, check: Callable[[object], Draft]) -> list[Draft]:
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping):
        raise InvalidInput(f"expected a list of {noun}, not {type(items).__name__}")
    listed, checked = list(items), []
    try:
        for item in listed:
            checked.append(check(item))
    except InvalidInput as error:
        raise InvalidInput(f"item {len(checked) + 1}: {error}" if len(listed) > 1 else str(error)) from None
    return checked


def _note(item: object, shared: dict[str, Any], zone: tzinfo, keep_secrets: bool) -> Draft:
    given = shared | _supplied(item if isinstance(item, Mapping) else {"content": item})
    _require_text(given.get("content"))
    return _draft(given, zone, keep_secrets)


def _turn(said: object, shared: dict[str, Any], zone: tzinfo, keep_secrets: bool) -> Draft:
    if not isinstance(said, Turn):
        raise InvalidInput(f"expected a memlode.Turn, not {type(said).__name__}")
    given = shared | _supplied({"speaker": said.speaker, "content": said.text, "at": said.at})
    if not given.keys() >= {"speaker", "content"}:
        raise InvalidInput("a turn needs a speaker and a text")
    if "key" in given or given.get("type", "episodic") != "episodic":
        raise InvalidInput("a turn is episodic and has no key; use remember for other memories")
    draft = _draft(given, zone, keep_secrets)
    if said.metadata is None:
        return draft
    own = _draft({"metadata": said.metadata}, zone, keep_secrets)
    draft.fields["metadata"] = draft.fields.get("metadata", {}) | own.fields["metadata"]
    return Draft(draft.fields, tuple(dict.fromkeys(draft.redacted + own.redacted)))


def _draft(given: Mapping[str, Any], zone: tzinfo, keep_secrets: bool) -> Draft:
    fields = check_fields(given, datetime.now(UTC), zone)
    kinds: list[str] = []
    for name in () if keep_secrets else _MAY_HOLD_SECRETS:
        if fields.get(name):
            fields[name], found = redact_value(fields[name])
            kinds += found
            if found and name == "key":
                # Keys that differed only in what was taken out must not replace each other's memories.
                fields[name] += " #" + blake2b(given[name].encode(), digest_size=3).hexdigest()
    return Draft(fields, tuple(dict.fromkeys(kinds)))


def _repeatable(shared: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that every item gets. A generator of tags would be used up by the first."""
    return {name: list(v) if isinstance(v, Iterator) else v for name, v in _supplied(shared).items()}


def _supplied(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value is not None}


def _require_text(content: object) -> None:
    if content is None or (isinstance(content, str) and not content.strip()):
        raise InvalidInput("content is blank")
