"""Search time on PostgreSQL: against the usual SQL recipe, and for a small user among many.

python bench/postgres.py DATA/scale.json.gz --vectors CACHE.npy [--recall DATA/locomo-dev.jsonl.gz]

Every time includes embedding the query, and no query is repeated. The recipe uses the HNSW index that Memlode
builds for a very large user, and Memlode is timed both with and without it. Past the number of texts, a store
holds pairs of them. The other small users are copies of the first, made in SQL.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import corpus
import histories
import numpy as np

import memlode
from memlode.search import codes
from memlode.storage.database import OWNER_SHIFT

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from postgres_server import Server, connected, new_store

SMALL = 1_000
WARM_UP = 40  # queries
RECIPE = """
    WITH words AS (
        SELECT number, rank() OVER (ORDER BY ts_rank(words, query) DESC) AS place
        FROM recipe, CAST(replace(plainto_tsquery('english', %(text)s)::text, '&', '|') AS tsquery) query
        WHERE words @@ query ORDER BY ts_rank(words, query) DESC LIMIT 40
    ), meaning AS (
        SELECT number, rank() OVER (ORDER BY distance) AS place FROM (
            SELECT number, vector::halfvec(384) <=> %(vector)s::halfvec AS distance FROM vectors
            WHERE owner = 0 AND vector_dims(vector) = 384 ORDER BY distance LIMIT 40) nearest
    ), fused AS (
        SELECT number, sum(1.0 / (60 + place)) AS score FROM (TABLE words UNION ALL TABLE meaning) lists
        GROUP BY number ORDER BY score DESC LIMIT 10
    )
    SELECT number, content FROM fused JOIN recipe USING (number) ORDER BY score DESC
"""
# For each table that a search reads, the columns that hold numbers of the owner's.
COPIED = {
    "counters": ["change"],
    "shelves": [],
    "memories": ["number", "change"],
    "passages": ["number", "memory"],
    "vectors": ["number"],
    "codes": ["number"],
    "postings": ["number"],
}


def load(stack, server, embedder, texts):
    """A store of the texts: its URL, its handle, and a plain connection to its schema."""
    url = stack.enter_context(new_store(server))
    mem = stack.enter_context(memlode.open(url, embedder=embedder, background=False))
    mem.remember_many(texts)
    mem.flush()
    raw = stack.enter_context(connected(url))
    raw.execute("SET maintenance_work_mem = '512MB'")
    return url, mem, raw


def settle(raw):
    tables = raw.execute(
        "SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = current_schema"
    )
    raw.execute(f"VACUUM ANALYZE {tables.fetchone()[0]}")


def race(queries, **searches):
    """Each search's median, in ms. They take turns, so that a busy moment slows all alike."""
    times = {name: [] for name in searches}
    for query in queries:
        for name, search in searches.items():
            started = time.perf_counter()
            assert len(search(query)) == 10
            times[name].append(1000 * (time.perf_counter() - started))
    for name, taken in times.items():
        median, slow = np.percentile(taken[WARM_UP:], [50, 95])
        print(f"  {name:10} p50 {median:6.2f} ms   p95 {slow:6.2f} ms", flush=True)
    return [np.median(taken[WARM_UP:]) for taken in times.values()]


def large_user(server, embedder, texts, queries):
    def recipe(text):
        [vector] = embedder.embed([text], query=True)
        return raw.execute(RECIPE, {"text": text, "vector": str(vector.tolist())}).fetchall()

    with ExitStack() as stack:
        started = time.monotonic()
        url, mem, raw = load(stack, server, embedder, texts)
        loaded = time.monotonic()
        with mem.store.read(mem.identity.user) as account:
            pass
        mem.store.database.graphs.build(account.owner, account.model)
        print(
            f"One user, {account.passages:,} passages: loaded in {loaded - started:.0f} s,"
            f" HNSW built in {time.monotonic() - loaded:.0f} s"
        )
        raw.execute(
            """CREATE TABLE recipe AS SELECT number, content, to_tsvector('english', content) AS words FROM (
                   SELECT p.number, coalesce(text, content) AS content
                   FROM passages p JOIN memories m ON m.owner = p.owner AND m.number = p.memory) texts;
               ALTER TABLE recipe ADD PRIMARY KEY (number);
               CREATE INDEX ON recipe USING gin (words)"""
        )
        settle(raw)
        indexed = stack.enter_context(memlode.open(url, embedder=embedder, background=False))
        scan, graph = partial(search, mem, sys.maxsize), partial(search, indexed, 0)
        by_scan, by_graph, theirs = race(queries, scan=scan, HNSW=graph, recipe=recipe)
        default, ours = ("scan", by_scan) if account.passages < codes.LARGE else ("HNSW", by_graph)
        print(f"  the default at this size is {default}: ratio {ours / theirs:.2f} (at most 0.50 wanted)")
        shared = [len(graph(query) & scan(query)) / 10 for query in queries]
        print(f"  with HNSW the top 10 keep {np.mean(shared):.1%} of the scan's")


