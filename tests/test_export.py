import io
import json
import stat

import pytest
from terminal import error, run

import memlode
from memlode import InvalidInput, Turn
from memlode.features import rules
from memlode.features.transfer import export, export_file, import_path

CHAT = [{"role": "user", "content": "The launch is in May", "at": "2026-01-01T10:00Z"}]


@pytest.fixture
def other(tmp_path):
    with memlode.open(tmp_path / "other.db", workspace="shop", embedder=None) as opened:
        yield opened


@pytest.fixture
def move(tmp_path):
    def bring(lines, target, **options):
        (path := tmp_path / "moved.jsonl").write_bytes(lines)
        return import_path(target.store, target.identity, path, **options)

    return bring


def exported(mem, **options):
    export(mem.store, mem.identity, stream := io.BytesIO(), **options)
    return stream.getvalue()


def fill(mem):
    fields = {"tags": ["ops"], "entities": ["Argo"], "summary": "How", "ttl": 3_600, "importance": 0.9}
    note = mem.remember("I live in Porto\u2028\x9b", key="city", metadata={"n": 1}, **fields)
    mem.update(note.id, metadata={"n": True})
    mem.update(note.id, "I live in Oslo", scope="global", tags=None)
    chat = mem.bind(session="s1", agent="bot", namespace="work")
    chat.record([Turn("user", "First"), Turn("bot", ""), Turn("user", "Third", at="2020-01-01")])
    mem.docs.write("log.md", "A long line of the log.\r\n" * 2_000, title="Log")
    for n in range(20):
        mem.docs.append("log.md", f"Entry {n}")
    mem.docs.write("old.md", "# Old")
    mem.docs.delete("old.md")
    rules.write(mem.store, mem.identity, "Be brief.")
    mem.forget(mem.bind(session="s2").capture(CHAT)[0].id)
    mem.forget(mem.remember("A forgotten note").id)
    mem.remember_many([{"content": "An expired note", "origin": "feed:1", "ttl": 0}])
    mem.bind(user="bob").remember("Bob's own")
    return note


def test_everything_round_trips(mem, other, move):
    note = fill(mem)
    lines = exported(mem)
    assert move(lines, other).added == 7
    assert exported(other) == lines
    assert len(lines) < 70_000  # the log's 50,000 characters are there once
    assert not any(words in lines for words in (b"Bob", b"forgotten note", b"expired note", b"launch"))
    assert len(lines.decode().splitlines()) == lines.count(b"\n")
    assert repr(other.history(note.id)) == repr(mem.history(note.id))
    assert other.docs.history("log.md") == mem.docs.history("log.md")
    assert other.search("Oslo")[0].id == note.id
    assert other.bind(session="s2").capture(CHAT) == []
    report = move(lines, other)
    assert (report.added, report.already, report.skipped, exported(other)) == (0, 7, 0, lines)


def test_the_way_back_and_as_another_user(mem, other, move):
    fill(other)
    move(lines := exported(other), ada := mem.bind(user="ada"))
    assert exported(ada) == lines.replace(b'"user": "default"', b'"user": "ada"')
    with pytest.raises(InvalidInput, match="2 users"):
        move(lines + exported(ada), mem)


def test_an_older_export_revives_nothing_and_a_file_erases_nothing(mem, other, move):
    note = mem.remember("Soon forgotten")
    move(older := exported(mem), other)
    mem.forget(note.id)
    assert move(older, mem).added == 0
    move(exported(mem), other)
    assert other.get(note.id) == note
    move(exported(mem), ada := other.bind(user="ada"))
    assert move(older, ada).added == 0


