"""What the names of columns and JSON fields mean, however they are spelled."""

import re
from collections.abc import Mapping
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


def field_of(data: Mapping[str, Any], field: str) -> Any:
    return data.get(meanings(tuple(data)).get(field, "\0"))


def user_of(data: Mapping[str, Any]) -> str | None:
    user = field_of(data, "user")
    if isinstance(user, dict):
        user = user.get("id") or user.get("name")
    return None if user is None else str(user).strip() or None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())
