from typing import Annotated

import typer

from memlode.interfaces.cli import memories, output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import All, Json

OPTIONS = [memories.filters]


def command(
    ctx: typer.Context,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="From 1 to 1,000.")] = 50,
    cursor: Annotated[str | None, typer.Option(metavar="TEXT", help="Go on from an earlier page.")] = None,
    everything: All = False,
    as_json: Json = False,
) -> None:
    """List memories, newest first."""
    mem = open_store(ctx, everything=everything)
    page = mem.list(limit=limit, cursor=cursor, **memories.keywords(ctx, memories.filters))
    if as_json:
        output.show_json([memory.to_dict() for memory in page])
    elif page:
        rows = [
            (
                memory.short_id,
                memories.when(memory.at, mem.store.zone),
                memory.type,
                memories.place(memory) if everything else memory.scope,
                memories.said(memory, memory.content),
            )
            for memory in page
        ]
        output.show_table(("id", "when", "type", "where", "memory"), rows)
    else:
        output.tell("No memories." if everything else "No memories here. --all looks everywhere.")
    if page.next_cursor:
        output.tell(f"There are more: --cursor {page.next_cursor}")
