from typing import Annotated

import typer

from memlode.interfaces.cli import asking, output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import Json, Yes

app = typer.Typer()


@app.callback(invoke_without_command=True)
def show(ctx: typer.Context, as_json: Json = False) -> None:
    """Show the current workspace and the known ones, or merge two."""
    from memlode.features.projects import workspaces

    if ctx.invoked_subcommand:
        return
    mem = open_store(ctx)
    current, known = str(mem.identity.workspace), workspaces(mem.store, mem.identity.user)
    if as_json:
        output.show_json({"current": current, "workspaces": known})
    else:
        rows = [("*" * (name == current), size, name) for name, size in ({current: 0} | known).items()]
        output.show_table(("", "memories", "workspace"), rows)


@app.command()
def merge(
    ctx: typer.Context,
    source: Annotated[str, typer.Argument(help="The workspace to empty, as `memlode workspace` lists it.")],
    target: Annotated[str | None, typer.Argument(help="The one to fill; by default the current one.")] = None,
    yes: Yes = False,
) -> None:
    """Move all of one workspace's memories into another."""
    from memlode.features import projects

    mem = open_store(ctx)
    target = str(mem.identity.workspace) if target is None else target
    size = projects.check_merge(mem.store, mem.identity.user, source, target)
    asking.confirm(f"Move {output.counted(size, 'memory', 'memories')} from {source} to {target}?", yes=yes)
    with output.progress("Merging") as report:
        merged = projects.merge_workspaces(mem.store, mem.identity.user, source, target, progress=report)
    output.show(f"Moved {output.counted(merged.moved, 'memory', 'memories')} to {target}.")
    for memory in merged.joined:
        output.tell(f"Both had {memory.key!r}. The older text is in `memlode history {memory.short_id}`.")
