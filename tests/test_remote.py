"""The thin client, against a real server. Each scenario also runs on a local store, and must agree."""

import inspect
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import servers
from servers import serving
from stores import contents

import memlode
from memlode import Conflict, InvalidInput, NotFound, Paused, Turn
from memlode.features import keys
from memlode.features.documents import Documents
from memlode.remote import RemoteDocuments, RemoteMemlode, connect
from memlode.transport import BadKey, RateLimited, Refused, Unavailable, server_url

PLACE = {"workspace": "shop/ø & co?", "timezone": "Asia/Tokyo"}

server = servers.server


@pytest.fixture
def remote(server):
    with memlode.open(server.url, key=server.key(), **PLACE) as connected:
        yield connected


@pytest.fixture
def local(url):
    with memlode.open(url, user="ada", embedder=None, **PLACE) as opened:
        yield opened


@pytest.fixture(params=["local", "remote"])
def either(request, url):
    return request.getfixturevalue(request.param)


def test_a_memorys_life(either):
    first = either.remember("Deploys go through Argo", key="deploys", tags={"ops"}, ttl=timedelta(days=1))
    assert (first.outcome, first.user, first.scope, first.tags) == ("created", "ada", "workspace", ("ops",))
    assert first.expires_at - first.created_at == pytest.approx(timedelta(days=1), abs=timedelta(seconds=9))
    assert either.get(f"[{first.short_id}]") == first
    assert either.update(first.id, "Deploys go through Flux", if_version=1, ttl=None).expires_at is None
    with pytest.raises(Conflict, match="version 2"):
        either.update(first.id, tags=[], if_version=1)
    assert either.revert(first.id, 1).content == first.content
    assert [each.version for each in either.history(first.id, limit=2)] == [2, 3]
    assert either.forget(first.id).version == 3
    with pytest.raises(NotFound):
        either.get(first.id)


def test_batches_turns_and_capture(either):
    token = "ghp_" + "a1B2" * 9
    saved = either.remember_many((each for each in ["one", {"content": f"two {token}"}]), source="test")
    assert [(each.source, bool(each.redacted)) for each in saved] == [("test", False), ("test", True)]
    chat = either.bind(session="s1")
    turns = chat.record([Turn("user", "Hello", at=date(2026, 5, 8)), Turn("bot", "", metadata={"n": 1})])
    assert [each.position for each in turns] == [0, 1]
    assert turns[0].at == datetime(2026, 5, 7, 15, tzinfo=UTC)  # midnight in Tokyo
    kept = chat.capture(
        [{"role": "user", "content": "ok"}, {"role": "user", "content": "The build uses Bazel"}]
    )
    assert (contents(kept), [each.reason for each in kept.dropped]) == (["The build uses Bazel"], ["noise"])
    assert either.forget_all(scope="workspace") == 5


def test_documents(either):
    docs = either.docs
    assert docs.write("notes/plan.md", "# Plan\n", metadata={"by": "ada"}).title == "Plan"
    assert docs.append("notes/plan.md", "Ship it").version == 2
    assert "+Ship it" in docs.diff("notes/plan.md")
    assert docs.move("notes/plan.md", "plan.md").path == "plan.md"
    assert docs.delete("plan.md").deleted
    assert docs.restore("plan.md") == docs.read("plan.md") == docs.history("plan.md")[-1]
    assert docs.log("Shipped", at="2026-05-08T20:00Z").path == "daily/2026-05-09.md"
    assert "MEMORY.md" in [each.path for each in docs.init()]
    assert [each.path for each in docs.list("daily")] == ["daily/2026-05-09.md"]


def test_pausing_and_sweeping(either):
    either.remember("gone at once", ttl=0)
    either.pause()
    with pytest.raises(Paused):
        either.remember("one")
    either.resume()
    either.sweep()
    assert (either.status().expired, either.flush(), either.status().paused) == (0, 0, False)


