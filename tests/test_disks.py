"""A disk that is really full, or read-only: a small tmpfs, mounted in the test's own folder.

Mounting needs root. Where it is refused these are skipped, and test_file.py has its limit on a file's size.
"""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from fleet import histories, opened, sync
from stores import LONG, Words, assert_sound, contents, everything, faults, on_disk
from stores import run as run_python
from terminal import run

import memlode
from memlode import StoreError
from memlode.features.backup import restore

FULL = r"^[^\n]*(is full|No space left)[^\n]*$"
FACTS = [f"fact number{n}" for n in range(50)]
MORE = [f"another{n} of many things that need room" for n in range(150)]


class Disk:
    def __init__(self, folder):
        self.folder, self.store = folder, folder / "store.db"

    @contextmanager
    def full(self, *, but=0):
        """With only so many bytes free."""
        filler = self.folder / "filler"
        with filler.open("wb", buffering=0) as file:
            file.write(bytes(os.statvfs(self.folder).f_bavail * os.statvfs(self.folder).f_frsize))
            file.truncate(max(0, file.tell() - but))
        try:
            yield
        finally:
            filler.unlink()

    def remount(self, mode):
        subprocess.run(["mount", "-o", f"remount,{mode}", self.folder], check=True)


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    with opened(folder / "store.db", embedder=Words()) as mem, opened(folder / "hub.db") as hub:
        mem.remember_many(FACTS), mem.docs.write("MEMORY.md", "A document"), mem.flush()
        hub.remember_many(MORE)
    return folder


@pytest.fixture
def disk(tmp_path, stores):
    (folder := tmp_path / "disk").mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder], capture_output=True)
    if mount.returncode:
        pytest.skip(f"can't mount a tmpfs: {mount.stderr.decode().strip()}")
    try:
        shutil.copy(stores / "store.db", folder)
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def work(tmp_path, stores):
    """Each thing that needs room, by name."""
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps({'text': text})}\n" for text in MORE))
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "new.md").write_text("\n".join(MORE))
    with opened(shutil.copy(stores / "hub.db", tmp_path)) as hub:
        yield {
            "remember": lambda mem: mem.remember("one more"),
            "remember_many": lambda mem: mem.remember_many(MORE),
            "update": lambda mem: mem.update(mem.list().items[-1].id, "changed"),
            "append": lambda mem: mem.docs.append("MEMORY.md", "more"),
            "forget": lambda mem: [mem.forget(each.id) for each in mem.list() if each.content == FACTS[7]],
            "import": lambda mem: mem.import_path(tmp_path / "in.jsonl"),
            "mirror": lambda mem: mem.docs.mirror(tmp_path / "notes"),
            "sync": lambda mem: sync(mem, hub),
        }


def texts(mem):
    return {each.content for versions in histories(mem).values() for each in versions}


def lacks_room(verb, *arguments):
    """The error, if there is one."""
    try:
        verb(*arguments)
    except StoreError as error:
        if not re.match(FULL, str(error)):
            raise
        return str(error)
    return ""


def assert_readable(mem):
    assert contents(mem.search(FACTS[3], limit=1)) == [FACTS[3]]
    assert FACTS[3] in contents(everything(mem, limit=1_000))
    assert FACTS[3] in mem.context(FACTS[3])
    assert "A document" in mem.context()
    assert mem.status().memories >= len(FACTS) - 1


@pytest.mark.parametrize("room", range(0, 500_000, 16_384) if LONG else [0])
@pytest.mark.parametrize(
    "verb", ["remember", "remember_many", "update", "append", "forget", "import", "mirror", "sync"]
)
def test_a_write_is_refused_or_kept_and_works_once_there_is_room(disk, work, verb, room):
    with opened(disk.store, embedder=Words()) as mem:
        before = texts(mem)
        with disk.full(but=room):
            refused = lacks_room(work[verb], mem)
            meanwhile = texts(mem)
            assert_readable(mem)
        assert refused or room
        assert meanwhile >= before - {FACTS[7]}
        assert meanwhile == before or not refused or verb in ("sync", "forget", "mirror")  # of several steps
        if refused:
            work[verb](mem)
        mem.flush()
        after = texts(mem)
        assert after != before
        assert after == meanwhile or refused
        assert after >= {*MORE} or verb not in ("remember_many", "import", "sync")
        assert (mem.status().pending, faults(mem)) == (0, [])
    assert (b"number7" in on_disk(disk.store)) == (verb != "forget")
    assert_sound(disk.store)


