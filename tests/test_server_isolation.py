"""Every route and MCP tool, found from the app itself, called with keys that must get nothing."""

import hmac
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import servers
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts
from servers import call_tool, serving

import memlode
from memlode.features import agents, sessions
from memlode.interfaces.web.visit import COOKIE
from memlode.tools import TOOLS

server = servers.server

SECRET = "periwinkle"
PLACE = {"agent": "iris", "workspace": "shop", "session": "s1"}
PUBLIC = {"/health", "/health/ready", "/api/health", "/v1/health", "/", "/ui", "/ui/static/{name}"}
SCRIPTS = Path(memlode.__file__).parent.glob("storage/schema/*/*.sql")
SCHEMA = "".join(each.read_text() for each in SCRIPTS if each.suffixes == [".sql"])  # of both databases
TABLES = re.findall(r"CREATE TABLE (\w+) \(\s+owner ", SCHEMA)

# What a request gives for each required field. A new route may need a name here, or an entry in SPECIAL.
VALUES = {
    "content": "New text",
    "text": "New text",
    "query": "launch code",
    "path": "plan.md",
    "to": "moved.md",
    "name": "email",
    "scope": "workspace",
    "version": 1,
    "importance": 0.9,
    "external_id": "s1",
    "items": ["New text"],
    "memories": [{"content": "New text"}],
    "turns": [{"speaker": "user", "text": "New text"}],
    "messages": [{"role": "user", "content": "The build uses Bazel"}],
}
SPECIAL = {
    "/api/document/restore": {"version": 1},
    "/api/context": {"prompt": "the launch code"},
    "/v1/sessions/{id:path}/end": {"summary": "New text"},
    "/api/sync/pull": {"after": 0},
    "/api/sync/push": {"after": 0, "records": [{"id": "ID", "reason": "forgotten"}]},
    "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
}
TOOL_ARGUMENTS = {"read": {"ids": "{id}"}, "update": {"content": "New text"}}


def seed(server, user):
    """Gives the user one of everything, and returns some ids."""
    mem = server.mem.bind(user=user, **PLACE)
    id = mem.remember(f"The launch code was {SECRET}").id
    mem.update(id, f"The launch code is {SECRET}")
    mem.remember(f"Expired {SECRET}", ttl=0)
    document = mem.docs.write("plan.md", f"# {SECRET}")
    mem.docs.append("plan.md", f"launch code {SECRET}")
    mem.heartbeat.mark_checked("email")
    mem.heartbeat.mark_checked(SECRET)
    sessions.start(mem.store, mem.identity, "s1", title=SECRET)
    with mem.store.write(user) as account:
        agents.describe(account, None, "iris", {"description": SECRET})
    return SimpleNamespace(memory=id, document=document.id)


def rows_of(server, user):
    with server.mem.store.read(user) as account:
        tables = {t: account.sql.run(f"SELECT * FROM {t} WHERE owner = ?", account.owner) for t in TABLES}
    return {table: sorted(map(repr, rows)) for table, rows in tables.items()}


def routes(server):
    found = [
        (method, each) for each in iter_route_contexts(server.app.routes) for method in sorted(each.methods)
    ]
    assert len(found) == len(server.app.state.rules) > 50
    return found


def send(client, method, route, ids, **more):
    """The route's request, aimed at what `seed` made."""
    id = ids.document if "documents" in route.path else ids.memory
    if is_page(route):
        return visit(client, method, route, id)
    own = "s1" if "sessions" in route.path else "iris" if "agents" in route.path else id
    known = VALUES | {"id": own}
    parameters = {each.alias: each.field_info.is_required() for each in get_flat_params(route.dependant)}
    query = {name: value for name, value in (PLACE | more).items() if name in parameters}
    query |= {
        name: known[name] for name, needed in parameters.items() if needed and f"{{{name}" not in route.path
    }
    body = json.loads(json.dumps(SPECIAL.get(route.path)).replace("ID", id))
    if route.body_field:
        fields = getattr(route.body_field.field_info.annotation, "model_fields", {})
        body = {name: known[name] for name, f in fields.items() if f.is_required() and name in known} | (
            body or {}
        )
    path = re.sub(r"\{(\w+)[^}]*\}", lambda name: known.get(name[1], "x"), route.path)
    return client.request(method, path, params=query, json=body, headers={"Accept": "*/*"})


def is_page(route):
    return route.path.split("/")[1] in ("", "ui")


def visit(client, method, route, id):
    """A page takes the key in a cookie, and a form that is signed with it."""
    key = client.headers.get("Authorization", "").removeprefix("Bearer ")
    form = {"id": id, "q": "launch code", "prompt": "the launch code", "in": "shop", "content": "New text"}
    form |= {"tier": "cold", "version": 1, "token": hmac.new(key.encode(), b"form", "sha256").hexdigest()}
    sent = {"params" if method == "GET" else "data": form}
    path = re.sub(r"\{.*?\}", id, route.path)
    return client.request(method, path, headers={"Cookie": f"{COOKIE}={key}"}, **sent)


