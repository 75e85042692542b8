"""Markdown files as documents. Those of a Claude Code memory folder go to that folder's project."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from memlode.features.transfer.files import File, on_disk
from memlode.features.transfer.items import Home, Item, Skip, Text
from memlode.features.transfer.json_records import Record, records
from memlode.model.errors import InvalidInput
from memlode.model.fields import MAX_CONTENT

SUFFIXES = (".md", ".markdown")

_PROJECT = re.compile(r"(?:-|[A-Za-z]--)[A-Za-z0-9-]*")  # a folder's path, with dashes for all else


def document(file: File, transcripts: Sequence[File]) -> Iterator[Item]:
    with file.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        content = text.read(MAX_CONTENT + 1)
    if len(content) > MAX_CONTENT:
        raise InvalidInput(f"it is over the limit of {MAX_CONTENT:,} characters")
    if not content.strip():
        yield Skip(0, "empty")
        return
    for folder in file.location.parents:
        if folder.name == "memory" and _PROJECT.fullmatch(folder.parent.name):
            beside = [each for each in transcripts if each.location.parent == folder.parent]
            if file.on_disk and not beside:
                beside = [on_disk(path, path.parent) for path in sorted(Path(folder.parent).glob("*.jsonl"))]
            yield Text(0, str(file.location.relative_to(folder)), content, _project(folder.parent, beside))
            return
    yield Text(0, str(file.name), content)


def _project(dashed: PurePosixPath, transcripts: Sequence[File]) -> Home:
    """The name can't be turned back into a path, so a transcript is asked, or else the disk."""
    for transcript in transcripts:
        with suppress(InvalidInput):
            for record in islice(records(transcript, holding=b'"cwd"'), 5):
                if isinstance(record, Record) and isinstance(folder := record.data.get("cwd"), str):
                    return Home(folder=folder)
    drive, _, rest = dashed.name.partition("-")
    found = _spelled(Path(f"{drive}:/"), rest[1:]) if drive else _spelled(Path("/"), rest)
    return Home(folder=str(found)) if found else Home(workspace=dashed.name)


def _spelled(inside: Path, dashed: str) -> Path | None:
    with suppress(OSError):
        for path in sorted(inside.iterdir()):
            name = re.sub("[^A-Za-z0-9]", "-", path.name)
            if name == dashed and path.is_dir():
                return path
            if dashed.startswith(f"{name}-") and (found := _spelled(path, dashed[len(name) + 1 :])):
                return found
    return None