@pytest.mark.parametrize("background", [False, True])
def test_vectors_wait_for_room_and_search_goes_on(disk, background, caplog):
    with opened(disk.store) as mem:
        mem.remember_many(MORE)
    with opened(disk.store, embedder=Words(), background=background) as mem:
        mem.store.backlog.small = 0 if background else len(MORE)
        with disk.full():
            assert contents(mem.search("another7", limit=1)) == [MORE[7]]
            with pytest.raises(StoreError, match=FULL):
                mem.flush()
            assert_readable(mem)
        mem.flush()
        assert (mem.status().pending, faults(mem)) == (0, [])
    assert background or "is full" in caplog.text


@pytest.mark.parametrize("room", range(0, 200_000, 8_192) if LONG else [61_440])
def test_a_store_that_could_not_be_created_is_created_later(disk, room):
    with disk.full(but=room), pytest.raises(StoreError, match=FULL):
        opened(disk.folder / "new.db").remember_many(MORE)
    with opened(disk.folder / "new.db") as mem:
        mem.remember("it works")
        assert (contents(mem.list()), faults(mem)) == (["it works"], [])


@pytest.mark.parametrize("verb", ["backup", "export"])
@pytest.mark.parametrize("room", [0, 8_192] if LONG else [8_192])
def test_a_copy_that_does_not_fit_leaves_the_earlier_one(disk, path, verb, room):
    (folder := disk.folder / "copies").mkdir()
    with opened(path) as mem:
        getattr(mem, verb)(folder / "copy")
        before = (folder / "copy").read_bytes()
        mem.remember_many(MORE)
        with disk.full(but=room):
            for name in ("copy", "new"):
                with pytest.raises(StoreError, match=FULL):
                    getattr(mem, verb)(folder / name, overwrite=True)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {"copy": before}


@pytest.mark.parametrize("room", range(0, 1_200_000, 24_576) if LONG else [0])
def test_a_restore_is_whole_or_leaves_the_store(disk, path, tmp_path, room):
    with opened(path) as mem:
        mem.remember_many(MORE)
        backup = mem.backup(tmp_path / "backup.db")
    with opened(disk.store) as mem:
        before = texts(mem)
        with disk.full(but=room):
            refused = lacks_room(restore, str(disk.store), backup)
        restored = not refused or refused.startswith("restored, but")
        assert (texts(mem), faults(mem)) == ({*MORE} if restored else before, [])
    assert list(disk.folder.iterdir()) == [disk.store]


def test_a_mirrored_file_that_does_not_fit_is_named_and_unharmed(disk, path):
    with opened(path) as mem:
        mem.docs.write("a.md", "first")
        mem.docs.mirror(folder := disk.folder / "notes")
        mem.docs.write("a.md", "second"), mem.docs.write("b.md", "new")
        with disk.full():
            assert mem.docs.mirror(folder).skipped == dict.fromkeys(
                ("a.md", "b.md"), "No space left on device"
            )
        assert {file.name: file.read_text() for file in folder.iterdir()} == {"a.md": "first"}
        mem.docs.mirror(folder)
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"a.md": "second", "b.md": "new"}


@pytest.fixture
def settings(disk, monkeypatch):
    for name, value in {"DB": disk.store, "WORKSPACE": "shop", "EMBEDDER": "none"}.items():
        monkeypatch.setenv(f"MEMLODE_{name}", str(value))


def assert_commands_read():
    for arguments in (["search", FACTS[3]], ["list"], ["export"], ["context", FACTS[3]]):
        assert "number3" in run(*arguments).stdout
    run("status")


