"""What the tools say of stored text: compact, bounded, and as data whatever it holds."""

from collections.abc import Sequence
from datetime import tzinfo

from memlode.features import block
from memlode.features.documents import Document
from memlode.model.errors import InvalidInput
from memlode.model.records import Hit, Memory, Saved
from memlode.text.redact import redact

ROOM = 20_000  # characters of stored text in one result, which is within every host's limit
LONGEST_ENTRY = 1_200

_NOT_EXACT = "[Markup is escaped or credentials are hidden above, so don't copy it back whole.]"


def label(text: str | None) -> str:
    return block.shortened(block.one_line(redact(text or "")[0]), 200)


def hits(heading: str, found: Sequence[Hit], zone: tzinfo, *, longest: int = LONGEST_ENTRY) -> str:
    length = min(longest, ROOM // len(found))
    return block.wrap([heading, *(_hit(hit, zone, length) for hit in found)])


def saved(memory: Saved) -> str:
    lines = {
        "created": f"Saved [{memory.short_id}] in the {memory.scope} scope.",
        "updated": f"Updated [{memory.short_id}] to version {memory.version}; its history keeps the old one.",
        "unchanged": f"[{memory.short_id}] already says that; nothing changed.",
    }
    removed = f" Credentials were taken out: {', '.join(memory.redacted)}." if memory.redacted else ""
    return lines[memory.outcome] + removed


def listed(document: Document, zone: tzinfo) -> str:
    details = (
        f"{document.scope}, {document.updated_at.astimezone(zone).date()}, {len(document.content):,} chars"
    )
    return f"- [{document.short_id}] {label(document.path)} ({details}): {label(document.title)}"


def whole(memory: Memory, zone: tzinfo, *, room: int, line: int, offset: int) -> list[str]:
    """A heading, and as much of the text as fits, from `offset` characters into the line numbered `line`."""
    text = redact(memory.content)[0]
    lines = text.removesuffix("\n").split("\n")
    if line > len(lines):
        raise InvalidInput(f"line {line} is past the end: {memory.short_id} has {len(lines)}")
    shown = [_heading(memory, zone)]
    for number, rest in enumerate([lines[line - 1][offset:], *lines[line:]], line):
        if len(rest) >= room:
            # A line is split only when it is too long for a result of its own.
            taken = room if number == line else 0
            shown += [block.quoted(rest[:taken])] if taken else []
            place = f"line={number}" + (f", offset={offset + taken}" if taken else "")
            shown.append(f'[It has {len(lines)} lines. For more, read ids=["{memory.short_id}"], {place}.]')
            break
        shown.append(block.quoted(rest))
        room -= block.cost(shown[-1])
    return shown if block.inert(text) == memory.content else [*shown, _NOT_EXACT]


def _hit(hit: Hit, zone: tzinfo, length: int) -> str:
    memory = hit.memory
    notes = [f"score {hit.score:.2f}"]
    if memory.kind == "note" and memory.key:
        notes.append(f"key {label(memory.key)}")
    if hit.passage.strip() != memory.content.strip():
        notes.append("lines {}-{}".format(*hit.lines))
    return f"{block.shortened(block.entry(memory, hit.passage, zone), length)} ({', '.join(notes)})"


def _heading(memory: Memory, zone: tzinfo) -> str:
    is_memory = memory.kind in ("note", "turn")
    details = {
        "path" if not is_memory else "key": memory.key,
        "status": "deleted" if memory.kind == "deleted" else None,
        "type": memory.type if is_memory else None,
        "scope": memory.scope,
        "speaker": memory.speaker,
        "tags": ", ".join(memory.tags),
        "expires": memory.expires_at and f"{memory.expires_at.astimezone(zone):%Y-%m-%d %H:%M}",
        "version": str(memory.version),
    }
    named = "; ".join(f"{name} {label(value)}" for name, value in details.items() if value)
    return f"[{memory.short_id}] {memory.at.astimezone(zone).date()} {named}"
