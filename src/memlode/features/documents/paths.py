"""Documents' paths: their one spelling, and what a path says about its document."""

import posixpath
import re
import unicodedata
from datetime import date
from typing import Literal

from memlode.model import values
from memlode.model.errors import InvalidInput

DocumentType = Literal["memory", "agents", "soul", "user", "identity", "heartbeat", "daily_log", "custom"]

LOG_FOLDERS = ("daily", "memory")  # the second is OpenClaw's
STEERING: dict[str, DocumentType] = {
    "AGENTS.md": "agents",
    "SOUL.md": "soul",
    "USER.md": "user",
    "IDENTITY.md": "identity",
    "HEARTBEAT.md": "heartbeat",
}
_NAMED: dict[str, DocumentType] = {**STEERING, "MEMORY.md": "memory"}

_LOG = re.compile(rf"(?:{'|'.join(LOG_FOLDERS)})/([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})\.md")
_ABSOLUTE = re.compile(r"/|~[\w.-]*(?:/|$)(?<!\.md)|[A-Za-z]:(?! )")
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")


def clean(path: object) -> str:
    """The path as it is stored: relative, with forward slashes and no dots for folders."""
    given = unicodedata.normalize("NFC", values.name("path", path)).strip().replace("\\", "/")
    cleaned = posixpath.normpath(given)
    if _CONTROL.search(given):
        problem = "contains a control character"
    elif _ABSOLUTE.match(cleaned):
        problem = "is absolute"
    elif cleaned.partition("/")[0] == "..":
        problem = "climbs out of the workspace"
    elif cleaned == "." or given.endswith("/"):
        problem = "is a folder"
    else:
        return cleaned if cleaned == given else clean(cleaned)
    raise InvalidInput(f"the path {values.shown(path)} {problem}; give one such as notes/plan.md")


def steers(path: str) -> bool:
    """Is this an identity file or HEARTBEAT.md, which later sessions take as instructions?

    It is also true of names that some file systems take for theirs, as a mirror would bring those back.
    """
    name = unicodedata.normalize("NFKC", clean(path)).partition(":")[0].rstrip(". ")
    visible = "".join(each for each in name if unicodedata.category(each) != "Cf")
    return visible.upper() in map(str.upper, STEERING)


def type_of(path: str) -> DocumentType:
    return _NAMED.get(path) or ("daily_log" if day_of(path) else "custom")


def day_of(path: str) -> date | None:
    """The day of a daily log."""
    try:
        day = date.fromisoformat(match[1]) if (match := _LOG.fullmatch(path)) else None
    except ValueError:
        return None
    return day if day and 1 < day.year < 9999 else None


def logs_of(day: date) -> list[str]:
    return [f"{folder}/{day}.md" for folder in LOG_FOLDERS]