def refusal(*arguments):
    return run(*arguments, status=1).stderr.splitlines()[-1]


def writing_commands(disk, tmp_path, id):
    return [
        ["remember", "one more"],
        ["edit", id, "changed"],
        ["forget", id, "--yes"],
        ["import", tmp_path / "in.jsonl"],
        ["docs", "mirror", tmp_path / "notes"],
        ["backup", disk.folder / "copy.db"],
        ["export", disk.folder / "copy.jsonl"],
    ]


@pytest.mark.usefixtures("settings", "work")
def test_commands_on_a_full_disk(disk, tmp_path):
    with opened(disk.store) as mem:
        before, commands = histories(mem), writing_commands(disk, tmp_path, mem.list().items[0].id)
        with disk.full():
            assert_commands_read()
            for arguments in commands:
                assert re.match(FULL, refusal(*arguments))
        assert histories(mem) == before
    for arguments in [*commands, ["doctor"]]:
        run(*arguments)


@pytest.mark.usefixtures("settings", "work")
def test_a_read_only_disk_is_named(disk, tmp_path):
    before = disk.store.read_bytes()
    disk.remount("ro")
    for arguments in writing_commands(disk, tmp_path, "abcd"):
        assert re.search("Read-only|you may write to it and its folder", refusal(*arguments))
    with pytest.raises(StoreError, match="Read-only"):
        memlode.open(disk.folder / "new.db")
    assert restore(str(tmp_path / "restored.db"), disk.store).memories == len(FACTS) + 1
    disk.remount("rw")
    assert disk.store.read_bytes() == before
    assert_commands_read()


def test_search_goes_on_when_a_first_or_new_model_cannot_be_recorded(disk, caplog):
    with opened(disk.store, embedder=Words("another")) as mem, disk.full():
        assert_readable(mem)
    assert "is full" in caplog.text


@pytest.mark.parametrize("room", [0, 20_480])
def test_a_closed_store_can_be_read_on_a_full_disk(disk, room, tmp_path):
    with disk.full(but=room), opened(disk.store, embedder=Words()) as mem:
        assert_readable(mem)
        assert mem.export(tmp_path / "out.jsonl") == len(FACTS) + 1
        mem.backup(tmp_path / "copy.db")
        with pytest.raises(StoreError, match=FULL):
            mem.remember("one more")


def test_a_store_that_was_opened_on_a_full_disk_writes_once_there_is_room(disk):
    with disk.full():
        mem = opened(disk.store)
    with mem:
        mem.remember("one more")
        assert (contents(mem.search("one more")), faults(mem)) == (["one more"], [])


def test_the_command_searches_though_its_backlog_has_no_room(disk, model):
    with opened(path := disk.folder / "real.db", embedder=model) as mem:
        mem.remember("The boat is blue"), mem.flush(), mem.remember("Tea is loose leaf")
        with disk.full():
            done = run("search", "tea", "--db", path, "--workspace", "shop")
    assert "loose leaf" in done.stdout


def test_what_a_crash_left_in_the_log_is_read_on_a_full_disk(disk):
    script = "mem = memlode.open(arguments[0], embedder=None); mem.remember('last words'); os._exit(0)"
    run_python(script, disk.store)
    (disk.folder / "store.db-shm").unlink()
    with disk.full(), opened(disk.store) as mem:
        assert "last words" in texts(mem)
    with opened(disk.store) as mem:
        assert ("last words" in texts(mem), faults(mem)) == (True, [])


def test_forgetting_says_so_when_a_copy_has_to_wait_for_room(disk):
    with opened(disk.store) as mem:
        doomed, *_ = mem.remember_many(["zanzibar", *(f"{text} " * 20 for text in MORE)])
        with disk.full(but=200_000), pytest.raises(StoreError, match=r"^erased, but.*is full"):
            mem.forget(doomed.id)
        mem.sweep()
        assert b"zanzibar" not in on_disk(disk.store)
