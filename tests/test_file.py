"""The SQLite file: who may read it, what it refuses to be, and what forgetting leaves in it."""

import os
import random
import stat
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, pairwise
from pathlib import Path

import apsw
import pytest
from stores import LONG, assert_sound, contents, everything, on_disk, release, run, started

import memlode
from memlode import StoreError
from memlode.storage import sqlite

SECRET = "Zanzibarite 4815162342"
TRACES = [b"zanzibarit", b"4815162342"]  # the text, and its terms


def traces(path):
    stored = on_disk(path).lower()
    return [trace for trace in TRACES if trace in stored]


@pytest.fixture
def mem(path):
    with memlode.open(path, embedder=None) as opened:
        yield opened


def test_files_are_private_whatever_the_umask(tmp_path):
    before = os.umask(0)
    try:
        with memlode.open(tmp_path / "new" / "store.db", embedder=None) as mem:
            mem.remember("one")
            modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in tmp_path.rglob("*")}
    finally:
        os.umask(before)
    assert modes == {"new": 0o700, "store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


def test_commits_are_durable_and_a_closed_store_is_one_file(mem, path):
    mem.remember("one")
    with mem.store.database.read() as sql:
        assert sql.run("SELECT * FROM pragma_journal_mode, pragma_synchronous") == [("wal", 2)]
    mem.close()
    assert list(path.parent.iterdir()) == [path]


def execute(path, sql):
    with closing(apsw.Connection(str(path))) as raw:
        raw.execute(sql).fetchall()


def from_a_newer_release(path):
    memlode.open(path).close()
    execute(path, "UPDATE store SET format = format + 1")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("My notes\n" * 100), "not a Memlode store"),
        (lambda path: path.write_text("\n"), "not a Memlode store"),
        (lambda path: execute(path, "CREATE TABLE store (format)"), "not a Memlode store"),
        (lambda path: execute(path, "PRAGMA journal_mode = wal; CREATE TABLE t (x)"), "not a Memlode store"),
        (from_a_newer_release, "newer release"),
    ],
)
def test_another_file_is_refused_and_left_untouched(path, make, cause):
    make(path)
    path.chmod(0o644)
    before = path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns
    with pytest.raises(StoreError, match=cause):
        memlode.open(path)
    assert (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) == before
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_is_no_store_and_a_file_no_folder(path):
    path.write_text("text")
    for location in (path.parent, path / "store.db"):
        with pytest.raises(StoreError, match="can't use"):
            memlode.open(location)


def short(mem):
    return mem.remember(SECRET, key=SECRET, tags=[SECRET], metadata={SECRET: SECRET}, summary=SECRET)


def edited(mem):
    saved = mem.remember(SECRET, tags=[SECRET])
    return mem.update(saved.id, "Something else", tags=None)


def long(mem):
    return mem.remember(f"{SECRET} and then some more words. " * 5_000)


@pytest.mark.parametrize("store", [short, edited, long])
@pytest.mark.parametrize("erase", ["forget", "forget_all", "sweep"])
def test_erasing_leaves_no_trace_while_another_process_has_the_store(mem, path, store, erase):
    script = """
with memlode.open(arguments[0], embedder=None) as mem:
    mem.search("filler")
    input("ready\\n")
    input()
"""
    mem.remember_many(f"filler {n}" for n in range(200))
    with started(script, path) as other:
        chat = mem.bind(session="s1", shared=True)
        saved = store(chat)
        mem.remember_many(f"later filler {n}" for n in range(200))
        release([other])
        assert traces(path) == TRACES
        if erase == "sweep":
            chat.update(saved.id, ttl=0)
            assert chat.sweep() == 1
        else:
            chat.forget(saved.id) if erase == "forget" else chat.forget_all(scope="session")
        assert traces(path) == []
    assert len(mem.search("filler", limit=500)) == 400
    assert_sound(path)


def test_a_sweep_leaves_no_trace_of_what_expired_and_made_way_for_another(mem, path):
    mem.remember(SECRET, key="k", ttl=0), mem.remember("its successor", key="k"), mem.sweep()
    assert traces(path) == []


def test_a_sweep_of_nothing_does_not_wait_for_a_reader(mem, path):
    mem.remember("one")
    with closing(apsw.Connection(str(path))) as reader, reader:
        reader.execute("SELECT * FROM memories").fetchall()
        assert mem.sweep() == 0


def test_a_term_that_names_a_page_of_the_index_is_erased_too(mem, path):
    saved = {
        each.content: each.id for each in mem.remember_many(str(4_815_160_000 + n) for n in range(3_000))
    }
    with mem.store.database.read() as sql:
        names = [name[1:].decode() for (name,) in sql.run("SELECT term FROM postings_idx")]
    number = next(name for name in names if name in saved)
    mem.forget(saved[number])
    assert number.encode() not in on_disk(path)
    assert_sound(path)


