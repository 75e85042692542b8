"""The fields that a caller may set on a memory, and the filters that select memories."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta, tzinfo
from functools import partial
from typing import Any, TypedDict, get_args

from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.identity import Scope
from memlode.model.records import Kind, MemoryType, Tier
from memlode.model.values import Time

MAX_CONTENT = 10_000_000  # characters
MAX_SUMMARY = 2_000


class Fields(TypedDict, total=False):
    """Keywords of `remember`, `record` and `update`. `ttl` is in seconds."""

    summary: str | None
    key: str | None
    type: MemoryType | None
    scope: Scope | None
    tags: Iterable[str] | None
    metadata: Mapping[str, Any] | None
    entities: Iterable[str] | None
    importance: float | None
    tier: Tier | None
    speaker: str | None
    source: str | None
    at: Time | None
    ttl: float | timedelta | None
    expires_at: Time | None


class Filters(TypedDict, total=False):
    """Keywords of `list` and `search`. All must hold; `since` is inclusive and `until` is not."""

    kind: Kind | None
    type: MemoryType | None
    tier: Tier | None
    scope: Scope | None
    tag: str | Iterable[str] | None
    entity: str | Iterable[str] | None
    metadata: Mapping[str, Any] | None
    key: str | None
    workspace: str | None
    session: str | None
    speaker: str | None
    source: str | None
    since: Time | None
    until: Time | None


_TIMES = {"at", "expires_at", "since", "until"}
_CHECKS: dict[str, Callable[[str, object], object]] = {
    "content": partial(values.text, limit=MAX_CONTENT),
    "summary": partial(values.text, limit=MAX_SUMMARY),
    "kind": partial(values.choice, choices=get_args(Kind)),
    "type": partial(values.choice, choices=get_args(MemoryType)),
    "tier": partial(values.choice, choices=get_args(Tier)),
    "scope": partial(values.choice, choices=get_args(Scope)),
    "importance": values.fraction,
    "metadata": values.metadata,
    **dict.fromkeys(("tags", "tag", "entities", "entity"), values.names),
    **dict.fromkeys(("key", "speaker", "source", "origin", "workspace", "session"), values.name),
}
_WRITABLE = ("content", *Fields.__annotations__, "origin")


def check_fields(given: Mapping[str, Any], now: datetime, zone: tzinfo) -> dict[str, Any]:
    """Fields as a Memory holds them, with `ttl` turned into `expires_at`. None stays None."""
    checked = {field: _check("field", field, value, _WRITABLE, zone) for field, value in given.items()}
    if (ttl := checked.pop("ttl", None)) is not None:
        if checked.get("expires_at"):
            raise InvalidInput("give ttl or expires_at, not both")
        checked["expires_at"] = values.expiry(ttl, now)
    elif "ttl" in given:
        checked.setdefault("expires_at", None)
    return checked


def check_filters(given: Mapping[str, Any], zone: tzinfo) -> dict[str, Any]:
    """The filters that are set, in the form that storage compares."""
    checked = {name: _check("filter", name, v, Filters.__annotations__, zone) for name, v in given.items()}
    return {name: value for name, value in checked.items() if value}


def _check(noun: str, field: str, value: object, known: Iterable[str], zone: tzinfo) -> Any:
    if field not in known:
        raise InvalidInput(f"unknown {noun} {values.shown(field)}; use one of: {', '.join(known)}")
    if value is None or field == "ttl":
        return value
    return values.time(field, value, zone) if field in _TIMES else _CHECKS[field](field, value)
