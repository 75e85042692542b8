"""The server's own behaviour. test_remote.py covers the verbs, and test_server_isolation.py who sees what."""

import asyncio
import logging
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import servers
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from servers import call_tool, serving, serving_process, until
from stores import Words

from memlode.features import keys
from memlode.interfaces.server import logs, shapes
from memlode.model.fields import Fields, Filters
from memlode.tools import TOOLS

server = servers.server


@pytest.fixture
def lite(path):
    """A server on SQLite, for what no database affects."""
    with serving(path) as started:
        yield started


def test_bodies_have_every_field_and_filter():
    assert shapes.Fields.model_fields.keys() == Fields.__annotations__.keys()
    assert shapes.Filters.model_fields.keys() == Filters.__annotations__.keys()


def test_sessions_and_the_heartbeat(server):
    api = server.http(server.key(), params={"session": "s1"})
    assert api.post("/api/sessions", json={"id": "s1", "title": "Launch"}).json()["ended_at"] is None
    note = api.post("/api/memories", json={"content": "Step 2 of 3", "type": "working"}).json()
    assert api.post("/api/sessions/end", json={"id": "s1"}).json()["ended_at"]
    assert api.get(f"/api/memories/{note['id']}").status_code == 404
    assert [each["title"] for each in api.get("/api/sessions").json()] == ["Launch"]
    assert api.get("/api/sessions", params={"shared": True, "session": "group"}).json() == []
    assert api.post("/api/heartbeat/enable", json={"interval": "2h"}).json()["interval"] == 7_200
    api.post("/api/heartbeat/checks", json={"name": "email"})
    assert api.get("/api/heartbeat/checks/due", params={"name": ["email", "news"]}).json() == ["news"]
    assert api.post("/api/heartbeat/disable").json() == api.get("/api/heartbeat").json()


def test_status_keeps_the_servers_secrets(server):
    server.mem.bind(user="ada", workspace="hidden").remember("one")
    full, tied = (server.http(server.key(**tie)).get("/api/status") for tie in ({}, {"namespace": "work"}))
    assert server.mem.store.database.location not in full.text + tied.text
    assert full.json()["passages"] == 1
    assert [tied.json()[name] for name in ("memories", "passages", "pending", "bytes")] == [0, 0, 0, 0]


def test_the_servers_own_identity_plays_no_part(path, monkeypatch):
    for name in ("USER", "AGENT", "WORKSPACE", "NAMESPACE"):
        monkeypatch.setenv(f"MEMLODE_{name}", "operator")
    with serving(path) as server:
        saved = server.http(server.key()).post("/api/memories", json={"content": "one"})
    assert "operator" not in saved.raise_for_status().text


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"params": {"user": "bob"}}, "unknown parameter 'user'"),
        ({"params": {"workspce": "shop"}}, "unknown parameter"),
        ({"params": {"agent": "memlode:owner"}}, "reserved"),
        ({"params": {"timezone": "../etc"}}, "time zone"),
        ({"json": {"content": "one", "user": "bob"}}, "'user'"),
        ({"json": {"content": "one", "keep_secrets": "no"}}, "boolean"),
        ({"json": None, "data": {"content": "one"}}, "must be JSON"),
        ({"json": None, "content": b"{", "headers": {"Content-Type": "application/json"}}, "not valid JSON"),
    ],
)
def test_a_mistake_is_named(lite, request_, cause):
    reply = lite.http(lite.key()).post("/api/memories", **{"json": {"content": "one"}} | request_)
    assert (reply.status_code, reply.json()["error"]) == (422, "invalid_input")
    assert cause in reply.json()["detail"]


def test_what_could_be_misread_is_refused(lite):
    api = lite.http(lite.key())
    twice = api.post("/api/memories?workspace=a&workspace=b", json={"content": "Where?"})
    assert (twice.status_code, twice.json()["detail"]) == (422, "workspace is given twice")
    body = '{"content": "café"}'.encode("cp1252")
    latin = api.post("/api/memories", content=body, headers={"Content-Type": "application/json"})
    assert (latin.status_code, latin.json()["detail"]) == (422, "the body is not UTF-8 text")


