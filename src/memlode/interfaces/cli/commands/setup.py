from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from memlode import EmbeddingError
from memlode.interfaces.cli import asking, output
from memlode.interfaces.cli.opening import given, open_store
from memlode.interfaces.cli.options import Yes

if TYPE_CHECKING:
    from memlode import Memlode


def command(
    ctx: typer.Context,
    host: Annotated[
        str, typer.Argument(metavar="HOST", help="claude-code, codex, gemini, cursor or claude-desktop.")
    ],
    remove: Annotated[bool, typer.Option("--remove", help="Take Memlode out. Your memories stay.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    yes: Yes = False,
) -> None:
    """Give an agent memory: register the MCP server and hooks, and fetch the model."""
    from memlode.interfaces import setup

    target = setup.find_target(host)
    variables = {} if remove else setup.carried_variables(given(ctx))
    changes = setup.plan(target, variables, remove=remove)
    for change in changes:
        output.show(f"{'Create' if change.before is None else 'Edit'} {change.path}")
        for step in change.steps:
            output.show(f"  {step}")
    if not changes:
        output.show(f"Memlode is {'not' if remove else 'already'} set up in {target.title}.")
    if dry_run:
        return output.show("Dry run: nothing was changed.")
    if changes:
        asking.confirm("Go ahead?", yes=yes or not sys.stdin.isatty())
    mem = None if remove else open_store(ctx, project=False)  # first, so that a wrong store isn't registered
    # Planned again, as a running host may have saved its settings while we waited for an answer.
    setup.apply(setup.plan(target, variables, remove=remove))
    if mem:
        _fetch_model(mem)
    if changes:
        last = "Your memories are untouched." if remove else target.advice
        output.show(f"Done: restart {target.title}. {last}".rstrip())
    return None


def _fetch_model(mem: Memlode) -> None:
    from memlode.features.maintenance import try_model

    try:
        if mem.store.model.enabled:
            name, _ = try_model(mem.store, ["Does the model work?"])
            output.show(f"The model {name} is ready.")
    except EmbeddingError as error:
        output.tell(f"memlode: {error}. Until you run this again, recall may go by keywords only.")
