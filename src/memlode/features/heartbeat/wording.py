"""Reading a checklist, writing a run's prompt and reading its reply."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

from memlode.features import block
from memlode.features.heartbeat.records import Failure
from memlode.text.redact import redact

TOKEN = "HEARTBEAT_OK"
SHORT_REPLY = 300  # characters besides the token
MAX_CHECKLIST = 100_000
MAX_ALERT = 20_000

# Capture knows a prompt that starts with [heartbeat] as automated, and keeps none of it.
_OPENING = (
    "[heartbeat] This is a scheduled check, not a message from the user. It is {:%A %Y-%m-%d %H:%M %Z}."
)
_CLOSING = (
    "Work through the checklist and nothing else: don't take up old tasks from the notes, "
    f"or repeat an alert that the log already has. If nothing needs attention, reply only {TOKEN}. "
    "Otherwise say briefly what does, and leave that word out."
)
_FRONT_MATTER = r"(?s)\A---[ \t]*\n[\w-]+:.*?\n---[ \t]*(?:\n|\Z)"
_COMMENT = r"(?s)<!--.*?(-->|\Z)"
_HEADING = r"(?m)^[ \t]*#{1,6}(?:[ \t].*)?$|^.+\n=+[ \t]*$"
_BARE_MARKUP = r"(?:[-*+_>\s]|[0-9]+[.)]|\[[ xX]?\])*+(?:(?:```|~~~)[`~]*\w*\s*)?"
_TOKEN_AT_AN_END = rf"\A(?:<\w+>|[\W_])*+{TOKEN}(?!_*[^\W_])|(?<!\w)_*+{TOKEN}(?:</\w+>|[\W_])*+\Z"
_TOKEN_WITHHELD = (
    rf"(?i:\b(?:not|no|cannot)|n['’]t)(?: (?:a|say|reply|send|return|answer)\w*(?: with)?)? [`*_\"']*{TOKEN}"
)


def checklist(document: str) -> str:
    """What HEARTBEAT.md asks for, without its comments. It is empty if only headings and markup remain."""
    text = "\n".join(document.removeprefix("\ufeff").splitlines())
    # An unclosed comment stays as text, so that a slip can't switch off the checks below it.
    text = re.sub(_COMMENT, lambda found: "" if found[1] else found[0], re.sub(_FRONT_MATTER, "", text))
    if all(re.fullmatch(_BARE_MARKUP, line) for line in re.sub(_HEADING, "", text).split("\n")):
        return ""
    if len(text) > MAX_CHECKLIST:
        raise Failure(f"HEARTBEAT.md has {len(text):,} characters; the limit is {MAX_CHECKLIST:,}")
    return redact(text)[0].strip()


def prompt(workspace: str, checklist: str, checks: Mapping[str, datetime], now: datetime) -> str:
    """`now` is in the time zone that the prompt is to speak in."""
    times = [
        f"- {block.one_line(name)}: {at.astimezone(now.tzinfo):%Y-%m-%d %H:%M}, "
        f"{max(0, (now - at) // timedelta(minutes=1)):,} min ago"
        for name, at in sorted(checks.items())
    ]
    done = "\n".join(["## When each check was last done", *times]) if times else ""
    parts = _OPENING.format(now), workspace, f"## The checklist, HEARTBEAT.md\n{checklist}", done, _CLOSING
    return "\n\n".join(filter(None, parts)) + "\n"


def alert(reply: object) -> str | None:
    """What a reply has to tell, fit to be stored; None if it is silence."""
    if not isinstance(reply, str):
        raise Failure(f"the runner returned {type(reply).__name__}, not text")
    text = reply.replace("\0", "").encode(errors="replace").decode("utf-8-sig").strip()
    if not text:
        raise Failure("the runner's reply was empty")
    short = len(text) <= len(TOKEN) + 1 + SHORT_REPLY
    if short and re.search(_TOKEN_AT_AN_END, text) and not re.search(_TOKEN_WITHHELD, text):
        return None
    return block.shortened(redact(text)[0], MAX_ALERT)
