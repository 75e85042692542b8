import typer

from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import open_store


def command(ctx: typer.Context) -> None:
    """Stop all saving, in every program, until you resume."""
    open_store(ctx, project=False).pause()
    output.show("Paused: nothing is saved until `memlode resume`. Searching and forgetting still work.")
