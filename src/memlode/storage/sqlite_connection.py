"""Running the shared SQL on SQLite, with FTS5 as the index of terms."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import apsw

from memlode.storage.database import OWNER_SHIFT, Listing, Model, Numbers, Quantised, Row, Vector

_FEW = 8  # passages; so many are always edited out of the index of terms
_REWRITTEN = 2_500  # passages of that index can be rewritten in the time that editing one out takes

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
