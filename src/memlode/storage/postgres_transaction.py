"""Running the shared SQL on PostgreSQL, in few round trips."""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from memlode.model.errors import StoreError
from memlode.storage.database import Row
from memlode.storage.postgres_pool import Pool, Raw, reason

Statement = tuple[str, Sequence[object]]

_WORTH_A_COPY = 32  # rows
_PLAIN_INSERT = re.compile(r"\s*INSERT INTO (\w+(?: \([\w, ]+\))?) VALUES \([?, ]+\)\s*")
_OUTGROWN = """
    SELECT quote_ident(relname) FROM pg_class
    WHERE relnamespace = quote_ident(current_schema)::regnamespace AND relkind = 'r'
      AND pg_relation_size(oid) / current_setting('block_size')::int > 2 * relpages + 4
"""


class Transaction:
    """A statement that returns no rows waits, and travels with the next one that does, or with the commit."""

    def __init__(self, pool: Pool, begin: str) -> None:
        self._pool = pool
        self._raw: Raw | None = None
        self._waiting: list[Statement] = [(begin, ())]

    def run(self, sql: str, *parameters: object) -> list[Row]:
        translated, has_rows = _translated(sql)
        self._waiting.append((translated, [_bound(value) for value in parameters]))
        return self._send().fetchall() if has_rows else []

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        listed = list(rows)
        if len(listed) >= _WORTH_A_COPY and (insert := _PLAIN_INSERT.fullmatch(sql)):
            self._copy(insert[1], listed)
        else:
            for row in listed:
                self.run(sql, *row)

    def script(self, sql: str) -> None:
        # Text is ordered by its bytes, as in SQLite, whatever the database's locale.
        self._send().execute(re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', sql).encode(), prepare=False)

    def commit(self) -> None:
        if self._raw is None:
            self._send()  # apart, because a first attempt may be repeated, and a commit never is
        self._waiting.append(("COMMIT", ()))
        try:
            self._send()
        except psycopg.Error as error:
            if not (self._raw and self._raw.broken):
                raise
            raise StoreError(
                f"lost {self._pool.address.location} while committing, so the write may or may not "
                f"have been saved; look before repeating it ({reason(error)})"
            ) from None

    def end(self) -> None:
        """Undo what is still open, and give the connection back."""
        if not (raw := self._raw):
            return
        try:
            if raw.pgconn.transaction_status == TransactionStatus.INTRANS:
                # Past psycopg, which would forget its prepared statements. If it fails, closing undoes all.
                with suppress(psycopg.OperationalError):
                    raw.pgconn.exec_(b"ROLLBACK")
        finally:
            if raw.pgconn.transaction_status != TransactionStatus.IDLE:
                raw.close()
            self._raw = None
            self._pool.give_back(raw)

    def _send(self) -> psycopg.Cursor[Row]:
        statements, self._waiting = self._waiting, []
        spares = 0 if self._raw else self._pool.address.pool_size
        while True:
            raw = self._raw = self._raw or self._pool.take()
            try:
                return _execute(raw, statements)
            except psycopg.Error:
                # A restart leaves the pool full of dead connections. Nothing has happened on this one.
                if not (spares and raw.broken):
                    raise
                spares -= 1
                self.end()

    def _copy(self, target: str, rows: list[Sequence[object]]) -> None:
        with self._send().copy(f"COPY {target} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row([int(value) if type(value) is bool else value for value in row])
        # Autovacuum can't see an import until it commits, and plans made for empty tables would crawl.
        if outgrown := [name for (name,) in self.run(_OUTGROWN)]:
            self._send().execute(f"ANALYZE (SKIP_LOCKED) {', '.join(outgrown)}".encode(), prepare=False)


def _execute(raw: Raw, statements: list[Statement]) -> psycopg.Cursor[Row]:
    cursor = raw.cursor(binary=True) if statements else raw.cursor()
    if len(statements) == 1:
        return cursor.execute(*statements[0])
    if statements:
        with raw.pipeline():
            for sql, parameters in statements:
                cursor = raw.execute(sql, parameters, binary=True)
    return cursor


@lru_cache(maxsize=512)
def _translated(sql: str) -> tuple[str, bool]:
    """The statement with numbered parameters, and whether it returns rows."""
    numbers = itertools.count(1)
    has_rows = not re.match(r"\s*(INSERT|UPDATE|DELETE|SET)\b(?!.*\bRETURNING\b)", sql, re.I | re.S)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql), has_rows


def _bound(value: Any) -> object:
    if type(value) is not list:
        return int(value) if type(value) is bool else value
    # As text, which is quicker to make than psycopg's arrays, and takes its type from the statement.
    if value and isinstance(value[0], str):
        return "{" + ",".join('"' + re.sub(r'(["\\])', r"\\\1", each) + '"' for each in value) + "}"
    return "{" + json.dumps(value)[1:-1] + "}"
