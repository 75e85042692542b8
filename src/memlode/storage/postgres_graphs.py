"""HNSW indexes: one for each large user, so that no search is crowded out by other users' vectors."""

import logging
import threading
import time

import psycopg

from memlode.storage.database import Model
from memlode.storage.encoding import name_digest
from memlode.storage.postgres_pool import Pool, configure, reason

log = logging.getLogger("memlode")

MAX_DIMENSIONS = 4_000  # pgvector's limit for an index
# Asked before each use. It also keeps stale statistics from making the planner measure and sort every vector.
READY = """SELECT set_config('enable_sort', 'off', true) FROM pg_index
           WHERE indexrelid = to_regclass($1) AND indisvalid"""

_PAUSE = 600.0  # seconds before a process tries the same index again
_WHEN_BUSY = 5.0  # the same, when it found another being built
_OTHERS = """SELECT indexname FROM pg_indexes
             WHERE schemaname = current_schema AND starts_with(indexname, $1)"""
# A parallel build needs shared memory that containers lack, and was unsafe before pgvector 0.8.2.
_FOR_BUILDING = """SET maintenance_work_mem = '1GB'; SET max_parallel_maintenance_workers = 0;
                   SET lock_timeout = 0; SET statement_timeout = 0"""


def name(owner: int, model: Model) -> str:
    return f"graph_{owner}_{name_digest(model.name, str(model.dimensions)) & 0xFFFF_FFFF:08x}"


def nearest(owner: int, model: Model) -> str:
    """The query that the index answers. It takes a vector and a count."""
    return f"""SELECT number FROM vectors WHERE {_rows(owner, model)}
               ORDER BY {_key(model)} <=> CAST(? AS halfvec) LIMIT ?"""


class Builder:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._not_before: dict[str, float] = {}

    def start(self, owner: int, model: Model) -> None:
        """Build in the background. The server finishes the work even if this process ends first."""
        if time.monotonic() >= self._not_before.get(name(owner, model), 0):
            self._not_before[name(owner, model)] = time.monotonic() + _PAUSE
            threading.Thread(target=self._try, args=(owner, model), name="memlode-graph", daemon=True).start()

    def build(self, owner: int, model: Model) -> None:
        """Keeps no reader or writer waiting. It does nothing while another process builds one."""
        with self._pool.connect() as raw:
            configure(raw, self._pool.address.schema)
            lock = "SELECT 1 WHERE pg_try_advisory_lock(CAST(CAST('vectors' AS regclass) AS bigint))"
            if not raw.execute(lock).fetchall():
                self._not_before[name(owner, model)] = time.monotonic() + _WHEN_BUSY
                return
            if raw.execute(READY, [name(owner, model)]).fetchall():
                return
            raw.execute(_FOR_BUILDING)
            # An earlier model's, or one that a restart left half built.
            for (other,) in raw.execute(_OTHERS, [f"graph_{owner}_"]).fetchall():
                raw.execute(f"DROP INDEX CONCURRENTLY {other}")
            raw.execute(
                f"""CREATE INDEX CONCURRENTLY {name(owner, model)} ON vectors
                    USING hnsw (({_key(model)}) halfvec_cosine_ops) WITH (m = 16, ef_construction = 64)
                    WHERE {_rows(owner, model)}"""
            )

    def _try(self, owner: int, model: Model) -> None:
        try:
            self.build(owner, model)
        except psycopg.Error as error:
            log.warning("Can't build an HNSW index (%s). Search goes on without it.", reason(error))


def _key(model: Model) -> str:
    return f"CAST(vector AS halfvec({model.dimensions}))"


def _rows(owner: int, model: Model) -> str:
    # With the size, so that the vectors of a later model can be stored while this index still stands.
    return f"owner = {owner} AND vector_dims(vector) = {model.dimensions}"
