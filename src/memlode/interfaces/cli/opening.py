"""Opening the store as the common options and the settings say."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import memlode
from memlode.interfaces.cli import options, output

if TYPE_CHECKING:
    from memlode import Memlode


def given(ctx: typer.Context) -> dict[str, Any]:
    """The common options that were typed, by name."""
    return options.typed(ctx, options.common)


def location(ctx: typer.Context) -> str:
    """The store's path or URL, without opening it."""
    from memlode import config

    return config.store_location(given(ctx).get("db"))


def open_store(
    ctx: typer.Context, *, everything: bool = False, project: bool = True, background: bool = False
) -> Memlode:
    """The store as the caller sees it, open until the command ends.

    Unless a workspace is named it is the current folder's project; with `project=False` there is none.
    """
    from memlode.features.projects import enter_project

    chosen = given(ctx)
    mem: Memlode = ctx.with_resource(memlode.open(chosen.pop("db", None), **chosen, background=background))
    if project:
        with output.progress("Moving this project's memories to its new name") as report:
            mem = enter_project(mem, Path.cwd(), progress=report)
    return mem.bind(everything=everything)


def embed_backlog(mem: Memlode) -> None:
    """Before a search: a command has no later in which to embed, so it waits for any backlog."""
    try:
        with output.progress("Embedding") as report:
            mem.flush(progress=report)
    except (memlode.EmbeddingError, memlode.StoreError) as error:
        mem.store.model.report(error)
