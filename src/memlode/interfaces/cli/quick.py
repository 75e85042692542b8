"""Keeps pydantic out of a command's start.

Typer imports it to convert any parameter, even one that was left out, and that takes about a quarter
of a whole search. Values that need no converting go round it; every other is still Typer's to judge.
"""

from dataclasses import dataclass
from typing import Any

from typer._click import Command, Context
from typer._coercion import RuntimeParam, build_runtime_param
from typer.core import TyperGroup, _TyperParameter

_CONSTRAINTS = ("parser", "min_length", "max_length", "pattern")


@dataclass(frozen=True)
class _Quick(RuntimeParam):
    def _coerce_value(self, value: Any, param: _TyperParameter, ctx: Context) -> Any:
        wanted = param.type_descriptor.validation_annotation
        info = self.parameter_info
        if not info.has_number_range and all(getattr(info, name) is None for name in _CONSTRAINTS):
            if wanted in (str, int, float) and type(value) is wanted:
                return value
            if wanted is int and isinstance(value, str) and value.isdecimal() and len(value) < 20:
                return int(value)
            if wanted == list[str]:
                return list(value)
        return build_runtime_param(param.type_descriptor).coerce(value, param, ctx)


def quicken(command: Command) -> None:
    for param in command.get_params(Context(command)):  # which has --help, too
        if isinstance(param, _TyperParameter):
            described = param.type_descriptor
            param._runtime_param = _Quick(described.parameter_info, described.annotation)
    for subcommand in command.commands.values() if isinstance(command, TyperGroup) else ():
        quicken(subcommand)
