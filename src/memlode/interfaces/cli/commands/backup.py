from pathlib import Path
from typing import Annotated

import typer

from memlode import NotFound
from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import location, open_store
from memlode.interfaces.cli.options import Json


def command(
    ctx: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="The new file, or a folder to put it in.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Copy the whole store to one file, even while it is in use."""
    from memlode.features.backup import backup

    # Opening would create it, and a mistyped name would then give an empty backup.
    if "://" not in (store := location(ctx)) and not Path(store).expanduser().exists():
        raise NotFound(f"there is no store at {store}")
    with output.progress("Copying") as report:
        written = backup(open_store(ctx, project=False).store, path, overwrite=overwrite, progress=report)
    size = written.stat().st_size
    if as_json:
        output.show_json({"path": str(written), "bytes": size})
    else:
        output.show(f"Backed up to {written} ({size:,} bytes).")
