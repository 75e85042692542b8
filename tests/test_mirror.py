import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from memlode import Conflict, InvalidInput


@pytest.fixture
def vault(tmp_path):
    folder = tmp_path / "vault"
    (folder / "notes").mkdir(parents=True)
    (folder / "a.md").write_text("one\ntwo\nthree\n")
    (folder / "notes/b.md").write_text("beans\n")
    return folder


@pytest.fixture
def mirror(mem, vault):
    """Mirrors, gives what changed, and checks that the two then agree and that a second run does nothing."""

    def run():
        done = mem.docs.mirror(vault)
        assert done.skipped == {}
        assert mem.docs.mirror(vault).changes == {}
        files = {f.relative_to(vault).as_posix(): f.read_bytes().decode() for f in vault.rglob("*.md")}
        assert files == {document.path: document.content for document in mem.docs.list()}
        return done.changes

    assert run() == {"a.md": "imported", "notes/b.md": "imported"}
    return run


def test_edits_travel_both_ways(mem, vault, mirror):
    (vault / "a.md").write_text("ONE\ntwo\nthree\n")
    (vault / "notes/b.md").chmod(0o640)
    mem.docs.append("notes/b.md", "rice")
    mem.docs.write("new/c.md", "")
    assert mirror() == {"a.md": "imported", "notes/b.md": "exported", "new/c.md": "exported"}
    assert (vault / "notes/b.md").stat().st_mode & 0o777 == 0o640