def test_a_bulk_erase_that_is_undone_leaves_forgetting_thorough(mem, path):
    mem.remember("Many words. " * 20_000, key="k")
    with pytest.raises(memlode.InvalidInput):
        mem.remember_many([{"content": "few", "key": "k"}] * 1_000 + [{"content": "no", "scope": "session"}])
    mem.forget(short(mem).id)
    assert traces(path) == []
    assert_sound(path)


def test_a_long_reader_delays_forgetting_but_not_other_writers(mem, path, monkeypatch):
    saved = short(mem)
    with closing(apsw.Connection(str(path))) as reader:
        reader.execute("BEGIN; SELECT * FROM store").fetchall()
        forgetting = threading.Thread(target=mem.forget, args=[saved.id])
        forgetting.start()
        others = [mem.remember(f"meanwhile {n}") for n in range(3)]
        with monkeypatch.context() as patch:
            forgetting.join(0.2)
            assert forgetting.is_alive()
            patch.setattr(sqlite, "LOCK_TIMEOUT", 0.3)
            with pytest.raises(StoreError, match="erased, but a copy stays"):
                mem.forget(others[0].id)
    forgetting.join()
    assert traces(path) == []


def test_readers_that_always_overlap_do_not_make_the_log_grow_for_ever(mem, path, monkeypatch):
    def read():
        with closing(apsw.Connection(str(path))) as one, closing(apsw.Connection(str(path))) as other:
            for reader in cycle([one, other]):
                reader.execute("SAVEPOINT s; ROLLBACK; BEGIN; SELECT * FROM store").fetchall()
                if done.wait(0.01):
                    return

    monkeypatch.setattr(sqlite, "_LOG_STEP", 1_000_000)
    done, sizes = threading.Event(), []
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            for n in range(150):
                mem.remember(f"memory {n}")
                sizes.append(Path(f"{path}-wal").stat().st_size)
        finally:
            done.set()
        reading.result()
    assert max(sizes) < sum(max(0, after - before) for before, after in pairwise(sizes)) / 2


def test_a_full_disk_refuses_the_write_and_loses_nothing(path):
    # The system refuses to let any file of this process grow past the limit.
    script = """
import resource
with memlode.open(arguments[0], embedder=None) as mem:
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, unlimited[1]))
    try:
        for n in range(1_000):
            print(mem.remember(f"memory {n}").content)
    except memlode.StoreError as error:
        print(error)
    assert len(mem.search("memory", limit=1_000)) == n
    resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    mem.remember("room again")
"""
    *acknowledged, error = run(script, path).splitlines()
    assert acknowledged
    assert "full" in error
    with memlode.open(path, embedder=None) as mem:
        assert contents(everything(mem))[::-1] == [*acknowledged, "room again"]
    assert_sound(path)


def test_a_read_only_folder_is_named_and_the_store_unharmed():
    # Permissions don't bind root, so such a process becomes nobody first.
    script = """
with memlode.open(arguments[0] + "/store.db", embedder=None) as mem:
    mem.remember("one")
if os.getuid() == 0:
    for name in ("", "/store.db"):
        os.chown(arguments[0] + name, 65534, -1)
    os.setuid(65534)
os.chmod(arguments[0], 0o500)
for name in ("/store.db", "/new.db"):
    try:
        memlode.client.connect(arguments[0] + name)
    except memlode.StoreError as error:
        print(error)
"""
    with tempfile.TemporaryDirectory() as folder:
        existing, new = run(script, folder).splitlines()
        Path(folder).chmod(0o700)
        assert "folder" in existing
        assert "Permission denied" in new
        with memlode.open(Path(folder, "store.db"), embedder=None) as mem:
            assert contents(mem.list()) == ["one"]


def test_a_damaged_file_gives_a_clear_error_or_the_right_answer(mem, path):
    saved = mem.remember_many((f"memory {n}" for n in range(300)), tags=["all"])[::-1]
    mem.close()
    whole, chance, errors = path.read_bytes(), random.Random(1), []
    damaged = [whole[:size] for size in (50, 4_096, len(whole) // 2, len(whole) - 4_096)]
    damaged.append(whole.replace(b"memory 7", b"\xffemory 7"))
    for start in chance.sample(range(0, len(whole), 4_096), len(whole) // 4_096 if LONG else 15):
        damaged.append(
            whole[:start] + chance.choice([bytes, chance.randbytes])(4_096) + whole[start + 4_096 :]
        )
    for data in damaged:
        path.write_bytes(data)
        try:
            with memlode.open(path, embedder=None) as mem:
                assert everything(mem, tag="all") == saved
                assert contents(mem.search("memory 7", limit=1)) == ["memory 7"]
        except StoreError as error:
            errors.append(str(error))
        assert path.read_bytes() == data
    assert len(errors) > 5
    assert all("damaged" in error or "not a Memlode store" in error for error in errors), errors
