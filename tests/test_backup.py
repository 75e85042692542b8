import threading
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from terminal import contents, data, error, run

import memlode
from memlode.features.backup import backup, restore
from memlode.features.doctor import doctor


@pytest.fixture
def mem(path):
    with memlode.open(path, embedder=None) as opened:
        opened.remember("from before")
        yield opened


@pytest.fixture
def saved(mem, tmp_path):
    return backup(mem.store, tmp_path / "backups" / "one.db")


def texts(mem):
    return [memory.content for memory in mem.list()]


def execute(path, sql):
    with closing(apsw.Connection(str(path))) as raw:
        return raw.execute(sql).fetchall()


def spoil(path, table):
    [(page,)] = execute(path, f"SELECT rootpage FROM sqlite_schema WHERE name = '{table}'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def test_a_backup_is_one_private_file(saved):
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.stat().st_mode & 0o777 == 0o600
    assert execute(saved, "SELECT content FROM memories") == [("from before",)]


def test_a_backup_never_overwrites_unasked(mem, path, saved):
    mem.remember("later")
    before = saved.read_bytes()
    assert "exists" in error("backup", saved, "--db", path)
    assert "in use" in error("backup", path, "--db", path, "--overwrite")
    assert "no store" in error("backup", saved, "--db", path.with_name("typo.db"), "--overwrite")
    assert saved.read_bytes() == before
    run("backup", saved, "--db", path, "--overwrite")
    assert len(execute(saved, "SELECT 1 FROM memories")) == 2
    assert Path(data("backup", saved.parent, "--db", path)["path"]).parent == saved.parent


def test_a_damaged_store_does_not_replace_a_good_backup(mem, path, saved):
    mem.close()
    spoil(path, "memories")
    assert "damaged" in error("backup", saved, "--db", path, "--overwrite")
    assert execute(saved, "SELECT content FROM memories") == [("from before",)]


def test_backups_taken_during_writes_are_whole(mem, tmp_path):
    writer = threading.Thread(target=lambda: [mem.remember_many([f"a{n}", f"b{n}"]) for n in range(40)])
    writer.start()
    copies = [backup(mem.store, tmp_path / f"{n}.db") for n in range(4)]
    writer.join()
    for copy in copies:
        with memlode.open(copy, embedder=None) as opened:
            assert opened.status().memories % 2 == 1
            assert {finding.state for finding in doctor(opened.store)} == {"ok"}


def test_a_running_process_sees_another_restore_its_store(mem, path, saved, command):
    mem.remember("a walrus from after")
    assert mem.search("walrus")
    command("restore", saved, "--db", path, "--yes")
    mem.remember("a penguin")  # takes the numbers that the walrus had
    assert (mem.search("walrus"), len(mem.search("penguin"))) == ([], 1)
    assert texts(mem) == ["a penguin", "from before"]
    assert execute(path, "PRAGMA journal_mode") == [("wal",)]
    assert execute(path, "SELECT epoch FROM store") != execute(saved, "SELECT epoch FROM store")
    assert {finding.state for finding in doctor(mem.store)} == {"ok"}


def test_restore_asks_first(mem, path, saved):
    mem.remember("later")
    assert "1 memory" in run("restore", saved, "--db", path, input="n\n", status=1).stderr
    run("restore", saved, "--db", path, status=1)
    assert len(texts(mem)) == 2
    run("restore", saved, "--db", path, input="y\n")
    assert texts(mem) == ["from before"]
    assert not list(path.parent.glob(".memlode-*"))


@pytest.mark.parametrize(
    ("ruin", "cause"),
    [
        (lambda file: file.unlink(), "no backup file"),
        (lambda file: file.write_bytes(b""), "not a Memlode store"),
        (lambda file: file.write_text("a letter " * 100), "not a Memlode store"),
        (lambda file: execute(file, "PRAGMA application_id = 0"), "not a Memlode store"),
        (lambda file: execute(file, "UPDATE store SET format = 99"), "newer release"),
        (lambda file: file.write_bytes(file.read_bytes()[:50_000]), "malformed"),
        (lambda file: spoil(file, "memories"), "damaged"),
    ],
)
def test_a_bad_backup_is_refused_with_the_store_untouched(mem, path, saved, ruin, cause):
    mem.close()
    before = path.read_bytes()
    ruin(saved)
    assert cause in error("restore", saved, "--db", path, "--yes")
    assert path.read_bytes() == before


def test_a_newer_store_is_not_overwritten(mem, path, saved):
    execute(path, "UPDATE store SET format = 99")
    assert "newer release" in error("restore", saved, "--db", path, "--yes")


@pytest.mark.parametrize(
    "ruin",
    [
        lambda file: file.write_bytes(b"\xff" * 200 + file.read_bytes()[200:]),
        lambda file: file.write_bytes(file.read_bytes()[:50_000]),
        lambda file: spoil(file, "store"),
        lambda file: spoil(file, "memories"),
        lambda file: spoil(file, "users"),
    ],
)
def test_a_damaged_store_is_kept_aside_and_replaced(mem, path, saved, ruin):
    mem.close()
    ruin(path)
    before = path.read_bytes()
    aside = Path(data("restore", saved, "--db", path, "--yes")["damaged"])
    assert aside.read_bytes()[4096:] == before[4096:]
    assert aside.stat().st_mode & 0o777 == 0o600
    assert contents("list", "--db", path) == ["from before"]


def test_restoring_to_a_new_place(saved, tmp_path):
    assert restore(str(tmp_path / "new" / "store.db"), saved).memories == 1
    assert contents("list", "--db", tmp_path / "new" / "store.db") == ["from before"]


def test_what_was_captured_and_forgotten_stays_forgotten(mem, path, tmp_path):
    bob = mem.bind(user="bob")
    early = bob.remember("xylophone lessons", origin="chat:1")
    note = bob.remember("a note forgotten by mistake")
    saved = backup(mem.store, tmp_path / "one.db")
    late = bob.remember("said after the backup", origin="chat:2")
    for memory in (early, note, late):
        bob.forget(memory.id)
    mem.pause()
    execute(path, "INSERT INTO repeats VALUES (1, 'chat:3')")

    assert restore(str(path), saved).left_out == 1
    assert texts(bob) == ["a note forgotten by mistake"]
    assert sorted(execute(path, "SELECT origin FROM tombstones")) == [("chat:1",), ("chat:2",)]
    assert execute(path, "SELECT origin FROM repeats") == [("chat:3",)]
    assert mem.status().paused
    assert {finding.state for finding in doctor(mem.store)} == {"ok"}
    mem.close()
    assert not any(b"xylophon" in file.read_bytes() for file in path.parent.glob("store.db*"))


def test_another_database_is_pointed_to_its_own_tools(saved):
    with pytest.raises(memlode.InvalidInput, match="pg_dump"):
        restore("postgresql:///memlode", saved)


@pytest.mark.parametrize("name", [".memlode-backups", ".memlode-unfinished-plans"])
def test_a_folder_that_looks_like_a_leftover_is_left_alone(path, tmp_path, name):
    (folder := tmp_path / name).mkdir()
    with memlode.open(path, embedder=None) as mem:
        mem.backup(folder / "monday.db"), mem.backup(folder / "copy"), mem.export(tmp_path / "all.jsonl")
    assert {"monday.db", "copy"} <= {file.name for file in folder.iterdir()}


def test_a_folder_whose_name_is_not_utf8_holds_a_backup(tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    with memlode.open(folder / "store.db", embedder=None) as mem:
        mem.remember("kept")
        mem.backup(folder / "copy.db")
        mem.remember("lost")
        restore(str(folder / "store.db"), folder / "copy.db")
        assert [memory.content for memory in mem.list()] == ["kept"]
