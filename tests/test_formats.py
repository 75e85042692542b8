"""What an earlier version stored opens, whole. Each data/format-* was made once, and never changes."""

import json
import shutil
from pathlib import Path

import pytest

import memlode
from memlode.features import keys
from memlode.storage.migrations import FORMAT

KEPT = sorted((Path(__file__).parent / "data").glob("format-*"))


def test_the_present_format_is_among_them():
    assert f"format-{FORMAT}" in [folder.name for folder in KEPT]


def check_whole(mem):
    shop = mem.bind(workspace="shop")
    [deploys] = shop.list(key="deploys")
    assert [version.content for version in shop.history(deploys.id)] == [
        "Deploys go through Jenkins",
        "Deploys go through Argo",
    ]
    assert (deploys.tags, deploys.metadata, deploys.type) == (("ops",), {"ticket": 42}, "procedural")
    assert [(turn.speaker, turn.position) for turn in shop.list(session="s1")] == [
        ("assistant", 1),
        ("user", 0),
    ]
    assert shop.docs.read("MEMORY.md").content.split() == ["#", "Memory", "Be", "brief."]
    assert shop.search("会议")[0].content == "明天下午的会议改到三点"
    assert shop.search("how do we ship a release?")[0].id == deploys.id
    assert [finding for finding in mem.doctor() if finding.state == "fault"] == []


@pytest.mark.parametrize("folder", KEPT, ids=lambda folder: folder.name)
def test_a_store_opens(folder, path, model):
    shutil.copyfile(folder / "store.db", path)
    path.chmod(0o600)
    with memlode.open(path, embedder=model) as mem:
        assert (mem.status().pending, mem.status().sync["queued"]) == (1, 1)
        assert (mem.heartbeat.status().interval, keys.listed(mem.store)[0].name) == (1_800, "laptop")
        with mem.store.read(mem.identity.user) as account:
            assert account.sql.run("SELECT title FROM sessions") == [("Holidays",)]
            assert account.sql.run("SELECT path FROM mirrored") == [("MEMORY.md",)]
        check_whole(mem)


@pytest.mark.parametrize("folder", KEPT, ids=lambda folder: folder.name)
def test_an_export_imports(folder, url, model):
    lines = (folder / "export.jsonl").read_text("utf-8").splitlines()
    with memlode.open(url, embedder=model) as mem:
        assert mem.import_path(folder / "export.jsonl").added == sum(
            "id" in json.loads(line) for line in lines
        )
        check_whole(mem)