def test_a_clients_pattern_is_not_run(lite):
    body = {"messages": [], "blocklist": ["/a+/"]}
    assert "takes phrases" in lite.http(lite.key()).post("/api/capture", json=body).json()["detail"]


def test_real_sizes_fit(lite):
    api = lite.http(lite.key())
    long = "Ein länglicher Satz über nichts. " * 60_000
    assert api.post("/api/memories", json={"content": long}).json()["content"] == long
    assert (
        len(api.post("/api/memories/batch", json={"items": [f"n{n}" for n in range(1_000)]}).json()) == 1_000
    )
    assert "10000" in api.post("/api/memories/batch", json={"items": ["n"] * 10_001}).json()["detail"]


def test_a_body_over_the_limit(path):
    with serving(path, max_body_mb=1) as server:
        api = server.http(server.key())
        api.headers["Content-Type"] = "application/json"
        for route in ("/api/memories", "/mcp", "/v1/memories"):
            for body in (b" " * 1_000_001, iter([b" " * 600_000] * 2)):  # with and without a stated length
                reply = api.post(route, content=body)
                assert (reply.status_code, "1 MB" in reply.text) == (413, True), route
        with socket.create_connection((api.base_url.host, api.base_url.port), timeout=30) as raw:
            head = (
                f"Host: localhost\r\nAuthorization: {api.headers['Authorization']}\r\nContent-Length: {10**9}"
            )
            raw.sendall(f"POST /api/memories HTTP/1.1\r\n{head}\r\n\r\n".encode())
            assert raw.recv(12) == b"HTTP/1.1 413"  # before any of it is sent


def test_each_key_has_its_own_rate(path):
    with serving(path, requests_per_minute=2) as server:
        busy, other = server.http(server.key()), server.http(server.key())
        replies = [busy.get("/api/status") for _ in range(3)]
        assert [each.status_code for each in replies] == [200, 200, 429]
        assert 1 <= int(replies[-1].headers["Retry-After"]) <= 30
        assert other.get("/api/status").status_code == busy.get("/health").status_code == 200


def test_many_clients_on_one_key(server):
    api = server.http(server.key())
    with ThreadPoolExecutor(32) as pool:
        replies = pool.map(lambda n: api.post("/api/memories", json={"content": f"fact {n}"}), range(96))
        assert {each.status_code for each in replies} == {200}
    assert api.get("/api/status").json()["memories"] == 96


def test_a_waiting_request_holds_up_no_other(lite):
    api = lite.http(lite.key())
    with ThreadPoolExecutor() as pool, lite.mem.store.write("ada"):
        writes = [
            pool.submit(api.post, "/api/memories", json={"content": "one"}),
            pool.submit(api.post, "/v1/memories", json={"content": "two"}),
            pool.submit(call_tool, api, "remember", {"content": "three"}),
        ]
        time.sleep(0.3)
        assert api.get("/api/status").json()["memories"] == 0
        assert not any(each.done() for each in writes)
    assert api.get("/api/status").json()["memories"] == 3