def test_both_read_the_same_records(local, remote):
    local.remember("Deploys go through Argo", tags=["ops", "ci"], metadata={"n": [1.5]}, at="2026-05-08")
    local.bind(session="s1").record([Turn("user", "Who runs the Argo deploys?")])
    local.bind(agent="bot", workspace=None).remember("Argo is the bot's business")
    local.docs.write("ops.md", "Argo deploys at noon.")
    reads = [
        lambda mem: mem.list(limit=1),
        lambda mem: mem.list(cursor=mem.list(limit=1).next_cursor),
        lambda mem: mem.list(tag=["ops", "ci"], metadata={"n": [1.5]}, since=date(2026, 5, 8)).items,
        lambda mem: mem.list(session="s1", workspace=PLACE["workspace"]).items,
        lambda mem: mem.bind(everything=True).list(scope="global").items,
        lambda mem: mem.bind(agent="bot").search("argo deploys", boosts=()),
        lambda mem: mem.context(),
        lambda mem: mem.context("Deploys go through Argo", budget=500),
        lambda mem: mem.docs.list(),
        lambda mem: (mem.status().documents, mem.status().workspaces),
    ]
    for read in reads:
        assert read(remote) == read(local)
        assert read(remote)
    assert remote.bind(shared=True).list().items == []
    assert contents(remote.remember("Deploys go via Argo", similar=1).similar) == ["Deploys go through Argo"]


MISTAKES = [
    lambda mem: mem.remember(" "),
    lambda mem: mem.remember(None),
    lambda mem: mem.remember("a\0"),
    lambda mem: mem.remember("half \ud83d"),
    lambda mem: mem.remember("one", importance=float("nan")),
    lambda mem: mem.remember("one", type="poem"),
    lambda mem: mem.remember("one", scope="session"),
    lambda mem: mem.remember("one", metadata={1: "a"}),
    lambda mem: mem.remember("one", metadata={"on": date(2026, 5, 8)}),
    lambda mem: mem.remember_many(["one", {"content": "two", "colour": "red"}]),
    lambda mem: mem.record(["one"]),
    lambda mem: mem.capture([{"content": "no role"}]),
    lambda mem: mem.list(cursor="nonsense"),
    lambda mem: mem.list(colour="red"),
    lambda mem: mem.search("one", mode="psychic"),
    lambda mem: mem.context(budget=-1),
    lambda mem: mem.forget_all(scope="galaxy"),
    lambda mem: mem.docs.read("missing.md"),
    lambda mem: mem.docs.write("../up.md", ""),
    *(lambda mem, id=id: mem.forget(id) for id in ("", "..", "../document", "batch", "a?b", "abcd1234")),
]


def test_both_raise_the_same_errors(local, remote):
    for mistake in MISTAKES:
        with pytest.raises(memlode.MemlodeError) as here:
            mistake(local)
        with pytest.raises(type(here.value)) as there:
            mistake(remote)
        assert str(there.value) == str(here.value)
    for mistake in (lambda: remote.remember_many("one"), lambda: remote.remember("one", colour="red")):
        with pytest.raises(InvalidInput):
            mistake()
    assert local.bind(everything=True).status().memories == 0


@pytest.mark.parametrize(("thin", "full"), [(RemoteMemlode, memlode.Memlode), (RemoteDocuments, Documents)])
def test_the_verbs_take_the_same_arguments(thin, full):
    def arguments(verb):
        return [(each.name, each.kind, each.default) for each in inspect.signature(verb).parameters.values()]

    for name, verb in inspect.getmembers(thin, inspect.isfunction):
        if name[0] != "_" and name != "flush":  # which reports no progress
            assert arguments(verb) == arguments(getattr(full, name)), name


