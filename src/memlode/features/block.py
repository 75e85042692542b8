"""How stored text is written into a prompt block, so that it stays data whatever it says."""

import re
from collections.abc import Iterable
from datetime import tzinfo

from memlode.model.records import Memory

TAG = "memlode"
OPENING = f"<{TAG}>"
CLOSING = f"</{TAG}>"

# Anything that could open or close a tag, ours or a host's. `a < b` and `List<String>` are neither.
_TAG_START = re.compile(rf"<(?=[/|!?]|\s*+/?\s*+{TAG})|(?<![^\W_])<(?=[^\W\d])", re.IGNORECASE)
# Controls, and the invisible characters that reorder text or hide text in it.
_UNSEEN = re.compile(
    "[\0-\x08\x0e-\x1b\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)


def inert(text: str) -> str:
    """The text with nothing in it that could end the block or pass for the host's own markup."""
    return _TAG_START.sub("&lt;", _UNSEEN.sub("", text))


def one_line(text: str) -> str:
    return " ↵ ".join(line.rstrip() for line in inert(text).strip().splitlines() if line.strip())


def quoted(line: str) -> str:
    """One line of a document, with its indentation, marked as a quotation."""
    return f"> {' ↵ '.join(inert(line).splitlines())}".rstrip()


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: max(0, length - 1)].rstrip() + "…"


def entry(memory: Memory, text: str, zone: tzinfo) -> str:
    """One line: the short id, the date, who said it or which document it is in, and the text."""
    label = memory.key if memory.kind == "document" else memory.speaker
    prefix = f"{shortened(one_line(label), 80)}: " if label else ""
    return f"- [{memory.short_id}] {memory.at.astimezone(zone).date()} {prefix}{one_line(text)}"


def wrap(lines: Iterable[str]) -> str:
    return "\n".join([OPENING, *lines, CLOSING])


def cost(*lines: str) -> int:
    """What these lines add to a block's length."""
    return sum(len(line) + 1 for line in lines)


FRAME = len(wrap([]))
