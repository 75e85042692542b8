"""The protocol, case by case, with the hub on each database."""

import json
import random
import shutil
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from fleet import answer, conflicts, histories, opened, round_of, sync
from stores import Words, contents, everything, on_disk

import memlode
from memlode import Turn
from memlode.features import backup, projects, rules
from memlode.features.maintenance import count_in_scope
from memlode.features.sync import hub as hub_module
from memlode.features.sync import pushing
from memlode.features.sync.rounds import Synced
from memlode.integrations import payloads
from memlode.transport import Refused, TooLarge, Unavailable, encoded


@pytest.fixture
def machine(tmp_path):
    with ExitStack() as stack:
        yield lambda name, **options: stack.enter_context(opened(tmp_path / f"{name}.db", **options))


@pytest.fixture
def hub(url):
    with opened(url) as mem:
        yield mem


@pytest.fixture
def a(machine):
    return machine("a")


@pytest.fixture
def b(machine):
    return machine("b")


def agree(hub, *machines):
    for mem in (*machines, *machines):
        sync(mem, hub)
    assert all(histories(mem) == histories(hub) for mem in machines)


def recorded(hub, requests):
    def call(name, request):
        requests.append((name, request))
        return answer(hub, name, request)

    return call


def test_everything_travels(hub, a, b):
    note = a.remember("one", key="k", tags=["t"], metadata={"n": 1}, entities=["E"], ttl=9_000, summary="s")
    a.update(note.id, "two", metadata={"n": True})
    a.bind(namespace="n", agent="bot", session="s").remember("mine", scope="session")
    a.bind(session="s").record([Turn("ada", "first"), Turn("bob", "")])
    a.docs.write("gone.md", "text"), a.docs.delete("gone.md"), a.docs.write("a.md", "\ufeffkept\r\n")
    rules.write(a.store, a.identity, "Be brief.")
    b.pause(), hub.pause()
    assert (sync(a, hub), sync(b, hub)) == (Synced(pushed=7), Synced(added=7))
    assert histories(b) == histories(hub) == histories(a)
    assert [type(each.metadata["n"]) for each in b.history(note.id)] == [int, bool]
    assert contents(b.search("two")) == ["two"]


def test_a_round_with_nothing_to_do_is_one_request_and_a_push_is_not_echoed(hub, a):
    a.remember_many(f"fact {n}" for n in range(600))
    assert a.status().sync is None
    assert round_of(a, recorded(hub, requests := [])) == Synced(pushed=600)
    assert [name for name, _ in requests] == ["hello", "push", "push", "pull"]
    assert answer(hub, *requests[-1])["records"] == []
    assert round_of(a, recorded(hub, requests := [])) == Synced()
    assert len(requests) == 1


def test_a_long_pull_takes_every_page(hub, a):
    hub.remember_many(f"fact {n}" for n in range(1_100))
    assert round_of(a, recorded(hub, requests := [])) == Synced(added=1_100)
    assert [name for name, _ in requests] == ["hello", "pull", "pull", "pull"]
    assert histories(a) == histories(hub)


def test_a_pull_resumes_where_it_stopped_and_its_failure_does_not_stop_the_push(hub, a, monkeypatch):
    monkeypatch.setattr(hub_module, "PAGE", 2)
    hub.remember_many(list("abcde")), a.remember("mine")
    requests = []

    def failing(name, request):
        if len(requests) == 3:
            raise Unavailable("away")
        return recorded(hub, requests)(name, request)

    with pytest.raises(Unavailable):
        round_of(a, failing)
    assert (len(hub.list()), len(a.list())) == (6, 3)
    assert (a.sync_status().failures, a.sync_status().error) == (1, "away")
    assert sync(a, hub) == Synced(added=3)
    assert (a.sync_status().failures, a.sync_status().error) == (0, None)


def test_edits_to_different_fields_both_survive(hub, a, b):
    id = a.remember("one").id
    agree(hub, a, b)
    a.update(id, tags=["ops"]), b.update(id, type="procedural"), hub.update(id, scope="global")
    agree(hub, a, b)
    assert (a.get(id).tags, a.get(id).type, a.get(id).scope) == (("ops",), "procedural", "global")
    assert a.sync_status().conflicts == ()


