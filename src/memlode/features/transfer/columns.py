"""What the names of columns and JSON fields mean, however they are spelled."""

import json
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

# Of several names for one field the first counts, and the others are kept as metadata.
_NAMES = {
    "content": "content text memory",
    "at": "at timestamp time date datetime createdat created createtime",
    "expires_at": "expiresat expirationdate expires",
    "tags": "tags tag categories labels",
    "speaker": "speaker actorid",
    "user": "userid user username",
    "session": "sessionid conversationid threadid chatid session",
    "role": "role sender",
    **{name: name for name in ("summary", "key", "type", "tier", "importance", "entities", "source")},
    "metadata": "metadata",
}
_FIELDS = {name: (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names.split())}

TIMES = ("at", "expires_at")
NO_TEXT = "no content, text or memory"


@lru_cache(maxsize=256)
def meanings(names: tuple[str, ...]) -> dict[str, str]:
    """For each field that one of the names stands for, that name."""
    known = [(_FIELDS[plain], name) for name in names if (plain := _plain(name)) in _FIELDS]
    return {field: name for (field, _), name in sorted(known, reverse=True)}


def names_in(data: Mapping[str, Any]) -> dict[str, str]:
    """The `meanings` of a record's names. An empty `content` gives way to a `text` that isn't, and so on."""
    names = meanings(tuple(data))
    if all(data.values()):
        return names
    return names | meanings(tuple(name for name, value in data.items() if value))


def field_of(data: Mapping[str, Any], field: str) -> Any:
    return data.get(names_in(data).get(field, "\0"))


def user_of(data: Mapping[str, Any]) -> str | None:
    """Whose record it is. Vector stores' dumps say so in its metadata."""
    names = names_in(data)
    user = data[names["user"]] if "user" in names else None
    if (
        user in (None, "")
        and "metadata" in names
        and isinstance(about := unpacked(data[names["metadata"]]), dict)
    ):
        user = field_of(about, "user")
    if isinstance(user, dict):
        user = user.get("id") or user.get("name")
    return None if user is None else str(user).strip() or None


def unpacked(value: object) -> object:
    """A cell may hold JSON."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def short_value(value: object) -> str:
    """What should be a number or a time, in plain characters; empty if it is far too long to be one."""
    return unicodedata.normalize("NFKC", text) if len(text := str(value).strip()) < 100 else ""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())
