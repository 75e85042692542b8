"""The store against a plain dictionary."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from stores import LONG, everything

import memlode

WORDS = ["apple", "boat", "candle", "drum"]
CALLERS = [
    dict(zip(("user", "namespace", "agent", "workspace", "session"), caller, strict=True))
    for caller in [
        ("ada", "work", None, "shop", "s1"),
        ("ada", "work", "coder", "shop", "s1"),
        ("ada", "work", None, "lab", "s2"),
        ("ada", "home", None, "shop", "s1"),
        ("bob", "work", None, "shop", "s1"),
    ]
]
FILTERS = [{}, {"tag": "red"}, {"type": "episodic"}, {"scope": "global", "tag": "blue"}, {"key": "k1"}]

callers = st.sampled_from(CALLERS)
scopes = st.sampled_from(["global", "workspace", "session"])
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join)
tags = st.sampled_from([(), ("red",), ("red", "blue")])
times = st.sampled_from([datetime(2026, 5, day, tzinfo=UTC) for day in (1, 2)])


@dataclass
class Entry:
    writer: dict
    scope: str
    content: str
    at: datetime
    tags: tuple = ()
    key: str | None = None
    type: str = "semantic"
    earlier: list = field(default_factory=list)

    def visible_to(self, caller):
        shared = ["user", "namespace"] + ([] if self.scope == "global" else [self.scope])
        same = all(self.writer[name] == caller[name] for name in shared)
        return same and self.writer["agent"] in (None, caller["agent"])

    def lives_in(self, caller, scope):
        return self.visible_to(caller) and (self.scope, self.writer["agent"]) == (scope, caller["agent"])

    def passes(self, filters):
        return all(
            v in self.tags if name == "tag" else getattr(self, name) == v for name, v in filters.items()
        )

    def change(self, **fields):
        if any(getattr(self, name) != value for name, value in fields.items()):
            self.earlier.append(self.content)
            vars(self).update(fields)


class Machine(RuleBasedStateMachine):
    def __init__(self, writer, reader):
        super().__init__()
        self.writer, self.reader = writer, reader
        self.suffix = uuid.uuid4().hex  # new users make a new store, as far as anyone can see
        self.entries = {}  # by id, oldest first

    def view(self, handle, caller):
        return handle.bind(**caller | {"user": caller["user"] + self.suffix})

    @rule(caller=callers, scope=scopes, text=texts, tags=tags, at=times, key=st.sampled_from([None, "k1"]))
    def remember(self, caller, scope, text, tags, at, key):
        saved = self.view(self.writer, caller).remember(text, scope=scope, tags=tags, at=at, key=key)
        same = [
            id
            for id, entry in self.entries.items()
            if entry.lives_in(caller, scope)
            and (entry.type, entry.key) == ("semantic", key)
            and (key or entry.content == text)
        ]
        assert saved.id in same if same else saved.id not in self.entries
        self.entries.setdefault(saved.id, Entry(caller, scope, text, at, tags, key))
        self.entries[saved.id].change(content=text, tags=tags, at=at)

    @rule(caller=callers, scope=scopes, said=st.lists(texts, max_size=3), at=times)
    def record(self, caller, scope, said, at):
        turns = [memlode.Turn("someone", text, at) for text in said]
        for text, saved in zip(said, self.view(self.writer, caller).record(turns, scope=scope), strict=True):
            self.entries[saved.id] = Entry(caller, scope, text, at, type="episodic")

    @precondition(lambda self: self.entries)
    @rule(
        caller=callers,
        pick=st.integers(0, 99),
        change=st.sampled_from(["forget", "expire"])
        | st.fixed_dictionaries({}, optional={"content": texts, "tags": tags, "at": times, "scope": scopes}),
    )
    def edit(self, caller, pick, change):
        id, entry = list(self.entries.items())[pick % len(self.entries)]
        view = self.view(self.writer, caller)
        fields = {"ttl": 0} if change == "expire" else change
        if entry.key and "scope" in fields:
            return  # whether the key is free there has a test of its own
        try:
            view.forget(id) if change == "forget" else view.update(id, **fields)
        except memlode.NotFound:
            assert not entry.visible_to(caller)
            return
        assert entry.visible_to(caller)
        if isinstance(change, str):
            del self.entries[id]
            return
        if (scope := change.get("scope", entry.scope)) not in (entry.scope, "global"):
            entry.writer = entry.writer | {scope: caller[scope]}
        entry.change(**change)

    @rule(caller=callers, scope=scopes)
    def forget_all(self, caller, scope):
        kept = {id: entry for id, entry in self.entries.items() if not entry.lives_in(caller, scope)}
        assert self.view(self.writer, caller).forget_all(scope=scope) == len(self.entries) - len(kept)
        self.entries = kept

    @rule(caller=callers)
    def sweep(self, caller):
        self.view(self.writer, caller).sweep()
        assert self.view(self.reader, caller).status().expired == 0

    @rule(caller=callers, word=st.sampled_from(WORDS))
    def read(self, caller, word):
        """A rule and not an invariant, so that the reader's caches fall behind by any number of changes."""
        view = self.view(self.reader, caller)
        seen = {id: entry for id, entry in self.entries.items() if entry.visible_to(caller)}
        assert view.status().memories == len(seen)
        for id, entry in seen.items():
            found = view.get(id)
            assert (found.content, found.tags, found.scope) == (entry.content, entry.tags, entry.scope)
            assert [version.content for version in view.history(id)] == [*entry.earlier, entry.content]
        for filters in FILTERS:
            passing = sorted((id for id in seen if seen[id].passes(filters)), key=lambda id: seen[id].at)
            assert [memory.id for memory in everything(view, limit=2, **filters)] == passing[::-1]
            hits = view.search(word, limit=1_000, mode="keyword", **filters)
            assert_matches(hits, {id: seen[id] for id in passing}, word)

    def teardown(self):
        for caller in CALLERS:
            self.read(caller, WORDS[0])


def assert_matches(hits, entries, word):
    """Every entry with the word is found, once. Any other hit is a turn, found through its neighbours."""
    found = {hit.id: hit.content for hit in hits}
    matching = {id for id, entry in entries.items() if word in entry.content}
    assert len(found) == len(hits)
    assert found.items() <= {id: entry.content for id, entry in entries.items()}.items()
    assert matching <= found.keys()
    assert all(entries[id].type == "episodic" for id in found.keys() - matching)


def test_the_store_agrees_with_a_dictionary(mem, url):
    with memlode.open(url, embedder=None) as reader:
        run_state_machine_as_test(
            lambda: Machine(mem, reader),
            settings=settings(max_examples=500 if LONG else 12, stateful_step_count=50),
        )