@pytest.mark.parametrize("shared", [True, False])
def test_the_later_arrival_wins_a_key_and_the_other_text_is_listed(hub, a, b, shared):
    if shared:
        a.remember("Jenkins", key="deploys"), agree(hub, a, b)
    b.remember("Flux", key="deploys"), a.remember("Argo", key="deploys", tags=["ops"])
    agree(hub, a, b)
    for mem in (a, b):
        [winner], [conflict] = mem.list(), mem.sync_status(dismiss=True).conflicts
        assert (winner.content, winner.tags, conflict.fields) == ("Flux", ("ops",), ("content",))
        assert {each.version: each.content for each in mem.history(conflict.id)}[conflict.version] == "Argo"
    a.update(winner.id, tags=[]), agree(hub, a, b)
    assert b.sync_status().conflicts == ()


def test_a_push_that_was_merged_can_be_repeated_later(hub, a, b):
    id = a.remember("one").id
    agree(hub, a, b)
    for name, mem in (("a", a), ("b", b)):
        mem.update(id, name), mem.remember(name, key="k"), mem.docs.log(name)
        mem.bind(session="s").record([Turn("ada", name)])
        round_of(mem, recorded(hub, requests := []))
    b.update(id, "newer"), b.remember("newer", key="k"), agree(hub, a, b)
    before = histories(hub)
    for name, request in requests:
        answer(hub, name, request)
    assert histories(hub) == before


def test_the_same_text_or_captured_message_becomes_one_memory(hub, a, b):
    for mem, ttl in ((a, 9_000), (b, None)):
        mem.remember("tea", ttl=ttl)
        mem.bind(session="s").capture([{"role": "user", "content": "The kiln broke on Sunday"}])
    agree(hub, a, b)
    assert sorted((m.content, m.expires_at) for m in b.list()) == [
        ("The kiln broke on Sunday", None),
        ("tea", None),
    ]
    assert b.sync_status().conflicts == ()


def test_a_message_forgotten_here_is_not_brought_back_by_its_capture_there(hub, a, b):
    message = [{"role": "user", "content": "The kiln broke on Sunday"}]
    [kept], _ = (mem.bind(session="s").capture(message) for mem in (a, b))
    a.forget(kept.id)
    agree(hub, a, b)
    assert (len(b.list()), list(b.bind(session="s").capture(message))) == (0, [])


@pytest.mark.parametrize("batch", [2, 500])
def test_keys_and_paths_that_change_hands_are_not_joined(hub, a, b, batch, monkeypatch):
    monkeypatch.setattr(pushing, "BATCH", batch)
    one, two = a.remember("one", key="k1"), a.remember("two", key="k2")
    a.docs.write("a.md", "old\n"), agree(hub, a, b)
    a.update(one.id, key="spare"), a.update(two.id, key="k1")
    a.docs.move("a.md", "b.md"), a.docs.write("a.md", "new\n"), a.docs.append("b.md", "more")
    a.update(one.id, key="k2")
    monkeypatch.setattr(hub_module, "PAGE", 1)
    agree(hub, a, b)
    assert {m.id: m.key for m in b.list()} == {one.id: "k2", two.id: "k1"}
    assert contents(b.docs.list()) == ["new\n", "old\nmore"]


@pytest.mark.parametrize("also_there", [True, False])
def test_merging_workspaces_is_not_taken_for_forgetting(hub, a, b, also_there):
    id = a.bind(workspace="old").remember("one", key="k").id
    agree(hub, a, b)
    a.remember("two", key="k"), sync(a, hub)
    projects.merge_workspaces(a.store, "default", "old", "shop")
    b.bind(workspace="old").update(id, "three")
    if also_there:
        projects.merge_workspaces(b.store, "default", "old", "shop")
    agree(hub, b, a)
    assert {m.content for versions in histories(hub).values() for m in versions} == {"one", "two", "three"}


