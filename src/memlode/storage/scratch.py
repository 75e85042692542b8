"""Room for a copy of the memories that is not yet whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX, _LOCK, _COPY = ".memlode-unfinished-", "lock", "copy"


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A private, empty file under a folder, which is deleted unless it has been moved."""
    _clear_abandoned(folder)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=folder) as own, FileLock(Path(own, _LOCK)):
        (file := Path(own, _COPY)).touch(mode=0o600)
        yield file


def _clear_abandoned(folder: Path) -> None:
    """What a killed process left is as large as the store, and would keep all that is later forgotten."""
    for file in folder.glob(f"{_PREFIX}*/{_COPY}"):  # it is made only once its owner has the lock
        # The lock is held while the owner lives, and another user's folder is closed to us.
        with suppress(OSError), FileLock(file.with_name(_LOCK), timeout=0):
            if all(part.name.startswith((_LOCK, _COPY)) for part in file.parent.iterdir()):
                shutil.rmtree(file.parent)


def put_in_place(file: Path, path: Path) -> None:
    """Rename a finished file, so that a power cut can't undo it."""
    file.replace(path)
    if os.name == "posix":
        handle = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
