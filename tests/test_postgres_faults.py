"""Restarts, lost connections, refusals and passwords, on a server that no other test uses."""

import random
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import postgres_server
import pytest
from postgres_server import connected, new_store
from stores import LONG, Words, contents, everything

import memlode
from memlode import StoreError
from memlode.features.doctor import doctor

PASSWORD = "hunter" + "2Zq81x"


@pytest.fixture(scope="module")
def server():
    # With commits that don't wait for the log, which a store has to overrule.
    with postgres_server.throwaway(synchronous_commit="off") as started:
        yield started


@pytest.fixture
def url(server):
    with new_store(server.url) as url:
        yield url


def execute(server, *statements, database="postgres"):
    with connected(server.url.replace("/postgres?", f"/{database}?")) as raw:
        for statement in statements:
            raw.execute(statement)


def test_a_restart_goes_unnoticed(mem, server):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(mem.remember, "abcdefgh"))
    server.stop()
    server.start()
    mem.remember("after")
    assert mem.status().memories == 9


def test_an_outage_is_a_clear_error_until_it_ends(mem, server):
    mem.remember("before")
    server.crash()
    try:
        with pytest.raises(StoreError, match=r"^can't use postgresql://.*connection.* failed[^\n]*$"):
            mem.remember("during")
    finally:
        server.start()
    assert contents(mem.list()) == ["before"]


def test_a_crash_inside_a_write_undoes_it(mem, server):
    def write():
        with mem.store.write("default") as account:
            account.sql.run("DELETE FROM memories RETURNING 1")
            server.crash()
            server.start()
            account.sql.run("SELECT 1")

    mem.remember("kept")
    with pytest.raises(StoreError, match="can't use"):
        write()
    assert contents(mem.list()) == ["kept"]


def test_crashes_mid_write_lose_nothing_that_was_acknowledged(url, server):
    acknowledged, refused, done = [], [], threading.Event()

    def write(writer):
        chat = mem.bind(session="s")
        while not done.is_set():
            text = f"{writer} {time.monotonic_ns()}"
            try:
                chat.record([memlode.Turn("user", text)] * 3)  # turns, because a repeat of one would show
                acknowledged.append(text)
                mem.flush()
            except StoreError:
                refused.append(text)

    def progress():
        wanted, deadline = len(acknowledged) + 5, time.monotonic() + 60
        while len(acknowledged) < wanted:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    chance = random.Random(0)
    with memlode.open(url, embedder=Words(), background=False) as mem, ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, writer) for writer in "abc"]
        try:
            for _ in range(100 if LONG else 3):
                progress()
                time.sleep(chance.uniform(0, 0.05))
                server.crash()
                server.start()
            progress()
        finally:
            done.set()
        assert [writer.result() for writer in writers] == [None] * 3
        stored = contents(everything(mem))
        assert refused
        assert set(acknowledged) <= set(stored) <= {*acknowledged, *refused}
        assert len(stored) == 3 * len(set(stored))
        assert [finding for finding in doctor(mem.store) if finding.state == "fault"] == []


def test_a_commit_whose_answer_is_lost_is_neither_a_success_nor_repeated(url, server):
    """Between the store and the server stands a relay, which hangs up when it sees the commit succeed."""
    armed = threading.Event()

    def carry(source, target):
        with suppress(OSError):
            while (data := source.recv(65_536)) and not (armed.is_set() and b"C\0\0\0\x0bCOMMIT" in data):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def relay(client):
        with client, socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(f"{server.folder}/.s.PGSQL.5432")
            answers = pool.submit(carry, upstream, client)
            carry(client, upstream)
            answers.result()

    def accept():
        with suppress(OSError):
            while True:
                pool.submit(relay, listener.accept()[0])

    with ThreadPoolExecutor(20) as pool, socket.create_server(("127.0.0.1", 0)) as listener:
        pool.submit(accept)
        relayed = url.replace(f"{server.folder}&port=5432", f"127.0.0.1&port={listener.getsockname()[1]}")
        try:
            with memlode.open(relayed, session="s", embedder=None) as mem:
                mem.remember("first")
                armed.set()
                with pytest.raises(StoreError, match="may or may not have been saved"):
                    mem.record([memlode.Turn("user", "once")])
                armed.clear()
                assert contents(mem.list()) == ["once", "first"]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def test_a_plain_role_is_told_how_to_get_pgvector(server):
    execute(server, "CREATE ROLE plain LOGIN", "CREATE DATABASE shared")
    url = server.url.replace("memlode@/postgres", "plain@/shared")
    with pytest.raises(StoreError, match="superuser run `CREATE EXTENSION vector`"):
        memlode.open(url)
    execute(
        server,
        "CREATE SCHEMA extensions; GRANT USAGE ON SCHEMA extensions TO plain",
        "CREATE EXTENSION vector SCHEMA extensions; CREATE SCHEMA memlode AUTHORIZATION plain",
        database="shared",
    )
    with memlode.open(url, embedder=Words()) as mem:
        mem.remember("it works")
        assert contents(mem.search("works", mode="vector")) == ["it works"]


def test_a_server_without_pgvector_is_told_how_to_get_it(server):
    execute(server, "CREATE DATABASE bare", "ALTER DATABASE bare SET extension_control_path = '/nowhere'")
    with pytest.raises(StoreError, match=r"install it on the server.*postgresql-\d+-pgvector"):
        memlode.open(server.url.replace("/postgres?", "/bare?"))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://nobody:{password}@/postgres?host={folder}",
        "postgres://memlode@/absent?host={folder}&password={password}",
        "postgresql://memlode:{password}@/postgres?host={folder}&port=1",
        "postgresql://memlode:{password}@/postgres?host={folder}&mistyped=1",
        "postgresql://memlode:{password}@/postgres?host={folder}&schema=No;Name",
        "postgresql://memlode:{password}%zz@/postgres?host={folder}",
        "postgresql://memlode:x/{password}@/postgres?host={folder}",
        "postgresql://memlode:x@{password}@/postgres?host={folder}",
        "postgresql://memlode:x@{password}@{quoted}/postgres",
        "postgresql+psycopg://memlode:{password}@/postgres?host={folder}",
    ],
)
def test_no_error_or_log_shows_the_password(server, caplog, form):
    caplog.set_level("DEBUG")
    url = form.format(password=PASSWORD, folder=server.folder, quoted=str(server.folder).replace("/", "%2F"))
    with pytest.raises(memlode.MemlodeError) as caught:
        memlode.open(url.replace("/postgres?", "/absent?"))
    assert "\n" not in str(caught.value)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_status_doctor_and_an_outage_show_no_password(url, server, command, caplog):
    caplog.set_level("DEBUG")
    url = url.replace("memlode@", f"memlode:{PASSWORD}@")
    for name in ("status", "doctor"):
        done = command(name, env={"MEMLODE_DB": url, "MEMLODE_EMBEDDER": "none"})
        assert "postgresql://memlode@" in done.stdout
        assert PASSWORD not in done.stdout + done.stderr
    with memlode.open(url, embedder=None) as mem:
        server.crash()
        with pytest.raises(StoreError) as caught:
            mem.list()
        server.start()
    assert PASSWORD not in str(caught.value) + caplog.text
