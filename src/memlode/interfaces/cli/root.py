"""The root command: it finds the others, gives each the common options, and reports their errors."""

import pkgutil
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import Annotated, Any

import typer
from typer._click import Command, Context
from typer._click.exceptions import NoArgsIsHelpError, UsageError
from typer.core import TyperGroup
from typer.main import get_command, get_group

from memlode import MemlodeError, __version__
from memlode.interfaces.cli import commands, options, output
from memlode.interfaces.cli.dashes import allow_dashed_text
from memlode.interfaces.cli.quick import quicken


class Root(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        options.add(self, options.common)

    def list_commands(self, ctx: Context) -> list[str]:
        return sorted(_modules())

    def get_command(self, ctx: Context, cmd_name: str) -> Command | None:
        if cmd_name not in self.commands and (module := _modules().get(cmd_name)):
            self.commands[cmd_name] = _load(cmd_name, module)
        return self.commands.get(cmd_name)

    def resolve_command(self, ctx: Context, args: list[str]) -> tuple[str | None, Command | None, list[str]]:
        if not self.get_command(ctx, args[0]) and not ctx.resilient_parsing:
            for close in get_close_matches(args[0], _modules(), n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close!r}?")
        return super().resolve_command(ctx, args)

    def main(self, *args: Any, **settings: Any) -> Any:
        """The one place where an error becomes a line on stderr and an exit status."""
        quicken(self)  # here, as Typer adds its own options after __init__
        settings["standalone_mode"] = False
        try:
            sys.exit(super().main(*args, **settings))
        except NoArgsIsHelpError as error:
            error.show()
            sys.exit(error.exit_code)
        except UsageError as error:
            path = error.ctx.command_path if error.ctx else "memlode"
            message, status = f"{error.format_message()} (see `{path} --help`)", error.exit_code
        except typer.TyperException as error:
            message, status = error.format_message(), error.exit_code
        except typer.Abort:
            message, status = "stopped; nothing was changed", 1
        except (MemlodeError, OSError) as error:
            message, status = str(error), 1
        output.tell(f"memlode: {message}")
        sys.exit(status)


def _modules() -> dict[str, str]:
    """Each command's name, and its module's."""
    found = (module.name for module in pkgutil.iter_modules(commands.__path__))
    return {name.rstrip("_").replace("_", "-"): name for name in found if not name.startswith("_")}


def _load(name: str, module_name: str) -> Command:
    module = import_module(f"{commands.__name__}.{module_name}")
    holder = typer.Typer(add_completion=False, rich_markup_mode=None)
    if hasattr(module, "app"):
        holder.add_typer(module.app, name=name)
        command = get_group(holder).commands[name]
    else:
        holder.command(name, **getattr(module, "SETTINGS", {}))(module.command)
        command = get_command(holder)
    for declaration in (*getattr(module, "OPTIONS", ()), options.common):
        options.add(command, declaration)
    allow_dashed_text(command)
    quicken(command)
    return command


def _show_version(asked: bool) -> None:
    if asked:
        output.show(f"memlode {__version__}")
        raise typer.Exit


app = typer.Typer(cls=Root, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback()
def _memlode(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Long-term memory for AI agents."""
