"""No everyday verb walks through the store's rows.

Work is counted in steps of SQLite's machine, which leaves out what FTS5 does within a page of its index.
"""

from datetime import UTC, datetime, timedelta

import pytest

import memlode
from memlode import Turn

START = datetime(2024, 1, 1, tzinfo=UTC)
DEEP = {}  # a cursor for each store


def second_page(mem, **filters):
    return mem.list(limit=10, cursor=mem.list(limit=10, **filters).next_cursor, **filters)


VERBS = {
    "get": lambda mem, id: mem.get(id),
    "get by a short id": lambda mem, id: mem.get(id[:8]),
    "history": lambda mem, id: mem.history(id),
    "remember": lambda mem, id: mem.remember("Something new", key="new"),
    "record": lambda mem, id: mem.bind(session="s0").record([Turn("user", "One more thing")]),
    "update": lambda mem, id: mem.update(id, "Something else"),
    "forget": lambda mem, id: mem.forget(id),
    "list": lambda mem, id: second_page(mem),
    "list of notes, which share one time": lambda mem, id: second_page(mem, kind="note"),
    "list by tag": lambda mem, id: second_page(mem, tag="even"),
    "list by session": lambda mem, id: second_page(mem, session="s0"),
    "list by speaker": lambda mem, id: second_page(mem, speaker="user"),
    "list by a speaker who never spoke": lambda mem, id: mem.list(speaker="nobody"),
    "list by source": lambda mem, id: second_page(mem, source="chat"),
    "list by an unknown source": lambda mem, id: mem.list(source="nowhere"),
    "list by a type that nothing has": lambda mem, id: mem.list(type="procedural"),
    "list by tag, before all time": lambda mem, id: mem.list(tag="even", until="2001-01-01"),
    "list, from deep among one time": lambda mem, id: mem.list(kind="note", cursor=DEEP[mem.store]),
    "list until a time": lambda mem, id: second_page(mem, until=START + timedelta(days=3)),
    "the block for a session's start": lambda mem, id: mem.context(),
    "status": lambda mem, id: mem.status(),
    "sweep": lambda mem, id: mem.sweep(),
    "append to a document": lambda mem, id: mem.docs.append("MEMORY.md", "A line"),
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    with (
        memlode.open(folder / "small.db", embedder=None) as small,
        memlode.open(folder / "large.db", embedder=None) as large,
    ):
        for mem, size in ((small, 400), (large, 8_000)):
            mem.remember_many(
                {"content": f"A note on matter {n}", "tags": [("even", "odd")[n % 2]]} for n in range(size)
            )
            for day in range(size // 100):
                at = START + timedelta(days=day)
                said = [Turn(("user", "assistant")[n % 2], f"A word on {n}", at) for n in range(100)]
                mem.bind(session=f"s{day}").record(said, source="chat")
            DEEP[mem.store] = mem.list(kind="note", limit=size // 8).next_cursor
        yield small, large


def steps(mem, verb):
    id = mem.remember("A note to work on").id
    counted = []
    with mem.store.database.connection() as sql:  # the only one, since nothing runs at the same time
        sql.raw.set_progress_handler(lambda: bool(counted.append(1)), 10)
    verb(mem, id)
    sql.raw.set_progress_handler(None)
    return 10 * len(counted)


@pytest.mark.parametrize("name", VERBS)
def test_a_store_twenty_times_the_size_takes_little_more_work(stores, name):
    small, large = (steps(mem, VERBS[name]) for mem in stores)
    assert 0 < large < 1.5 * small + 1_000
