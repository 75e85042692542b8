import typer

from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import open_store


def command(ctx: typer.Context) -> None:
    """Start saving again after a pause."""
    open_store(ctx, project=False).resume()
    output.show("Saving again.")
