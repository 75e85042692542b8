"""A store in one schema of a PostgreSQL database."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psycopg import errors

from memlode.model.errors import StoreError
from memlode.storage import migrations, postgres_graphs
from memlode.storage.database import Listing, Model, Numbers, Quantised, Vector
from memlode.storage.postgres_pool import Pool, Raw, address, reason
from memlode.storage.postgres_transaction import Transaction
from memlode.storage.vectors import quantise

MIN_PGVECTOR = (0, 8)

_MIGRATING = int.from_bytes(b"Mlod")  # the advisory lock
_WORDS = {
    "number": "BIGINT",
    "numbered": "PRIMARY KEY (owner, number)",
    "then_number": ", number",
    "clustered": "",
    "bytes": "BYTEA",
    "vector": "halfvec",  # of any size, and it holds a byte's values exactly
}
# A lexeme's text form is a quoted query for that lexeme, whatever characters it has.
_POSTINGS = """
    SELECT (SELECT string_agg(int8send(number), '') FROM postings
            WHERE owner = ? AND lexemes @@ array_to_tsvector(ARRAY[lexeme])::text::tsquery)
    FROM unnest(?::text[]) WITH ORDINALITY AS wanted (lexeme, place) ORDER BY place
"""
_VECTORS = """
    SELECT string_agg(int8send(number) || halfvec_send(vector), '') FROM vectors
    WHERE owner = ? AND number = ANY(?) AND vector_dims(vector) + 0 = ?