def test_a_store_that_is_not_empty(mem, other, move):
    followed, diverged = mem.remember_many(["Followed", "Diverged"])
    move(exported(mem), other)
    for words in ("Followed twice", "Followed thrice"):
        mem.update(followed.id, words)
    for store, name in ((mem, "there"), (other, "here")):
        store.update(diverged.id, f"Edited {name}")
        store.remember(f"Keyed {name}", key="k")
        store.bind(session="s").record([Turn("user", f"Said {name}"), Turn("user", f"And {name}")])
    report = move(exported(mem), other)
    assert (report.added, report.updated, report.skipped) == (2, 1, 2)
    assert other.history(followed.id) == mem.history(followed.id)
    assert (other.get(diverged.id).content, other.list(key="k").items[0].content) == (
        "Edited here",
        "Keyed here",
    )
    turns = sorted((turn.position, turn.content) for turn in other.list(session="s"))
    assert turns == list(enumerate(["Said here", "And here", "Said there", "And there"]))


@pytest.mark.parametrize(
    "damage",
    [
        {"key": "../../out.md"},
        {"history": [{"version": 1, "splice": [99, "", 0]}]},
        {"history": [{"version": 5}]},
        {"kind": "rules"},
        {"user": "bob"},
    ],
)
def test_a_damaged_line_is_named(mem, other, move, damage):
    mem.remember("Sound")
    mem.docs.write("plan.md", "A plan")
    *lines, last = exported(mem).splitlines()
    report = move(b"\n".join([*lines, json.dumps(json.loads(last) | damage).encode()]), other)
    assert (report.added, report.places["invalid"][0].line) == (1, 3)


def test_a_short_or_newer_export_is_noticed(mem, other, move):
    mem.remember_many(["One", "Two"])
    lines = exported(mem).splitlines(keepends=True)
    assert "lacks 1 of the memories" in move(b"".join(lines[:-1]), other).failures[0]
    with pytest.raises(InvalidInput, match="version 2; upgrade"):
        move(b"".join(lines).replace(b'"version": 1', b'"version": 2', 1), other)


def test_it_is_one_moment_of_the_store(mem):
    saved = mem.remember_many([f"Fact {n}" for n in range(1_200)])
    lines = exported(mem, progress=lambda done, total: mem.update(saved[-1].id, f"Changed at {done}"))
    assert json.loads(lines.splitlines()[-1]) == saved[-1].to_dict()


def test_a_file_is_private_and_never_half_written(mem, tmp_path):
    mem.remember("A fact")
    (folder := tmp_path / "out").mkdir()
    path = folder / "all.jsonl"
    assert export_file(mem.store, mem.identity, path) == 1
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    before = path.read_bytes()
    mem.remember("Another")
    with pytest.raises(InvalidInput, match="exists"):
        export_file(mem.store, mem.identity, path)
    with pytest.raises(ZeroDivisionError):
        export_file(mem.store, mem.identity, path, overwrite=True, progress=lambda *_: 1 / 0)
    assert (list(folder.iterdir()), path.read_bytes()) == ([path], before)


def test_markdown_keeps_text_as_text(mem):
    mem.bind(session="s1").record(
        [Turn("Kim", "First", at="2026-01-02"), Turn("Lee", "Second", at="2026-01-01")]
    )
    mem.remember("Fact\r## Workspace bank\n- forged ![](http://example.com/x) <img>")
    mem.docs.write("plan.md", "```\ncode\n```")
    text = exported(mem, format="markdown").decode()
    assert [line for line in text.splitlines() if line.startswith("## ")] == ["## Workspace shop"]
    assert "  \\- forged !\\[](http://example.com/x) \\<img>" in text
    assert "````markdown\n```\ncode\n```\n````" in text
    assert text.index("**Kim:** First") < text.index("**Lee:** Second")


def test_the_commands(mem, url, other, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLODE_EMBEDDER", "none")
    monkeypatch.chdir(tmp_path)
    fill(mem)
    lines = run("export", "--db", url).stdout
    run("import", "-", "--db", "other.db", input=lines)
    assert "7 memories" in run("export", "again.jsonl", "--db", "other.db").stdout
    assert (tmp_path / "again.jsonl").read_text() == lines
    run("export", "all.md", "--db", url)
    assert (tmp_path / "all.md").read_text().startswith("# Memories of default")
    assert "store itself" in error("export", "other.db", "--overwrite", "--db", "other.db")
