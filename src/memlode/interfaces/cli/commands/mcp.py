import os
import signal
from typing import Annotated

import typer

from memlode.interfaces.cli.opening import open_store


def command(
    ctx: typer.Context,
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="The program that starts it: new memories' source.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer only the tools that read.")] = False,
) -> None:
    """Serve the memory tools over MCP, on standard input and output."""
    import anyio

    from memlode.interfaces.mcp import build_server, local_caller, serve_stdio

    mem = open_store(ctx, project=False, background=True)
    mem.start_sync()  # it waits until the user has logged in to a hub
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would wait for a line of input
    with local_caller(mem, host=host, read_only=read_only) as caller:
        anyio.run(serve_stdio, build_server(caller))
    ctx.close()
    os._exit(0)  # the store is closed, and a model that is still downloading must not outlive the host
