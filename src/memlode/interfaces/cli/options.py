"""Options that mean the same in every command that has them.

A set of options is declared as a function's parameters, put on a command by `add`, and read by `typed`.
"""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer._click import Command, Context, Parameter
from typer.core import TyperGroup
from typer.main import get_command

Declaration = Callable[..., None]

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
All = Annotated[
    bool, typer.Option("--all", help="See all of your memories: of every workspace, session and agent.")
]
Id = Annotated[str, typer.Argument(metavar="ID", help="A memory's id, or its first four or more digits.")]
KeepSecrets = Annotated[bool, typer.Option("--keep-secrets", help="Don't redact credentials.")]
Now = Annotated[
    str | None, typer.Option(metavar="TIME", help='The moment that "last week" and the like count from.')
]


def common(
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
    """Every command takes these, before or after its name."""


def add(command: Command, declaration: Declaration) -> None:
    """Put a set of options on a command and its subcommands, but for those that it declares itself."""

    def note(ctx: Context, option: Parameter, value: object) -> None:
        if value not in (None, (), []):
            ctx.meta.setdefault(declaration.__name__, {})[option.name] = value

    holder = typer.Typer(add_completion=False)
    holder.command()(declaration)
    own = {flag for parameter in command.params for flag in parameter.opts}
    for option in get_command(holder).params:
        if own.isdisjoint(option.opts):
            option.expose_value, option.callback = False, note
            command.params.append(option)
    for subcommand in command.commands.values() if isinstance(command, TyperGroup) else ():
        add(subcommand, declaration)


def typed(ctx: typer.Context, declaration: Declaration) -> dict[str, Any]:
    """Those of the set's options that were given, by name."""
    return dict(ctx.meta.get(declaration.__name__, {}))