def search(mem, large, query):
    """The hits' ids, with the HNSW index in use from this size."""
    usual, codes.LARGE = codes.LARGE, large
    try:
        return {hit.id for hit in mem.search(query)}
    finally:
        codes.LARGE = usual


def add_copies(raw, count):
    """Give owners 1 to `count` the rows of owner 0. They are never searched, so packed numbers stay."""
    raw.execute(f"INSERT INTO users SELECT n, n FROM generate_series(1, {count}) n")
    indexes = raw.execute(
        """SELECT indexname, indexdef FROM pg_indexes
           WHERE schemaname = current_schema AND indexname ~ '_by_' AND tablename = ANY(%s)""",
        [list(COPIED)],
    ).fetchall()
    for name, _ in indexes:  # building them afterwards is several times quicker
        raw.execute(f"DROP INDEX {name}")
    for table, numbered in COPIED.items():
        changed = {name: f"{name} + (n::bigint << {OWNER_SHIFT})" for name in numbered} | {
            "owner": "n",
            "lexemes": "replace(lexemes::text, '''0:', '''' || n || ':')::tsvector",
        }
        columns = [column.name for column in raw.execute(f"TABLE {table} LIMIT 0").description]
        # Interleaved, as the rows of users who write at the same time are.
        raw.execute(
            f"""INSERT INTO {table} SELECT {", ".join(changed.get(name, name) for name in columns)}
                FROM {table}, LATERAL generate_series(owner::int + 1, {count}) n"""
        )
    for _, definition in indexes:
        raw.execute(definition)


def small_user(server, embedder, texts, queries, users):
    with ExitStack() as stack:
        (_, alone, alone_raw), (_, crowded, raw) = (load(stack, server, embedder, texts) for _ in range(2))
        add_copies(raw, users - 1)
        settle(raw)
        settle(alone_raw)
        print(f"A user with {len(texts):,} memories, alone and among {users}:")
        by_itself, among = race(queries, alone=alone.search, among=crowded.search)
        print(f"  ratio {among / by_itself:.2f} (at most 2 wanted)")


def recall(server, path):
    """With the real model throughout."""
    figures = {"SQLite": [], "PostgreSQL": []}
    for history in histories.read(path):
        with tempfile.TemporaryDirectory() as folder, new_store(server) as url:
            for found, location in zip(figures.values(), (Path(folder, "store.db"), url), strict=True):
                with memlode.open(
                    location, embedder=histories.MODEL, timezone="UTC", background=False
                ) as mem:
                    labels = histories.load(mem, history)
                    for question in history["questions"]:
                        hits = mem.search(question["text"], now=histories.moment(question["asked_at"]))
                        found.append(histories.turn_recall(question, [labels[hit.id] for hit in hits]))
    for name, found in figures.items():
        print(f"{histories.name_of(path)} on {name}: turn recall@10 {np.mean(found):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--vectors", type=Path, required=True, help="where the texts' vectors are kept")
    parser.add_argument("--size", type=int, default=100_000, help="0 leaves that part out")
    parser.add_argument("--users", type=int, default=500, help="0 leaves that part out")
    parser.add_argument("--recall", type=Path, help="also compare both databases' recall on these histories")
    parser.add_argument("--url", help="a server to use, in place of a throwaway one")
    arguments = parser.parse_args()
    texts, queries = corpus.read(arguments.data)
    known = corpus.vectors(texts, arguments.vectors)
    if arguments.size > len(texts):
        texts, known = corpus.pairs(texts, known, arguments.size)
    embedder = corpus.KnownVectors(texts, known)
    with ExitStack() as stack:
        server = arguments.url or stack.enter_context(Server(shared_buffers="1GB", max_wal_size="8GB")).url
        if arguments.size:
            large_user(server, embedder, texts[: arguments.size], queries)
        if arguments.users:
            small_user(server, embedder, texts[:SMALL], queries, arguments.users)
        if arguments.recall:
            recall(server, arguments.recall)


if __name__ == "__main__":
    main()
