"""The LangGraph store: against the framework's own, and inside a graph."""

import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from adapters import AWKWARD, TOKEN, copy, example, rows
from fleet import conflicts, opened, sync
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore
from langsmith import tracing_context
from stores import Words, on_disk

import memlode
from memlode.integrations.langgraph import MemlodeStore

NS = ("users", "ada")


@pytest.fixture
def store(mem):
    return MemlodeStore(mem)


def keys(items):
    return [item.key for item in items]


labels = st.sampled_from(["a", "a1", "A", "%", "é /"])
namespaces = st.lists(labels, min_size=1, max_size=3).map(tuple) | st.just(("a", "a1"))
names = st.sampled_from(["k", "K", "", "a.b"])
numbers = st.sampled_from([0, 1, 1.0, True, 9, 10, 9.5, "10"])
scalars = numbers | st.sampled_from([None, "x", "X", "y" * 200])
nested = scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.sampled_from("pq"), scalars)
ranges = st.dictionaries(st.sampled_from(["$gt", "$gte", "$lt", "$lte", "$eq", "$ne"]), numbers, min_size=1)
wide = {f"f{n}": n for n in range(70)}
items = st.fixed_dictionaries({"n": numbers}, optional={"v": nested})
filters = st.fixed_dictionaries(
    {}, optional={"n": numbers | ranges, "v": nested | st.fixed_dictionaries({"$ne": nested})}
)
paths = st.lists(labels | st.just("*"), max_size=3).map(tuple)
conditions = st.lists(st.builds(MatchCondition, st.sampled_from(["prefix", "suffix"]), paths), max_size=2)
puts = st.builds(
    PutOp, namespaces, names, items | items.map(wide.__or__), st.sampled_from([None, False, ["v"]]), st.none()
)
operations = st.one_of(
    puts,
    st.builds(PutOp, namespaces, names, st.none(), st.none(), st.none()),
    st.builds(GetOp, namespaces, names),
    st.builds(
        SearchOp,
        st.lists(labels, max_size=1).map(tuple) | namespaces,
        filters,
        st.just(1_000),
        st.just(0),
        st.none(),
    ),
    st.builds(
        ListNamespacesOp,
        conditions.map(tuple),
        st.none() | st.integers(1, 3),
        st.integers(0, 9),
        st.integers(0, 2),
    ),
)
runs = itertools.count()


def comparable(result):
    """Without the times, and the order of a search, on which LangGraph's own stores differ."""
    if isinstance(result, list):
        return result if result and isinstance(result[0], tuple) else sorted(map(comparable, result))
    return result and repr((result.namespace, result.key, result.value))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=80)
@given(
    first=st.lists(puts, min_size=4, max_size=10),
    rest=st.lists(st.lists(operations, max_size=5), min_size=3, max_size=6),
)
def test_it_answers_as_the_in_memory_store_does(mem, first, rest):
    ours, theirs = MemlodeStore(mem.bind(workspace=f"run {next(runs)}")), InMemoryStore()
    for batch in [first, *rest, [SearchOp((), limit=1_000), ListNamespacesOp()]]:
        # InMemoryStore lists namespaces that are empty, even one that was only read. The SQL stores don't.
        expected = []
        for op in batch:
            for namespace in [name for name, held in theirs._data.items() if not held]:
                del theirs._data[namespace]
            expected += [None] if isinstance(op, PutOp) else theirs.batch([op])
        theirs.batch([op for op in batch if isinstance(op, PutOp)])
        assert list(map(comparable, ours.batch(batch))) == list(map(comparable, expected))


def test_the_example_recalls_across_runs(capsys):
    example("langgraph_store")["main"]()
    assert "recalled: ['I never eat meat for dinner.']" in capsys.readouterr().out


def test_an_async_graph_shares_it_between_runs(store):
    class State(TypedDict):
        visits: int

    async def count(state: State, *, store: BaseStore):
        seen = await store.aget(NS, "visits")
        await store.aput(NS, "visits", {"n": (visits := 1 + (seen.value["n"] if seen else 0))})
        return {"visits": visits}

    graph = StateGraph(State).add_node(count).add_edge(START, "count").compile(store=store)
    with tracing_context(enabled=False):
        assert [asyncio.run(graph.ainvoke({"visits": 0}))["visits"] for _ in range(3)] == [1, 2, 3]


def test_a_query_goes_by_meaning_within_whole_labels(hybrid):
    store = MemlodeStore(hybrid)
    store.put(("user1",), "food", {"text": "I love sushi and ramen"})
    store.put(("user1", "work"), "job", {"text": "I repair bicycles for a living"})
    store.put(("user10",), "other", {"text": "My favourite cuisine is Japanese"})
    found = store.search(("user1",), query="favourite cuisine")
    assert keys(found) == ["food", "job"]
    assert 1 >= found[0].score > found[1].score >= 0


