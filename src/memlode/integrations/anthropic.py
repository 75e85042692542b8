"""Claude's memory tool, on documents: /memories/notes/plan.md is the document notes/plan.md.

The wording of results is the one that the model was trained on.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from memlode.client import Memlode
from memlode.features.documents import paths, steers
from memlode.features.documents.desk import Desk
from memlode.integrations import needs_extra
from memlode.model import values
from memlode.model.errors import InvalidInput, MemlodeError, NotFound
from memlode.model.fields import MAX_CONTENT
from memlode.storage import documents, lookup
from memlode.storage.encoding import Stored

with needs_extra("anthropic"):
    from anthropic.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types import beta

ROOT = "/memories"
LONGEST_VIEW = 16_000  # characters

_DEPTH = 2
_AROUND = 2  # lines shown on each side of an edit


class MemoryTool(BetaAbstractMemoryTool):
    """For a tool runner's `tools`. Each command is one transaction, so none loses another writer's edit."""

    def __init__(
        self, mem: Memlode, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self.mem = mem.bind(everything=False)

    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        with self._desk() as desk:
            found = _at_or_below(desk, path := _inside(command.path))
            if path in found:
                return _file_view(path, found[path].memory.content, command.view_range)
            return _folder_view(path, found)

    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        with self._desk(write=True) as desk:
            path = _writable(_inside(command.path))
            desk.put(path, desk.overwritten(path), _text("file_text", command.file_text))
        return f"File created successfully at: {_outside(path)}"

    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        with self._desk(write=True) as desk:
            stored = _file(desk, path := _writable(_inside(command.path)))
            before = stored.memory.content
            old = _like(before, _text("old_str", command.old_str))
            new = _like(before, _text("new_str", "" if command.new_str is None else command.new_str))
            start = _only_place(before, old, path)
            desk.put(path, stored, after := before[:start] + new + before[start + len(old) :])
        first = before.count("\n", 0, start) + 1
        snippet = _numbered(_lines(after), max(1, first - _AROUND), first + new.count("\n") + _AROUND)
        return f"The memory file has been edited. Here is the snippet showing the change:\n{snippet}"

    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        with self._desk(write=True) as desk:
            stored = _file(desk, path := _writable(_inside(command.path)))
            before = stored.memory.content
            lines, at = _lines(before), values.integer("insert_line", command.insert_line)
            if not 0 <= at <= len(lines):
                raise InvalidInput(
                    f"Invalid `insert_line` parameter: {at}. It should be within [0, {len(lines)}]."
                )
            newline = _like(before, "\n")
            text = _like(before, _text("insert_text", command.insert_text)).removesuffix(newline) + newline
            head = "".join(lines[:at])
            joint = newline if head and not head.endswith("\n") else ""
            desk.put(path, stored, head + joint + text + before[len(head) :])
        return f"The file {_outside(path)} has been edited."

    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        with self._desk(write=True) as desk:
            for each, stored in _at_or_below(desk, path := _writable(_inside(command.path))).items():
                _writable(each)
                desk.delete(stored)
        return f"Successfully deleted {_outside(path)}"

    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        with self._desk(write=True) as desk:
            old, new = _writable(_inside(command.old_path)), _writable(_inside(command.new_path))
            found = _at_or_below(desk, old)
            if desk.find(new) or _below(desk, new):
                raise InvalidInput(f"Error: The destination {_outside(new)} already exists")
            if new.startswith(f"{old}/") and old not in found:
                raise InvalidInput(f"Error: {_outside(old)} can't be moved into itself")
            for each, stored in found.items():
                desk.move(stored, _writable(paths.clean(new + _writable(each).removeprefix(old))))
        return f"Successfully renamed {_outside(old)} to {_outside(new)}"

    @contextmanager
    def _desk(self, *, write: bool = False) -> Iterator[Desk]:
        store, caller = self.mem.store, self.mem.identity
        try:
            with (store.write if write else store.read)(caller.user) as account:
                yield Desk(account, caller, store.zone)
        except MemlodeError as error:
            raise ToolError(str(error)) from error


def _threaded(name: str) -> Any:
    async def run(self: "AsyncMemoryTool", command: object) -> Any:
        return await asyncio.to_thread(getattr(self.blocking, name), command)

    return run


class AsyncMemoryTool(BetaAsyncAbstractMemoryTool):
    """`MemoryTool` for `AsyncAnthropic`, with each command run on a worker thread."""

    def __init__(
        self, mem: Memlode, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self.blocking = MemoryTool(mem)

    view = _threaded("view")
    create = _threaded("create")
    str_replace = _threaded("str_replace")
    insert = _threaded("insert")
    delete = _threaded("delete")
    rename = _threaded("rename")


def _inside(given: object) -> str:
    """The document path that the model's path means. The root's is empty."""
    path = values.name("path", given)
    plain = unquote(path)
    if not f"{path}/".startswith(f"{ROOT}/") or "\\" in plain or ".." in plain.split("/"):
        raise InvalidInput(f"The path {values.shown(path)} must be inside {ROOT}, with no .. or backslash.")
    relative = path.removeprefix(ROOT).strip("/")
    return "" if relative in ("", ".") else paths.clean(relative)


def _outside(path: str) -> str:
    return f"{ROOT}/{path}".rstrip("/")


def _writable(path: str) -> str:
    if not path:
        raise InvalidInput(f"Error: {ROOT} itself can't be changed; name a path inside it")
    if steers(path):
        raise InvalidInput(
            f"Error: {_outside(path)} steers every later session, so only the owner changes it"
        )
    return path


def _missing(path: str) -> NotFound:
    return NotFound(f"The path {_outside(path)} does not exist. Please provide a valid path.")


def _file(desk: Desk, path: str) -> Stored:
    if stored := desk.find(path):
        return stored
    raise _missing(path)


def _below(desk: Desk, folder: str) -> dict[str, int]:
    """The number of the most specific document at each path in a folder."""
    prefix = f"{folder}/" if folder else ""
    heads = reversed(documents.heads(desk.account, desk.places()))
    return {head.path: head.number for head in heads if head.path.startswith(prefix)}


def _at_or_below(desk: Desk, path: str) -> dict[str, Stored]:
    if path and (stored := desk.find(path)):
        return {path: stored}
    numbers = _below(desk, path)
    if path and not numbers:
        raise _missing(path)
    found = lookup.by_numbers(desk.account, numbers.values())
    return {each: found[number] for each, number in numbers.items()}


def _text(field: str, value: object) -> str:
    return values.text(field, value, MAX_CONTENT)


def _like(document: str, text: str) -> str:
    """The text with CRLF if the document has only that, as a view doesn't show it."""
    crlf = document.count("\r\n") == document.count("\n") > 0
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if crlf else text