@pytest.mark.parametrize(
    ("options", "headers", "status"),
    [
        ({}, {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({}, {"Host": "[::1]:1"}, 200),
        ({}, {"Host": "memory.example"}, 421),
        ({}, {"Origin": "http://other.example"}, 403),
        ({}, {"Origin": "http://localhost:1"}, 403),
        ({}, {"Origin": "null"}, 403),
        ({"allowed_hosts": ("Memory.example",)}, {"Host": "memory.example:443"}, 200),
        ({"allowed_hosts": ("memory.example",)}, {"Origin": "https://memory.example"}, 200),
        ({"host": "0.0.0.0"}, {"Host": "memory.example"}, 200),
        ({"host": "0.0.0.0", "allowed_hosts": ("memory.example",)}, {"Host": "other.example"}, 421),
    ],
)
def test_hosts_and_origins(path, options, headers, status):
    with serving(path, **options) as server:  # which listens on loopback, whatever the setting says
        api = server.http(server.key())
        api.headers.update(headers)
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        assert api.post("/mcp", json=listing).status_code == api.get("/api/status").status_code == status
        assert api.get("/health").status_code == 200


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_with_the_official_client(lite, mode):
    async def session(key):
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False) as http:
            transport = streamable_http_client(f"{lite.url}/mcp?workspace=shop", http_client=http)
            async with Client(transport, mode=mode) as client:
                saved = await client.call_tool("remember", {"content": "Deploys go through Argo"})
                found = await client.call_tool("search", {"query": "deploys"})
                assert "Argo" in found.content[0].text
                return len((await client.list_tools()).tools), saved.is_error

    assert asyncio.run(session(lite.key())) == (len(TOOLS), False)
    assert asyncio.run(session(lite.key(read_only=True))) == (3, True)
    [memory] = lite.mem.bind(user="ada", workspace="shop").list()
    assert (memory.scope, memory.source) == ("workspace", "mcp")


def test_background_work_is_done_for_every_user(url):
    with serving(url, embedder=Words(), sweep_seconds=0.05) as server:
        users = [server.mem.bind(user=name) for name in ("ada", "bob")]
        for mem in users:
            mem.remember_many(["stays", {"content": "goes", "ttl": 0}])
        until(lambda: all((mem.status().pending, mem.status().expired) == (0, 0) for mem in users))
        assert [mem.status().memories for mem in users] == [1, 1]


def test_a_store_in_trouble(lite):
    api = lite.http(lite.key())
    assert api.post("/api/search", json={"query": "x", "mode": "vector"}).json() == []
    api.post("/api/memories", json={"content": "one"})
    assert api.post("/api/search", json={"query": "x", "mode": "vector"}).json()["error"] == "embedding"
    with lite.mem.store.database.write() as sql:
        sql.run("DROP TABLE shelves")
    failed = api.get("/api/status")
    assert (failed.status_code, failed.headers["Retry-After"]) == (503, "5")
    assert "store.db" not in failed.text + str(call_tool(api, "search", {"query": "one"}))
    assert api.get("/health/ready").status_code == 200
    lite.mem.store.database.close()
    assert [api.get(path).status_code for path in ("/health", "/health/ready")] == [200, 503]


def test_other_libraries_records_are_logged_without_their_text():
    text = "periwinkle"
    try:
        raise ValueError(text)
    except ValueError as error:
        record = logging.LogRecord(
            "mcp.server", 40, "x.py", 7, f"bad {text}", None, (ValueError, error, None)
        )
    line = logs.Formatter().format(record)
    assert ("mcp.server, line 7 ValueError" in line, text in line) == (True, False)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_command(path, tmp_path, workers):
    with serving_process(path, tmp_path / "log", "--workers", workers) as server:
        key, text = server.key(), "periwinkle"
        assert server.url.startswith("http://127.0.0.1:")
        for _ in range(6):  # new connections, which either worker may take
            api = server.http(key)
            api.post("/api/memories", params={"workspace": text}, json={"content": text}).raise_for_status()
        for target in (f"/{text}", f"/api/memories/{text}", f"/api/document?path={text}"):
            assert api.get(target).status_code == 404
        api.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": text, "params": {"name": text}})
        call_tool(api, text, {text: text})
        counted = 'memlode_requests_total{method="POST",route="/api/memories",status="200"} 6.0'
        until(lambda: counted in api.get("/metrics").text, 5)
        assert text not in api.get("/metrics").text
        keys.revoke(server.mem.store, key)
        assert {server.http(key).get("/api/status").status_code for _ in range(4)} == {401}
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    log = server.log.read_text()
    assert "POST /api/memories 200" in log
    assert not any(word in log for word in (text, key, "Traceback"))


def test_a_request_in_hand_is_finished_at_shutdown(path, tmp_path):
    with serving_process(path, tmp_path / "log") as server, ThreadPoolExecutor() as pool:
        api = server.http(server.key())

        def slowly():
            yield b'{"content": '
            server.http(server.key()).get("/api/status")  # by now the server has the first part too
            server.process.send_signal(signal.SIGINT)
            time.sleep(0.5)
            yield b'"one"}'

        reply = pool.submit(
            api.post, "/api/memories", content=slowly(), headers={"Content-Type": "application/json"}
        )
        assert (reply.result().status_code, server.process.wait(60)) == (200, 0)


def test_a_port_in_use(lite, command, path):
    done = command("serve", "--db", path, "--port", lite.url.rpartition(":")[2], check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "already in use" in done.stderr
