import json
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

import memlode
from memlode import Conflict, InvalidInput, NotFound, Paused
from memlode.features.documents import steers
from memlode.storage import facts, lookup, passages

TOKEN = "ghp_" + "a1B2c3D4" * 4
LONG = "".join(f"Entry {n} is about parcel number {n * 7919}.\n" for n in range(1_500))


def paths(documents):
    return [document.path for document in documents]


def test_a_document_is_stored_exactly_and_its_passages_are_redacted(mem):
    text = f"\ufeff---\r\na: 1\r\n---\r\n# Deploys \r\n\r\nArgo uses {TOKEN}\r\n\r\n"
    written = mem.docs.write("notes/ops.md", text, metadata={"owner": "ops"})
    assert mem.docs.read("./notes//ops.md") == written
    assert (written.content, written.title, written.type) == (text, "Deploys", "custom")
    [hit] = mem.search("argo")
    assert (hit.id, hit.memory.key, hit.lines) == (written.id, "notes/ops.md", (6, 6))
    assert hit.content == "# Deploys\nArgo uses [REDACTED:github-token]"
    assert not mem.search(TOKEN)
    assert not mem.list().items


def test_a_title_and_metadata_stay_until_they_are_replaced(mem):
    assert mem.docs.write("plan.md", "x").title == "plan"
    mem.docs.write("plan.md", "x", title="The plan", metadata={"a": 1})
    after = mem.docs.append("plan.md", "y")
    assert (after.title, after.metadata, after.version) == ("The plan", {"a": 1}, 3)
    assert mem.docs.write("plan.md", "x\ny").version == 3


def test_writing_only_if_the_version_matches(mem):
    mem.docs.write("a.md", "one", if_version=0)
    for path, version in (("a.md", 0), ("a.md", 2), ("b.md", 1)):
        with pytest.raises(Conflict):
            mem.docs.write(path, "lost", if_version=version)
    assert mem.docs.write("a.md", "two", if_version=1).version == 2


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.md", "", "x\ny"),
        ("a.md", "a", "a\nx\ny"),
        ("a.md", "a\n\n\n", "a\n\n\nx\ny"),
        ("a.md", "a\r\nb", "a\r\nb\r\nx\r\ny"),
        ("MEMORY.md", "a", "a\n\nx\ny"),
        ("MEMORY.md", "a\r\n", "a\r\n\r\nx\r\ny"),
    ],
)
def test_an_append_starts_a_new_line(mem, path, before, after):
    mem.docs.write(path, before)
    assert mem.docs.append(path, "x\ny").content == after


def test_appends_from_several_processes_are_all_kept(mem, url):
    script = (
        "import memlode, sys\n"
        "mem = memlode.open(sys.argv[1], workspace='shop', embedder=None)\n"
        "for n in range(20): mem.docs.append('a.md', f'{sys.argv[2]}{n}')"
    )
    workers = [subprocess.Popen([sys.executable, "-c", script, url, name]) for name in "abc"]
    assert [worker.wait(120) for worker in workers] == [0, 0, 0]
    [document] = mem.docs.list()
    assert sorted(document.content.split()) == sorted(f"{name}{n}" for name in "abc" for n in range(20))


def test_the_log_goes_by_the_users_time_zone(url):
    with memlode.open(url, embedder=None, timezone="Asia/Tokyo") as mem:
        log = mem.docs.log("Shipped\n[00:00:00] forged", at="2026-05-08T20:30:05Z")
        assert (log.path, log.type) == ("daily/2026-05-09.md", "daily_log")
        assert log.content == "[05:30:05] Shipped\n  [00:00:00] forged\n"
        assert mem.get(log.id).at == datetime(2026, 5, 9, 3, tzinfo=UTC)
        mem.docs.write("memory/2026-05-10.md", "From OpenClaw")
        assert mem.docs.log("Next", at="2026-05-11").path == "memory/2026-05-11.md"
        assert mem.docs.log("Late", at="2026-05-09").path == log.path


def test_the_most_specific_document_is_read_and_appended_to(mem):
    mem.docs.write("MEMORY.md", "everywhere", scope="global")
    assert mem.docs.append("MEMORY.md", "more").scope == "global"
    assert mem.docs.write("MEMORY.md", "here").scope == "workspace"
    assert mem.docs.append("MEMORY.md", "again").content == "here\n\nagain"
    assert mem.bind(workspace="other").docs.read("MEMORY.md").content == "everywhere\n\nmore"
    assert mem.docs.write("SOUL.md", "kind").scope == "global"
    mem.docs.write("SOUL.md", "terse", scope="workspace")
    assert mem.docs.write("SOUL.md", "brief") == mem.docs.read("SOUL.md")
    assert mem.docs.read("SOUL.md", scope="global").content == "kind"


