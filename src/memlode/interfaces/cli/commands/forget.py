from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from memlode import InvalidInput
from memlode.interfaces.cli import asking, output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import All, Json, Yes

if TYPE_CHECKING:
    from memlode import Memlode


def command(
    ctx: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The memories to erase.")] = None,
    scope: Annotated[
        str | None, typer.Option(metavar="NAME", help="Erase all of this workspace, session, or global.")
    ] = None,
    yes: Yes = False,
    everything: All = False,
    as_json: Json = False,
) -> None:
    """Erase memories and their history, for good."""
    if bool(ids) == (scope is not None):
        raise InvalidInput("give either the ids to forget, or --scope")
    if scope is not None and everything:
        raise InvalidInput("--scope erases one place, so it doesn't go with --all")
    mem = open_store(ctx, everything=everything)
    if ids:
        # All are looked up first, so that one wrong id erases nothing.
        found = {memory.id for memory in map(mem.get, ids)}
        count = len([mem.forget(id) for id in found])
    else:
        count = _forget_scope(mem, scope, yes=yes)
    if as_json:
        output.show_json({"forgotten": count})
    else:
        output.show(f"Forgot {output.counted(count, 'memory', 'memories')}.")


def _forget_scope(mem: Memlode, scope: Any, *, yes: bool) -> int:
    from memlode.features.maintenance import count_in_scope

    if count := count_in_scope(mem.store, mem.identity, scope):
        where = f"the {scope} {mem.identity.place(scope).anchor or 'scope'}"
        asking.confirm(f"Erase {output.counted(count, 'memory', 'memories')} in {where}, for good?", yes=yes)
    return mem.forget_all(scope=scope) if count else 0
