"""The verbs, on every kind of database."""

import json
import time
import uuid
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest
from stores import contents, everything

import memlode
from memlode import Conflict, InvalidInput, NotFound, Paused, Turn

MAY = datetime(2026, 5, 8, 14, 30, tzinfo=UTC)
TOKEN = "ghp" + "_" + "Zq81xKv0" * 5


def test_defaults(mem):
    saved = mem.remember("Deploys go through Argo")
    assert uuid.UUID(saved.id).version == 4
    assert (saved.kind, saved.type, saved.scope) == ("note", "semantic", "workspace")
    assert (saved.importance, saved.tier, saved.version, saved.outcome) == (0.5, "warm", 1, "created")
    assert (saved.tags, saved.entities, saved.metadata, saved.expires_at) == ((), (), {}, None)
    assert saved.at == saved.created_at == saved.updated_at
    assert abs(saved.at - datetime.now(UTC)) < timedelta(minutes=1)


def test_every_field_survives_reopening(url):
    who = {"user": "ada", "agent": "coder", "workspace": "shop", "session": "s1", "namespace": "work"}
    fields = {
        "summary": "Deploys",
        "key": "deploys",
        "type": "procedural",
        "scope": "session",
        "tags": ("ops", "部署"),
        "metadata": {"n": [1, 2.5, None, True, 2**70], "deep": {"é": "😀"}},
        "entities": ("Argo",),
        "importance": 0.25,
        "tier": "cold",
        "speaker": "ada",
        "source": "runbook",
        "at": datetime(1969, 7, 20, 20, 17, 0, 1, tzinfo=UTC),
        "expires_at": datetime(2999, 1, 1, tzinfo=UTC),
    }
    with memlode.open(url, embedder=None, **who) as mem:
        saved = mem.remember("  Deploys\r\ngo through Argo\n", **fields)
    with memlode.open(url, embedder=None, **who) as mem:
        found = mem.get(saved.id)
    assert found == saved
    assert found.content == "  Deploys\r\ngo through Argo\n"
    assert {name: getattr(found, name) for name in fields | who} == fields | who
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()


def test_tier_follows_importance_unless_it_was_chosen(mem):
    assert [mem.remember(f"at {n}", importance=n).tier for n in (0.79, 0.8)] == ["warm", "hot"]
    assert mem.update(mem.remember("rises").id, importance=0.9).tier == "hot"
    assert mem.update(mem.remember("stays", tier="cold").id, importance=0.9).tier == "cold"


@pytest.mark.parametrize(
    ("given", "hour"),
    [("2026-05-08T14:00Z", 14), ("2026-05-08 14:00", 18), (date(2026, 5, 8), 4), (MAY.replace(minute=0), 14)],
)
def test_a_time_with_no_offset_is_in_the_users_zone(url, given, hour):
    with memlode.open(url, embedder=None, timezone="America/New_York") as mem:
        assert mem.remember("Lunch", at=given).at == datetime(2026, 5, 8, hour, tzinfo=UTC)


def test_remember_many_takes_texts_and_records(mem):
    items = ["one", {"content": "two", "type": "working", "tags": ["own"]}, "three", "one"]
    saved = mem.remember_many(iter(items), tags=(tag for tag in ["shared"]), type="procedural")
    assert [(each.type, each.tags, each.outcome) for each in saved] == [
        ("procedural", ("shared",), "created"),
        ("working", ("own",), "created"),
        ("procedural", ("shared",), "created"),
        ("procedural", ("shared",), "unchanged"),
    ]
    assert saved[0] == saved[3]
    assert mem.remember_many([]) == []


def test_remember_many_is_all_or_nothing(mem):
    with pytest.raises(InvalidInput, match="item 2: content is blank"):
        mem.remember_many(["one", " "])
    with pytest.raises(InvalidInput, match="needs a session"):
        mem.remember_many([*map(str, range(1_001)), {"content": "late", "scope": "session"}])
    assert (mem.list().items, mem.status().passages) == ([], 0)


def test_a_repeat_is_one_memory_with_the_new_fields(mem):
    first = mem.remember("Tea, no sugar", tags=["diet"])
    assert mem.remember("Tea, no sugar") == first
    again = mem.remember("Tea, no sugar", importance=0.9)
    assert (again.id, again.tags, again.importance, again.outcome) == (first.id, ("diet",), 0.9, "updated")
    assert mem.list().items == [again]


def test_only_the_same_text_in_the_same_place_is_a_repeat(mem):
    mem.remember_many(["Port is 8080", "Port is 8081", "port is 8080", "Port is 8080."])
    mem.remember("Port is 8080", scope="global")
    mem.remember("Port is 8080", key="port")
    assert len(mem.list()) == 6


