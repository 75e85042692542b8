"""MCP over streamable HTTP. It keeps no sessions, so any worker of any server can take any request."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from memlode.interfaces import mcp
from memlode.interfaces.server.access import Caller, CallersKey, Shared, reads
from memlode.interfaces.server.replies import STORE_TROUBLE, log
from memlode.interfaces.server.settings import MEGABYTE
from memlode.tools import Result, Tools


class _ServedTools(Tools):
    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        result = super().call(name, arguments)
        if result.is_error and self.mem.store.database.location in result.text:
            log.error("%s", result.text)
            return Result(STORE_TROUBLE, is_error=True)
        return result


class _HandedOver(Response):
    """In place of a reply, lets the SDK read the request and answer it."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["app"].state.mcp.handle_request(scope, receive, send)


@contextmanager
def _tools(request: mcp.Request) -> Iterator[Tools]:
    assert isinstance(request.request, Request)
    yield request.request.state.tools


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # The gate has checked Host and Origin, as for every route.
    app.state.mcp = StreamableHTTPSessionManager(
        mcp.build_server(_tools),
        stateless=True,
        json_response=True,
        max_request_body_size=app.state.service.settings.max_body_mb * MEGABYTE,
    )
    async with app.state.mcp.run():
        yield


router = APIRouter(lifespan=_lifespan)


@router.post("/mcp", include_in_schema=False)
@reads  # a read-only key is given only the tools that read
async def serve(request: Request, service: Shared, key: CallersKey, mem: Caller) -> Response:
    request.state.tools = _ServedTools(
        mem, read_only=key.read_only, identity_files=service.settings.identity_files, source="mcp"
    )
    return _HandedOver()
