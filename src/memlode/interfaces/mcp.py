"""The tools, served over the Model Context Protocol."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anyio import to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from memlode import MemlodeError, __version__, config
from memlode.client import Memlode
from memlode.features import sessions
from memlode.features.projects import enter_project
from memlode.interfaces.hooks.hosts import HOSTS
from memlode.tools import INSTRUCTIONS, TOOLS, Result, Tool, Tools
from memlode.tools.loading import model_loaded

Request = ServerRequestContext[Any, Any]
Caller = Callable[[Request], AbstractContextManager[Tools]]

# Claude Code hides other tools until the model searches for them.
_ALWAYS_SHOWN = ("remember", "search")


@dataclass(frozen=True, slots=True)
class McpSettings:
    identity_files: bool = False  # may the tools change those, and HEARTBEAT.md?
    read_only: bool = False


def build_server(caller: Caller) -> Server[Any]:
    """A server for any transport. `caller` runs on a worker thread, and yields a request's own tools."""

    def listing(request: Request) -> list[types.Tool]:
        with caller(request) as tools:
            return [_described(tool) for tool in tools]

    def result(request: Request, call: types.CallToolRequestParams) -> Result:
        with caller(request) as tools:
            return tools.call(call.name, call.arguments)

    async def list_tools(request: Request, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await to_thread.run_sync(listing, request))

    async def call_tool(request: Request, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, is_error = await to_thread.run_sync(result, request, call)
        except MemlodeError as error:  # in finding the caller
            text, is_error = str(error), True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)

    return Server(
        "memlode",
        version=__version__,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: TOOLS[name].parameters if name in TOOLS else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


@contextmanager
def local_caller(mem: Memlode, *, host: str | None = None, read_only: bool = False) -> Iterator[Caller]:
    """The one user of a server that a host has started.

    A host doesn't tell its servers which conversation it is in, so working memory ends with the block.
    """
    settings, folder = config.load(McpSettings, "mcp"), _project(host)
    session = f"mcp-{uuid.uuid4()}"

    @contextmanager
    def caller(_: Request) -> Iterator[Tools]:
        model_loaded(mem)  # starts on it, now that the handshake is over
        yield Tools(
            enter_project(mem, folder),  # each time, as the project may gain a remote
            read_only=read_only or settings.read_only,
            identity_files=settings.identity_files,
            source=host or "mcp",
            scratch_session=session,
        )

    yield caller
    sessions.end_if_working(mem.store, mem.identity, session)


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until standard input closes."""
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _project(host: str | None) -> Path:
    """The folder that the host says it is working in, or else the current one."""
    row = HOSTS.get(host or "claude-code")
    named = os.environ.get(row.project_variable or "") if row else None
    return Path(named) if named and Path(named).is_dir() else Path.cwd()


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            destructive_hint=tool.effect == "changes",
            idempotent_hint=tool.idempotent,
            open_world_hint=False,
        ),
        _meta={"anthropic/alwaysLoad": True} if tool.name in _ALWAYS_SHOWN else None,
    )
