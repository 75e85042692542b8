"""Sync over HTTP: logging in, the command, the loop, a bounded store, and real processes that are killed."""

import asyncio
import json
import random
import socket
import subprocess
import sys
import threading
import time

import pytest
from fleet import histories, opened
from servers import serving, serving_process, until
from stores import LONG, contents, on_disk, started
from terminal import data, error, run

import memlode
from memlode import config
from memlode.features.sync import loop
from memlode.transport import BadKey, Unavailable


@pytest.fixture
def hub(path):
    """On SQLite, for what doesn't depend on the hub's database."""
    with serving(path) as started:
        yield started


@pytest.fixture
def laptop(tmp_path):
    with opened(tmp_path / "laptop.db") as mem:
        yield mem


def on(hub, user="ada"):
    return hub.mem.bind(user=user, workspace="shop")


def test_the_command_logs_in_syncs_and_shows_how_it_stands(hub, laptop, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLODE_DB", str(tmp_path / "laptop.db"))
    monkeypatch.setenv("MEMLODE_WORKSPACE", "shop")
    key, id = hub.key(), laptop.remember("Argo", key="deploys").id
    on(hub).remember("Flux", key="deploys"), on(hub).remember("theirs")
    assert "memlode sync login" in error("sync")
    assert "key" in error("sync", "login", hub.url, input="wrong")
    assert "as ada" in run("sync", "login", hub.url, input=f"\ufeff{key}\r\n").stdout
    assert "not yet" in run("show", id).stdout
    assert data("sync", "status")["queued"] == 1
    assert run("sync").stdout == "1 added, 1 updated, 0 deleted, 1 pushed, 0 failed\n"
    [conflict] = data("sync", "status")["conflicts"]
    assert "deploys" in run("sync", "status", "--dismiss").stdout
    assert data("show", conflict["id"])["synced_at"]
    assert data("status")["sync"]["conflicts"] == 0
    assert "queued 0" in run("status").stdout

    [file] = (config.data_folder() / "sync").glob("*.json")
    assert (file.stat().st_mode & 0o777, key in file.read_text()) == (0o600, True)
    assert key.encode() not in on_disk(tmp_path / "laptop.db")
    run("sync", "logout")
    assert not file.exists()
    assert "memlode sync login" in error("sync")


def test_another_user_or_hub_is_never_mixed_in_without_asking(hub, laptop, tmp_path):
    laptop.remember("ada's"), on(hub, "bob").remember("bob's")
    laptop.sync(hub.url, key=hub.key())
    assert laptop.sync(hub.url, key=hub.key()).pushed == 0  # a new key of the same user
    with serving(tmp_path / "other.db") as other:
        for url, key in ((hub.url, hub.key("bob")), (other.url, other.key())):
            with pytest.raises(memlode.Conflict, match="another hub or user"):
                laptop.sync(url, key=key)
            assert "--mix" in error("sync", "login", url, "--db", tmp_path / "laptop.db", input=key)
        with pytest.raises(memlode.InvalidInput, match="give one"):
            laptop.sync(other.url)
        assert (contents(on(hub, "bob").list()), len(on(other).list())) == (["bob's"], 0)
    with pytest.raises(BadKey):
        laptop.sync(hub.url, key="wrong")
    assert laptop.sync().pushed == 0
    done = laptop.sync(hub.url, key=hub.key("bob"), mix=True)
    assert (done.pushed, done.added) == (1, 1)


def test_plain_http_beyond_loopback_is_refused_before_any_connection(laptop, monkeypatch):
    def forbidden(*arguments, **options):
        pytest.fail("a connection was attempted")

    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    monkeypatch.setattr(socket.socket, "connect", forbidden)
    for attempt in (laptop.sync, memlode.open):
        with pytest.raises(memlode.InvalidInput, match="plain HTTP"):
            attempt("http://hub.invalid", key="k")
    assert "plain HTTP" in error("sync", "login", "http://hub.invalid", input="k")


def test_a_server_url_opens_the_thin_client(hub):
    async def use(key):
        async with memlode.aopen(hub.url, key=key) as mem:
            await mem.bind(workspace="shop").remember("two")

    with memlode.open(hub.url, key=hub.key(), workspace="shop") as mem:
        mem.remember("one")
    asyncio.run(use(hub.key()))
    assert contents(on(hub).list()) == ["two", "one"]
    with pytest.raises(memlode.InvalidInput, match="needs a key"):
        memlode.open(hub.url)
    with pytest.raises(memlode.InvalidInput, match="decides the user"):
        memlode.open(hub.url, key=hub.key(), user="bob")


def test_rounds_that_start_together_take_turns(hub, laptop):
    key, results = hub.key(), []
    laptop.remember_many(f"fact {n}" for n in range(50))
    threads = [
        threading.Thread(target=lambda: results.append(laptop.sync(hub.url, key=key))) for _ in range(4)
    ]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert sorted(done.pushed for done in results) == [0, 0, 0, 50]


def test_the_loop_follows_writes_and_stale_searches_and_stops(hub, laptop, monkeypatch):
    monkeypatch.setattr(loop, "TICK", 0.02)
    monkeypatch.setattr(loop, "STALE", 0)
    laptop.start_sync()
    laptop.sync(hub.url, key=hub.key())
    id = laptop.remember("mine").id
    until(lambda: laptop.synced_at(id))
    on(hub).remember("zanzibar")
    until(lambda: laptop.search("zanzibar"))
    laptop.stop_sync()
    until(lambda: "memlode-sync" not in [thread.name for thread in threading.enumerate()])


def test_the_loop_waits_after_errors_and_as_long_as_the_hub_asks(path, laptop, monkeypatch, caplog):
    for failures, asked, least in (
        (1, None, 60),
        (2, 5, 300),
        (3, None, 1_800),
        (9, None, 1_800),
        (1, 900, 900),
    ):
        waits = {loop.backoff(failures, asked) for _ in range(20)}
        assert least <= min(waits) < max(waits) <= 1.25 * least
    monkeypatch.setattr(loop, "TICK", 0.01)
    monkeypatch.setattr(loop, "BACKOFF", (0.01,))
    with serving(path, requests_per_minute=1) as hub:
        with pytest.raises(Unavailable, match="over its limit"):
            laptop.sync(hub.url, key=hub.key())
        laptop.start_sync()
        until(lambda: "Can't sync" in caplog.text)
        laptop.remember("one"), laptop.search("one"), time.sleep(0.3)
        assert laptop.sync_status().failures == 2


def test_a_bounded_store_searches_the_hub_too_and_answers_without_it(path, laptop, monkeypatch, caplog):
    monkeypatch.setenv("MEMLODE_SYNC_MAX_LOCAL_MEMORIES", "1")
    monkeypatch.setenv("MEMLODE_SYNC_SEARCH_TIMEOUT", "30")
    one, two, _ = laptop.remember_many(["kiln one", "kiln two", "kiln three"])
    with serving(path) as hub:
        key = hub.key()
        assert laptop.sync(hub.url, key=key).dropped == 2
        found = {hit.content: hit.to_dict()["found_in"] for hit in laptop.search("kiln")}
        assert found == {"kiln one": "hub", "kiln two": "hub", "kiln three": "local"}
        store = ["--db", laptop.store.database.location, "--workspace", "shop", "--embedder", "none"]
        run("sync", "login", hub.url, *store, input=key)
        table = " ".join(run("search", "kiln", *store).stdout.split())
        assert ("hub kiln one" in table, "local kiln three" in table) == (True, True)
        assert laptop.forget(one.short_id).content == "kiln one"
        assert sorted(contents(laptop.search("kiln"))) == ["kiln three", "kiln two"]
        laptop.update(two.id, "kiln 2"), laptop.sync()
        assert sorted(contents(on(hub).list())) == ["kiln 2", "kiln three"]
        port = int(hub.url.rpartition(":")[2])
    monkeypatch.setenv("MEMLODE_SYNC_SEARCH_TIMEOUT", "0.05")
    with socket.create_server(("127.0.0.1", port)):  # it takes connections, and never answers
        assert contents(laptop.search("kiln")) == ["kiln 2"]
    assert "without the hub" in caplog.text


@pytest.mark.parametrize("arguments", [["mcp"], ["sync", "watch"]])
def test_a_process_that_keeps_running_syncs_by_itself(hub, laptop, tmp_path, arguments):
    store = ["--db", str(tmp_path / "laptop.db"), "--embedder", "none"]
    run("sync", "login", hub.url, *store, input=hub.key())
    on(hub).remember("theirs")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "memlode", *arguments, *store], **pipes) as process:
        try:
            until(lambda: len(laptop.list()) == 1)
            laptop.remember("mine")
            until(lambda: len(on(hub).list()) == 2)
        finally:
            process.kill()