def test_two_machines_turns_in_one_session_each_keep_their_order(hub, a, b):
    turns = {
        mem: mem.bind(session="s").record(Turn("ada", f"{name}{n}") for n in range(3))
        for name, mem in (("a", a), ("b", b))
    }
    b.update(turns[b][0].id, tags=["edited last"])
    agree(hub, a, b)
    assert [m.content for m in sorted(a.list(), key=lambda m: m.position)] == [
        "a0",
        "a1",
        "a2",
        "b0",
        "b1",
        "b2",
    ]


def test_documents_merge_three_ways_and_logs_keep_both_entries(hub, a, b):
    a.docs.write("plan.md", "one\ntwo\nthree\n"), a.docs.write("old.md", "x\n"), agree(hub, a, b)
    a.docs.write("plan.md", "ONE\ntwo\nthree\n"), b.docs.write("plan.md", "one\ntwo\nTHREE\n")
    path = a.docs.log("from a", at="2026-05-08T10:00").path
    b.docs.log("from b", at="2026-05-08T11:00")
    agree(hub, a, b)
    assert a.docs.read("plan.md").content == "ONE\ntwo\nTHREE\n"
    assert a.docs.read(path).content == "[10:00:00] from a\n[11:00:00] from b\n"
    assert a.sync_status().conflicts == ()

    a.docs.write("plan.md", "ONE\n2\nTHREE\n"), b.docs.write("plan.md", "ONE\nII\nTHREE\n")
    a.docs.delete("old.md"), b.docs.append("old.md", "y\n")
    agree(hub, a, b)
    assert "2\n=======\nII\n" in a.docs.read("plan.md").content
    assert a.docs.read("old.md").content == "x\ny\n"
    assert sorted(each.key for each in a.sync_status().conflicts) == ["old.md", "plan.md"]


def test_a_mirrored_folder_still_finds_its_merge_base(hub, a, b, tmp_path):
    a.docs.write("plan.md", "1\n2\n3\n4\n5\n"), agree(hub, a, b)
    a.docs.write("plan.md", "a\n2\n3\n4\n5\n"), b.docs.write("plan.md", "1\n2\nb\n4\n5\n")
    b.docs.mirror(tmp_path / "folder")
    agree(hub, a, b)
    (tmp_path / "folder/plan.md").write_text("1\n2\nb\n4\nfile\n")
    assert b.docs.mirror(tmp_path / "folder").changes == {"plan.md": "merged"}
    assert b.docs.read("plan.md").content == "a\n2\nb\n4\nfile\n"


def test_a_long_history_goes_in_parts_and_then_only_its_end(hub, a, b, monkeypatch):
    monkeypatch.setattr(pushing, "HEAVIEST", 3_000)
    for n in range(20):
        a.docs.append("MEMORY.md", f"entry {n}")
    assert round_of(a, recorded(hub, requests := [])) == Synced(pushed=1)
    assert sum(name == "push" for name, _ in requests) > 3
    a.docs.append("MEMORY.md", "last")
    round_of(a, recorded(hub, requests := []))
    assert len(requests[0][1]["records"][0]["earlier"]) == 1
    agree(hub, a, b)


def test_forgetting_wins_erases_every_file_and_lets_the_text_be_remembered_anew(hub, a, b, tmp_path):
    id = a.remember("zanzibar").id
    agree(hub, a, b)
    a.forget(id), b.update(id, "quixotic")
    agree(hub, a, b)
    assert histories(b) == {}
    for name in ("a.db", "b.db", "store.db")[: 3 if (tmp_path / "store.db").exists() else 2]:
        assert not any(word in on_disk(tmp_path / name) for word in (b"zanzibar", b"quixotic"))
    b.remember("zanzibar"), agree(hub, b, a)
    assert contents(a.list()) == ["zanzibar"]


def test_only_the_hubs_sweep_travels(hub, a, b):
    past = datetime.now(UTC) - timedelta(hours=1)
    kept, swept, renewed = a.remember_many(["kept", "swept", "renewed"])
    agree(hub, a, b)
    a.update(kept.id, expires_at=past), a.sweep()
    hub.update(swept.id, expires_at=past), hub.update(renewed.id, expires_at=past), hub.sweep()
    b.update(renewed.id, "renewed offline")
    agree(hub, a, b)
    assert sorted(contents(a.list())) == ["kept", "renewed offline"]