def test_an_edit_that_keeps_the_size_and_time_is_seen(vault, mirror):
    before = (vault / "a.md").stat()
    (vault / "a.md").write_text("ONE\ntwo\nthree\n")
    os.utime(vault / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert mirror() == {"a.md": "imported"}


def test_edits_on_both_sides_merge_and_a_conflict_keeps_both(mem, vault, mirror):
    (vault / "a.md").write_text("ONE\ntwo\nthree\nfile\n")
    mem.docs.append("a.md", "store\n")
    (vault / "notes/b.md").write_text("peas\n")
    mem.docs.write("notes/b.md", "rice\n")
    assert mirror() == {"a.md": "merged", "notes/b.md": "conflict"}
    assert (vault / "a.md").read_text() == "ONE\ntwo\nthree\nfile\nstore\n"
    assert (vault / "notes/b.md").read_text() == "<<<<<<< folder\npeas\n=======\nrice\n>>>>>>> store\n"


def test_an_openclaw_workspace_works_as_it_is(mem, vault, mirror):
    mem.docs.init()
    (vault / "SOUL.md").write_text("Be brief.\n")
    (vault / "memory").mkdir()
    (vault / "memory/2026-05-07.md").write_text("- Met Mira\n")
    mirror()
    (vault / "memory/2026-05-08.md").write_text("- From the file\n")
    mem.docs.log("From the store", at="2026-05-08T09:00")
    mirror()
    assert (vault / "SOUL.md").read_text() == "Be brief.\n"
    assert (vault / "memory/2026-05-08.md").read_text() == "- From the file\n[09:00:00] From the store\n"
    assert "Met Mira" in mem.context(now="2026-05-08")


def test_files_come_back_unchanged(mem, vault, mirror, tmp_path):
    odd = {"a.md": b"\xef\xbb\xbf---\r\ntags: [a]\r\n---\r\n# T \r\n\r\nx", "notes/b.md": b"a\rb\n\r\n\t"}
    for name, data in odd.items():
        (vault / name).write_bytes(data)
    mirror()
    mem.docs.mirror(tmp_path / "copy")
    assert {name: (tmp_path / "copy" / name).read_bytes() for name in odd} == odd


def test_deleting_travels_both_ways_but_an_edit_wins(mem, vault, mirror):
    (vault / "a.md").unlink()
    assert mirror() == {"a.md": "deleted"}
    mem.docs.restore("a.md")
    mem.docs.delete("notes/b.md")
    assert mirror() == {"a.md": "exported", "notes/b.md": "removed"}
    mem.docs.restore("notes/b.md")
    mirror()
    (vault / "a.md").unlink()
    mem.docs.append("a.md", "four")
    mem.docs.delete("notes/b.md")
    (vault / "notes/b.md").write_text("peas\n")
    assert mirror() == {"a.md": "exported", "notes/b.md": "imported"}


def test_moves_keep_the_document(mem, vault, mirror):
    id = mem.docs.read("a.md").id
    (vault / "a.md").rename(vault / "notes/c.md")
    mem.docs.move("notes/b.md", "d.md")
    assert mirror() == {"notes/c.md": "moved", "notes/b.md": "removed", "d.md": "exported"}
    assert mem.docs.read("notes/c.md").id == id


def test_a_forgotten_document_is_not_brought_back(mem, vault, mirror):
    mem.forget(mem.docs.read("a.md").id)
    assert "forgotten" in mem.docs.mirror(vault).skipped["a.md"]
    assert not mem.search("three")
    (vault / "a.md").unlink()
    assert mirror() == {}


def test_a_missing_or_emptied_folder_never_empties_the_store(mem, vault, mirror):
    shutil.rmtree(vault)
    with pytest.raises(InvalidInput, match="missing"):
        mem.docs.mirror(vault)
    vault.mkdir()
    (vault / "new.md").write_text("new")
    assert mirror() == {"a.md": "exported", "notes/b.md": "exported", "new.md": "imported"}


@pytest.mark.parametrize("data", [b"caf\xe9", "text".encode("utf-16"), b"a\0b"])
def test_a_file_that_is_not_text_is_named_and_left_alone(mem, vault, mirror, data):
    (vault / "a.md").write_bytes(data)
    mem.docs.append("a.md", "four")
    (vault / "c.md").write_text("fine")
    done = mem.docs.mirror(vault)
    assert (list(done.skipped), done.changes) == (["a.md"], {"c.md": "imported"})
    assert (vault / "a.md").read_bytes() == data


def test_links_are_not_followed_for_reading_or_writing(mem, vault, mirror, tmp_path):
    outside = (vault / "notes").rename(tmp_path / "outside")
    (vault / "notes").symlink_to(outside)
    (outside / "private.md").write_text("private")
    (vault / "link.md").symlink_to(outside / "private.md")
    mem.docs.write("notes/new.md", "x")
    mem.docs.write("link.md", "x")
    done = mem.docs.mirror(vault)
    assert (done.changes, sorted(done.skipped)) == ({}, ["link.md", "notes", "notes/b.md", "notes/new.md"])
    assert {file.name: file.read_text() for file in outside.iterdir()} == {
        "b.md": "beans\n",
        "private.md": "private",
    }


def test_only_visible_markdown_is_mirrored(mem, vault, mirror):
    (vault / ".trash").mkdir()
    (vault / ".trash/old.md").write_text("x")
    (vault / "photo.png").write_bytes(b"\xff")
    (vault / "back\\slash.md").write_text("x")
    os.mkfifo(vault / "pipe.md")
    for path in (".git/hooks/a.md", "run.sh", "a.md/b.md"):
        mem.docs.write(path, "x")
    done = mem.docs.mirror(vault)
    assert (done.changes, sorted(done.skipped)) == ({}, ["a.md/b.md", "back\\slash.md", "pipe.md"])


def test_decomposed_accents_name_the_same_document(mem, vault):
    (vault / "cafe\u0301.md").write_text("x")
    mem.docs.mirror(vault)
    mem.docs.append("caf\u00e9.md", "y")
    assert mem.docs.mirror(vault).changes == {"caf\u00e9.md": "exported"}
    assert (vault / "cafe\u0301.md").read_text() == "x\ny"


def test_a_folder_belongs_to_one_workspace(mem, vault, mirror):
    other = mem.bind(workspace="other")
    with pytest.raises(Conflict, match="workspace 'shop'"):
        other.docs.mirror(vault)
    assert set(other.docs.mirror(vault, afresh=True).changes.values()) == {"imported"}


def test_edits_wait_while_saving_is_paused(mem, vault, mirror):
    mem.pause()
    (vault / "a.md").write_text("new")
    assert "paused" in mem.docs.mirror(vault).skipped["a.md"]
    mem.resume()
    assert mirror() == {"a.md": "imported"}


def test_watching(mem, vault, url):
    options = ["--db", url, "--workspace", "shop", "--embedder", "none"]
    arguments = [sys.executable, "-m", "memlode", *options, "docs", "mirror", vault, "--watch"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stdout.readline().split() == ["imported", "a.md"]
            mem.docs.write("c.md", "x")
            deadline = time.monotonic() + 60
            while not (vault / "c.md").exists() and time.monotonic() < deadline:
                time.sleep(0.1)
            assert (vault / "c.md").read_text() == "x"
        finally:
            watcher.send_signal(signal.SIGTERM)