def use(client, tool, ids, **place):
    given = {name: (VALUES | {"id": ids.memory})[name] for name in TOOLS[tool].parameters.get("required", ())}
    given |= {name: value.format(id=ids.memory) for name, value in TOOL_ARGUMENTS.get(tool, {}).items()}
    return call_tool(client, tool, given, **PLACE | place)


def test_the_requests_work_for_their_owner(path):
    """Otherwise the tests below would pass on requests that are merely malformed."""
    with serving(path) as server:
        client, revealing = server.http(), set()
        for n, (method, route) in enumerate(routes(server)):
            client.headers["Authorization"] = f"Bearer {server.key(f'user {n}')}"
            reply = send(client, method, route, seed(server, f"user {n}"))
            assert reply.is_success or is_page(route), (
                f"{method} {route.path} needs VALUES or SPECIAL: {reply.text}"
            )
            revealing |= {route.path} if SECRET in reply.text else set()
        assert len(revealing) >= 25
        assert revealing >= {"/api/search", "/v1/memories", "/api/sync/pull", "/ui/memories/{id}"}
        for tool in TOOLS:
            client.headers["Authorization"] = f"Bearer {server.key(tool)}"
            assert not use(client, tool, seed(server, tool))["isError"], tool


@pytest.mark.parametrize("view", [{}, {"everything": True}])
def test_a_second_user_gets_nothing(server, view):
    ids = seed(server, "ada")
    before, bob = rows_of(server, "ada"), server.http(server.key("bob"))
    assert len([rows for rows in before.values() if rows]) >= 8
    for method, route in routes(server):
        reply = send(bob, method, route, ids, **view)
        server.mem.bind(user="bob").resume()
        assert reply.status_code < 500, route.path
        assert SECRET not in reply.text, route.path
        if not (is_page(route) or "sync" in route.path):  # which repeat the id that they were given
            assert not (reply.is_success and ids.memory[:8] in reply.text), route.path
    for tool in TOOLS:
        assert SECRET not in str(use(bob, tool, ids, **view)), tool
    assert rows_of(server, "ada") == before


@pytest.mark.parametrize("tie", [{"agent": "max"}, {"namespace": "work"}])
def test_a_restricted_key_gets_nothing_from_elsewhere(server, tie):
    ids = seed(server, "ada")
    owner = server.mem.bind(user="ada", **PLACE)
    before = owner.history(ids.memory), owner.docs.history("plan.md"), owner.heartbeat.status()
    client = server.http(server.key("ada", **tie))
    for asked in (tie, {"agent": "iris", "namespace": "default"}, tie | {"everything": True}):
        for method, route in routes(server):
            reply = send(client, method, route, ids, **asked)
            assert reply.status_code < 500, route.path
            assert SECRET not in reply.text, route.path
    for tool in TOOLS:
        assert SECRET not in str(use(client, tool, ids, **tie)), tool
    assert (owner.history(ids.memory), owner.docs.history("plan.md"), owner.heartbeat.status()) == before
    assert not owner.status().paused


def test_a_read_only_key_changes_nothing(server, monkeypatch):
    ids = seed(server, "ada")
    monkeypatch.setenv("MEMLODE_SESSIONS_IDLE_MINUTES", "0.000001")  # even a session that is due to end
    client = server.http(server.key("ada", read_only=True))
    for first in ("hello", "pull"):  # a hub notes its own name and how far it has been read
        client.post(f"/api/sync/{first}", json={"after": 0}).raise_for_status()
    before = rows_of(server, "ada")
    statuses = {
        (method, route.path): send(client, method, route, ids).status_code for method, route in routes(server)
    }
    assert {statuses["POST", path] for path in ("/api/search", "/api/context", "/v1/memories/search")} == {
        200
    }
    assert {status for (method, _), status in statuses.items() if method in ("PUT", "PATCH", "DELETE")} == {
        403
    }
    for name, tool in TOOLS.items():
        assert use(client, name, ids)["isError"] != tool.read_only
    assert rows_of(server, "ada") == before


@pytest.mark.parametrize("key", [None, "mem_" + "x" * 43])
def test_every_route_but_health_needs_a_key(path, key):
    with serving(path) as server:
        ids, client = seed(server, "ada"), server.http(key)
        for method, route in routes(server):
            reply = send(client, method, route, ids)
            assert reply.status_code == 401 or route.path in PUBLIC, route.path
            assert SECRET not in reply.text
        assert client.get("/no/such/route").status_code == 401
