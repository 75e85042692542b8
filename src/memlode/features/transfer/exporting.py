"""Writing out all that a user has, from one read of the store."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from itertools import chain
from pathlib import Path
from typing import IO, Literal, get_args

from memlode.core.store import Store
from memlode.features.transfer import native
from memlode.model import values
from memlode.model.errors import InvalidInput, StoreError
from memlode.model.identity import DEFAULT, Identity
from memlode.model.records import Memory, Progress
from memlode.storage import inventory
from memlode.storage.encoding import Stored
from memlode.storage.scratch import put_in_place, scratch_file

ExportFormat = Literal["jsonl", "markdown"]

_REPORT_EVERY = 500
_ENCODER = json.JSONEncoder(ensure_ascii=False)
# What a terminal would obey, or some programs take for the end of a line.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`<\[]|^[ \t]*(?=[-+*#>=~])", re.MULTILINE)
_KINDS = {"note": "Memories", "document": "Documents", "deleted": "Deleted documents", "rules": "Rules"}


def export(
    store: Store,
    caller: Identity,
    stream: IO[bytes],
    *,
    format: ExportFormat = "jsonl",
    progress: Progress | None = None,
) -> int:
    """Write all of the caller's user's memories, of every place, and return how many."""
    values.choice("format", format, get_args(ExportFormat))
    if caller.shared:
        raise InvalidInput("a shared audience can't export")
    with store.read(caller.user) as account:
        count = inventory.count(account)
        if format == "markdown":
            lines = _readable(_counted(inventory.by_place(account), count, progress), caller.user, store.zone)
        else:
            memories = _counted(inventory.as_written(account), count, progress)
            records = chain(native.preamble(account, count), (native.line_of(account, m) for m in memories))
            lines = map(_ENCODER.encode, records)
        for line in lines:
            stream.write(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line).encode() + b"\n")
    return count


def export_file(
    store: Store,
    caller: Identity,
    path: str | os.PathLike[str],
    *,
    format: ExportFormat | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> int:
    """`export` to a file that only its owner can read, and that is there whole or not at all."""
    target = Path(path).expanduser().resolve()
    if str(target).removesuffix("-wal").removesuffix("-shm") == store.database.location:
        raise InvalidInput(f"{target} is the store itself")
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise InvalidInput(f"can't write {target}: give the name of a file, in a folder that exists")
    if target.exists() and not overwrite:
        raise InvalidInput(f"{target} exists; --overwrite replaces it")
    format = format or ("markdown" if target.suffix.lower() in (".md", ".markdown") else "jsonl")
    try:
        with scratch_file(target.parent) as scratch:
            with scratch.open("wb") as stream:
                count = export(store, caller, stream, format=format, progress=progress)
                stream.flush()
                os.fsync(stream.fileno())
            put_in_place(scratch, target)
    except OSError as error:
        raise StoreError(f"can't write {target}: {error.strerror}") from error
    return count


def _counted(memories: Iterable[Stored], total: int, progress: Progress | None) -> Iterator[Stored]:
    for done, stored in enumerate(memories, 1):
        yield stored
        if progress and (done % _REPORT_EVERY == 0 or done == total):
            progress(done, total)


def _readable(memories: Iterable[Stored], user: str, zone: tzinfo) -> Iterator[str]:
    yield f"# Memories of {_inline(user)}"
    place = section = None
    for _, memory in memories:
        if memory.kind == "payload":
            continue
        if place != memory.place:
            place, section = memory.place, None
            yield f"\n## {_place_name(memory)}"
        title = _KINDS.get(memory.kind) or f"Conversation {_inline(memory.session or '')}".strip()
        if section != title:
            section = title
            yield f"\n### {title}\n"
        yield _entry(memory, zone) if memory.kind in ("note", "turn") else _fenced(memory)


def _place_name(memory: Memory) -> str:
    namespace, agent, scope, anchor = memory.place
    parts = [f"{scope.title()} {anchor or ''}", agent and f"agent {agent}"]
    parts.append(None if namespace == DEFAULT else f"namespace {namespace}")
    return ", ".join(map(_inline, filter(None, parts)))


def _entry(memory: Memory, zone: tzinfo) -> str:
    about = [f"{memory.at.astimezone(zone):%Y-%m-%d %H:%M}", memory.short_id, memory.key, *memory.tags]
    speaker = f"**{_inline(memory.speaker)}:** " if memory.speaker else ""
    text = "\n  ".join(_escaped("\n".join(memory.content.strip().splitlines())).split("\n"))
    return f"- {speaker}{text} ({_inline(', '.join(filter(None, about)))})"


def _fenced(memory: Memory) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", memory.content))])
    text = "\n".join(memory.content.splitlines())
    return f"#### {_inline(memory.key or '')}\n\n{fence}markdown\n{text}\n{fence}\n"


def _inline(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    """So that no memory can pass for a heading or another entry, or load anything in a viewer."""
    return _MARKUP.sub(lambda found: f"\\{found[0]}" if found[0].strip() else f"{found[0]}\\", text)
