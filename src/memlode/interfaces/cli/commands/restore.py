from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from memlode.interfaces.cli import asking, output
from memlode.interfaces.cli.opening import location
from memlode.interfaces.cli.options import Json, Yes


def command(
    ctx: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file that `memlode backup` made.")],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Replace the whole store with a backup."""
    from memlode.features.backup import restore

    store = location(ctx)

    def ask(count: int) -> None:
        held = output.counted(count, "memory", "memories")
        asking.confirm(f"Replace everything in {store} with the backup's {held}?", yes=yes)

    restored = restore(store, path, confirm=ask)
    if as_json:
        output.show_json(asdict(restored))
    else:
        output.show(f"Restored {output.counted(restored.memories, 'memory', 'memories')}.")
    if restored.left_out:
        output.tell(f"Left out {restored.left_out:,} captured or imported, and since forgotten.")
    if restored.damaged:
        output.tell(f"The damaged store is kept as {restored.damaged}. Restart programs that had it open.")
