import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import memlode
from memlode.interfaces.mcp import build_server
from memlode.tools import Tools

SERVER = [sys.executable, "-m", "memlode", "mcp"]
WRITER = """
import memlode, sys
with memlode.open(sys.argv[1], embedder=None) as mem:
    for number in range(200):
        mem.remember(f"note {number} of writer{sys.argv[2]} batch{sys.argv[2]}x{number // 50}")
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def client(url, *arguments, cwd=None, mode="legacy", **variables):
    environment = {"MEMLODE_DB": url, "HF_HOME": os.environ["HF_HOME"]} | variables
    server = StdioServerParameters(
        command=SERVER[0], args=[*SERVER[1:], *arguments], env=environment, cwd=cwd
    )
    return Client(server, mode=mode)


async def said(session, name, *, is_error=False, **arguments):
    result = await session.call_tool(name, arguments)
    [content] = result.content
    assert (result.is_error, result.structured_content) == (is_error, None), content.text
    return content.text


@contextmanager
def started(url, **variables):
    """A server's process, and a function that sends it a request and returns the result."""
    environment = os.environ | {"MEMLODE_DB": url} | variables
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(SERVER, **pipes, text=True, env=environment, start_new_session=True) as process:

        def ask(method, **params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"]

        try:
            yield process, ask
        finally:
            process.kill()


def assert_ends_with_its_input(process):
    process.stdin.close()
    assert process.wait(20) == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.mark.parametrize(("mode", "era"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_sdks_client_uses_every_tool(url, tmp_path, mode, era):
    async def talk():
        async with client(url, "--host", "codex", cwd=tmp_path, mode=mode) as session:
            assert session.protocol_version == era
            assert "rival" in session.instructions
            assert len(session.instructions) < 2_000
            tools = (await session.list_tools()).tools
            listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
            assert len(tools) == 7
            assert len(json.dumps(listed)) <= 5_000
            hints = {tool["name"]: tool["annotations"] for tool in listed}
            assert all(len(each) == 4 and not each["openWorldHint"] for each in hints.values())
            assert [name for name in hints if hints[name]["readOnlyHint"]] == [
                "search",
                "read",
                "list_documents",
            ]
            assert hints["forget"]["destructiveHint"]

            id = (await said(session, "remember", content="Releases are deployed by Argo"))[7:15]
            assert id in await said(session, "search", query="how do we ship software?")
            await said(session, "update", id=id, content="Releases are deployed by Flux")
            assert "Flux" in await said(session, "read", ids=[id])
            await said(session, "write_document", path="plan.md", content="# Plan")
            assert "plan.md" in await said(session, "list_documents")
            assert "scope?" in await said(session, "remember", is_error=True, content="x", scop="global")
            assert "owner" in await said(
                session, "write_document", is_error=True, path="SOUL.md", content="x"
            )
            await said(session, "forget", id=id)
            await said(session, "remember", content="Kept")

    asyncio.run(talk())
    with memlode.open(url, embedder=None) as mem:
        [kept] = mem.bind(everything=True).list()
    assert (kept.content, kept.source, kept.workspace, kept.agent) == ("Kept", "codex", str(tmp_path), None)


def test_the_project_is_the_hosts_and_the_owner_can_allow_identity_files(url, tmp_path, home):
    (settings := tmp_path / "config.toml").write_text('embedder = "none"\n[mcp]\nidentity_files = true\n')

    async def talk():
        async with client(
            url, cwd=home, CLAUDE_PROJECT_DIR=str(tmp_path), MEMLODE_CONFIG=str(settings)
        ) as session:
            await said(session, "remember", content="Tabs")
            await said(session, "write_document", path="SOUL.md", content="Be brief")

    asyncio.run(talk())
    with memlode.open(url, workspace=str(tmp_path), embedder=None) as mem:
        assert [memory.content for memory in mem.list()] == ["Tabs"]
        assert mem.docs.read("SOUL.md").content == "Be brief"


def test_four_processes_write_while_a_server_holds_the_store(url):
    async def talk():
        async with client(url, MEMLODE_EMBEDDER="none") as session:
            await said(session, "remember", content="The server was here first")
            await said(session, "search", query="server")
            writers = [subprocess.Popen([sys.executable, "-c", WRITER, url, name]) for name in "abcd"]
            assert [writer.wait(120) for writer in writers] == [0] * 4
            batches = [f"batch{name}x{number}" for name in "abcd" for number in range(4)]
            return [await said(session, "search", query=batch, limit=50) for batch in batches]

    found = {line[3:11] for text in asyncio.run(talk()) for line in text.splitlines() if " of writer" in line}
    assert len(found) == 800


def test_nothing_waits_for_a_stalled_download(url, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        stalled = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"}
        with started(url, **stalled, HF_HUB_OFFLINE="0", NO_PROXY="127.0.0.1") as (process, ask):
            assert ask("initialize", **HELLO)["serverInfo"]["name"] == "memlode"
            ask("tools/list")
            hub.settimeout(30)
            download, _ = hub.accept()
            with download:
                download.recv(65_536)
                for content in ("Deploys go through Argo", "Deploys go through Flux"):
                    assert not ask("tools/call", name="remember", arguments={"content": content})["isError"]
                download.setblocking(False)
                with pytest.raises(BlockingIOError):  # the request is still open, so it wasn't waited out
                    download.recv(1)
                assert_ends_with_its_input(process)


def test_working_memory_ends_with_its_own_server(url):
    async def talk(mem):
        async with client(url, MEMLODE_EMBEDDER="none") as staying:
            await said(staying, "remember", content="Halfway through the tests", type="working")
            async with client(url, MEMLODE_EMBEDDER="none") as leaving:
                await said(leaving, "remember", content="Halfway through the docs", type="working")
                await said(leaving, "remember", content="Docs are in Markdown")
                assert len(mem.list()) == 3
            assert [each.content for each in mem.list(type="working")] == ["Halfway through the tests"]
        assert [(each.content, each.session) for each in mem.list()] == [("Docs are in Markdown", None)]

    with memlode.open(url, embedder=None) as mem:
        asyncio.run(talk(mem.bind(everything=True)))


def test_sessions_leave_no_process_behind(url):
    with ExitStack() as stack:
        servers = [stack.enter_context(started(url)) for _ in range(3)]
        for steps, (process, ask) in enumerate(servers):  # closed at once, when greeted, and while loading
            for method, params in [("initialize", HELLO), ("tools/list", {})][:steps]:
                ask(method, **params)
            assert_ends_with_its_input(process)


def test_over_http_each_request_has_its_own_caller(mem):
    @contextmanager
    def caller(request):
        user = request.request.headers["x-user"]
        yield Tools(mem.bind(user=user), read_only=user == "guest")

    server = build_server(caller)
    app = server.streamable_http_app(stateless_http=True)

    async def as_user(user, name, **arguments):
        async with (
            httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers={"x-user": user}) as http,
            Client(streamable_http_client("http://127.0.0.1:8000/mcp", http_client=http)) as session,
        ):
            return len((await session.list_tools()).tools), await said(session, name, **arguments)

    async def talk():
        async with server.session_manager.run():
            await as_user("ada", "remember", content="The vault code is kiwi")
            assert "kiwi" in (await as_user("ada", "search", query="vault"))[1]
            assert await as_user("guest", "search", query="vault") == (3, "No memory matches.")
            assert "read-only" in (await as_user("guest", "remember", is_error=True, content="x"))[1]

    asyncio.run(talk())