@pytest.mark.parametrize(
    "other", [{"user": "bo"}, {"namespace": "n"}, {"workspace": "w"}, {"shared": True, "session": "s"}]
)
def test_others_cannot_reach_a_document(mem, other):
    written = mem.docs.write("a.md", "private parcel")
    view = mem.bind(**other)
    for verb in (view.docs.read, view.docs.delete, view.docs.history, view.docs.diff, view.docs.restore):
        with pytest.raises(NotFound):
            verb("a.md")
    assert view.docs.list() == view.search("parcel") == list(view.status().documents) == []
    assert view.docs.append("a.md", "theirs").content == "theirs"
    assert mem.docs.read("a.md") == written


def test_the_owners_view_reaches_other_workspaces(mem):
    owner = mem.bind(workspace=None, everything=True)
    written = mem.docs.write("a.md", "one")
    assert owner.docs.list() == [written] == [owner.docs.read("a.md")]
    assert owner.docs.append("a.md", "two").id == owner.docs.write("a.md", "three").id == written.id
    mem.bind(workspace="other").docs.write("a.md", "another")
    with pytest.raises(InvalidInput, match="2 places"):
        owner.docs.read("a.md")


def test_listing(mem):
    for path in ("b/c.md", "daily/2026-01-02.md", "b.md", "MEMORY.md", "daily/2026-13-40.md"):
        mem.docs.write(path, "x")
    mem.docs.append("b.md", "y")
    assert paths(mem.docs.list(limit=3)) == ["MEMORY.md", "b/c.md", "b.md"]
    assert paths(mem.docs.list("b/")) == ["b/c.md"]
    assert paths(mem.docs.list(type="daily_log")) == ["daily/2026-01-02.md"]
    assert paths(mem.docs.list(order="recent", limit=2)) == ["b.md", "daily/2026-13-40.md"]


def test_history_diff_and_restoring_a_version(mem):
    mem.docs.write("a.md", "one\n")
    mem.docs.write("a.md", "two\n")
    assert mem.docs.diff("a.md") == "--- a.md@1\n+++ a.md@2\n@@ -1 +1 @@\n-one\n+two\n"
    mem.docs.restore("a.md", 1)
    assert [each.content for each in mem.docs.history("a.md")] == ["one\n", "two\n", "one\n"]
    assert mem.docs.read("a.md", version=2).content == "two\n"
    assert mem.docs.diff("a.md", 1, 3) == ""
    with pytest.raises(NotFound, match="no version 9"):
        mem.docs.restore("a.md", 9)


def test_a_deleted_document_can_be_restored_and_a_forgotten_one_cannot(path):
    with memlode.open(path, embedder=None) as mem:
        written = mem.docs.write("a.md", "zanzibar")
        mem.docs.delete("a.md")
        assert mem.docs.list() == mem.search("zanzibar") == []
        assert paths(mem.docs.list(deleted=True)) == ["a.md"]
        with pytest.raises(NotFound, match="can be restored"):
            mem.docs.read("a.md")
        assert mem.docs.restore("a.md").id == mem.search("zanzibar")[0].id == written.id
        mem.docs.delete("a.md")
        assert mem.docs.append("a.md", "anew").content == "anew"
        assert mem.docs.read("a.md", version=1).content == "zanzibar"
        mem.forget(written.id)
        with pytest.raises(NotFound):
            mem.docs.restore("a.md")
        assert not any(b"zanzibar" in file.read_bytes() for file in path.parent.iterdir())


def test_moving_keeps_history_and_overwrites_nothing(mem):
    first = mem.docs.write("a.md", "apples")
    mem.docs.write("b.md", "beans")
    with pytest.raises(Conflict):
        mem.docs.move("a.md", "b.md")
    mem.docs.delete("b.md")
    assert mem.docs.move("a.md", "b.md").id == first.id
    assert paths(mem.docs.history("b.md")) == ["a.md", "b.md"]
    assert mem.search("apples")[0].memory.key == "b.md"
    mem.docs.delete("b.md")
    restored = [mem.docs.restore(path).content for path in paths(mem.docs.list(deleted=True))]
    assert restored == ["apples", "beans"]


