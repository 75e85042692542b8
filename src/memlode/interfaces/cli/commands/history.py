from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

import typer

from memlode.interfaces.cli import memories, output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import All, Id, Json

if TYPE_CHECKING:
    from memlode import Memory


def command(
    ctx: typer.Context,
    id: Id,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", metavar="N", help="Only the latest N.")
    ] = None,
    everything: All = False,
    as_json: Json = False,
) -> None:
    """Show a memory's versions, oldest first."""
    mem = open_store(ctx, everything=everything)
    versions = mem.history(id, limit=limit)
    if as_json:
        output.show_json([version.to_dict() for version in versions])
        return
    changed = ["", *(_changed(before, after) for before, after in pairwise(versions))]
    rows = [
        (version.version, memories.when(version.updated_at, mem.store.zone), names, version.content)
        for version, names in zip(versions, changed, strict=True)
    ]
    output.show_table(("version", "written", "changed", "memory"), rows)


def _changed(before: Memory, after: Memory) -> str:
    old = before.to_dict()
    new = after.to_dict() | {name: old[name] for name in ("version", "updated_at")}
    return ", ".join(name for name in new if new[name] != old[name])
