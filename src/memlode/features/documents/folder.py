"""A folder of markdown files. No link in it is followed, and its hidden files are none of our business."""

import os
import stat
import tempfile
import time
import unicodedata
from pathlib import Path
from typing import NamedTuple

from memlode.model import values
from memlode.model.errors import Conflict, InvalidInput
from memlode.model.fields import MAX_CONTENT

UNSURE = 0  # a stamp that matches no file
LINK = "it is a link, or lies behind one, and links are not followed"

_SUFFIXES = (".md", ".markdown")
_FINE_CLOCK = 20_000_000  # nanoseconds in which a second edit may leave a file's times as they were
_COARSE_CLOCK = 2_000_000_000


class File(NamedTuple):
    text: str
    stamp: int
    mode: int


def is_mirrored(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES) and not any(map(_ignored, path.split("/")))


class Folder:
    """The folder as one look found it. Files are named by their documents' paths."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.stamps: dict[str, int] = {}
        self.problems: dict[str, str] = {}
        self._spellings: dict[str, str] = {}  # macOS and its archives spell accents as separate characters
        folders = [""]
        while folders:
            inside = folders.pop()
            try:
                folders += self._scan(inside)
            except OSError as error:
                if not inside:
                    raise InvalidInput(f"can't read the folder {root}: {error.strerror}") from error
                self.problems[inside] = str(error.strerror)

    def read(self, path: str) -> File | None:
        """The file, or None if there is surely none."""
        location = self._location(path)
        try:
            status = location.stat()
        except FileNotFoundError:
            return None
        if path not in self.stamps or not stat.S_ISREG(status.st_mode):
            raise Conflict("something else has that name")
        if status.st_size > 4 * MAX_CONTENT:
            raise InvalidInput(f"it is over the limit of {MAX_CONTENT:,} characters")
        stamp = _trusted_stamp(status)
        try:
            return File(values.text("it", location.read_bytes().decode(), MAX_CONTENT), stamp, status.st_mode)
        except UnicodeDecodeError as error:
            raise InvalidInput(f"it is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None

    def write(self, path: str, text: str, replacing: File | None) -> None:
        """Write all of the file or none of it. A new one is private to its owner, as the store is."""
        location = self._location(path)
        location.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=location.parent, prefix=".memlode-")
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(handle)
            if replacing:
                draft.chmod(stat.S_IMODE(replacing.mode))
            _require_unchanged(location, replacing)
            draft.replace(location)
        finally:
            draft.unlink(missing_ok=True)

    def remove(self, path: str, file: File) -> None:
        location = self._location(path)
        _require_unchanged(location, file)
        location.unlink()

    def _location(self, path: str) -> Path:
        location = self.root / self._spellings.get(path, path)
        if Path(os.path.realpath(location)) != location or not location.is_relative_to(self.root):
            raise InvalidInput(LINK)
        return location

    def _scan(self, inside: str) -> list[str]:
        folders = []
        with os.scandir(self.root / inside) as entries:
            for entry in entries:
                if _ignored(entry.name):
                    continue
                name, markdown = inside + entry.name, entry.name.lower().endswith(_SUFFIXES)
                if entry.is_symlink():
                    if markdown or Path(entry).is_dir():
                        self.problems[name] = LINK
                elif entry.is_dir():
                    folders.append(f"{name}/")
                elif markdown:
                    self._add(name, entry.stat())
        return folders

    def _add(self, name: str, status: os.stat_result) -> None:
        path = unicodedata.normalize("NFC", name)
        if path in self.stamps:
            self.problems[path] = "two files have this name, with its accents spelled differently"
        self.stamps[path] = _stamp(status)
        if path != name:
            self._spellings[path] = name


def _ignored(name: str) -> bool:
    return name.startswith(".") or name == "node_modules"


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size))


def _trusted_stamp(status: os.stat_result) -> int:
    changed = status.st_ctime_ns if os.name == "posix" else status.st_mtime_ns
    tick = _FINE_CLOCK if changed % 1_000_000_000 else _COARSE_CLOCK
    return UNSURE if abs(time.time_ns() - changed) < tick else _stamp(status)


def _require_unchanged(location: Path, file: File | None) -> None:
    # By its text, since a stamp can miss an edit made just now.
    if (location.read_bytes() if location.exists() else None) != (file and file.text.encode()):
        raise Conflict("it was being edited; the next run takes it up")
