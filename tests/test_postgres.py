"""What only PostgreSQL does: schemas, order of commits, indexes and sharding."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import psycopg
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from postgres_server import connected, new_store
from stores import Words, contents, run

import memlode
from memlode.features.doctor import doctor
from memlode.search import codes
from memlode.storage.account import writing
from memlode.storage.database import connect
from memlode.text.terms import MAX_TERM

TEXTS = [f"topic{n % 40} item{n} group{n % 7}" for n in range(400)]
KEYS = """
    SELECT c.relname,
        ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY(indkey))
    FROM pg_index JOIN pg_class c ON c.oid = indrelid
    WHERE indisunique AND relnamespace = current_schema::regnamespace
"""


@pytest.fixture
def url(postgres_url):
    return postgres_url


@pytest.fixture
def raw(url):
    with connected(url) as connection:
        yield connection


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def graphs(raw):
    """The definition of each HNSW index that is ready."""
    sql = """SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = 'vectors'::regclass
             AND indisvalid AND NOT indisprimary"""
    return [definition for (definition,) in raw.execute(sql)]


def scans(raw, index):
    """How often an index has been used. A connection reports that when it closes."""
    sql = """SELECT sum(idx_scan) FROM pg_stat_user_indexes
             WHERE schemaname = current_schema AND indexrelname ~ %s"""
    return raw.execute(sql, [index]).fetchone()[0]


def fill(mem, raw, texts=TEXTS, **fields):
    """Store the texts, and wait for the index that a search of them starts to build."""
    before = graphs(raw)
    mem.remember_many({"content": text, **fields} for text in texts)
    mem.flush()
    until(lambda: mem.search(texts[0], mode="vector") and set(graphs(raw)) - set(before))


@pytest.fixture
def early_graphs(monkeypatch):
    monkeypatch.setattr(codes, "LARGE", 200)


def test_stores_keep_to_their_own_schemas(mem, raw, server_url):
    sql = "SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace"
    before = raw.execute(sql).fetchone()
    with new_store(server_url) as url, memlode.open(url, workspace="shop", embedder=None) as other:
        other.remember("theirs")
        mem.remember("ours")
        assert (contents(mem.list()), contents(other.list())) == (["ours"], ["theirs"])
        assert raw.execute(sql).fetchone() == before


def test_a_schema_of_other_tables_or_a_newer_format_is_refused(url, raw):
    raw.execute(f"CREATE SCHEMA {url.rpartition('=')[2]}; CREATE TABLE memories (theirs int)")
    with pytest.raises(memlode.StoreError, match="holds other tables"):
        memlode.open(url)
    raw.execute("DROP TABLE memories")
    memlode.open(url).close()
    raw.execute("UPDATE store SET format = 99")
    with pytest.raises(memlode.StoreError, match="newer release"):
        memlode.open(url)


def test_the_schema_keeps_to_the_rules_of_citus(mem, raw):
    here = "current_schema::regnamespace"
    tables = raw.execute(
        f"""SELECT relname, relhastriggers, atttypid::regtype::text, attnotnull FROM pg_class c
            LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = 'owner'
            WHERE relnamespace = {here} AND relkind = 'r'"""
    ).fetchall()
    sharded = {name for name, *_ in tables} - {"store", "users", "keys"}  # those are reference tables
    assert {"memories", "postings", "vectors"} < sharded
    assert {tuple(rest) for name, *rest in tables if name in sharded} == {(False, "bigint", True)}
    keys = [(name, columns) for name, columns in raw.execute(KEYS) if name in sharded]
    assert {name for name, _ in keys} == sharded
    assert [name for name, columns in keys if "owner" not in columns] == []
    for forbidden in (
        f"SELECT relname FROM pg_class WHERE relnamespace = {here} AND relkind = 'S'",
        f"SELECT conname FROM pg_constraint WHERE connamespace = {here} AND contype IN ('f', 'x')",
        f"""SELECT relname FROM pg_attrdef JOIN pg_class c ON c.oid = adrelid
            WHERE relnamespace = {here} AND pg_get_expr(adbin, adrelid) ~ '[(]|CURRENT'""",
    ):
        assert raw.execute(forbidden).fetchall() == []


def test_change_numbers_follow_commit_order(mem, raw):
    """The transaction that begins first is made to commit last."""
    database, begun, go = mem.store.database, threading.Event(), threading.Event()

    class Early:
        @contextmanager
        def write(self):
            with database.write() as sql:
                sql.run("SELECT pg_current_xact_id()::text")
                begun.set()
                assert go.wait(60)
                yield sql

    def draw():
        with writing(Early(), "default") as account:
            return account.next_number()

    mem.remember("first")
    blocked = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
    with ThreadPoolExecutor(1) as pool:
        early = pool.submit(draw)
        assert begun.wait(60)
        with writing(database, "default") as account:
            late = account.next_number()
            go.set()
            [(holder,)] = account.sql.run("SELECT pg_backend_pid()")
            until(lambda: raw.execute(blocked, [holder]).fetchall())
            assert not early.done()
        assert early.result() == late + 1


def test_a_long_first_write_holds_up_no_other_new_user(mem):
    with mem.store.write("ada"):
        assert mem.bind(user="bob").remember("one").user == "bob"


def test_a_read_sees_one_moment(mem):
    mem.remember("one")
    with mem.store.read("default") as account:
        mem.remember("two")
        assert account.sql.run("SELECT content FROM memories") == [("one",)]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sets(st.text(st.characters(codec="utf-8", exclude_characters="\0 "), min_size=1, max_size=MAX_TERM))
)
@example({"it's", "a\\", "\\'", '"', "a:*", "!a&b|c", "{a,b}", "NULL", "a:1", "😀" * MAX_TERM})
def test_a_term_is_never_syntax(url, terms):
    with closing(connect(url)) as database, database.write() as sql:
        sql.run("DELETE FROM postings")
        listings = [(number, [term]) for number, term in enumerate(terms)]
        sql.index_terms(1, listings)
        sql.index_terms(11, [(number + 100, listed) for number, listed in listings])
        assert sorted(sql.indexed_terms(1, list(range(200)))) == listings
        assert [found.tolist() for found in sql.postings(1, list(terms))] == [[n] for n in range(len(terms))]


@pytest.mark.parametrize("size", [64, 1_536, 3_072])
def test_the_hnsw_index_supplies_a_large_users_candidates(url, raw, early_graphs, size):
    with memlode.open(url, embedder=Words(size=size), background=False) as mem:
        fill(mem, raw, TEXTS[:220])
        for mode in ("hybrid", "vector", "rrf"):
            assert contents(mem.search(TEXTS[123], mode=mode))[0] == TEXTS[123]
        saved = mem.remember("written after the index")
        assert mem.search(saved.content, mode="vector")[0].id == saved.id
    [graph] = graphs(raw)
    assert f"halfvec({size})) halfvec_cosine_ops) WITH (m='16', ef_construction='64')" in graph
    until(lambda: scans(raw, "^graph_") >= 4)


def test_the_gin_index_supplies_postings(url, raw):
    with memlode.open(url, embedder=None) as mem:
        mem.remember_many(f"word{n}" for n in range(2_000))
        assert contents(mem.search("word77"))[0] == "word77"
    until(lambda: scans(raw, "postings_by_lexeme"))


def test_vectors_too_wide_for_an_index_are_compared_exactly(url, raw, early_graphs, caplog):
    with memlode.open(url, embedder=Words(size=4_096), background=False) as mem:
        mem.remember_many(TEXTS[:220])
        assert contents(mem.search(TEXTS[5], mode="vector"))[0] == TEXTS[5]
    assert (graphs(raw), caplog.text) == ([], "")


def test_no_search_comes_up_short(url, raw, early_graphs):
    def by_meaning(view, **options):
        return contents(view.search("topic1 group1", mode="vector", **options))

    far = [f"other{n} matter{n}" for n in range(10)]
    with memlode.open(url, embedder=Words(), background=False) as mem:
        small = mem.bind(user="small")
        small.remember_many(far)
        mem.remember_many({"content": text, "tags": ["rare"]} for text in far)
        fill(mem, raw)
        assert sorted(by_meaning(small)) == sorted(by_meaning(mem, tag="rare")) == far
        assert len(by_meaning(mem, limit=400)) == 400
        # All that is near the query is crowded into one memory, and then left dead in the index.
        crowd = mem.remember("\n\n".join("topic1 group1 " * 60 + str(n) for n in range(150)))
        assert len(by_meaning(mem)) == 10
        mem.forget(crowd.id)
        assert len(by_meaning(mem)) == 10
    assert len(graphs(raw)) == 1


@pytest.mark.parametrize("size", [64, 100])
def test_the_index_follows_the_model(url, raw, early_graphs, size):
    with memlode.open(url, embedder=Words(), background=False) as mem:
        fill(mem, raw)
    with memlode.open(url, embedder=Words("other", size), background=False) as mem:
        fill(mem, raw, ["one more"])
        assert contents(mem.search(TEXTS[7], mode="vector"))[0] == TEXTS[7]
    [graph] = graphs(raw)
    assert f"halfvec({size})" in graph


def test_both_databases_rank_alike(url, path):
    def ranked(location):
        with memlode.open(location, embedder=Words(), background=False) as mem:
            mem.remember_many({"content": text, "at": "2026-01-01"} for text in TEXTS)
            return [hit for n in range(7) for hit in mem.search(f"topic{n} group{n}")]

    here, there = ranked(url), ranked(path)
    assert contents(here) == contents(there)
    assert np.allclose([hit.score for hit in here], [hit.score for hit in there], atol=1e-3)


def test_statistics_keep_no_text(mem, raw):
    mem.remember_many(TEXTS)
    sampled = raw.execute("SELECT tablename, attname FROM pg_stats WHERE schemaname = current_schema")
    assert {name for table, name in sampled if table == "memories"} & {"owner", "content", "key"} == {"owner"}


@pytest.mark.parametrize(
    ("check", "damage"),
    [
        ("keywords", "DELETE FROM postings"),
        ("keywords", "INSERT INTO postings VALUES (0, 999, '')"),
        ("passages", "DELETE FROM passages WHERE number % 4 = 0"),
        ("filters", "DELETE FROM labels"),
        ("counters", "UPDATE counters SET pending = 7"),
        ("vectors", "UPDATE vectors SET vector = '[1,2]'"),
    ],
)
def test_doctor_finds_and_repairs(url, raw, check, damage):
    def faults(**options):
        return {finding.check for finding in doctor(mem.store, **options) if finding.state == "fault"}

    with memlode.open(url, embedder=Words(), background=False) as mem:
        mem.remember_many({"content": text, "tags": ["it's"]} for text in [*TEXTS[:9], "!"])
        mem.flush()
        assert faults() == set()
        raw.execute(damage)
        assert check in faults()
        assert faults(repair=True) == faults() == set()
        for mode in ("keyword", "vector"):
            assert contents(mem.search(TEXTS[3], mode=mode))[0] == TEXTS[3]


def test_a_failed_statement_undoes_its_write_and_quotes_no_row(mem, raw):
    mem.remember("kept")
    raw.execute("ALTER TABLE postings ADD CHECK (lexemes::text !~ 'zebra')")
    with pytest.raises(memlode.StoreError, match="check constraint") as caught:
        mem.remember("zebra")
    assert "zebra" not in str(caught.value)
    assert contents(mem.list()) == ["kept"]
    assert not isinstance(caught.value.__cause__, psycopg.Error)


def test_the_driver_is_needed_only_for_a_url(path):
    script = """
sys.modules["psycopg"] = None
memlode.open(arguments[0]).close()
try:
    memlode.open("postgresql://")
except memlode.StoreError as error:
    print(error)
"""
    assert "pip install 'memlode[postgres]'" in run(script, path)
