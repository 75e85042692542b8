"""The files at a path, which is one file, a folder or a zip. Nothing is ever unpacked to disk."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from memlode.model.errors import InvalidInput, NotFound

MAX_EXPANDED = 20_000_000_000  # bytes in a zip
MAX_RATIO = 500  # of a zip's contents to its size; text packs about tenfold
_HARMLESS = 100_000_000  # bytes, at any ratio
_IGNORED = ("node_modules", "__MACOSX")
# zipfile lets through whatever a wrong byte leads to.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)


@dataclass(slots=True)
class File:
    name: PurePosixPath  # inside what is imported
    location: PurePosixPath  # with the folders above that, which may say whose it is
    size: int
    opener: Callable[[], IO[bytes]]
    problem: str | None = None  # why it is not to be read
    on_disk: bool = True
    _stream: IO[bytes] | None = None

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    @property
    def position(self) -> int:
        """How far it has been read."""
        return min(self._stream.tell(), self.size) if self._stream and not self._stream.closed else self.size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as self._stream:
                yield self._stream
        except UnicodeDecodeError:
            raise InvalidInput("it is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise InvalidInput(f"it can't be read: {error.strerror or error}") from error
        except _DAMAGE as error:
            raise InvalidInput(f"it can't be unpacked: {error}") from error


@contextmanager
def files_at(path: Path) -> Iterator[list[File]]:
    """The files, by name. Hidden ones are left out, and links inside a folder are not followed."""
    if path.is_dir():
        yield sorted(_in_folder(path), key=lambda file: file.name)
    elif not path.is_file():
        raise NotFound(f"there is no file or folder at {path}")
    elif path.suffix.lower() == ".zip" or _starts_as_zip(path):
        try:
            archive = zipfile.ZipFile(path)
        except (*_DAMAGE, UnicodeDecodeError):
            raise InvalidInput(f"{path} is not a whole zip file; was its download cut short?") from None
        with archive:
            yield sorted(_in_zip(archive, path), key=lambda file: file.name)
    else:
        yield [on_disk(path, path.parent)]


def _starts_as_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PK\3\4"


def on_disk(path: Path, root: Path, problem: str | None = None) -> File:
    name, location = (PurePosixPath(each.as_posix()) for each in (path.relative_to(root), path))
    return File(name, location, 0 if problem else path.stat().st_size, lambda: path.open("rb"), problem)


def _in_folder(root: Path) -> Iterator[File]:
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            paths = [path for path in folder.iterdir() if not _ignored(path.name)]
        except PermissionError:
            if folder == root:
                raise
            paths = []
            yield on_disk(folder, root, "a folder that can't be read")
        for path in paths:
            if path.is_symlink():
                yield on_disk(path, root, "a link, and links are not followed")
            elif path.is_dir():
                folders.append(path)
            else:
                yield on_disk(path, root, None if path.is_file() else "not an ordinary file")


def _in_zip(archive: zipfile.ZipFile, path: Path) -> Iterator[File]:
    # zipfile never gives more of a member than its stated size, so the stated sizes can be relied on.
    expanded = sum(member.file_size for member in archive.infolist())
    if expanded > min(MAX_EXPANDED, max(_HARMLESS, MAX_RATIO * path.stat().st_size)):
        raise InvalidInput(
            f"{path.name} would expand to {expanded:,} bytes; the limit is {MAX_EXPANDED:,}, "
            f"and {MAX_RATIO} times a zip's own size"
        )
    if "[Content_Types].xml" in archive.namelist():
        raise InvalidInput(f"{path.name} is an Office file; save it as CSV (UTF-8)")
    named = [(PurePosixPath(member.filename.replace("\\", "/")), member) for member in archive.infolist()]
    named = [
        (name, m) for name, m in named if name.parts and not m.is_dir() and not any(map(_ignored, name.parts))
    ]
    # A zipped folder is imported as that folder would be.
    wrapped = len({name.parts[:1] for name, _ in named}) == 1 and len(named[0][0].parts) > 1
    for name, member in named:
        problem = "protected by a password" if member.flag_bits & 1 else None
        if name.is_absolute() or os.pardir in name.parts:
            problem = "named as if it lay outside the zip"
        inside = PurePosixPath(*name.parts[wrapped:])
        yield File(inside, name, member.file_size, partial(archive.open, member), problem, on_disk=False)


def _ignored(name: str) -> bool:
    return (name.startswith(".") and name != os.pardir) or name in _IGNORED