def test_a_repeat_keeps_the_later_expiry(mem):
    first = mem.remember("Standup at ten", ttl=1_000)
    assert mem.remember("Standup at ten", ttl=10).expires_at == first.expires_at
    assert mem.remember("Standup at ten", ttl=timedelta(days=1)).expires_at > first.expires_at
    assert mem.remember("Standup at ten").expires_at is None
    assert mem.remember("Standup at ten", ttl=10).expires_at is None


def test_a_key_replaces_the_text_and_keeps_the_old(mem):
    old = mem.remember("I live in Porto", key="home", summary="Porto", tags=["me"], at=MAY, ttl=100)
    new = mem.remember("I moved to Oslo", key="home")
    assert (new.id, new.version, new.tags, new.summary, new.expires_at) == (old.id, 2, ("me",), None, None)
    assert new.at > old.at
    assert mem.history(old.id) == [old, new]
    assert (mem.search("Porto"), contents(mem.search("Oslo"))) == ([], ["I moved to Oslo"])


def test_remember_can_name_similar_memories(hybrid):
    old, _ = hybrid.remember_many(["The staging database runs on port 5432", "Mira likes green tea"])
    new = hybrid.remember("The staging database runs on port 6543", similar=3)
    assert [hit.id for hit in new.similar] == [old.id]
    assert len(hybrid.list()) == 3


def test_record_keeps_every_turn_in_order(mem):
    chat = mem.bind(session="s1")
    turns = chat.record([Turn("user", "yes", MAY), Turn("bot", " "), Turn("user", "yes")])
    turns += chat.record([Turn("bot", "done", metadata={"a": 1})], metadata={"a": 0, "b": 2})
    assert [(t.position, t.speaker, t.content) for t in turns] == [
        (0, "user", "yes"),
        (1, "bot", " "),
        (2, "user", "yes"),
        (3, "bot", "done"),
    ]
    assert {(t.kind, t.type, t.session) for t in turns} == {("turn", "episodic", "s1")}
    assert (turns[0].at, turns[3].metadata) == (MAY, {"a": 1, "b": 2})
    assert (mem.status().turns, mem.status().passages) == (4, 3)
    assert mem.bind(session="s2").record([Turn("user", "hi")])[0].position == 0
    assert chat.remember("yes").outcome == "created"


def test_a_turn_given_another_type_becomes_a_note(mem):
    [turn] = mem.record([Turn("user", "Always use tabs")])
    assert mem.update(turn.id, tags=["style"]).kind == "turn"
    note = mem.update(turn.id, type="procedural")
    assert (note.kind, note.position) == ("note", None)
    assert mem.remember("Always use tabs").id == turn.id


