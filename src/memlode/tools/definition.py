"""A tool's JSON schema, read from its function's signature, and the check of arguments against it."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from memlode.model import values
from memlode.model.errors import InvalidInput

Effect = Literal["reads", "adds", "changes"]

# For each JSON type: what Python has for it, and what a message calls it.
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text"),
    "integer": ((int,), "a whole number"),
    "number": ((float, int), "a number"),
    "boolean": ((bool,), "true or false"),
    "array": ((list, tuple), 'a list of text, like ["one", "two"]'),
}
_JSON_TYPES = {types[0]: name for name, (types, _) in _TYPES.items()}


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    """What a model is told of a tool. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]
    effect: Effect
    idempotent: bool

    @classmethod
    def of(cls, method: Callable[..., str], effect: Effect, *, idempotent: bool) -> Self:
        _, *parameters = inspect.signature(method).parameters.values()
        schema = {
            "type": "object",
            "properties": {each.name: _schema(each.annotation) for each in parameters},
            "additionalProperties": False,
        }
        if required := [each.name for each in parameters if each.default is each.empty]:
            schema["required"] = required
        description = " ".join((method.__doc__ or "").split())
        return cls(
            name=method.__name__,
            description=description,
            parameters=schema,
            effect=effect,
            idempotent=idempotent,
        )

    @property
    def read_only(self) -> bool:
        return self.effect == "reads"

    def checked(self, arguments: object) -> dict[str, Any]:
        """The arguments as the function takes them. Null is the same as leaving one out."""
        given = _decoded(arguments or {})
        if not isinstance(given, Mapping):
            raise InvalidInput(f"the arguments must be a JSON object; {self._usage()}")
        known = self.parameters["properties"]
        if unknown := [str(name) for name in given if name not in known]:
            guess = "".join(
                f" (did you mean {name}?)" for name in get_close_matches(unknown[0][:60], known, 1)
            )
            raise InvalidInput(f"unknown argument {values.shown(unknown[0])}{guess}; {self._usage()}")
        if missing := [name for name in self.parameters.get("required", ()) if given.get(name) is None]:
            raise InvalidInput(f"{missing[0]} is missing; {self._usage()}")
        return {name: _conformed(name, v, known[name]) for name, v in given.items() if v is not None}

    def _usage(self) -> str:
        required = self.parameters.get("required", ())
        names = (f"{name} (required)" if name in required else name for name in self.parameters["properties"])
        return f"{self.name} takes: {', '.join(names)}"


def _schema(hint: Any) -> dict[str, Any]:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _schema(parts[0]) | {"description": parts[1]}
    if origin in (Union, UnionType):
        [present] = set(parts) - {NoneType}
        return _schema(present)
    if origin is Literal:
        return {"type": "string", "enum": list(parts)}
    if origin is list:
        return {"type": "array", "items": _schema(parts[0])}
    return {"type": _JSON_TYPES[hint]}


def _conformed(name: str, value: object, schema: Mapping[str, Any]) -> object:
    """The value, forgiving the slips that have one meaning: "5" for 5, or one text for a list of one."""
    wanted = schema["type"]
    types, noun = _TYPES[wanted]
    meant = value if wanted == "string" else _decoded(value)
    if wanted == "array" and isinstance(value, str) and not isinstance(meant, list):
        meant = [value]
    if wanted == "integer" and isinstance(meant, float) and meant.is_integer():
        meant = int(meant)
    if type(meant) not in types:
        raise InvalidInput(f"{name} must be {noun}, not {values.shown(value)}")
    if wanted == "array":
        return list(values.names(name, meant))
    return values.choice(name, meant, schema["enum"]) if "enum" in schema else meant


def _decoded(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
