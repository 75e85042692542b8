"""A store in one SQLite file."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from memlode.model.errors import InvalidInput, StoreError
from memlode.storage import migrations
from memlode.storage.database import LOCK_TIMEOUT
from memlode.storage.sqlite_connection import SQLiteConnection
from memlode.storage.sqlite_forks import forks

APPLICATION_ID = int.from_bytes(b"Mlod")
_LOG_STEP = 12_000_000  # bytes that the log may grow between attempts to empty it

# An INTEGER PRIMARY KEY is the rowid: the fastest key there is, and the one that FTS5 refers to.
_WORDS = {
    "number": "INTEGER",
    "numbered": "PRIMARY KEY (number)",
    "then_number": "",  # every index ends with the rowid
    "clustered": "WITHOUT ROWID",
    "bytes": "BLOB",
    "vector": "BLOB",
}
_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA trusted_schema = OFF;
"""
_ADVICE = {
    apsw.BusyError: "another process has kept it locked",
    apsw.FullError: "the disk is full",
    apsw.IOError: "the disk failed, or is full",
    apsw.ReadOnlyError: "the file or its folder is read-only",
    apsw.CantOpenError: "check that it is a file, and that you may write to it and its folder",
    apsw.NotADBError: "it is not a Memlode store",
    apsw.CorruptError: "the file is damaged; run `memlode doctor`, or restore a backup",
}


