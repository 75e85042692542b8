"""Editing JSON, which may have comments, so that every character outside the edit stays as it was."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Keys = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|//[^\n]*|/\*.*?(\*/|\Z)', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    """Where a member of an object or array is. It starts at its name, if it has one."""

    key: str | int
    start: int
    value: int
    end: int


class JsonText:
    """Raises ValueError if the text is not JSON. Lines end with a bare newline."""

    def __init__(self, text: str) -> None:
        self._become(text if _blanked(text).strip() else f"{text.rstrip()}\n{{}}\n".lstrip())
        indented = re.search(r'^[ \t]+(?=")', self._bare, re.MULTILINE)
        self._step = indented[0] if indented else "  "

    def put(self, keys: Keys, value: object) -> None:
        """Set a member of an existing object or array. The index past an array's end appends."""
        opening, items, closing = self._container(keys[:-1])
        if old := _named(items, keys[-1]):
            margin = self._margin(old.start) if "\n" in self.text[old.value : old.end] else None
            return self._splice((old.value, old.end, self._written(value, margin)))
        name = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
        if items and "\n" not in self.text[opening:closing]:
            return self._splice((items[-1].end, items[-1].end, f", {name}{self._written(value, None)}"))
        margin = self._margin(items[-1].start) if items else self._margin(opening) + self._step
        added = f"\n{margin}{name}{self._written(value, margin)}"
        last = len(self.text[:closing].rstrip())  # after any comment on the last member
        if items:
            return self._splice((items[-1].end, items[-1].end, ","), (last, last, added))
        return self._splice((last, closing, f"{added}\n{self._margin(opening)}"))

    def remove(self, keys: Keys) -> None:
        """Take out a member. The comments around it stay."""
        opening, items, closing = self._container(keys[:-1])
        while item := _named(items, keys[-1]):
            start = len(self.text[: item.start].rstrip())
            cuts = [(item.start, item.end, "")]
            if item != items[-1]:
                comma = self._bare.index(",", item.end)
                cuts.append((comma, comma + 1, ""))
            elif len(items) > 1:
                comma = self._bare.index(",", items[-2].end)
                cuts.append((comma, comma + 1, ""))
            elif not (self.text[opening + 1 : item.start] + self.text[item.end : closing]).strip():
                return self._splice((opening + 1, closing, ""))
            # The space before it goes too, unless that would pull what follows into a comment.
            if "\n" not in self.text[start : item.start] or re.match(r",?[ \t\r]*\n", self.text[item.end :]):
                cuts[0] = (start, item.end, "")
            self._splice(*sorted(cuts))
            if isinstance(keys[-1], int):
                break
            opening, items, closing = self._container(keys[:-1])  # a name may be there twice
        return None

    def has_comments(self, keys: Keys) -> bool:
        opening, _, closing = self._container(keys)
        return self.text[opening:closing] != self._bare[opening:closing]

    def _become(self, text: str) -> None:
        self.text, self._bare = text, _blanked(text)
        self.data: Any = json.loads(self._bare)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._become(text)

    def _container(self, keys: Keys) -> tuple[int, list[_Item], int]:
        """Where an object or array opens, its members, and where it closes."""
        opening = self._next(0)
        if keys:
            opening = {item.key: item.value for item in self._container(keys[:-1])[1]}[keys[-1]]
        items: list[_Item] = []
        position = self._next(opening + 1)
        while self._bare[position] not in "]}":
            key, value = len(items), position
            if self._bare[opening] == "{":
                key, after = _DECODER.raw_decode(self._bare, position)
                value = self._next(after)
            items.append(_Item(key, position, value, _DECODER.raw_decode(self._bare, value)[1]))
            position = self._next(items[-1].end)
        return opening, items, position

    def _next(self, position: int) -> int:
        return between.end() if (between := _BETWEEN.match(self._bare, position)) else position

    def _margin(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _written(self, value: object, margin: str | None) -> str:
        """The value as indented lines, or with no margin on one."""
        text = json.dumps(value, ensure_ascii=False, indent=None if margin is None else self._step)
        return text.replace("\n", f"\n{margin}")


def _named(items: list[_Item], key: str | int) -> _Item | None:
    """The last, as that is the one that counts when a name is repeated."""
    return next((item for item in reversed(items) if item.key == key), None)


def _blanked(text: str) -> str:
    """The text with spaces for its comments, so that positions and line numbers hold in both."""

    def blank(found: re.Match[str]) -> str:
        is_unclosed = found[2] == ""
        return found[0] if found[1] or is_unclosed else re.sub(r"[^\n]", " ", found[0])

    return _STRING_OR_COMMENT.sub(blank, text)