def _only_place(text: str, old: str, path: str) -> int:
    if not old:
        raise InvalidInput("No replacement was performed, old_str is empty.")
    if (start := text.find(old)) < 0:
        raise InvalidInput(
            f"No replacement was performed, old_str `{old}` did not appear verbatim in {_outside(path)}."
        )
    starts = [start]
    while len(starts) < 20 and (another := text.find(old, starts[-1] + 1)) > 0:
        starts.append(another)
    if len(starts) > 1:
        lines = ", ".join(dict.fromkeys(str(text.count("\n", 0, each) + 1) for each in starts))
        raise InvalidInput(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {lines}. "
            "Please ensure it is unique"
        )
    return start


def _lines(text: str) -> list[str]:
    """With their endings. Unlike `splitlines`, a form feed or U+2028 ends none."""
    return re.findall(r".*\n|.+", text)


def _numbered(lines: list[str], first: int, last: int) -> str:
    shown, room = [], LONGEST_VIEW
    for number, line in enumerate(lines[first - 1 : last], first):
        shown.append(f"{number:6}\t{line[: LONGEST_VIEW + 1]}".rstrip("\r\n"))
        if (room := room - len(shown[-1]) - 1) < 0:
            if number == first:
                shown[-1] = (
                    f"{shown[-1][:LONGEST_VIEW]}\n[Line {number} is cut short, of {len(lines)} lines.]"
                )
            else:
                shown[-1] = f"[Cut short. For the rest, view_range from {number}, of {len(lines)} lines.]"
            break
    return "\n".join(shown)


def _file_view(path: str, text: str, wanted: object) -> str:
    lines = _lines(text)
    bounds = wanted or (1, -1)
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise InvalidInput(f"view_range must be a first and a last line, not {values.shown(wanted)}")
    first, last = (values.integer("view_range", bound) for bound in bounds)
    if not 1 <= first <= max(1, len(lines)) or (last < first and last != -1):
        raise InvalidInput(f"Invalid `view_range` {[first, last]}. The file has {len(lines)} lines.")
    shown = _numbered(lines, first, len(lines) if last == -1 else last)
    return f"Here's the content of {_outside(path)} with line numbers:\n{shown}"


def _folder_view(folder: str, found: dict[str, Stored]) -> str:
    sizes: Counter[tuple[str, ...]] = Counter({(): 0})
    for path, (_, memory) in found.items():
        names = tuple(path.removeprefix(folder).lstrip("/").split("/"))
        if not any(name.startswith(".") for name in names):
            size = len(memory.content.encode())
            for depth in range(min(len(names), _DEPTH) + 1):
                sizes[names[:depth]] += size
    lines = [
        f"Here're the files and directories up to {_DEPTH} levels deep in {_outside(folder)}, "
        "excluding hidden items:"
    ]
    # If not all fit, the deeper ones are left out first: they can be seen by viewing their folder.
    shown, room = {}, LONGEST_VIEW
    for names in sorted(sizes, key=lambda each: (len(each), each)):
        line = f"{_size(sizes[names])}\t{'/'.join((_outside(folder), *names))}"
        if (room := room - len(line) - 1) < 0:
            break
        shown[names] = line
    lines += [shown[names] for names in sorted(shown)]
    return "\n".join(lines + ([f"[{len(sizes) - len(shown):,} more are left out.]"] if room < 0 else []))


def _size(size: int) -> str:
    return f"{size}B" if size < 2**10 else f"{size / 2**10:.1f}K" if size < 2**20 else f"{size / 2**20:.1f}M"