def test_the_key_decides_who_is_calling(server):
    key = server.key("bob", agent="bot", namespace="work")
    with connect(server.url + "/", key=f"{key}\n") as mem:
        saved = mem.remember("one")
        assert (saved.user, saved.agent, saved.namespace) == ("bob", "bot", "work")
        with pytest.raises(InvalidInput, match="key decides"):
            mem.bind(user="ada")
        with pytest.raises(Refused):
            mem.bind(agent="other").list()
        assert key not in repr(mem)
        keys.revoke(server.mem.store, key)
        with pytest.raises(BadKey):
            mem.list()
    with pytest.raises(BadKey):
        connect(server.url, key=key)
    with pytest.raises(memlode.StoreError, match="closed"):
        mem.list()


def test_it_loads_no_model_and_no_database(path):
    script = """
import sys
from memlode.remote import connect
with connect(sys.argv[1], key=sys.argv[2]) as mem:
    mem.get(mem.remember("one").id), mem.list(), mem.search("one"), mem.context()
    mem.status(), mem.docs.log("two"), mem.capture([{"role": "user", "content": "We deploy on Fridays"}])
print(*sys.modules.keys() & {"numpy", "onnxruntime", "tokenizers", "apsw", "fastapi"})
"""
    with serving(path) as server:
        arguments = [sys.executable, "-c", script, server.url, server.key()]
        assert subprocess.check_output(arguments, text=True).split() == []


def test_a_routes_url_is_not_the_servers(path):
    with (
        servers.serving(path) as server,
        pytest.raises(memlode.StoreError, match=f"give the server's own URL, {server.url}$"),
    ):
        memlode.open(f"{server.url}/mcp", key=server.key())


def test_a_rate_limit_says_how_long_to_wait(path):
    with serving(path, requests_per_minute=1) as server, connect(server.url, key=server.key()) as mem:
        with pytest.raises(RateLimited) as refusal:
            mem.list()
        assert 0 < refusal.value.retry_after <= 60


@pytest.mark.parametrize("address", ["memory.example.com", "192.0.2.1:8765", "localhost.example.com", "[::]"])
def test_plain_http_is_only_for_loopback(address):
    with pytest.raises(InvalidInput, match="plain HTTP"):
        server_url(f"http://{address}")
    assert server_url(f"http://{address}", allow_http=True).scheme == "http"
    assert server_url(f"https://{address}").scheme == "https"


def test_urls():
    for address in ("127.0.0.1:8765", "localhost", "[::1]:1"):
        assert str(server_url(f" http://{address}/memory/ ")) == f"http://{address}/memory"
    for bad in (
        "",
        "example.com",
        "ftp://example.com",
        "https://a:hunter2@example.com",
        "http://localhost:70000",
        "http://:1",
    ):
        with pytest.raises(InvalidInput) as refusal:
            server_url(bad)
        assert "hunter2" not in str(refusal.value)


@contextmanager
def answering(status, body=b"", **headers):
    """Something other than Memlode, on loopback. Yields its URL and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ExitStack() as stack:
        other = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=other.serve_forever, args=(0.01,)).start()
        stack.callback(other.shutdown)
        yield f"http://127.0.0.1:{other.server_port}", asked


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (307, b"", "redirects"),
        (404, b"{}", "404"),
        (200, b"<html>", "not answer with JSON"),
        (200, b"{}", "read"),
    ],
)
def test_what_is_not_a_server_is_not_believed(status, body, cause):
    with answering(status, body, Location="/elsewhere") as (address, asked):
        with pytest.raises(Unavailable, match=cause):
            connect(address, key="mem_x")
        assert asked == ["/api/key"]


def test_a_proxys_retry_after_is_passed_on():
    with answering(503, Retry_After="7") as (address, _), pytest.raises(Unavailable) as refusal:
        connect(address, key="mem_x")
    assert refusal.value.retry_after == 7


def test_a_key_for_loopback_goes_through_no_proxy(path, monkeypatch):
    with serving(path) as server, answering(502) as (proxy, asked):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        connect(server.url, key=server.key()).close()
        assert asked == []
