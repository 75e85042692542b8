"""A host's config file: reading it, editing its settings, and replacing it in one step."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memlode.interfaces.setup.jsonc import JsonText, Keys
from memlode.interfaces.setup.toml import TomlText
from memlode.model.errors import Conflict, InvalidInput

_BOM = "\ufeff"


@dataclass(frozen=True, slots=True)
class Change:
    path: Path
    before: bytes | None
    after: bytes
    steps: tuple[str, ...]  # in words; not a diff, which would show the user's keys on the lines around


class ConfigFile:
    """A file's settings, edited in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps: list[str] = []
        self._before = _read(path)
        form = TomlText if path.suffix == ".toml" else JsonText
        try:
            text = (self._before or b"").decode()
            self._bom = _BOM if text.startswith(_BOM) else ""
            self._newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
            self._form: JsonText | TomlText = form(text.removeprefix(_BOM).replace(self._newline, "\n"))
        except UnicodeDecodeError:
            raise self.refusal("it is not UTF-8 text") from None
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"it is not valid {path.suffix[1:].upper()} ({error})") from None
        self._unedited = self._form.text
        self.get([], dict)

    def get(self, keys: Keys, kind: type = object) -> Any:
        """A setting, which must be of this kind if it is there."""
        if not keys:
            value = self._form.data
        elif isinstance(keys[-1], int):
            value = self.get(keys[:-1], list)[keys[-1]]
        else:
            value = (self.get(keys[:-1], dict) or {}).get(keys[-1])
        if not isinstance(value, kind) and (value is not None or not keys):
            noun = "a list" if kind is list else "an object"
            raise self.refusal(f"{'.'.join(map(str, keys)) or 'its top level'} is not {noun}")
        return value

    def put(self, keys: Keys, value: object) -> None:
        if self.get(keys[:-1]) is None:
            self.put(keys[:-1], {keys[-1]: value})
        elif self.get(keys) != value:
            with self._editing():
                self._form.put(keys, value)

    def append(self, keys: Keys, value: object) -> None:
        if (items := self.get(keys, list)) is None:
            self.put(keys, [value])
        else:
            self._form.put([*keys, len(items)], value)

    def remove(self, keys: Keys) -> None:
        if self.get(keys) is not None:
            with self._editing():
                self._form.remove(keys)

    def has_comments(self, keys: Keys) -> bool:
        return isinstance(self._form, JsonText) and self._form.has_comments(keys)

    def prune(self, keys: Keys) -> None:
        """Remove an object or list if nothing is left in it, not even a comment."""
        if self.get(keys) in ({}, []) and not self.has_comments(keys):
            self.remove(keys)

    def change(self) -> Change | None:
        if self._form.text == self._unedited:
            return None
        real = self.path.resolve()
        folder = next(parent for parent in real.parents if parent.exists())
        if not os.access(folder, os.W_OK) or (real.exists() and not real.stat().st_mode & stat.S_IWUSR):
            raise self.refusal("it is read-only")
        after = self._bom + self._form.text.replace("\n", self._newline)
        return Change(self.path, self._before, after.encode(), tuple(self.steps))

    def refusal(self, cause: str) -> InvalidInput:
        return InvalidInput(f"can't edit {self.path}: {cause}. Nothing was changed")

    @contextmanager
    def _editing(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.refusal(str(error)) from None


def apply(changes: Iterable[Change]) -> None:
    for change in changes:
        real = change.path.resolve()  # so that a link into a dotfiles folder stays a link
        real.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=real.parent, prefix=".memlode-")
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(change.after)
                file.flush()
                os.fsync(handle)
            if _read(real) != change.before:
                raise Conflict(f"{change.path} was changed by another program just now; run this again")
            if change.before is not None:
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
