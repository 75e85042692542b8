import sys
from typing import Annotated, Any

import typer

from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import open_store


def command(
    ctx: typer.Context,
    path: Annotated[
        str, typer.Argument(metavar="PATH", help="The new file; by default, standard output.")
    ] = "-",
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="jsonl, to import again, or markdown, to read."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write out all of your memories and documents, of every workspace, with their history."""
    from memlode.features.transfer import export, export_file

    mem = open_store(ctx, project=False)
    options: dict[str, Any] = {"format": format} if format else {}
    if path == "-":
        export(mem.store, mem.identity, sys.stdout.buffer, **options)
        sys.stdout.buffer.flush()
        return
    with output.progress("Exporting") as report:
        count = export_file(mem.store, mem.identity, path, overwrite=overwrite, progress=report, **options)
    output.show(f"Exported {output.counted(count, 'memory', 'memories')} to {path}.")
