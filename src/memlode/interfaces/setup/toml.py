"""Editing TOML, keeping its comments. No edit is accepted until the result reads back as was meant."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from memlode.interfaces.setup.jsonc import Keys

_read = partial(tomllib.loads, parse_float=str)  # so that nan equals itself
# The rest of a table, up to its last line that is no comment.
_BODY = r".*(?:(?:\n[ \t]*(?:#.*)?)*\n[ \t]*[^\s#\[].*)*"


class TomlText:
    """Raises ValueError if the text is not TOML, or an edit can't be made. Lines end with a bare newline.

    Adding and cutting are tried on the text first, because tomlkit takes the comments above a table
    for the end of the one before, and can move the keys that follow a dotted key into a new table.
    """

    def __init__(self, text: str) -> None:
        self.text, self.data = text, _read(text)

    def put(self, keys: Keys, value: object) -> None:
        def edit(table: Any) -> None:
            table[keys[-1]] = _inline(value) if isinstance(table, InlineTable) else value

        if isinstance(value, dict):
            nested: Any = value
            for key in reversed(keys):
                nested = {key: nested}
            gap = "" if not self.text else "\n" if self.text.endswith("\n") else "\n\n"
            as_text = self.text + gap + tomlkit.dumps(nested)
        else:
            line = tomlkit.dumps({str(keys[-1]): value}).rstrip()
            table = rf"(?m){_header(keys[:-1])}\]{_BODY}"
            as_text = re.sub(table, lambda found: f"{found[0]}\n{line}", self.text)
        self._edit(keys, edit, as_text)

    def remove(self, keys: Keys) -> None:
        table_or_subtable = rf"(?m)(?:^\n)?{_header(keys)}[].]{_BODY}\n?"
        self._edit(keys, lambda table: table.pop(keys[-1]), re.sub(table_or_subtable, "", self.text))

    def _edit(self, keys: Keys, edit: Callable[[Any], object], as_text: str) -> None:
        def edited(document: Any) -> Any:
            table = document
            for key in keys[:-1]:
                table = table[key]
            edit(table)
            return document

        meant = _filled(edited(deepcopy(self.data)))
        for by_tomlkit in (False, True):
            with suppress(ValueError, TOMLKitError):
                text = tomlkit.dumps(edited(tomlkit.parse(self.text))) if by_tomlkit else as_text
                if _filled(data := _read(text)) == meant:
                    self.text, self.data = text, data
                    return
        raise ValueError(f"{'.'.join(map(str, keys))} can't be changed safely as it is laid out")


def _header(keys: Keys) -> str:
    """A pattern for a table's header, short of its closing bracket."""
    name = r" *\. *".join(rf"""["']?{re.escape(str(key))}["']?""" for key in keys)
    return rf"^[ \t]*\[ *{name} *"


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table


def _filled(value: object) -> object:
    """The settings less their empty tables, as one that was only implied goes with its last subtable."""
    if not isinstance(value, dict):
        return value
    return {key: filled for key, each in value.items() if (filled := _filled(each)) != {}}