def test_index_says_what_is_searched(mem):
    store = MemlodeStore(mem, fields=["title"])
    value = {"title": "heron", "notes": [{"body": "otter"}]}
    for key, index in {"default": None, "none": False, "paths": ["notes[*].body"], "whole": ["$"]}.items():
        store.put(NS, key, value, index)
    assert set(keys(store.search(NS, query="heron"))) == {"default", "whole"}
    assert set(keys(store.search(NS, query="otter"))) == {"paths", "whole"}
    assert keys(store.search(NS)) == ["whole", "paths", "none", "default"]


def test_paging_and_filters_reach_past_a_thousand(store):
    store.batch(PutOp(NS, str(n), {"text": f"parcel {'heavy ' * (n % 7)}", "n": n}) for n in range(1_200))
    assert keys(store.search(NS, offset=1_195)) == ["4", "3", "2", "1", "0"]
    assert keys(store.search(NS, filter={"n": {"$lt": 1_100}}, offset=1_098)) == ["1", "0"]
    pages = [
        store.search(NS, query="heavy parcel", offset=start, limit=150) for start in range(0, 1_350, 150)
    ]
    assert sorted(int(item.key) for page in pages for item in page) == list(range(1_200))
    assert set(keys(store.search(NS, query="heavy parcel", filter={"n": {"$lte": 1}}))) == {"0", "1"}
    assert store.search(NS, query="parcel", limit=0) == store.search(NS, limit=0) == []


def test_ranges_are_numeric_and_skip_what_is_no_number(store):
    for key, value in {"nine": {"n": 9}, "ten": {"n": 10}, "word": {"n": "many"}, "missing": {}}.items():
        store.put(NS, key, value)
    assert keys(store.search(NS, filter={"n": {"$gt": 9}})) == ["ten"]


@pytest.mark.parametrize(
    ("op", "error"),
    [
        (PutOp(("a.b",), "k", {}), "periods"),
        (PutOp(("a" * 501,), "k", {}), "the limit is 500"),
        (PutOp(NS, "k", {"when": datetime.now(UTC)}), "must be JSON"),
        (PutOp(NS, "k", "text"), "must be a mapping"),
        (PutOp(NS, "k", {}, ttl=-1), "minutes"),
        (SearchOp(NS, {"n": {"$in": [1]}}), "unknown operator"),
        (SearchOp(NS, {"n": {"$gt": "May"}}), "compares numbers"),
        (SearchOp(NS, offset=-1), "at least 0"),
    ],
)
def test_a_bad_operation_stops_its_whole_batch(store, op, error):
    with pytest.raises((memlode.InvalidInput, InvalidNamespaceError), match=error):
        store.batch([PutOp(NS, "fine", {}), op])
    assert rows(store.mem) == []


def test_any_json_comes_back_exactly_under_any_key(store):
    for number, value in enumerate(AWKWARD):
        store.put(NS, key := f"{number}\0\ud800" + "k" * 2_000, value)
        assert repr(store.get(NS, key).value) == repr(value)
    assert [item.value for item in store.search(NS, query="picture")] == [AWKWARD[3]]


def test_a_value_larger_than_a_memory_leaves_no_parts_behind(store):
    store.put(NS, "k", huge := {"blob": "x" * 11_000_000}, index=False)
    assert store.get(NS, "k").value == huge
    store.put(NS, "k", AWKWARD[3], index=False)
    assert len(rows(store.mem)) == 2
    store.delete(NS, "k")
    assert rows(store.mem) == []


def test_the_items_are_all_in_the_memories_fields(store, tmp_path):
    store.batch(
        PutOp((*NS, str(n)), "k", value, ["text"] if n % 2 else False) for n, value in enumerate(AWKWARD)
    )
    with memlode.open(tmp_path / "copy.db", workspace="shop", embedder=None) as other:
        copy(store.mem, other)
        assert comparable(MemlodeStore(other).search(NS)) == comparable(store.search(NS))
        assert MemlodeStore(other).list_namespaces() == store.list_namespaces()


def test_a_put_keeps_the_creation_time_and_the_history(store):
    store.put(NS, "city", {"text": "Porto"})
    first = store.get(NS, "city")
    store.put(NS, "city", {"text": "Oslo"})
    second = store.get(NS, "city")
    assert first.created_at == second.created_at == first.updated_at < second.updated_at
    assert [each.content for each in store.mem.history(store.mem.list().items[0].id)] == ["Porto", "Oslo"]