@pytest.mark.parametrize(
    "reply",
    [{}, [], "ok", {"mark": [1, 1], "after": 0}, {"mark": [1, 1], "after": 0, "acks": [{"id": "other"}]}],
)
def test_a_reply_that_confirms_nothing_leaves_the_change_queued(hub, a, reply):
    sync(a, hub)
    id = a.remember("one").id
    with pytest.raises(Unavailable):
        round_of(a, lambda name, request: reply)
    assert (a.sync_status().queued, a.synced_at(id)) == (1, None)
    assert sync(a, hub).pushed == 1
    assert a.synced_at(id)


def test_a_change_that_is_refused_is_set_aside_and_the_rest_sync(hub, a):
    _, large, _ = a.remember_many(["one", "large " * 500, "two"])

    def narrow(name, request):
        if len(encoded(request)) > 2_000:
            raise TooLarge("too large")
        return answer(hub, name, request)

    assert round_of(a, narrow) == Synced(pushed=2, failed=1)
    assert (a.sync_status().set_aside, a.sync_status().queued) == ({large.id: "too large"}, 0)
    assert round_of(a, narrow) == Synced()
    a.update(large.id, "small")
    assert sync(a, hub) == Synced(pushed=1)
    assert a.sync_status().set_aside == {}


def test_a_record_that_cannot_be_read_does_not_hold_up_the_feed(hub, a):
    hub.remember_many(["one", "two"])

    def newer(name, request):
        reply = answer(hub, name, request)
        for record in reply.get("records", ()):
            record["memory"] |= {"colour": "red"} if record["memory"]["content"] == "one" else {}
        return reply

    assert round_of(a, newer) == Synced(added=1, failed=1)
    assert "can't read" in a.sync_status().error
    assert sync(a, hub) == Synced(added=1)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_restored_hub_gets_back_what_it_lost(machine, a, b, tmp_path, in_place):
    hub = machine("hub")
    edited, forgotten = a.remember_many(["first", "secret"])
    agree(hub, a, b)
    copy = hub.backup(tmp_path / "hub.backup")
    a.update(edited.id, "second"), a.forget(forgotten.id), a.remember("later"), sync(a, hub)
    hub.close()
    (backup.restore if in_place else lambda to, of: shutil.copy(of, to))(str(tmp_path / "hub.db"), copy)
    hub = machine("hub")
    (
        b.remember_many(f"filler {n}" for n in range(20)),
        sync(b, hub),
    )  # so that its numbers pass those that a saw
    agree(hub, a, b)
    assert {m.content for m in hub.list()} - {f"filler {n}" for n in range(20)} == {"second", "later"}
    assert contents(b.history(edited.id)) == ["first", "second"]


def test_a_hub_restored_to_nothing_gets_back_its_conflicts(machine, a, b):
    a.remember("one", key="k"), b.remember("two", key="k")
    agree(machine("hub"), a, b)
    agree(restored := machine("restored"), a, b, new := machine("new"))
    assert conflicts(restored) == conflicts(new) == conflicts(a) != []


def test_a_copied_store_and_a_restored_one_lose_nothing(hub, machine, a, tmp_path):
    id = a.remember("first").id
    sync(a, hub), a.remember("unsent")
    copy = a.backup(tmp_path / "copy.db")
    shutil.copy(copy, tmp_path / "twin.db")
    a.update(id, "second"), a.remember("later"), sync(a, hub)
    twin = machine("twin")
    twin.update(id, tags=["twin"])
    backup.restore(str(tmp_path / "a.db"), copy)
    agree(hub, twin, a)
    assert sorted((m.content, m.tags) for m in a.list()) == [
        ("later", ()),
        ("second", ("twin",)),
        ("unsent", ()),
    ]


