"""Lets an argument start with a dash, as markdown bullets and negative numbers do."""

import re
from functools import partial

from typer._click import Command, Context
from typer._click.parser import _OptionParser, _ParsingState
from typer.core import TyperGroup

# What could be an option, with or without its value. If the command has no such option, that is an error.
_OPTION = re.compile(r"-+[^\W\d]\S*|--[^\W\d][\w-]*(?:=.*| \S*)", re.DOTALL)


class _Parser(_OptionParser):
    def _process_opts(self, arg: str, state: _ParsingState) -> None:
        if _OPTION.fullmatch(arg):
            super()._process_opts(arg, state)
        else:
            state.largs.append(arg)


def allow_dashed_text(command: Command) -> None:
    if isinstance(command, TyperGroup):
        for subcommand in command.commands.values():
            allow_dashed_text(subcommand)
    else:
        command.make_parser = partial(_parser, command)  # type: ignore[method-assign]


def _parser(command: Command, ctx: Context) -> _OptionParser:
    parser = _Parser(ctx)
    for parameter in command.get_params(ctx):
        parameter.add_to_parser(parser, ctx)
    return parser
