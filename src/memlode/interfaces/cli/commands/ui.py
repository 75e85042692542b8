import signal
import sys
from typing import Annotated

import typer

from memlode import MemlodeError
from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import open_store


def command(
    ctx: typer.Context,
    port: Annotated[int, typer.Option(metavar="N", help="By default, any free one.")] = 0,
    browser: Annotated[
        bool | None,
        typer.Option("--browser/--no-browser", help="Open the page; by default, when run in a terminal."),
    ] = None,
) -> None:
    """See and correct what is remembered, in a web page that only you can open."""
    try:
        from memlode.interfaces.web import local
    except ModuleNotFoundError as error:
        raise MemlodeError(f"the web page needs {error.name}: pip install 'memlode[server]'") from None

    def ready(link: str) -> None:
        output.show(link)
        output.tell("Keep the link to yourself. It works until you stop this command, with Ctrl+C.")

    mem = open_store(ctx)
    mem.start_sync()  # so that corrections reach the hub, if the user has logged in to one
    for each in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes the signal on once it has shut down
        signal.signal(each, lambda *_: sys.exit(0))
    local.serve(mem, port, ready, browser=sys.stdout.isatty() if browser is None else browser)
