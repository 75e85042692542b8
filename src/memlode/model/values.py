"""Checks for single values. Each returns the value as it is stored, or raises InvalidInput."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime, timedelta, tzinfo
from numbers import Integral, Real
from typing import Any, TypeVar

from memlode.model.errors import InvalidInput

MAX_NAME = 1_024  # characters in a key, tag, speaker or identity
MAX_NAME_BYTES = 2_500  # of the same in UTF-8: PostgreSQL can index little more
MAX_NAMES = 256  # tags or entities on one memory
MAX_METADATA = 256_000  # characters, as JSON
MAX_DEPTH = 32

Time = datetime | date | str
_Choice = TypeVar("_Choice", bound=str)


def shown(value: object) -> str:
    """A value as an error message quotes it: on one line, and short."""
    quoted = repr(value[:60] if isinstance(value, str) else value).replace("\n", " ")
    return quoted if len(quoted) <= 70 else quoted[:70] + "…"


def brief(complaint: str) -> str:
    """Another program's words, cut to fit in one of our messages."""
    return " ".join(complaint.split())[:200]


def text(field: str, value: object, limit: int) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{field} must be text, not {type(value).__name__}")
    if len(value) > limit:
        raise InvalidInput(f"{field} has {len(value):,} characters; the limit is {limit:,}")
    if "\0" in value:
        raise InvalidInput(f"{field} contains a NUL character; is it binary data?")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InvalidInput(f"{field} is not valid Unicode: a lone surrogate at {error.start}") from None
    return value


def label(field: str, value: object) -> str:
    checked = text(field, value, MAX_NAME)
    if not checked.strip():
        raise InvalidInput(f"{field} is blank")
    return checked


def name(field: str, value: object) -> str:
    """A label that a database can index."""
    checked = label(field, value)
    if (size := len(checked.encode())) > MAX_NAME_BYTES:
        raise InvalidInput(f"{field} has {size:,} bytes in UTF-8; the limit is {MAX_NAME_BYTES:,}")
    return checked


def names(field: str, value: object) -> tuple[str, ...]:
    """One name or several, in order and without repeats."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, Iterable) or isinstance(items, Mapping | bytes):
        raise InvalidInput(f"{field} must be a list of text, not {type(value).__name__}")
    distinct = tuple(dict.fromkeys(name(f"an entry of {field}", item).strip() for item in items))
    if len(distinct) > MAX_NAMES:
        raise InvalidInput(f"{field} has {len(distinct):,} entries; the limit is {MAX_NAMES}")
    return distinct


def choice(field: str, value: object, choices: Collection[_Choice]) -> _Choice:
    for option in choices:
        if option == value:
            return option
    raise InvalidInput(f"unknown {field} {shown(value)}; use one of: {', '.join(choices)}")


def fraction(field: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value <= 1:  # type: ignore[operator]
        raise InvalidInput(f"{field} must be a number from 0 to 1, not {shown(value)}")
    return float(value)


def integer(field: str, value: object, minimum: float = -math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InvalidInput(f"{field} must be a whole number, not {shown(value)}")
    if int(value) < minimum:
        raise InvalidInput(f"{field} must be at least {minimum}, not {value}")
    return int(value)


def time(field: str, value: object, zone: tzinfo) -> datetime:
    """A datetime, date or ISO 8601 text, in UTC. One with no offset is read in `zone`."""
    try:
        moment = datetime.fromisoformat(str(value).strip()) if isinstance(value, str | date) else None
        if moment and 1 < moment.year < 9999:  # so that it exists in every time zone
            return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except ValueError:
        pass
    raise InvalidInput(f"{field} must be a time such as 2026-05-08 or 2026-05-08T14:30Z, not {shown(value)}")


def expiry(ttl: object, now: datetime) -> datetime:
    seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 <= seconds < 1e11:
        raise InvalidInput(f"ttl must be from 0 seconds to 3,000 years, not {shown(ttl)}")
    return now + timedelta(seconds=seconds)


def metadata(field: str, value: object) -> dict[str, Any]:
    """A private copy of a JSON object."""
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{field} must be a mapping, not {type(value).__name__}")
    _check_nested(field, value, MAX_DEPTH)
    try:
        encoded = json.dumps(dict(value), ensure_ascii=False, allow_nan=False)
    except TypeError as error:
        raise InvalidInput(f"{field} must be JSON: {error}") from None
    except ValueError:
        raise InvalidInput(f"{field} contains NaN, infinity or a number too long for JSON") from None
    copy: dict[str, Any] = json.loads(text(field, encoded, MAX_METADATA))
    return copy


def _check_nested(field: str, value: object, depth: int) -> None:
    if depth < 0:
        raise InvalidInput(f"{field} is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, str):
        text(field, value, MAX_METADATA)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            text(f"a key in {field}", key, MAX_NAME)
            _check_nested(field, item, depth - 1)
    elif isinstance(value, list | tuple):
        for item in value:
            _check_nested(field, item, depth - 1)
