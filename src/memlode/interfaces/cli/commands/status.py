from collections.abc import Mapping
from datetime import datetime
from typing import Any

import typer

from memlode.interfaces.cli import memories, output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import All, Json


def command(ctx: typer.Context, everything: All = False, as_json: Json = False) -> None:
    """Show what the store holds, and the work that waits."""
    mem = open_store(ctx, everything=everything)
    status: dict[str, Any] = {
        "user": mem.identity.user,
        "workspace": mem.identity.workspace,
        **mem.status().to_dict(),
    }
    if as_json:
        output.show_json(status)
        return
    documents = status.pop("documents")
    for name, value in (status.get("sync") or {}).items():
        if value and name.startswith("last_"):
            status["sync"][name] = memories.when(datetime.fromisoformat(value), mem.store.zone)
    names = {"pending": "pending vectors"}
    output.show_fields({names.get(n, n.replace("_", " ")): _readable(v) for n, v in status.items()})
    if documents:
        output.show("")
        rows = [(each["scope"], each["chunks"], each["embedded"], each["path"]) for each in documents]
        output.show_table(("scope", "chunks", "embedded", "document"), rows)


def _readable(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return [f"{name} {_readable(each)}" for name, each in value.items() if each is not None]
    return f"{value:,}" if isinstance(value, int) else value