@pytest.mark.parametrize(
    "change",
    [
        {"content": "new"},
        {"summary": "short"},
        {"key": "k"},
        {"type": "working"},
        {"scope": "global"},
        {"tags": ("a",)},
        {"metadata": {"on": True}},
        {"entities": ("Argo",)},
        {"importance": 0.1},
        {"tier": "cold"},
        {"speaker": "ada"},
        {"source": "mail"},
        {"at": MAY},
        {"expires_at": MAY.replace(year=2999)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_update_changes_one_field_and_keeps_the_version_before(mem, change):
    old = mem.remember("old", metadata={"on": 1})
    new = mem.update(old.id, **change)
    [(name, value)] = change.items()
    assert (getattr(new, name), new.version, new.outcome) == (value, 2, "updated")
    differing = {field for field, was in old.to_dict().items() if new.to_dict()[field] != was}
    assert differing <= {name, "version", "updated_at"}
    assert mem.history(old.id) == [old, new]
    assert mem.update(old.id, **change).outcome == "unchanged"


def test_none_clears_a_field(mem):
    saved = mem.remember("text", key="k", tags=["a"], metadata={"a": 1}, ttl=100)
    cleared = mem.update(saved.id, key=None, tags=None, metadata=None, ttl=None)
    assert (cleared.key, cleared.tags, cleared.metadata, cleared.expires_at) == (None, (), {}, None)
    cleared.metadata["scribble"] = 1
    assert mem.update(saved.id, metadata=None).metadata == {}
    with pytest.raises(InvalidInput, match="type can't be None"):
        mem.update(saved.id, type=None)


def test_a_stale_version_or_a_taken_key_is_a_conflict(mem):
    holder, other = mem.remember("one", key="k"), mem.remember("two")
    current = mem.update(other.id, "three", if_version=1)
    with pytest.raises(Conflict, match="version 2, not 1"):
        mem.update(other.id, "four", if_version=1)
    with pytest.raises(Conflict, match=holder.short_id):
        mem.update(other.id, key="k")
    with pytest.raises(Conflict, match=holder.short_id):
        mem.update(mem.remember("five", key="k", scope="global").id, scope="workspace")
    assert mem.get(other.id) == current


def test_history_and_revert(mem):
    texts = ["aaa", "aaaa", "a😀a", "b", "start b end"]
    saved = [mem.remember(text, key="k", tags=[text]) for text in texts]
    id = saved[0].id
    assert (mem.history(id), mem.history(id, limit=2)) == (saved, saved[-2:])
    back = mem.revert(id, 3)
    assert (back.content, back.tags, back.version) == ("a😀a", ("a😀a",), 6)
    with pytest.raises(NotFound, match="no version 7"):
        mem.revert(id, 7)


@pytest.mark.parametrize("form", ["{0.id}", "{0.short_id}", "[{0.short_id}]", " #{0.id:.13}\n", "{0.id:.4}"])
def test_forget_by_every_form_of_id(mem, form):
    saved = mem.remember("The gate code is under the mat")
    id = form.format(saved)
    assert mem.get(id.upper()) == mem.forget(id) == saved
    for verb in (mem.get, mem.history, mem.forget):
        with pytest.raises(NotFound):
            verb(id)
    assert (mem.search("gate"), mem.list().items, mem.context()) == ([], [], "")
    assert mem.remember(saved.content).id != saved.id


def test_a_wrong_or_ambiguous_id_forgets_nothing(mem):
    ids = [each.id for each in mem.remember_many(map(str, range(2_000)))]
    starts = sorted(id[:4] for id in ids)
    shared = next(start for start, after in pairwise(starts) if start == after)
    with pytest.raises(InvalidInput, match="ambiguous"):
        mem.forget(shared)
    for wrong in ["", "%", None, ids[0][:3], ids[0] + "0", ids[0][:9] + str(uuid.uuid4())[9:]]:
        with pytest.raises(NotFound):
            mem.forget(wrong)
    assert mem.status().memories == len({id[:8] for id in ids}) == 2_000


def test_a_ttl_hides_at_once_and_a_sweep_deletes(mem):
    kept = mem.remember("Parking on level two", ttl=3_600)
    brief = mem.remember("Parking on level nine", key="car", ttl=0.2)
    mem.search("parking")  # the cache must not keep it alive
    time.sleep(0.2)
    assert [hit.id for hit in mem.search("parking")] == [m.id for m in mem.list()] == [kept.id]
    assert "nine" not in mem.context()
    with pytest.raises(NotFound):
        mem.get(brief.id)
    assert (mem.status().memories, mem.status().expired) == (1, 1)
    assert (mem.sweep(), mem.sweep(), mem.status().expired, mem.get(kept.id)) == (1, 0, 0, kept)


def test_an_expired_memory_gives_up_its_key(mem):
    old = mem.remember("old", key="k", ttl=0)
    new = mem.remember("new", key="k")
    assert new.id != old.id
    assert mem.history(new.id) == [new]


@pytest.mark.parametrize(
    "filters",
    [
        {"type": "procedural"},
        {"tag": "OPS"},
        {"tag": ["ops", "common"]},
        {"key": "k"},
        {"scope": "global"},
        {"workspace": "lab"},
        {"session": "s1"},
        {"tier": "hot"},
        {"entity": "argo"},
        {"metadata": {"n": 1.0, "list": [1]}},
        {"speaker": "ada"},
        {"source": "mail"},
        {"until": "2026-05-09"},
        {"tag": "common", "since": MAY, "until": MAY + timedelta(microseconds=1)},
    ],
    ids=str,
)
def test_list_and_search_filter_before_the_limit(mem, filters):
    wanted = mem.bind(workspace="lab", session="s1").remember(
        "A long note that mentions a deploy only in passing",
        type="procedural",
        tags=["ops", "common"],
        key="k",
        scope="global",
        tier="hot",
        entities=["Argo"],
        metadata={"n": 1, "list": [1]},
        speaker="ada",
        source="mail",
        at=MAY,
    )
    mem.remember_many(
        [f"deploy {n}" for n in range(5)], tags=["common"], metadata={"n": "1"}, at="2026-05-09"
    )
    assert mem.list(limit=1, **filters) == memlode.Page([wanted], None)
    assert [hit.id for hit in mem.search("deploy", limit=1, **filters)] == [wanted.id]


def test_tags_are_searchable_words(mem):
    mem.remember("Use Argo", tags=["deployment"])
    assert contents(mem.search("deployment")) == ["Use Argo"]


def test_the_page_size_defaults_to_50_and_is_clamped(mem):
    mem.remember_many(map(str, range(1_001)))
    assert len(mem.list()) == 50
    assert [len(mem.list(limit=limit)) for limit in (-1, 0, 7, 10**30)] == [1, 1, 7, 1_000]


@pytest.mark.parametrize("filters", [{}, {"tag": "all"}, {"since": MAY, "until": "2999-01-01"}])
def test_paging_has_no_gap_or_repeat_while_the_store_changes(mem, filters):
    saved = mem.remember_many(
        [{"content": str(n), "at": MAY + timedelta(n % 3), "importance": n % 2} for n in range(20)],
        tags="all",
    )
    newest_first = sorted(saved, key=lambda each: each.at)[::-1]
    assert everything(mem, limit=3, **filters) == newest_first
    page = mem.list(limit=4, **filters)
    mem.forget(page.items[-1].id)
    mem.remember("newer", tags="all")
    assert page.items + mem.list(cursor=page.next_cursor, **filters).items == newest_first


def test_status_counts_what_the_caller_sees(mem):
    mem.remember("one", importance=1)
    mem.remember("two", scope="global", type="procedural")
    mem.bind(workspace="lab").remember("unseen")
    status = mem.status()
    assert (status.memories, status.pending, status.workspaces) == (2, 3, {"shop": 1})
    assert status.tiers == {"hot": 1, "warm": 1, "cold": 0}
    assert status.types == {"semantic": 1, "episodic": 0, "working": 0, "procedural": 1}
    assert status.bytes > 0


def test_a_pause_stops_saving_but_not_reading_or_forgetting(mem):
    saved = mem.remember("before")
    mem.pause()
    for write in (
        lambda: mem.remember("during"),
        lambda: mem.record([Turn("user", "during")]),
        lambda: mem.update(saved.id, "during"),
    ):
        with pytest.raises(Paused):
            write()
    mem.bind(user="other").remember("not paused")
    assert mem.status().paused
    assert mem.forget(saved.id) == saved
    mem.resume()
    assert mem.remember("after").outcome == "created"


@pytest.mark.parametrize(
    "fields",
    [
        *({name: f"use {TOKEN}"} for name in ("content", "summary", "key", "speaker", "source")),
        *({name: [TOKEN]} for name in ("tags", "entities")),
        {"metadata": {"deep": [{"note": TOKEN}]}},
        {"metadata": {TOKEN: 1}},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_credentials_are_redacted_in_every_field(mem, fields):
    fields = {"content": "plain"} | fields
    for saved in (mem.remember(**fields), mem.update(mem.remember("x", scope="global").id, **fields)):
        assert saved.redacted == ("github-token",)
        assert TOKEN not in repr(mem.history(saved.id))
        assert "[REDACTED:github-token]" in repr(mem.get(saved.id))
    kept = mem.remember(**fields, keep_secrets=True)
    assert kept.redacted == ()
    assert TOKEN in repr(mem.get(kept.id))


def test_turns_are_redacted(mem):
    turns = mem.record([Turn("user", TOKEN), Turn("user", "hi", metadata={"t": TOKEN}), Turn("user", "hi")])
    assert [turn.redacted for turn in turns] == [("github-token",), ("github-token",), ()]
    assert TOKEN not in repr(mem.list())


def test_keys_that_differ_only_in_a_credential_stay_apart(mem):
    one, other = mem.remember("one", key=TOKEN + "a"), mem.remember("other", key=TOKEN + "b")
    assert mem.list().items == [other, one]
    assert mem.remember("again", key=TOKEN + "a").id == mem.remember("more", key=one.key).id == one.id


def test_hashes_ids_and_code_are_not_credentials(mem):
    text = f"Commit {'9fceb02d' * 5}, job {uuid.UUID(int=7**45)}: token = read_token(path)"
    saved = mem.remember(text)
    assert (saved.content, saved.redacted) == (text, ())


@pytest.mark.parametrize(("key", "text"), [("db", "We chose Postgres"), (None, "Maybe Postgres")])
def test_working_memory_that_is_remembered_plainly_lasts(mem, key, text):
    scratch = mem.bind(session="s1").remember("Maybe Postgres", key=key, type="working", ttl=60)
    saved = mem.remember(text, key=key)
    assert (saved.id, saved.type, saved.expires_at) == (scratch.id, "semantic", None)


def test_working_memory_never_takes_a_lasting_one_with_it(mem):
    lasting = mem.remember("Deploys go through Argo", key="deploys", type="procedural")
    assert mem.remember(lasting.content, key="deploys", type="working", ttl=60) == lasting
    with pytest.raises(memlode.Conflict, match="a lasting memory"):
        mem.remember("Trying Flux", key="deploys", type="working", ttl=60)
    assert mem.get(lasting.id) == lasting


def test_working_memory_belongs_to_the_session_that_wrote_it_last(mem):
    mem.bind(session="s1").remember("Fix the build", key="task", type="working")
    saved = mem.bind(session="s2").remember("Fix the docs", key="task", type="working")
    assert (mem.list(session="s1").items, mem.list(session="s2").items) == ([], [saved])
