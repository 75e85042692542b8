"""Which workspaces the `exclude` setting stands for. Naming too few would upload what can't be recalled."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from memlode.features.git import normalise_remote
from memlode.features.projects import workspace_of
from memlode.model.errors import StoreError

_DEPTH = 3  # how far below a folder its repositories are looked for

Covered = Mapping[str, list[str]]  # for each entry of the setting, the names that it has stood for


def covered(entries: Iterable[str], before: Covered) -> dict[str, list[str]]:
    """An entry keeps its names, so that a folder which is moved, deleted or unplugged stays excluded."""
    try:
        return {entry: sorted({*before.get(entry, ()), *_names(entry)}) for entry in entries}
    except OSError as error:
        raise StoreError(f"can't tell what to exclude: {error.filename}: {error.strerror}") from error


def names(found: Covered) -> list[str]:
    """One that ends with the path separator stands for all that start with it."""
    return sorted({name for each in found.values() for name in each})


def covers(excluded: Iterable[str], workspace: str | None) -> bool:
    return workspace is not None and any(
        workspace.startswith(name) if name.endswith(os.sep) else workspace == name for name in excluded
    )


def _names(entry: str) -> Iterator[str]:
    yield entry
    if entry.startswith("~/") or Path(entry).is_absolute():
        folder = Path(entry).expanduser().resolve()
        yield from (str(folder), f"{folder}{os.sep}")
        if folder.is_dir():
            yield from map(workspace_of, {folder, *_repositories(folder, _DEPTH)})
    elif "/" in entry:
        remote = normalise_remote(entry if ":" in entry else f"https://{entry}", Path())
        yield from (entry.rstrip("/"), remote, f"{remote}/")  # it may name an owner of many repositories


def _repositories(folder: Path, depth: int) -> Iterator[Path]:
    if (folder / ".git").exists():
        yield folder
    elif depth:
        for child in folder.iterdir():
            if os.access(child, os.R_OK | os.X_OK) and child.is_dir():
                yield from _repositories(child, depth - 1)
