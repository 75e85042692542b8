"""Opening the store as the options and settings say. Every command takes these options, before or after its name."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer._click import Command, Context, Parameter
from typer.core import TyperGroup
from typer.main import get_command

import memlode

if TYPE_CHECKING:
    from memlode import Memlode

_GIVEN = "memlode.given"


def _common_options(
    db: Annotated[str | None, typer.Option(metavar="PATH", help="The store: a file or a URL.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Act as this user.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Act as this agent.")] = None,
    workspace: Annotated[
        str | None, typer.Option(metavar="NAME", help="Act in this workspace, not the current project's.")
    ] = None,
    session: Annotated[str | None, typer.Option(metavar="NAME", help="Act in this session.")] = None,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Act in this namespace.")] = None,
    embedder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The embedding model, or none for keywords only.")
    ] = None,
) -> None:
    """Declares the options, which `add_common_options` copies to each command."""


def add_common_options(command: Command) -> None:
    """Add them to a command and its subcommands, but for those that it declares itself."""
    holder = typer.Typer(add_completion=False)
    holder.command()(_common_options)
    own = {flag for parameter in command.params for flag in parameter.opts}
    for option in get_command(holder).params:
        if own.isdisjoint(option.opts):
            option.expose_value, option.callback = False, _note
            command.params.append(option)
    for subcommand in command.commands.values() if isinstance(command, TyperGroup) else ():
        add_common_options(subcommand)


def _note(ctx: Context, option: Parameter, value: str | None) -> None:
    if value is not None:
        ctx.meta.setdefault(_GIVEN, {})[option.name] = value


def given(ctx: typer.Context) -> dict[str, str]:
    """The common options that were typed, by name."""
    return dict(ctx.meta.get(_GIVEN, {}))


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

    options: dict[str, Any] = given(ctx)
    mem = ctx.with_resource(memlode.open(options.pop("db", None), **options, background=background))
    if project:
        mem = enter_project(mem, Path.cwd())
    return mem.bind(everything=everything)