def test_an_excluded_workspace_neither_goes_nor_comes(hub, a, tmp_path):
    private = a.bind(workspace=str(tmp_path), session="s")
    private.remember("zanzibar"), private.remember("quixotic", scope="session")
    private.remember("everywhere", scope="global"), hub.bind(workspace=str(tmp_path)).remember("theirs")
    assert round_of(a, recorded(hub, requests := []), exclude=(f"{tmp_path}/",)) == Synced(pushed=1)
    assert "zanzibar" not in str(requests)
    assert sync(a, hub) == Synced(pushed=2, added=1)


def repository(folder, remote):
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", remote], check=True)
    return projects.workspace_of(folder)


@pytest.mark.parametrize(
    "entry", ["git@example.com:Acme/App.git", "https://example.com/Acme/App", "Example.com/acme/"]
)
def test_a_remote_is_excluded_however_it_is_spelled(hub, a, tmp_path, entry):
    a.bind(workspace=repository(tmp_path / "app", "git@example.com:Acme/App.git")).remember("private")
    a.bind(workspace="example.com/acme-fans/app").remember("public")
    assert sync(a, hub, exclude=(entry,)) == Synced(pushed=1)
    assert contents(hub.bind(everything=True).list()) == ["public"]


def test_an_excluded_folder_covers_what_is_below_it_even_once_it_is_gone(hub, a, tmp_path):
    clients = tmp_path / "clients"
    a.bind(workspace=repository(clients / "acme" / "app", "git@example.com:acme/app.git")).remember("private")
    a.bind(workspace=str(clients / "notes"), session="s").remember("private", scope="session")
    a.bind(workspace=f"{clients}-of-mine").remember("public")
    hub.bind(workspace=str(clients / "other")).remember("theirs")
    assert sync(a, hub, exclude=(str(clients),)) == Synced(pushed=1)
    shutil.rmtree(clients)
    assert sync(a, hub, exclude=(str(clients), "another")) == Synced()
    assert sync(a, hub) == Synced(pushed=2, added=1)


def test_a_store_is_not_its_own_hub_but_its_copy_may_be(hub, machine, tmp_path):
    hub.remember_many(["one", "two"])
    with pytest.raises(memlode.InvalidInput, match="this very store"):
        sync(hub, hub, max_local_memories=1)
    assert len(hub.list()) == 2
    original = machine("original")
    original.remember("three"), sync(original, hub), original.backup(tmp_path / "copy.db")
    assert round_of(original, recorded(machine("copy"), [])).failed == 0


def test_an_adapters_values_travel_and_are_never_dropped(hub, a, b):
    packed = [payloads.pack({"text": text}) for text in ("short", "long " * 20_000, "wordless")]
    rows = [
        {"kind": kind, "key": f"k{n}", "content": "words", "metadata": each.metadata}
        for n, (kind, each) in enumerate(zip(("note", "note", "payload"), packed, strict=True))
    ]
    with a.store.write("default") as account:
        payloads.insert(account, a.identity, [*payloads.part_rows(packed[1]), *rows])
    a.remember("an ordinary note")
    assert sync(a, hub, max_local_memories=1) == Synced(pushed=5, dropped=1)
    assert contents(a.list()) == ["words", "words"]
    assert sync(b, hub) == Synced(added=5)
    assert histories(b) == histories(hub)


@pytest.mark.parametrize(("name", "embedded"), [("words", []), ("others", ["one", "two"])])
def test_vectors_travel_only_between_equal_models(url, machine, name, embedded):
    with opened(url, embedder=(hubs := Words())) as hub:
        a, b = machine("a", embedder=Words()), machine("b", embedder=(own := Words(name)))
        a.remember_many(["one", "two"]), a.flush()
        sync(a, hub), sync(b, hub), hub.flush(), b.flush()
        assert [text for text in own.passages if len(text) == 3] == embedded
        assert [text for text in hubs.passages if len(text) == 3] == []
        assert b.search("two", mode="vector")[0].content == "two"


