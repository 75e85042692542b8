"""LangGraph's filters: the test of a value, and the labels that let the database find candidates for it."""

import json
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from memlode.model import values
from memlode.model.errors import InvalidInput

Test = Callable[[Any], bool]

UNLABELLED = "unlabelled"  # marks a value whose fields have no labels, so that only a scan can find it

_MOST_FIELDS = 64
_LONGEST_LABEL = 120
_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_RANGES)


def matcher(fields: Mapping[str, Any]) -> Test:
    """Whether a mapping's fields pass. One that is missing counts as None."""
    tests = [(name, _test(wanted)) for name, wanted in fields.items()]
    return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in tests)


def labels_of(value: Mapping[str, Any]) -> dict[str, bool]:
    """Metadata that names each short text and number at the top of a value."""
    if len(value) > _MOST_FIELDS or not all(isinstance(name, str) for name in value):
        return {UNLABELLED: True}
    return {label: True for name, field in value.items() if (label := _label(name, field))}


def labels_for(fields: Mapping[str, Any]) -> dict[str, bool]:
    """Labels that every labelled value which passes this filter has."""
    equals = {name: v.get("$eq") if isinstance(v, dict) else v for name, v in fields.items()}
    return {label: True for name, field in equals.items() if (label := _label(name, field))}


def _label(name: str, field: object) -> str | None:
    if isinstance(field, bool) or (isinstance(field, float) and field.is_integer()):
        field = int(field)  # True, 1.0 and 1 are equal
    if not isinstance(field, str | int | float):
        return None
    label = json.dumps([name, field[:_LONGEST_LABEL] if isinstance(field, str) else field])
    return label if len(label) <= _LONGEST_LABEL else None


def _test(wanted: Any) -> Test:
    if isinstance(wanted, list | tuple):
        each = list(map(_test, wanted))
        return lambda v: isinstance(v, list) and len(v) == len(each) and all(map(operator.call, each, v))
    if not isinstance(wanted, dict):
        return _operator("$eq", wanted)
    if not any(str(name).startswith("$") for name in wanted):
        return matcher(wanted)
    tests = [_operator(name, operand) for name, operand in wanted.items()]
    return lambda value: all(test(value) for test in tests)


def _operator(name: str, operand: object) -> Test:
    if values.choice("operator", name, _OPERATORS) not in _RANGES:
        return lambda value: (value == operand) == (name == "$eq")
    if (bound := _number(operand)) is None:
        raise InvalidInput(f"{name} compares numbers, not {values.shown(operand)}")
    return lambda value: (number := _number(value)) is not None and _RANGES[name](number, bound)


def _number(value: Any) -> float | None:
    if isinstance(value, int):
        return value  # as a float, a large one would lose its last digits
    with suppress(TypeError, ValueError):
        return float(value)
    return None
