import os
import shutil
import subprocess

import pytest

import memlode
from memlode import Turn
from memlode.features.doctor import doctor
from memlode.features.projects import enter_project, merge_workspaces, workspace_of, workspaces

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

SHOP = "example.com/acme/shop"


def git(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def repo(tmp_path):
    git(tmp_path / "shop", "init")
    (tmp_path / "shop" / "src").mkdir()
    return tmp_path / "shop"


@pytest.fixture
def anywhere(url):
    with memlode.open(url, embedder=None) as opened:
        yield opened


def texts(mem):
    return sorted(memory.content for memory in mem.list(limit=1_000))


def merge(mem, source, target):
    merged = merge_workspaces(mem.store, mem.identity.user, source, target)
    # A note is only advice, such as to upgrade pgvector.
    assert {finding.state for finding in doctor(mem.store)} <= {"ok", "note"}
    return merged


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        ("git@example.com:acme/shop.git", SHOP),
        ("example.com:/acme/shop", SHOP),
        ("ssh://git@example.com:2222/acme/shop.git", SHOP),
        ("ssh://git@ssh.example.com:443/acme/shop.git", SHOP),
        ("https://Example.com/Acme/Shop/", SHOP),
        ("https://ada:" + "p@ss/w#rd;1" + "@example.com/acme/shop.git", SHOP),
        ("https://example.com/acme/shop.git?token=" + "abc", SHOP),
        ("https://example.com/scm/acme/shop.git", SHOP),
        ("git@ssh.dev.azure.com:v3/acme/web/shop", "dev.azure.com/acme/web/shop"),
        ("https://acme@dev.azure.com/acme/web/_git/shop", "dev.azure.com/acme/web/shop"),
    ],
)
def test_every_spelling_of_a_remote_agrees(repo, remote, name):
    git(repo, "remote", "add", "fork", "https://example.com/someone/else")
    git(repo, "remote", "add", "origin", remote)
    assert workspace_of(repo / "src") == name


def test_with_no_remote_it_is_the_root_for_worktrees_and_local_clones_too(repo, tmp_path):
    git(repo, "commit", "--allow-empty", "-m", "Start")
    git(repo, "worktree", "add", tmp_path / "tree")
    git(tmp_path, "clone", repo, "clone")
    assert {workspace_of(each) for each in (repo / "src", tmp_path / "tree", tmp_path / "clone")} == {
        str(repo)
    }
    git(repo, "remote", "add", "upstream", f"https://{SHOP}")
    assert workspace_of(tmp_path / "tree") == SHOP


def test_a_plain_folder_is_its_whole_path(tmp_path, home):
    git(home, "init")
    (tmp_path / "link").symlink_to(home / "app")
    assert workspace_of(home / "app") == workspace_of(tmp_path / "link") == str(home / "app")
    assert workspace_of(tmp_path / os.fsdecode(b"caf\xe9")) == f"{tmp_path}/caf\\xe9"


def test_a_project_keeps_its_memories_as_it_grows(anywhere, tmp_path):
    root = tmp_path / "shop"
    git(root / "vendor", "init")
    for folder in (root, root / "src", root / "vendor", tmp_path / "shop2"):
        folder.mkdir(exist_ok=True)
        enter_project(anywhere, folder).remember(folder.name)
    git(root, "init")
    assert texts(enter_project(anywhere, root)) == ["shop", "src"]
    git(root, "remote", "add", "origin", f"https://{SHOP}")
    assert [hit.content for hit in enter_project(anywhere, root / "src").search("shop")] == ["shop"]
    expected = {SHOP: 2, str(root / "vendor"): 1, str(tmp_path / "shop2"): 1}
    assert workspaces(anywhere.store, "default") == expected


def test_a_caller_in_a_hurry_gets_the_notes_and_the_next_gets_the_rest(anywhere, repo):
    before = enter_project(anywhere, repo).bind(session="s")
    before.record([Turn("user", f"turn {n}") for n in range(250)])
    before.remember("a note")
    git(repo, "remote", "add", "origin", f"https://{SHOP}")
    hurried = texts(enter_project(anywhere, repo, patience=0))
    assert (hurried[0], len(hurried)) == ("a note", 200)
    assert len(texts(enter_project(anywhere, repo))) == 251


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_entering_a_project_usually_writes_nothing(anywhere, repo):
    enter_project(anywhere, repo).remember("one")
    with anywhere.store.database.connection() as watcher:
        before = watcher.raw.pragma("data_version")
        enter_project(anywhere, repo)
        assert watcher.raw.pragma("data_version") == before


def test_a_named_workspace_stands(mem, repo):
    assert enter_project(mem, repo).identity.workspace == "shop"


def test_merging_moves_every_agents_memories_and_no_other_users(mem):
    old = mem.bind(workspace="old")
    moved = old.remember_many([f"note {n}" for n in range(210)])
    old.bind(agent="bot").remember("the bot's")
    old.bind(user="bob").remember("Bob's")
    assert merge(mem, "old", "shop").moved == 211
    assert mem.get(moved[0].id).content == "note 0"
    assert (len(texts(mem)), len(texts(mem.bind(agent="bot"))), texts(old)) == (210, 211, [])
    assert texts(old.bind(user="bob")) == ["Bob's"]


@pytest.mark.parametrize("order", [("old", "shop"), ("shop", "old")])
def test_the_later_text_wins_a_collision_and_none_is_lost(mem, order):
    for workspace in order:
        view = mem.bind(workspace=workspace)
        view.remember(f"{workspace} draft", key="k")
        view.remember(f"{workspace} final", key="k")
        view.remember("same", tags=[workspace])
        view.docs.write("MEMORY.md", f"{workspace} document")
    note, document = sorted(merge(mem, "old", "shop").joined, key=lambda memory: memory.kind == "document")
    assert texts(mem) == sorted(["same", f"{order[1]} final"])
    assert {v.content for v in mem.history(note.id)} == {"old draft", "old final", "shop draft", "shop final"}
    assert {v.content for v in mem.history(document.id)} == {"old document", "shop document"}
    assert mem.docs.read("MEMORY.md").content == f"{order[1]} document"
    assert len(mem.list(tag=["old", "shop"])) == 1


def test_an_expired_memory_wins_no_collision(mem):
    mem.bind(workspace="old").remember("live", key="k")
    mem.remember("expired", key="k", ttl=0)
    merge(mem, "old", "shop")
    assert texts(mem) == ["live"]


def test_a_session_in_both_workspaces_keeps_one_order(mem):
    for workspace in ("shop", "old"):
        mem.bind(workspace=workspace, session="s").record([Turn("user", f"{workspace} {n}") for n in (1, 2)])
    merge(mem, "old", "shop")
    assert {m.position: m.content for m in mem.list()} == {0: "shop 1", 1: "shop 2", 2: "old 1", 3: "old 2"}


def test_a_merged_project_follows_its_memories_and_can_be_merged_back(anywhere, repo):
    enter_project(anywhere, repo).remember("one")
    for source, target in ((str(repo), "a"), ("a", "b"), ("b", str(repo))):
        merge(anywhere, source, target)
        entered = enter_project(anywhere, repo)
        assert (entered.identity.workspace, texts(entered)) == (target, ["one"])


def test_a_merge_of_nothing_is_refused(mem):
    mem.remember("one")
    with pytest.raises(memlode.NotFound, match="no memories"):
        merge(mem, "typo", "shop")
    with pytest.raises(memlode.InvalidInput, match="itself"):
        merge(mem, "shop", "shop")
