"""The seam between the shared SQL and one kind of database.

Shared SQL marks its parameters with `?`, and passes a list as `column = ANY(?)`. A change with no RETURNING
may report its failure later in its transaction.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from memlode.model.errors import StoreError

# Only searching and embedding need NumPy. It is slow to import, so what every verb loads imports it late.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Row = tuple[Any, ...]
Listing = tuple[int, Sequence[str]]  # a passage's number and its terms
Numbers: TypeAlias = "NDArray[np.int64]"
Quantised: TypeAlias = "NDArray[np.int8]"
Vector: TypeAlias = "NDArray[np.float32]"

OWNER_SHIFT = 40  # an owner's numbers start at owner << OWNER_SHIFT
LOCK_TIMEOUT = 60.0  # seconds that a write waits for another


class Model(NamedTuple):
    """What made the store's vectors."""

    name: str
    dimensions: int


class Connection(Protocol):
    """One open transaction."""

    def run(self, sql: str, *parameters: object) -> list[Row]: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    def script(self, sql: str) -> None:
        """Run statements that define tables."""

    def index_terms(self, owner: int, passages: Sequence[Listing]) -> None:
        """Make new passages findable by `postings`."""

    def unindex_terms(self, owner: int, passages: Sequence[Listing]) -> None: ...

    def indexed_terms(self, owner: int, numbers: list[int]) -> list[Listing]:
        """The terms that the index has for these passages. It may have to read the whole index."""

    def postings(self, owner: int, terms: Sequence[str]) -> list[Numbers]:
        """For each term, the numbers of the passages that have it, ascending."""

    def add_vectors(self, owner: int, numbers: list[int], vectors: Quantised) -> None: ...

    def vectors(self, owner: int, numbers: list[int], dimensions: int) -> tuple[Numbers, Quantised]:
        """Those of the passages that have a vector of this size, and their vectors."""

    def nearest(self, owner: int, model: Model, query: Vector, count: int) -> Numbers | None:
        """Up to 1,000 passages near the query, from an index of vectors; None while there is none."""


class Database(Protocol):
    """A store's database. It is safe across threads and forks, and raises only StoreError."""

    location: str  # for messages: never holds a password

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable once the block ends, and undone if it raises."""

    def scrub(self, *, wait: bool = True) -> None:
        """Leave no copy of deleted rows in the files, as far as this database allows.

        Without `wait`, it gives up if another process is reading.
        """

    def size(self) -> int:
        """Bytes on disk."""

    def close(self) -> None: ...


def connect(location: str | os.PathLike[str]) -> Database:
    named = os.fspath(location)
    if not named.startswith(("postgresql://", "postgres://")):
        from memlode.storage.sqlite import SQLite

        return SQLite(named)
    try:
        from memlode.storage.postgres import Postgres
    except ImportError as error:
        raise StoreError("PostgreSQL needs its driver: run `pip install 'memlode[postgres]'`") from error
    return Postgres(named)