def test_ttl_is_in_minutes_and_reads_extend_it_with_no_history(url):
    with memlode.open(url, embedder=(words := Words()), background=False) as mem:
        store = MemlodeStore(mem, ttl={"default_ttl": 1})
        store.put(NS, "default", {"text": "heron"})
        store.put(NS, "forever", {"text": "otter"}, ttl=None)
        expiries = {memory.content: memory.expires_at for memory in rows(mem)}
        assert expiries["otter"] is None
        assert abs(expiries["heron"] - datetime.now(UTC) - timedelta(minutes=1)) < timedelta(seconds=10)

        life = 1.5  # seconds
        big = {"text": "badger", "blob": "x" * 70_000}
        store.batch(PutOp(NS, key, big, ["text"], life / 60) for key in ("got", "searched", "peeked"))
        store.batch([PutOp(("found",), "searched", big, ["text"], life / 60)])
        mem.flush()
        embedded, start = len(words.passages), time.monotonic()
        while time.monotonic() - start < life * 1.1:
            assert store.get(NS, "got").value == store.search(("found",), query="badger")[0].value == big
            store.get(NS, "peeked", refresh_ttl=False)
            time.sleep(0.05)
        assert store.get(NS, "peeked") is None
        assert keys(store.search(NS)) == ["got", "forever", "default"]
        assert {memory.version for memory in rows(mem)} == {1}
        assert (mem.flush(), len(words.passages)) == (0, embedded)
        store.put(NS, "peeked", {"text": "back"})
        assert store.get(NS, "peeked").value == {"text": "back"}
        assert len(store.mem.history(store.mem.search("badger")[0].id)) == 1
        assert [finding for finding in mem.doctor() if finding.state == "fault"] == []


def test_a_refreshed_ttl_reaches_the_hub(mem, tmp_path):
    store = MemlodeStore(mem)
    with opened(tmp_path / "hub.db") as hub:
        store.put(NS, "k", {"text": "heron"}, ttl=0.2)
        sync(mem, hub)
        for _ in range(3):
            [before] = rows(hub)
            for _ in range(2):
                time.sleep(0.13)  # just over the 1% that needs no refresh
                store.get(NS, "k")
            sync(mem, hub)
            [after] = rows(hub)
            assert after.expires_at > before.expires_at
            assert rows(mem) == [after]
            assert after.version == before.version + 1
        assert conflicts(mem) == []


def test_items_stay_out_of_the_other_tools_unless_shared(mem, store):
    store.put(NS, "k", {"text": "The heron nests in May"})
    assert (mem.list().items, mem.search("heron"), mem.context()) == ([], [], "")

    shared = MemlodeStore(mem, share=True)
    shared.put(NS, "k", {"text": "The otter swims at dawn"})
    shared.put(NS, "cursor", {"otter": 7}, index=False)
    assert [memory.content for memory in (*mem.list(), *mem.search("otter"))] == [
        "The otter swims at dawn"
    ] * 2
    mem.forget(mem.search("otter")[0].id)
    assert keys(shared.search(NS)) == ["cursor"]
    mem.forget_all(scope="workspace")
    assert shared.search(NS) == []


@pytest.mark.parametrize("other", [{"user": "bob"}, {"agent": "b"}, {"workspace": "b"}, {"namespace": "b"}])
def test_another_identity_has_another_store(mem, store, other):
    store.put(NS, "k", {"text": "heron"})
    theirs = MemlodeStore(mem.bind(everything=True, **other))
    assert theirs.get(NS, "k") is None
    assert theirs.search(()) == theirs.search((), query="heron") == theirs.list_namespaces() == []


def test_secrets_are_kept_in_the_value_and_nowhere_else(url):
    value = {"text": f"The deploy token is {TOKEN}", "password": "correct horse battery"}
    with memlode.open(url, embedder=(words := Words())) as mem:
        store = MemlodeStore(mem, share=True)
        store.put(NS, TOKEN, value)
        store.put(NS, "paths", value, ["text", "password"])
        assert store.get(NS, TOKEN).value == value
        shown = mem.context() + mem.context("deploy token") + " ".join(words.passages)
        assert "deploy token" in shown
        assert TOKEN not in shown
        assert "horse" not in shown


def test_deleting_erases_the_bytes(path):
    with memlode.open(path, embedder=None) as mem:
        store = MemlodeStore(mem)
        store.put(NS, "k", {"text": "zanzibar"})
        store.put(NS, "k", {"text": "later"})
        store.delete(NS, "k")
        assert b"zanzibar" not in on_disk(path)


def test_a_pause_stops_puts_but_not_reads_or_deletes(mem, store):
    store.put(NS, "k", {"n": 1})
    mem.pause()
    with pytest.raises(memlode.Paused):
        store.put(NS, "k", {"n": 2})
    assert store.get(NS, "k").value == {"n": 1}
    store.delete(NS, "k")
    assert store.get(NS, "k") is None


def test_threads_that_put_one_key_leave_one_item(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.put(NS, "k", {"n": n}, None if n % 2 else False), range(40)))
    assert [memory.version for memory in rows(store.mem)] == [40]


def test_an_item_whose_metadata_was_replaced_is_gone_until_put_again(mem):
    store = MemlodeStore(mem, share=True)
    store.put(("people",), "home", {"text": "Lives in Porto"})
    mem.update(mem.search("Porto")[0].memory.id, metadata={"checked": True})
    assert (store.get(("people",), "home"), store.search(("people",), query="Porto")) == (None, [])
    store.put(("people",), "home", {"text": "Lives in Oslo"})
    assert store.get(("people",), "home").value == {"text": "Lives in Oslo"}
