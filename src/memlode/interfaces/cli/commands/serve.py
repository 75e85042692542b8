import signal
import sys
from dataclasses import replace
from typing import Annotated, Any

import typer

from memlode import MemlodeError
from memlode.interfaces.cli import opening, output


def command(
    ctx: typer.Context,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where to listen; by default 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="By default 8765; 0 for any free one.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="How many processes.")] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that a proxy in front is reached by.")
    ] = None,
) -> None:
    """Serve the store to a team: a REST API, MCP over HTTP, and MemoryRelay's API."""
    try:
        from memlode.interfaces.server import ServerSettings, serving
    except ModuleNotFoundError as error:
        raise MemlodeError(f"the server needs {error.name}: pip install 'memlode[server]'") from None
    from memlode import config

    typed: dict[str, Any] = {"host": host, "port": port, "workers": workers}
    typed["allowed_hosts"] = tuple(allow_host) if allow_host else None
    settings = replace(
        config.load(ServerSettings, "server"), **{name: v for name, v in typed.items() if v is not None}
    )
    store = {name: value for name, value in opening.given(ctx).items() if name == "embedder"}
    for each in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes the signal on once it has shut down
        signal.signal(each, lambda *_: sys.exit(0))
    serving.serve(
        store | {"url": opening.location(ctx)},
        settings,
        lambda url: output.tell(f"Serving at {url}. Make a key with `memlode keys create USER`."),
    )
