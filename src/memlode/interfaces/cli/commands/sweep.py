import typer

from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import Json


def command(ctx: typer.Context, as_json: Json = False) -> None:
    """Erase your expired memories."""
    count = open_store(ctx, project=False).sweep()
    if as_json:
        output.show_json({"swept": count})
    else:
        output.show(f"Swept {output.counted(count, 'expired memory', 'expired memories')}.")