@pytest.mark.parametrize(
    "path",
    ["/etc/a", "../a", "a/../../b", "..\\a", "C:\\a", "c:a", "~/a", "\\\\h\\a", "", ".", "a/", "a\nb", 3],
)
def test_bad_paths_are_refused(mem, path):
    mem.docs.write("a.md", "x")
    for verb in (mem.docs.write, mem.docs.append, lambda to, _: mem.docs.move("a.md", to)):
        with pytest.raises(InvalidInput, match="path"):
            verb(path, "x")
    assert paths(mem.docs.list()) == ["a.md"]


def test_every_spelling_of_a_steering_path_is_known():
    spellings = ["SOUL.md", " ./AGENTS.md", "a/../USER.md", ".\\identity.MD", "HEARTBEAT.md.", "ＳOUL.md"]
    assert all(map(steers, spellings))
    assert not any(map(steers, ["MEMORY.md", "notes/SOUL.md", "SOUL.md.txt"]))


def test_bad_text_and_pausing_change_nothing(mem):
    written = mem.docs.write("a.md", "x")
    for text in (" ", "a\0", "\ud800", None, "x" * 10_000_000):
        with pytest.raises(InvalidInput):
            mem.docs.append("a.md", text)
    with pytest.raises(InvalidInput):
        mem.update(written.id, "y")
    mem.pause()
    for verb in (mem.docs.write, mem.docs.append, mem.docs.move):
        with pytest.raises(Paused):
            verb("a.md", "b.md")
    assert mem.docs.list() == [written]


def test_an_edit_embeds_only_what_changed(url):
    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[1.0, len(text)] for text in texts]

    with memlode.open(url, embedder=embed, background=False) as mem:
        mem.docs.write("a.md", f"{TOKEN}\n{LONG}")
        [status] = mem.status().documents
        assert (status.path, status.embedded, status.chunks) == ("a.md", 0, mem.status().pending)
        assert mem.flush() == mem.status().documents[0].embedded > 80
        mem.docs.append("a.md", "A last word on zebras.")
        assert mem.flush() == 1
        mem.docs.write("a.md", "A new first line.\n" + mem.docs.read("a.md").content)
        assert mem.flush() <= 5
        mem.docs.move("a.md", "b.md")
        assert mem.flush() == 0
        assert mem.search("zebras", mode="keyword")[0].lines[1] == 1_503
        assert not any(TOKEN in text for text in seen)


def test_an_unchanged_chunk_keeps_its_time(mem):
    mem.docs.write("a.md", "# Old\nx\n")
    mem.docs.append("a.md", "# New\ny\n")
    with mem.store.read("default") as account:
        rows = [passages.Passage(*row) for row in account.sql.run("SELECT * FROM passages ORDER BY number")]
        [stored] = lookup.by_numbers(account, [rows[0].memory]).values()
    old, new = np.frombuffer(b"".join(row.facts for row in rows), facts.DTYPE)["at"]
    assert old < new
    first = passages.chunks_of(stored.memory)[0]
    assert [passages.matches(row, stored, first) for row in rows] == [True, False]


def test_a_section_is_found_by_meaning(hybrid):
    hybrid.docs.write("a.md", "# Food\nWe serve pasta and soup.\n# Pets\nA labrador lives in the office.\n")
    assert hybrid.search("is there a dog?")[0].lines == (4, 4)


def test_the_commands(command, url, monkeypatch):
    monkeypatch.setenv("MEMLODE_DB", url)
    monkeypatch.setenv("MEMLODE_EMBEDDER", "none")
    exact = b"\xef\xbb\xbf# Plan\r\none\r\n"
    command("docs", "write", "notes/plan.md", input=exact)
    assert command("docs", "read", "notes/plan.md", input=b"").stdout == exact
    command("docs", "append", "notes/plan.md", "two")
    assert "+two" in command("docs", "diff", "notes/plan.md").stdout
    command("docs", "move", "notes/plan.md", "notes/old/plan.md")
    assert command("docs", "list", "--tree").stdout == "notes/\n  old/\n    plan.md\n"
    assert json.loads(command("docs", "log", "Shipped", "--json").stdout)["type"] == "daily_log"
    refused = command("docs", "write", "../a.md", "x", check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)


def test_a_log_is_found_by_its_day(mem):
    for day in range(1, 9):
        mem.docs.log(f"Deployed build {day}", at=f"2026-05-0{day}T09:00")
    assert mem.search("what was deployed yesterday?", now="2026-05-05")[0].memory.key == "daily/2026-05-04.md"
