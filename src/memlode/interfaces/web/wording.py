"""Numbers, times, places and outcomes, as the page says them."""

import json
from collections.abc import Callable
from datetime import date, datetime, tzinfo

from memlode.model.identity import DEFAULT, Place

FAILURES = {
    403: ("That isn’t allowed", "Nothing was changed."),
    404: (
        "That isn’t here",
        "If it once was, it has been forgotten or has expired. Try a search.",
    ),
    409: (
        "It has changed since you opened it",
        "Nothing was changed. Go back and reload to see it as it is.",
    ),
    413: ("That is too large", "Nothing was changed. Go back and send less."),
    422: ("That didn’t work", "Nothing was changed. Correct it and try again."),
    423: ("Saving is paused", "Resume saving in the overview, and try again."),
    429: ("Too many requests", "Wait a moment, and reload."),
    503: ("The store can’t be used just now", "Reload in a moment. If it goes on, run “memlode doctor”."),
}
_NOTICES = {
    "created": "Remembered.",
    "added": "Remembered {}.",
    "updated": "Saved. The earlier version is in the history.",
    "unchanged": "Nothing needed changing.",
    "redacted": "Saved, with what looked like a credential taken out.",
    "restored": "Restored, as a new version.",
    "changed": "Changed {}.",
    "promoted": "Promoted {}.",
    "forgotten": "Forgot {} for good.",
    "written": "Saved.",
    "deleted": "Deleted. It can be restored until you erase it.",
    "erased": "Erased for good.",
    "settled": "Settled.",
    "resumed": "Saving has resumed.",
}


def notice(done: str, count: str) -> str:
    """A link names a notice and can't supply one, so that it can't put words in the page's mouth."""
    return _NOTICES.get(done, "").format(counted(int(count[:9]) if count.isdecimal() else 1))


def counted(count: int, one: str = "memory", many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or ('memories' if one == 'memory' else one + 's')}"


def number(count: int) -> str:
    return f"{count:,}"


def sentence(message: str) -> str:
    """An error's message starts in lower case, unless it starts with an id or a path, which must stay."""
    first = message.partition(" ")[0]
    return f"{message[:1].upper() if first.isalpha() else message[:1]}{message[1:].rstrip('.')}."


def day(moment: date, zone: tzinfo | None = None) -> str:
    local = moment.astimezone(zone) if isinstance(moment, datetime) else moment
    return f"{local.day} {local:%b %Y}"


def minute(moment: datetime, zone: tzinfo) -> str:
    return f"{day(moment, zone)}, {moment.astimezone(zone):%H:%M}"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rstrip() + "…"


def short_name(workspace: str) -> str:
    """A workspace is usually named after a remote or a folder, of which the end says most."""
    parts = workspace.replace("\\", "/").rstrip("/").split("/")
    return "/".join(parts[-2:]) if len(parts) > 2 else workspace


def place_name(place: Place) -> str:
    home = {"workspace": short_name(place.anchor or ""), "session": "One session"}.get(place.scope, "Global")
    agent = place.agent and f"agent {place.agent}"
    namespace = place.namespace != DEFAULT and f"namespace {place.namespace}"
    return ", ".join(filter(None, (home, agent, namespace or None)))


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1)


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


FILTERS: tuple[Callable[..., str], ...] = (
    *(counted, number, sentence, day, minute),
    *(clipped, short_name, place_name, as_json),
)
