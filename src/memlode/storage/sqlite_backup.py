"""Copying a SQLite store to a file and back. The backup API does it, so other processes can carry on."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import apsw

from memlode.model.errors import Conflict, InvalidInput, NotFound, StoreError
from memlode.model.records import Progress
from memlode.storage import migrations
from memlode.storage.database import LOCK_TIMEOUT
from memlode.storage.scratch import put_in_place, scratch_file
from memlode.storage.sqlite import APPLICATION_ID, SQLite
from memlode.storage.sqlite_audit import SUFFIXES, damage

_STEP = 8_192  # pages


def save(database: SQLite, path: Path, *, overwrite: bool, progress: Progress | None) -> None:
    """Write a checked, private copy. The path gets all of it or nothing."""
    if str(path) in [database.location + suffix for suffix in SUFFIXES] or Path(f"{path}-wal").exists():
        raise InvalidInput(f"{path} is a store that is in use; back up to another file")
    if path.exists() and not overwrite:
        raise Conflict(f"{path} exists; choose another name, or --overwrite it")
    with _scratch(path) as scratch, _errors(f"can't write {path}"):
        with database.read() as sql:
            if faults := _copy(sql.raw, scratch, progress):
                raise StoreError(
                    f"no backup was made: the store is damaged ({faults[0]}); run `memlode doctor`"
                )
        if not overwrite:
            path.touch(mode=0o600, exist_ok=False)  # fails if another backup took the name meanwhile
        put_in_place(scratch, path)


@contextmanager
def staged(backup: Path, beside: Path) -> Iterator[SQLite]:
    """A checked copy of a backup, in today's format, to prepare and then restore from."""
    if not backup.is_file():
        raise NotFound(f"there is no backup file at {backup}")
    if backup == beside:
        raise InvalidInput(f"{backup} is the store itself, not a backup")
    with _scratch(beside) as scratch:
        with _errors(f"can't restore from {backup}"), closing(_opened_to_read(backup)) as source:
            source.set_busy_timeout(int(LOCK_TIMEOUT * 1000))
            if source.pragma("application_id") != APPLICATION_ID:
                raise StoreError(f"can't restore from {backup}: it is not a Memlode store")
            migrations.refuse_newer(source.execute("SELECT format FROM store").get, str(backup))
            if faults := _copy(source, scratch, None):
                raise StoreError(f"can't restore from {backup}: it is damaged ({faults[0]})")
        with closing(SQLite(str(scratch))) as database:
            yield database


@contextmanager
def replacing(present: SQLite, source: SQLite) -> Iterator[None]:
    """Keep other writers out for the block, and then make `present` a copy of `source` in one commit."""
    with (
        source.connection() as origin,
        present.connection() as target,
        target.raw.backup("main", origin.raw, "main") as copy,
    ):
        copy.step(0)  # takes the write lock, and copies nothing
        yield
        copy.step()
    try:
        present.scrub()
    except StoreError as error:
        raise StoreError(f"restored, but what it replaced is not yet overwritten: {error}") from error


def copy_aside(database: SQLite) -> Path:
    """Keep a copy of a damaged store that still opens."""
    aside = _aside(database.path)
    with _errors(f"can't write {aside}"), database.read() as sql:
        aside.touch(mode=0o600, exist_ok=False)
        with closing(_opened_to_write(aside)) as target, target.backup("main", sql.raw, "main") as copy:
            copy.step()
    return aside


def move_aside(path: Path) -> Path:
    """Rename a store that doesn't open, with its log."""
    aside = _aside(path)
    with _errors(f"can't rename {path}"):
        for suffix in SUFFIXES:
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def _opened_to_read(path: Path) -> apsw.Connection:
    # A store in a snapshot or on a read-only disk can't be given the -shm file that reading usually needs.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    return apsw.Connection(f"{path.as_uri()}?immutable={frozen:d}", flags=flags)


def _opened_to_write(path: Path) -> apsw.Connection:
    # As a URI, which can spell a name that is not UTF-8.
    return apsw.Connection(path.as_uri(), flags=apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI)


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.damaged-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")


def _copy(source: apsw.Connection, path: Path, progress: Progress | None) -> list[str]:
    """Copy to a file that needs no log beside it, and return the damage that the copy shows."""
    with closing(_opened_to_write(path)) as target:
        with target.backup("main", source, "main") as copy:
            while not copy.done:
                copy.step(_STEP)
                if progress:
                    progress(copy.page_count - copy.remaining, copy.page_count)
        if not (faults := damage(target)):
            target.pragma("journal_mode", "delete")
        return faults


@contextmanager
def _scratch(beside: Path) -> Iterator[Path]:
    """A private file on the same disk as a path."""
    with ExitStack() as stack:
        with _errors(f"can't write in {beside.parent}"):
            beside.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            scratch = stack.enter_context(scratch_file(beside.parent))
        yield scratch


@contextmanager
def _errors(doing: str) -> Iterator[None]:
    try:
        yield
    except apsw.NotADBError as error:
        raise StoreError(f"{doing}: it is not a Memlode store") from error
    except apsw.FullError as error:  # from a copy, SQLite's own words for it are "not an error"
        raise StoreError(f"{doing}: the disk is full") from error
    except apsw.Error as error:
        raise StoreError(f"{doing}: {error}") from error
    except OSError as error:
        raise StoreError(f"{doing}: {error.strerror}") from error
