import os

import typer

from memlode.interfaces.cli.opening import given

SETTINGS = {"context_settings": {"ignore_unknown_options": True, "allow_extra_args": True}}


def command(ctx: typer.Context) -> None:
    """Handle an agent's hook event, read from standard input."""
    # `memlode hook` skips the parser, so this runs only when options come before the command.
    from memlode.interfaces.hooks import main

    os.environ.update({f"MEMLODE_{name.upper()}": value for name, value in given(ctx).items()})
    main(ctx.args)
