"""The seam between the shared SQL and one kind of database.

Shared SQL marks its parameters with `?`, and passes a list as `column = ANY(?)`.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Row = tuple[Any, ...]
Numbers = NDArray[np.int64]

OWNER_SHIFT = 40  # an owner's numbers start at owner << OWNER_SHIFT


class Connection(Protocol):
    """One open transaction."""

    def run(self, sql: str, *parameters: object) -> list[Row]: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    def index_terms(self, owner: int, passages: Sequence[tuple[int, str]]) -> None:
        """Make new passages, each a number and its terms, findable by `postings`."""

    def unindex_terms(self, owner: int, passages: Sequence[tuple[int, str]]) -> None: ...

    def postings(self, owner: int, terms: Sequence[str]) -> list[Numbers]:
        """For each term, the numbers of the passages that have it, ascending."""


class Database(Protocol):
    """A store's database. It is safe across threads and forks, and raises only StoreError."""

    location: str  # for messages: never holds a password

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable once the block ends, and undone if it raises."""

    def scrub(self) -> None:
        """Leave no copy of deleted rows in the files, as far as this database allows."""

    def size(self) -> int:
        """Bytes on disk."""

    def close(self) -> None: ...


def connect(location: str | os.PathLike[str]) -> Database:
    from memlode.storage.sqlite import SQLite

    return SQLite(os.fspath(location))
