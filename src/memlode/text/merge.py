"""Three-way merging and differences of text, line by line."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FEW = 200  # lines; difflib's time is quadratic, so it is given longer texts in parts
_TOO_MANY = 2_000


class Merged(NamedTuple):
    text: str
    conflicts: int


class _Edit(NamedTuple):
    """Lines `start` to `end` of the base became `lines`."""

    start: int
    end: int
    lines: Sequence[str]


def merge(
    base: str | None, ours: str, theirs: str, *, labels: tuple[str, str] = ("ours", "theirs")
) -> Merged:
    """Both sides' edits of `base`, which is None if it is unknown.

    Lines that both added at one spot are all kept, ours first. Where both changed the same lines, both
    texts are kept between conflict markers. Line endings and a byte order mark are no cause of conflict.
    """
    if theirs in (base, ours) or ours == base:
        return Merged(theirs if ours == base else ours, 0)
    sides = _lines(ours), _lines(theirs)
    original = _common(*sides) if base is None else _lines(base)
    merged: list[str] = []
    conflicts = copied = 0
    for start, end, (one, other) in _regions(original, sides):
        old = original[start:end]
        settled = _settled(old, one, other, adding=base is not None)
        if settled is None:
            settled = [f"<<<<<<< {labels[0]}\n", *one, "=======\n", *other, f">>>>>>> {labels[1]}\n"]
            conflicts += 1
        merged += original[copied:start] + settled
        copied = end
    like = theirs if base is not None and _style(ours) == _style(base) else ours
    return Merged(_styled("".join(merged + original[copied:]), like), conflicts)


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    lines = difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), old_name, new_name)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _lines(text: str) -> list[str]:
    return [
        line.removesuffix("\n").removesuffix("\r") + "\n"
        for line in _LINE.findall(text.removeprefix("\ufeff"))
    ]


def _style(text: str) -> tuple[bool, bool, bool]:
    """Whether it has a byte order mark, mostly CRLF, and no ending on its last line."""
    return text.startswith("\ufeff"), 2 * text.count("\r\n") > text.count("\n"), text[-1:] not in "\n"


def _styled(text: str, like: str) -> str:
    marked, crlf, open_ended = _style(like)
    text = text.removesuffix("\n") if open_ended else text
    return "\ufeff" * marked + (text.replace("\n", "\r\n") if crlf else text)


def _settled(old: list[str], one: list[str], other: list[str], *, adding: bool) -> list[str] | None:
    if one in (old, other):
        return other
    if other == old:
        return one
    if old or not adding:
        return None
    # One side may have some of the other's lines already, after an earlier merge or under the same heading.
    for shorter, longer in ((one, other), (other, one)):
        if "\n" + "".join(shorter) in "\n" + "".join(longer):
            return longer
    return one + other[_shared(one, other) :]


def _regions(base: list[str], sides: Sequence[list[str]]) -> Iterator[tuple[int, int, list[list[str]]]]:
    """Each stretch of the base that was edited, and what each side has in its place."""
    edits = sorted((edit, which) for which, side in enumerate(sides) for edit in _edits(base, side))
    group: list[tuple[_Edit, int]] = []
    start = end = 0
    for edit, which in edits:
        # Edits that only touch stay apart, unless both add at one spot.
        if group and edit.start >= end and not start == end == edit.end:
            yield start, end, _applied(base, start, end, group)
            group = []
        if not group:
            start = edit.start
        group.append((edit, which))
        end = max(end, edit.end)
    if group:
        yield start, end, _applied(base, start, end, group)


def _applied(base: list[str], start: int, end: int, group: list[tuple[_Edit, int]]) -> list[list[str]]:
    sides: list[list[str]] = [[], []]
    copied = [start, start]
    for edit, which in group:
        sides[which] += [*base[copied[which] : edit.start], *edit.lines]
        copied[which] = edit.end
    return [side + base[done:end] for side, done in zip(sides, copied, strict=True)]


def _edits(old: list[str], new: list[str], offset: int = 0) -> list[_Edit]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    old, new, offset = old[head : len(old) - tail], new[head : len(new) - tail], offset + head
    longest = max(len(old), len(new))
    if longest > _FEW and (pivot := _pivot(old, new)):
        here, there = pivot
        return _edits(old[:here], new[:there], offset) + _edits(old[here:], new[there:], offset + here)
    if longest > _TOO_MANY:
        return [_Edit(offset, offset + len(old), new)]
    return [
        _Edit(offset + start, offset + end, new[first:last])
        for tag, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]


def _pivot(old: list[str], new: list[str]) -> tuple[int, int] | None:
    """Where the middle one is, in each, of the lines that both have exactly once."""
    in_old, in_new = Counter(old), Counter(new)
    unique = [line for line in old if in_old[line] == in_new[line] == 1]
    return (old.index(middle := unique[len(unique) // 2]), new.index(middle)) if unique else None


def _common(one: list[str], other: list[str]) -> list[str]:
    changed = {index for edit in _edits(one, other) for index in range(edit.start, edit.end)}
    return [line for index, line in enumerate(one) if index not in changed]


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """How many lines both start with."""
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
