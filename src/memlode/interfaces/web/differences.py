"""What changed between two versions."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, takewhile
from operator import eq, itemgetter
from typing import Literal, NamedTuple

from memlode.interfaces.web import wording
from memlode.model.records import Memory

_FIELDS = (
    *("key", "summary", "kind", "type", "scope", "workspace", "tier", "importance"),
    *("tags", "entities", "metadata", "speaker", "source", "expires_at"),
)
_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
_MOST = 1_000  # pieces to compare, as difflib's time is quadratic
_CONTEXT = 100  # characters kept beside a change
_SHOWN = 20_000  # characters of one change

Tag = Literal["span", "del", "ins"]


class Difference(NamedTuple):
    text: list[tuple[Tag, str]]  # empty if the text is the same
    fields: list[tuple[str, str, str]]  # each one's name, old value and new value


def between(old: Memory, new: Memory) -> Difference:
    pairs = ((name, getattr(old, name), getattr(new, name)) for name in _FIELDS)
    fields = [(name.replace("_", " "), _spelled(a), _spelled(b)) for name, a, b in pairs if a != b]
    return Difference(of_text(old.content, new.content), fields)


def of_text(old: str, new: str) -> list[tuple[Tag, str]]:
    """Word by word if the change is small, and with long unchanged stretches left out."""
    if old == new:
        return []
    runs = groupby((piece for piece in _compared(old, new, (_LINES, _WORDS)) if piece[1]), itemgetter(0))
    pieces = [(tag, "".join(text for _, text in run)) for tag, run in runs]
    return [
        (tag, _shortened(text, _CONTEXT * (at > 0), _CONTEXT * (at < len(pieces) - 1)))
        if tag == "span"
        else (tag, _shortened(text, _SHOWN, _SHOWN))
        for at, (tag, text) in enumerate(pieces)
    ]


def _compared(old: str, new: str, grains: tuple[re.Pattern[str], ...]) -> Iterator[tuple[Tag, str]]:
    if not (grains and old and new):
        yield "del", old
        yield "ins", new
        return
    before, after = grains[0].findall(old), grains[0].findall(new)
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    removed, added = before[head : len(before) - tail], after[head : len(after) - tail]
    yield "span", "".join(before[:head])
    if max(len(removed), len(added)) > _MOST:
        yield from _compared("".join(removed), "".join(added), ())
    else:
        for tag, a, b, c, d in SequenceMatcher(str.isspace, removed, added).get_opcodes():
            one, other = "".join(removed[a:b]), "".join(added[c:d])
            if tag == "equal":
                yield "span", one
            else:
                yield from _compared(one, other, grains[1:])
    yield "span", "".join(before[len(before) - tail :])


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _shortened(text: str, head: int, tail: int) -> str:
    if len(text) <= head + tail + _CONTEXT:
        return text
    left_out = f"⋯ {len(text) - head - tail:,} characters ⋯"
    return "\n".join(filter(None, (text[:head], left_out, text[len(text) - tail :])))


def _spelled(value: object) -> str:
    if isinstance(value, dict) and value:
        value = wording.as_json(value)
    elif isinstance(value, tuple):
        value = ", ".join(value)
    return "none" if value in (None, "", {}) else wording.clipped(str(value), 2_000)
