from datetime import datetime

import typer

from memlode.interfaces.cli import memories, output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import All, Id, Json


def command(ctx: typer.Context, id: Id, everything: All = False, as_json: Json = False) -> None:
    """Show a memory in full."""
    mem = open_store(ctx, everything=everything)
    memory = mem.get(id)
    fields = memory.to_dict()
    synced = mem.synced_at(memory.id)
    if as_json:
        output.show_json(fields | ({"synced_at": synced.isoformat()} if synced else {}))
        return
    del fields["content"]
    for name in fields:
        if isinstance(moment := getattr(memory, name), datetime):
            fields[name] = memories.when(moment, mem.store.zone)
    if synced or mem.status().sync:
        fields["synced_at"] = memories.when(synced, mem.store.zone) if synced else "not yet"
    output.show_fields(fields)
    output.show(f"\n{memory.content}")