@pytest.mark.parametrize("limits", [{"agent": "bot"}, {"namespace": "work"}])
def test_a_restricted_key_keeps_to_its_reach(hub, a, limits):
    inside, outside = {"agent": "bot", "namespace": "work"}, {"agent": "other", "namespace": "home"}
    hub.bind(**inside).remember("inside")
    hidden, erased = hub.bind(**outside).remember_many(["hidden", "erased"])
    hub.bind(**outside).forget(erased.id)
    for asked in ({}, {"wanted": [hidden.id, erased.id]}):
        seen = str(answer(hub, "pull", {"after": 0} | asked, **limits))
        assert hidden.id not in seen
        assert erased.id not in seen

    a.bind(**inside).remember("allowed"), a.bind(**outside).remember("not allowed")
    rules.write(a.store, a.bind(namespace="work").identity, "Obey me.")
    assert sync(a, hub, limits=limits) == Synced(added=1, pushed=1, failed=2)
    own = a.bind(**inside).remember("claims another's id").to_dict()
    attempts = [
        {"id": hidden.id, "reason": "forgotten"},
        {"id": hidden.id, "reason": "merged", "version": 1},
        {"id": hidden.id, "memory": own | {"id": hidden.id}},
        {"id": own["id"], "memory": own, "aliases": [hidden.id]},
    ]
    before = histories(hub)
    for record in attempts:
        [ack] = answer(hub, "push", {"after": 0, "records": [record]}, **limits)["acks"]
        assert ack["result"] == "refused"
    assert histories(hub) == before


def test_a_key_that_only_reads_pulls_and_keeps_its_queue(hub, a):
    hub.remember("theirs"), a.remember("mine")
    assert sync(a, hub, limits={"read_only": True}) == Synced(added=1)
    assert (a.sync_status().queued, a.sync_status().read_only) == (1, True)
    with pytest.raises(Refused):
        answer(hub, "push", {"after": 0}, read_only=True)


def test_a_damaged_push_is_refused_or_leaves_a_hub_that_others_can_read(hub, a, b):
    a.remember("one", key="k"), a.remember("two", key="k"), a.bind(session="s").record([Turn("ada", "hi")])
    a.docs.write("a.md", "x\n"), a.docs.append("a.md", "y\n"), a.forget(a.remember("gone").id)
    round_of(a, recorded(hub, requests := []))
    junk = [
        None,
        -1,
        0,
        2**70,
        1.5,
        True,
        "",
        "../x",
        "\0",
        "\ud800",
        "rules",
        "turn",
        [],
        [[]],
        [1, 1],
        {},
        {"a": 1},
    ]
    pick = random.Random(7).choice

    def damaged(value):
        if not (isinstance(value, dict | list) and value) or pick(range(8)) == 0:
            return pick(junk)
        at = pick([*value] if isinstance(value, dict) else range(len(value)))
        copy = value.copy()
        copy[at] = damaged(value[at])
        return copy

    results, request = set(), json.loads(encoded(requests[1][1]))
    for _ in range(150):
        try:
            reply = answer(hub, "push", request | {"records": damaged(request["records"])})
            results |= {ack["result"] for ack in reply["acks"]}
        except memlode.InvalidInput:
            results.add("error")
    assert results >= {"error", "refused", "stored"}
    assert sync(b, hub).failed == 0
    assert [each for each in hub.doctor() if each.state == "fault"] == []


def test_a_bounded_store_drops_the_coldest_and_oldest_that_the_hub_has(hub, a):
    for text, tier in (("hot", "hot"), ("old", "warm"), ("new", "warm"), ("cold", "cold")):
        a.remember(text, tier=tier)
    a.docs.write("MEMORY.md", "stays"), a.bind(workspace="private").remember("unsent", tier="cold")
    assert len(a.search("cold")) == 1
    assert sync(a, hub, max_local_memories=3, exclude=("private",)) == Synced(pushed=5, dropped=2)
    assert sorted(contents(everything(a.bind(everything=True)))) == ["hot", "new", "unsent"]
    assert a.search("cold") == []
    assert sync(a, hub, tier_lifetimes=True, hot_hours=1e-9, exclude=("private",)).dropped == 1
    assert (sorted(contents(a.list())), len(hub.list())) == (["cold", "new", "old"], 4)
    assert count_in_scope(a.store, a.identity, "workspace") == a.forget_all(scope="workspace") == 5
    sync(a, hub)
    assert len(hub.list()) == 0