MACHINE = """
import json, random
import memlode.features.sync.verbs
mem, pick = memlode.open(arguments[0], workspace="shop", embedder=None), random.Random(arguments[3]).choice
for n in range(10**6):
    word = f"{arguments[3]}-{n}"
    saved = pick([mem.remember, lambda text: mem.remember(text, key=pick("ab")), mem.docs.log])(word)
    print(json.dumps(["wrote", word]))
    if saved.content == word and not saved.key and pick([0, 1]):
        print(json.dumps(["forgetting", word]))
        mem.forget(saved.id)
        print(json.dumps(["forgot", word]))
    try:
        mem.sync(arguments[1], key=arguments[2])
        print(json.dumps(["synced", word]))
    except memlode.StoreError:
        pass
"""


def test_three_processes_and_a_hub_are_killed_as_they_sync_and_lose_nothing(url, tmp_path):
    pick, said = random.Random(3), {name: set() for name in ("wrote", "forgetting", "forgot", "synced")}
    paths, key = [tmp_path / f"{n}.db" for n in range(3)], None
    for life in range(20 if LONG else 1):
        with (
            serving_process(url, tmp_path / "log") as hub,
            started(MACHINE, paths[0], hub.url, key := key or hub.key("default"), f"a{life}") as a,
            started(MACHINE, paths[1], hub.url, key, f"b{life}") as b,
            started(MACHINE, paths[2], hub.url, key, f"c{life}") as c,
        ):
            lines = []
            for process in (a, b, c):
                for _ in range(12):
                    lines.append(process.stdout.readline())
                    assert lines[-1], process.stderr.read()
            for process in pick.sample([a, b, c, hub.process], 4):
                time.sleep(pick.uniform(0, 0.2))
                process.kill()
            lines += [line for process in (a, b, c) for line in process.stdout if line.endswith("\n")]
        for event, word in map(json.loads, lines):
            said[event].add(word)
    with serving(url) as hub, opened(paths[0]) as a, opened(paths[1]) as b, opened(paths[2]) as c:
        for mem in (a, b, c, a, b):
            mem.sync(hub.url, key=key)
        agreed = histories(hub.mem)
        assert histories(a) == histories(b) == histories(c) == agreed
        words = {word for versions in agreed.values() for each in versions for word in each.content.split()}
        assert said["synced"]
        assert said["wrote"] - said["forgetting"] <= words
        assert said["forgot"].isdisjoint(words)
        assert [each for mem in (a, b, c, hub.mem) for each in mem.doctor() if each.state == "fault"] == []
