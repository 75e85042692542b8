"""The records of a JSON or JSON Lines file, one at a time, each with the line that it starts on."""

import io
import json
import re
from collections.abc import Iterator
from itertools import count
from typing import IO, Any, NamedTuple

from memlode.features.transfer import columns
from memlode.features.transfer.files import File
from memlode.features.transfer.items import INVALID, Skip
from memlode.model.errors import InvalidInput

MAX_RECORD = 50_000_000  # bytes in a line, or characters in an element of an array
HEAD = 65_536  # bytes by which a file's layout is told

_CHUNK = 1 << 20
_LISTS = {"results", "memories", "conversations", "data", "items", "records", "rows"}
_SPACE = re.compile(r"\s*")
_LAID_OUT = re.compile(rb"\[|\{\s*\n")
_LINE_BY_LINE = re.compile(rb"\{[^\n]*\}[ \t]*[\r\n]\s*\{")
# A tab typed into a string is still meant, and NaN is how data frames write a missing value.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


class Record(NamedTuple):
    line: int
    data: dict[str, Any]


def head_of(file: File) -> bytes:
    with file.open() as stream:
        return stream.read(HEAD).removeprefix(b"\xef\xbb\xbf").lstrip()


def has_lines(file: File) -> bool:
    """Whether it is JSON Lines. What it holds counts for more than its name."""
    head = head_of(file)
    if file.suffix in (".jsonl", ".ndjson"):
        return not _LAID_OUT.match(head) and b"\r{" not in head
    return bool(_LINE_BY_LINE.match(head)) and b"\r{" not in head


def records(file: File, *, holding: bytes = b"", limit: int = MAX_RECORD) -> Iterator[Record | Skip]:
    """`holding` saves time, by passing over lines that lack those bytes."""
    by_line = has_lines(file)
    with file.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        for found in _lines(stream, holding, limit) if by_line else _Scanner(text, limit).values():
            if isinstance(found, Skip):
                yield found
            elif isinstance(found[1], dict):
                yield Record(*found)
            elif _is_conversation(found[1]):
                yield Record(found[0], {"messages": found[1]})
            else:
                yield Skip(found[0], INVALID, "not a JSON object")


def _is_conversation(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) and "role" in each for each in value)


def _lines(stream: IO[bytes], holding: bytes, limit: int) -> Iterator[tuple[int, Any] | Skip]:
    for number in count(1):
        if not (line := stream.readline(limit)):
            return
        if len(line) == limit and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = stream.readline(_CHUNK)
            yield Skip(number, INVALID, f"the line is over the limit of {limit:,} bytes")
        elif holding in line and not line.isspace():
            yield _parsed(number, line)


def _parsed(number: int, line: bytes) -> tuple[int, Any] | Skip:
    try:
        return number, _DECODER.decode(line.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError:
        problem = "not UTF-8 text; save the file as UTF-8"
    except (ValueError, RecursionError) as error:
        problem = _cause(error)
    return Skip(number, INVALID, problem if line.endswith(b"\n") else f"a last line, cut short or {problem}")


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}"
    return "JSON that is nested too deeply, or has too long a number"


class _Scanner:
    """Steps through the outer arrays of a JSON text, and leaves each element to the standard decoder."""

    def __init__(self, text: IO[str], limit: int) -> None:
        self._text = text
        self._limit = limit
        self._buffer, self._at, self._line = "", 0, 1

    def values(self) -> Iterator[tuple[int, Any]]:
        while first := self._peek():
            if first == "[":
                yield from self._elements()
            elif first == "{":
                yield from self._object()
            else:
                yield self._line, self._value()

    def _elements(self) -> Iterator[tuple[int, Any]]:
        for _ in self._members("]"):
            yield self._line, self._value()

    def _object(self) -> Iterator[tuple[int, Any]]:
        """The records in a wrapper such as {"results": […]}, or else the object itself."""
        line, is_wrapper, has_text = self._line, False, False
        rest: dict[str, Any] = {}
        for _ in self._members("}"):
            name = str(self._value())
            self._expect(":")
            if self._peek() == "[" and name.lower() in _LISTS and not has_text:
                is_wrapper = True
                owner = {key: rest[key] for key in ("user_id", "user") if key in rest}
                for start, each in self._elements():
                    yield start, owner | each if owner and isinstance(each, dict) else each
            else:
                rest[name] = self._value()
                has_text = has_text or bool(columns.field_of({name: rest[name]}, "content"))
        has_lists = any(value and isinstance(value, list) for value in rest.values())
        if not is_wrapper or has_lists or has_text:
            yield line, rest

    def _members(self, closing: str) -> Iterator[None]:
        self._advance(self._at + 1)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._expect(",")
        self._advance(self._at + 1)

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                at_the_edge = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if not (at_the_edge and self._read_on()):
                    self._advance(error.pos)
                    raise self._broken(_cause(error)) from None
            except (ValueError, RecursionError) as error:
                raise self._broken(_cause(error)) from None
            else:
                if end < len(self._buffer) - 2 or not self._read_on():  # a number may go on
                    self._advance(end)
                    return value

    def _expect(self, sign: str) -> None:
        if (found := self._peek()) != sign:
            raise self._broken(f"not valid JSON: expected {sign!r}" if found else "the file is cut short")
        self._advance(self._at + 1)

    def _peek(self) -> str:
        while True:
            self._advance(_SPACE.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_on():
                return self._buffer[self._at : self._at + 1]

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_on(self) -> bool:
        held = len(self._buffer) - self._at
        if held >= self._limit:
            raise self._broken(f"a record is over the limit of {self._limit:,} characters")
        if more := self._text.read(min(max(_CHUNK, held), self._limit - held)):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _broken(self, cause: str) -> InvalidInput:
        return InvalidInput(f"line {self._line}: {cause}")