class SQLite:
    """A pool of connections to one file, each used by one thread at a time."""

    def __init__(self, location: str) -> None:
        if not location.strip() or location == ":memory:" or "://" in location or "\0" in location:
            raise InvalidInput("a store is the path of a file, or a postgresql:// URL")
        self.path = Path(location).expanduser().resolve()
        self.location = str(self.path)
        self._idle: list[SQLiteConnection] = []
        self._closed = False
        self._log_tried_at = 0
        self._writing = threading.Lock()  # threads queue here, which is quicker than SQLite's polling
        with forks.held_off():
            forks.databases.add(self)
        try:
            self._create_privately()
            self._prepare()
        except OSError as error:
            raise StoreError(f"can't use {self.location}: {error.strerror}") from error

    @contextmanager
    def read(self) -> Iterator[SQLiteConnection]:
        with self.connection() as sql, _transaction(sql, "BEGIN"):
            yield sql

    @contextmanager
    def write(self) -> Iterator[SQLiteConnection]:
        with self.connection() as sql, self._writing:
            if sql.makeshift:
                raise apsw.FullError("no room for its -shm file")
            with _transaction(sql, "BEGIN IMMEDIATE"):
                sql.rewrite_due, sql.unindexed = False, 0
                yield sql
                if sql.rewrite_due:
                    sql.rewrite_terms()
            self._bound_log(sql)

    @contextmanager
    def connection(self) -> Iterator[SQLiteConnection]:
        """A connection outside any transaction."""
        with forks.held_off(), self._errors():
            if self._closed:
                raise StoreError(f"{self.location} has been closed")
            try:
                sql = self._idle.pop()
            except IndexError:
                sql = self._connect()
            try:
                yield sql
            finally:
                if sql.makeshift:
                    sql.raw.close()
                else:
                    self._idle.append(sql)
                if self._closed:
                    self.close_idle()

    def scrub(self, *, wait: bool = True) -> None:
        # Deleting zeroes the pages, but their earlier images stay in the log until it is emptied.
        with self.connection() as sql:
            try:
                _retry_while_busy(lambda: _empty_log(sql), LOCK_TIMEOUT if wait else 0)
            except apsw.BusyError as error:
                if not wait:
                    return
                raise StoreError(
                    f"erased, but a copy stays in {self.location}-wal while another process keeps reading; "
                    "it goes with the next forget, or when the store is last closed"
                ) from error
            except (apsw.FullError, apsw.IOError) as error:
                raise StoreError(
                    f"erased, but a copy stays in {self.location}, as the disk failed or is full; "
                    "once there is room, `memlode sweep` removes it"
                ) from error

    def size(self) -> int:
        return _size(self.location) + _size(f"{self.location}-wal")

    def close(self) -> None:
        self._closed = True
        with forks.held_off(), self._errors():
            self.close_idle()

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().raw.close()

    def _bound_log(self, sql: SQLiteConnection) -> None:
        # SQLite reuses the log only at a moment when nobody reads it, which a busy store may never have.
        size = _size(f"{self.location}-wal")
        self._log_tried_at = min(self._log_tried_at, size)
        if size > self._log_tried_at + _LOG_STEP:
            self._log_tried_at = size
            # The commit stands either way, and the next write meets a disk that is really full.
            with suppress(apsw.BusyError, apsw.FullError, apsw.IOError):
                _empty_log(sql)

    def _connect(self) -> SQLiteConnection:
        try:
            return SQLiteConnection(self._open(""))
        except apsw.IOError as error:
            if getattr(error, "extendedresult", None) != apsw.SQLITE_IOERR_SHMSIZE:
                raise
        # With no room for the -shm file, SQLite can still read by keeping its contents in memory.
        return SQLiteConnection(self._open("?readonly_shm=1"), makeshift=True)

    def _open(self, options: str) -> apsw.Connection:
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
        raw = apsw.Connection(self.path.as_uri() + options, flags=flags, statementcachesize=256)
        try:
            raw.set_busy_timeout(int(LOCK_TIMEOUT * 1000))
            raw.execute(_PRAGMAS).fetchall()
        except apsw.Error:
            raw.close()
            raise
        return raw

    def _create_privately(self) -> None:
        # SQLite gives its -wal and -shm files the permissions of this one.
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)

    def _prepare(self) -> None:
        try:
            with self.read() as sql:
                found = self._format(sql)
            with self.connection() as sql:  # every time: a backup that was copied into place has no log
                _retry_while_busy(lambda: sql.raw.pragma("journal_mode", "wal"), LOCK_TIMEOUT)
            if found < migrations.FORMAT:
                self._migrate()
        except BaseException:
            self.close()
            raise

    def _migrate(self) -> None:
        with self.write() as sql:
            found = self._format(sql)  # again: another process may have been first
            if found == 0:
                self.path.chmod(0o600)
                sql.raw.pragma("application_id", APPLICATION_ID)
            migrations.migrate(sql, found, "sqlite", _WORDS)

    def _format(self, sql: SQLiteConnection) -> int:
        application = sql.raw.pragma("application_id")
        if application == APPLICATION_ID:
            [(found,)] = sql.run("SELECT format FROM store")
            migrations.refuse_newer(found, self.location)
            return int(found)
        # SQLite takes a file of one byte for an empty one.
        if application or sql.run("SELECT 1 FROM sqlite_schema LIMIT 1") or self.path.stat().st_size == 1:
            raise StoreError(f"can't use {self.location}: it is not a Memlode store")
        return 0

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except apsw.Error as error:
            advice = _ADVICE.get(type(error))
            cause = f"{advice} ({error})" if advice else error
            raise StoreError(f"can't use {self.location}: {cause}") from error


@contextmanager
def _transaction(sql: SQLiteConnection, begin: str) -> Iterator[None]:
    try:
        sql.raw.execute(begin)
        yield
        sql.raw.execute("COMMIT")
    finally:
        if sql.raw.in_transaction:
            sql.raw.execute("ROLLBACK")


def _size(file: str) -> int:
    try:
        return Path(file).stat().st_size
    except FileNotFoundError:
        return 0


def _empty_log(sql: SQLiteConnection) -> None:
    sql.raw.set_busy_timeout(100)  # briefly, because it shuts writers out while it waits for readers
    try:
        sql.raw.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
    finally:
        sql.raw.set_busy_timeout(int(LOCK_TIMEOUT * 1000))


def _retry_while_busy(action: Callable[[], object], seconds: float) -> None:
    """For the two statements that can report a busy file without waiting for it."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while True:
        try:
            action()
            return
        except apsw.BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(pause := min(2 * pause, 0.25))
