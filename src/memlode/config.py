"""Settings: one TOML file, with environment variables above it.

The top of the file is `Settings`. A feature keeps its own in a table, read with `load(ItsSettings, "table")`.
`enabled` in `[capture]` is overridden by MEMLODE_CAPTURE_ENABLED, and `db` at the top by MEMLODE_DB.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

import platformdirs

from memlode.model.errors import InvalidInput
from memlode.model.identity import DEFAULT
from memlode.model.values import shown

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Section = TypeVar("_Section", bound="DataclassInstance")


@dataclass(frozen=True, slots=True)
class Settings:
    db: str | None = None
    user: str = DEFAULT
    agent: str | None = None
    workspace: str | None = None
    namespace: str = DEFAULT
    embedder: str | None = None
    timezone: str | None = None


def config_file() -> Path:
    named = os.environ.get("MEMLODE_CONFIG")
    return Path(named).expanduser() if named else _in_home(platformdirs.user_config_path) / "config.toml"


def data_folder() -> Path:
    return _in_home(platformdirs.user_data_path)


def _in_home(folder_for: Callable[[str], Path]) -> Path:
    try:
        return folder_for("memlode")
    except RuntimeError as error:
        raise InvalidInput("this account has no home folder: set HOME") from error


def store_location(given: str | os.PathLike[str] | None = None) -> str:
    """The path or URL of the store: the one given, else the configured one, else in the data folder."""
    if given is not None:
        return os.fspath(given)
    return load(Settings).db or str(data_folder() / "memlode.db")


def time_zone(name: str | None) -> ZoneInfo:
    """The zone with this IANA name, or the machine's."""
    try:
        if name:
            return ZoneInfo(name)
        import tzlocal

        return tzlocal.get_localzone()
    except (KeyError, ValueError, OSError) as error:
        which = shown(name or os.environ.get("TZ", "of this machine"))
        raise InvalidInput(f"unknown time zone {which}; set timezone to a name like Europe/Oslo") from error


def load(section: type[_Section], table: str | None = None) -> _Section:
    """A dataclass of settings, each of the type of its default: text (or None), bool, number or tuple."""
    path = config_file()
    written = _read(path, table)
    defaults = {field.name: field.default for field in fields(section)}
    if unknown := written.keys() - defaults.keys():
        raise InvalidInput(
            f"{path}: unknown setting {shown(min(unknown))}; use one of: {', '.join(defaults)}"
        )
    chosen = {}
    for name, default in defaults.items():
        variable = "_".join(filter(None, ("MEMLODE", table, name))).upper()
        if text := os.environ.get(variable):
            chosen[name] = _like(default, _from_text(default, text, variable), variable)
        elif name in written:
            chosen[name] = _like(default, written[name], f"{path}: {name}")
    return section(**chosen)


def _read(path: Path, table: str | None) -> dict[str, Any]:
    try:
        document = _toml(path.read_text(encoding="utf-8-sig"), str(path))
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidInput(f"can't read {path} as UTF-8 text: {error}") from error
    if table is None:
        return {name: value for name, value in document.items() if not isinstance(value, dict)}
    if not isinstance(written := document.get(table, {}), dict):
        raise InvalidInput(f"{path}: {table} must be a table, headed [{table}]")
    return written


def _toml(text: str, source: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{source} is not valid TOML: {error}") from error


def _from_text(default: object, text: str, variable: str) -> object:
    if default is None or isinstance(default, str):
        return text
    if isinstance(default, bool):
        spellings = dict.fromkeys(("1", "true", "yes", "on"), True)
        spellings |= dict.fromkeys(("0", "false", "no", "off"), False)
        return spellings.get(text.lower(), text)
    return _toml(f"value = {text}", variable)["value"]


def _like(default: object, value: object, source: str) -> object:
    if isinstance(default, tuple):
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return tuple(value)
        raise InvalidInput(f'{source} must be a list of text, like ["one", "two"], not {shown(value)}')
    wanted = str if default is None else type(default)
    if type(value) is wanted or (wanted is float and type(value) is int):
        return value
    noun = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}[wanted]
    raise InvalidInput(f"{source} must be {noun}, not {shown(value)}")