"""
_TABLES = """SELECT c.oid, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE nspname = $1 AND relkind = 'r'"""


class PostgresConnection(Transaction):
    def __init__(self, pool: Pool, begin: str, graphs: postgres_graphs.Builder) -> None:
        super().__init__(pool, begin)
        self._graphs = graphs

    def index_terms(self, owner: int, passages: Sequence[Listing]) -> None:
        self.run_many(
            "INSERT INTO postings VALUES (?, ?, ?)",
            [(owner, number, _tsvector(owner, terms)) for number, terms in passages],
        )

    def unindex_terms(self, owner: int, passages: Sequence[Listing]) -> None:
        self.run("DELETE FROM postings WHERE owner = ? AND number = ANY(?)", owner, [n for n, _ in passages])

    def indexed_terms(self, owner: int, numbers: list[int]) -> list[Listing]:
        sql = "SELECT number, tsvector_to_array(lexemes) FROM postings WHERE owner = ? AND number = ANY(?)"
        return [
            (number, [lexeme.removeprefix(f"{owner}:") for lexeme in lexemes])
            for number, lexemes in self.run(sql, owner, numbers)
        ]

    def postings(self, owner: int, terms: Sequence[str]) -> list[Numbers]:
        import numpy as np

        rows = self.run(_POSTINGS, owner, [f"{owner}:{term}" for term in terms]) if terms else []
        return [np.sort(np.frombuffer(packed or b"", ">i8").astype(np.int64)) for (packed,) in rows]

    def add_vectors(self, owner: int, numbers: list[int], vectors: Quantised) -> None:
        self.run_many(
            "INSERT INTO vectors VALUES (?, ?, ?)",
            [(owner, number, str(row)) for number, row in zip(numbers, vectors.tolist(), strict=True)],
        )

    def vectors(self, owner: int, numbers: list[int], dimensions: int) -> tuple[Numbers, Quantised]:
        import numpy as np

        packed = self.run(_VECTORS, owner, numbers, dimensions)[0][0] if numbers else None
        rows = np.frombuffer(
            packed or b"", [("number", ">i8"), ("size", "V4"), ("vector", ">f2", (dimensions,))]
        )
        return rows["number"].astype(np.int64), rows["vector"].astype(np.int8)

    def nearest(self, owner: int, model: Model, query: Vector, count: int) -> Numbers | None:
        import numpy as np

        if model.dimensions > postgres_graphs.MAX_DIMENSIONS:
            return None
        if not self.run(postgres_graphs.READY, postgres_graphs.name(owner, model)):
            self._graphs.start(owner, model)
            return None
        self.run(f"SET LOCAL hnsw.ef_search = {count}")
        rows = self.run(postgres_graphs.nearest(owner, model), str(quantise(query[None])[0].tolist()), count)
        return np.array([number for (number,) in rows], np.int64)


def _tsvector(owner: int, terms: Sequence[str]) -> str:
    escaped = " ".join(terms).replace("\\", "\\\\").replace("'", "''")
    return " ".join(f"'{owner}:{term}'" for term in escaped.split(" ") if term)


class Postgres:
    def __init__(self, url: str) -> None:
        self.pool = Pool(address(url))
        self.location = self.pool.address.location
        self.graphs = postgres_graphs.Builder(self.pool)
        self._schema = self.pool.address.schema
        try:
            with self.pool.errors(), self.pool.connect() as raw:
                if self._format(raw) < migrations.FORMAT:
                    self._migrate(raw)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[PostgresConnection]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as sql:
            yield sql

    @contextmanager
    def write(self) -> Iterator[PostgresConnection]:
        # Each statement sees the latest commits, so all that follows a user's lock is up to date.
        with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED") as sql:
            yield sql
            sql.commit()

    def scrub(self, *, wait: bool = True) -> None:
        """Deleted rows are the server's to clear away, when it vacuums."""

    def size(self) -> int:
        with self.read() as sql:
            total = f"SELECT sum(pg_total_relation_size(oid)) FROM ({_TABLES}) tables"
            return int(sql.run(total, self._schema)[0][0] or 0)

    def close(self) -> None:
        self.pool.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[PostgresConnection]:
        sql = PostgresConnection(self.pool, begin, self.graphs)
        with self.pool.errors():
            try:
                yield sql
            finally:
                sql.end()

    def _format(self, raw: Raw) -> int:
        tables = {name for _, name in raw.execute(_TABLES, [self._schema])}
        if not tables:
            return 0
        if not tables >= {"store", "counters", "shelves"}:
            raise StoreError(f"can't use {self.location}: it holds other tables; name another ?schema=")
        [(found,)] = raw.execute(f'SELECT format FROM "{self._schema}".store').fetchall()
        migrations.refuse_newer(found, self.location)
        return int(found)

    def _migrate(self, raw: Raw) -> None:
        raw.execute("SELECT pg_advisory_lock($1)", [_MIGRATING])  # held until `raw` is closed
        if (found := self._format(raw)) == migrations.FORMAT:
            return  # another process was first
        if raw.info.parameter_status("server_encoding") != "UTF8":
            raise StoreError(f"can't use {self.location}: create the database with ENCODING 'UTF8'")
        self._require_pgvector(raw)
        with self.write() as sql:
            # IF NOT EXISTS would ask for the right to create one, even where it has been made for us.
            if not sql.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", self._schema):
                sql.script(f'CREATE SCHEMA "{self._schema}"')
            migrations.migrate(sql, found, "postgres", _WORDS)

    def _require_pgvector(self, raw: Raw) -> None:
        refusal = f"can't use {self.location}: it needs pgvector {'.'.join(map(str, MIN_PGVECTOR))} or later"
        try:
            raw.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except errors.InsufficientPrivilege:
            raise StoreError(f"{refusal}; have a superuser run `CREATE EXTENSION vector` there") from None
        except (errors.FeatureNotSupported, errors.UndefinedFile) as error:
            package = f"postgresql-{raw.info.server_version // 10_000}-pgvector"
            raise StoreError(
                f"{refusal} ({reason(error)}); install it on the server, as with `apt install {package}`"
            ) from None
        [(version,)] = raw.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'").fetchall()
        if tuple(map(int, version.split(".")[:2])) < MIN_PGVECTOR:
            raise StoreError(f"{refusal}, not {version}; upgrade it and run `ALTER EXTENSION vector UPDATE`")
