"""Backing up a whole store to one file, and restoring it."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from memlode.core.pause import is_paused, set_paused
from memlode.core.store import Store
from memlode.features import keys
from memlode.model.errors import InvalidInput, StoreError
from memlode.model.records import Progress
from memlode.storage import audit, origins, sqlite_audit, sqlite_backup, tombstones
from memlode.storage.account import reading, users, writing
from memlode.storage.sqlite import SQLite

_ONLY_SQLITE = "backup and restore are for a SQLite file; for PostgreSQL use pg_dump, or `memlode export`"


@dataclass(frozen=True, slots=True)
class Restored:
    memories: int
    left_out: int  # captured or imported, and forgotten after the backup was made
    damaged: str | None  # where the store that was replaced is kept, if it was damaged


def backup(
    store: Store, path: str | os.PathLike[str], *, overwrite: bool = False, progress: Progress | None = None
) -> Path:
    """Copy every user's memories to a private file, and return its path. In a folder it gets a dated name."""
    if not isinstance(database := store.database, SQLite):
        raise InvalidInput(_ONLY_SQLITE)
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        target /= f"{database.path.stem}-{datetime.now(store.zone):%Y%m%d-%H%M%S}.db"
    sqlite_backup.save(database, target, overwrite=overwrite, progress=progress)
    return target


def restore(
    location: str, path: str | os.PathLike[str], *, confirm: Callable[[int], object] | None = None
) -> Restored:
    """Replace the store at `location`, which need not be fit to open, with a backup.

    `confirm` is called with the backup's number of memories once it has been checked, and may raise.
    """
    if "://" in location:
        raise InvalidInput(_ONLY_SQLITE)
    target = Path(location).expanduser().resolve()
    with sqlite_backup.staged(Path(path).expanduser().resolve(), target) as staged:
        with staged.write() as sql:
            count = audit.memory_count(sql)
            audit.renew_epoch(sql)
        sqlite_audit.rebuild_postings(staged)
        if confirm:
            confirm(count)
        present, damaged = _open_present(location, target)
        with closing(present), sqlite_backup.replacing(present, staged):
            try:
                _carry_over(present, staged)
            except StoreError as error:
                # What a damaged store can't tell is lost, and the caller learns that it was damaged.
                if not (damaged and sqlite_audit.is_damage(error)):
                    raise
            with staged.read() as sql:
                kept = audit.memory_count(sql)
    return Restored(kept, count - kept, str(damaged) if damaged else None)


def _open_present(location: str, path: Path) -> tuple[SQLite, Path | None]:
    """The store to overwrite and, if it is damaged, where it has been kept."""
    try:
        present = SQLite(location)
    except StoreError as error:
        if not sqlite_audit.is_damage(error):
            raise
        aside = sqlite_backup.move_aside(path)
        return SQLite(location), aside
    # One that opens is overwritten in place, so that the processes which hold it see the restore.
    return present, sqlite_backup.copy_aside(present) if sqlite_audit.file_damage(present) else None


def _carry_over(present: SQLite, staged: SQLite) -> None:
    """Keep the choices that going back in time must not undo: what was forgotten, a pause, and the keys."""
    keys.carry_over(present, staged)
    with present.read() as sql:
        names = users(sql)
    for user in names:
        with reading(present, user) as account:
            forgotten, paused = tombstones.with_origins(account), is_paused(account)
            repeats = tombstones.repeats(account)
        with writing(staged, user) as account:
            tombstones.honour(account, forgotten)
            for origin in repeats:
                origins.add_repeat(account, origin)
            if paused:
                set_paused(account, True)
