"""A store in one SQLite file."""

from __future__ import annotations

import json
import os
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import apsw

from memlode.model.errors import InvalidInput, StoreError
from memlode.storage import migrations
from memlode.storage.database import (
    LOCK_TIMEOUT,
    OWNER_SHIFT,
    Listing,
    Model,
    Numbers,
    Quantised,
    Row,
    Vector,
)

APPLICATION_ID = int.from_bytes(b"Mlod")
_LOG_STEP = 12_000_000  # bytes that the log may grow between attempts to empty it
_FEW = 8  # passages; so many are always edited out of the index of terms
_REWRITTEN = 2_500  # passages of that index can be rewritten in the time that editing one out takes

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
# FTS5 finds a page by its segment and the start of its first term, with a "0" in front.
_PAGE_NAMES = """
    WITH RECURSIVE segments (id) AS (
        SELECT min(segid) FROM postings_idx UNION ALL
        SELECT (SELECT min(segid) FROM postings_idx WHERE segid > id) FROM segments WHERE id IS NOT NULL
    )
    SELECT value FROM segments CROSS JOIN json_each(?) CROSS JOIN postings_idx
    WHERE segid = segments.id AND term = CAST('0' || value AS BLOB)
"""
_VECTORS = """
    SELECT group_concat(number), CAST(group_concat(vector, '') AS BLOB) FROM carray(?) CROSS JOIN vectors
    WHERE number = value AND owner = ? AND length(vector) = ?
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


class SQLiteConnection:
    def __init__(self, raw: apsw.Connection, *, makeshift: bool = False) -> None:
        self.raw = raw
        self.makeshift = makeshift  # it can only read, and serves once
        self.rewrite_due = False
        self.unindexed = 0  # passages, in this transaction

    def run(self, sql: str, *parameters: Any) -> list[Row]:
        bound = [json.dumps(value) if type(value) is list else value for value in parameters]
        try:
            return self.raw.execute(_translated(sql), bound).fetchall()
        except UnicodeDecodeError as error:
            raise apsw.CorruptError("stored text is not UTF-8") from error

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.raw.executemany(sql, rows)

    def script(self, sql: str) -> None:
        self.run(sql)

    def index_terms(self, owner: int, passages: Sequence[Listing]) -> None:
        self.run_many("INSERT INTO postings (rowid, terms) VALUES (?, ?)", _joined(passages))

    def unindex_terms(self, owner: int, passages: Sequence[Listing]) -> None:
        self.unindexed += len(passages)
        if (
            passages
            and not self.rewrite_due
            and (self._rewriting_is_quicker() or self._names_a_page(passages))
        ):
            self.rewrite_due = True
            self.run("INSERT INTO postings (postings, rank) VALUES ('secure-delete', 0)")
        self.run_many(
            "INSERT INTO postings (postings, rowid, terms) VALUES ('delete', ?, ?)", _joined(passages)
        )

    def indexed_terms(self, owner: int, numbers: list[int]) -> list[Listing]:
        sql = "SELECT doc, group_concat(term, ' ') FROM occurrences WHERE doc = ANY(?) GROUP BY doc"
        return [(number, terms.split(" ")) for number, terms in self.run(sql, numbers)]

    def rewrite_terms(self) -> None:
        """Drop the terms that `unindex_terms` only marked as deleted."""
        self.run("INSERT INTO postings (postings) VALUES ('optimize')")
        self.run("INSERT INTO postings (postings, rank) VALUES ('secure-delete', 1)")

    def postings(self, owner: int, terms: Sequence[str]) -> list[Numbers]:
        sql = "SELECT group_concat(rowid) FROM postings WHERE postings MATCH ? AND rowid >= ? AND rowid < ?"
        first, last = owner << OWNER_SHIFT, (owner + 1) << OWNER_SHIFT
        listed = (self.raw.execute(sql, (_quoted(term), first, last)).get for term in terms)
        return list(map(_numbers, listed))

    def add_vectors(self, owner: int, numbers: list[int], vectors: Quantised) -> None:
        self.run_many(
            "INSERT INTO vectors VALUES (?, ?, ?)",
            [(owner, number, row.tobytes()) for number, row in zip(numbers, vectors, strict=True)],
        )

    def vectors(self, owner: int, numbers: list[int], dimensions: int) -> tuple[Numbers, Quantised]:
        import numpy as np

        wanted = apsw.carray(np.array(numbers, np.int64)) if numbers else None
        found, packed = self.raw.execute(_VECTORS, (wanted, owner, dimensions)).get
        listed = _numbers(found)
        return listed, np.frombuffer(packed or b"", np.int8).reshape(len(listed), dimensions)

    def nearest(self, owner: int, model: Model, query: Vector, count: int) -> None:
        """A file has no index of vectors."""

    def _rewriting_is_quicker(self) -> bool:
        held = "SELECT total(passages) FROM counters"
        return self.unindexed > _FEW and self.unindexed * _REWRITTEN > self.run(held)[0][0]

    def _names_a_page(self, passages: Sequence[Listing]) -> bool:
        """Whether a term that only these passages have names a page: secure-delete would leave it there."""
        uses = Counter(term for _, terms in passages for term in terms)
        names = self.run(_PAGE_NAMES, list(uses))
        another = "SELECT 1 FROM postings WHERE postings MATCH ? LIMIT 1 OFFSET ?"
        return any(not self.run(another, _quoted(name), uses[name]) for (name,) in names)


def _numbers(listed: str | None) -> Numbers:
    import numpy as np

    return np.fromstring(listed or "", dtype=np.int64, sep=",")


def _joined(passages: Sequence[Listing]) -> list[tuple[int, str]]:
    return [(number, " ".join(terms)) for number, terms in passages]


def _quoted(term: str) -> str:
    return '"' + term.replace('"', '""') + '"'


@lru_cache(maxsize=256)
def _translated(sql: str) -> str:
    return sql.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))").replace(" AS BYTEA", " AS BLOB")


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
        with _forks.held_off():
            _forks.databases.add(self)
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
        with _forks.held_off(), self._errors():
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
        with _forks.held_off(), self._errors():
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


class _Forks:
    """Closes every connection before a fork.

    A child inherits SQLite's notes of which locks it holds, but not the locks. Even a connection that
    the child opened afresh would trust those notes, and could lose commits.
    """

    def __init__(self) -> None:
        self.databases: weakref.WeakSet[SQLite] = weakref.WeakSet()
        self._gate = threading.Lock()
        self._in_use: list[None] = []
        if hasattr(os, "register_at_fork"):
            release = self._gate.release
            os.register_at_fork(before=self._drain, after_in_parent=release, after_in_child=release)

    @contextmanager
    def held_off(self) -> Iterator[None]:
        with self._gate:
            self._in_use.append(None)
        try:
            yield
        finally:
            self._in_use.pop()

    def _drain(self) -> None:
        self._gate.acquire()
        while self._in_use:
            time.sleep(0.001)
        for database in self.databases:
            database.close_idle()


_forks = _Forks()
