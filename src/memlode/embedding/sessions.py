"""Opening an ONNX file. Importing this module loads onnxruntime.

Parsing and optimising a graph takes most of a short process's time, so the result is kept, with its weights
in a file that is mapped and not read. Such a copy gives the same vectors, and can be deleted at any time.
"""

import ctypes
import logging
import os
import platform
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from pathlib import Path
from weakref import WeakSet

from memlode.embedding.base import Lazy
from memlode.embedding.files import assets

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, as the library starts

import onnxruntime
from onnxruntime import GraphOptimizationLevel, InferenceSession

log = logging.getLogger("memlode")

# Bytes. A smaller file loads quickly or keeps its weights elsewhere, and a larger one isn't worth its room.
_WORTH_A_COPY = range(4_000_000, 500_000_000)
_HOUR, _MONTH = 3_600, 30 * 86_400
_GRAPH, _WEIGHTS, _UNFINISHED = "graph.onnx", "weights", "unfinished-"


class Session:
    """An ONNX file, loaded in each process that runs it."""

    def __init__(self, file: Path, threads: int) -> None:
        self._open = partial(_open, file, threads)
        self._loaded = Lazy(self._open)
        _sessions.add(self)

    def get(self) -> InferenceSession:
        return self._loaded.get()

    def _abandon(self) -> None:
        """After a fork. Its threads are gone, and running or freeing it could wait for them for ever."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._loaded))
        self._loaded = Lazy(self._open)


def _after_fork() -> None:
    for session in _sessions:
        session._abandon()
    _forking.clear()


_sessions: WeakSet[Session] = WeakSet()
_forking: list[list[Session]] = []  # held, so that the child can't collect one before it is abandoned
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _forking.append(list(_sessions)),
        after_in_parent=_forking.pop,
        after_in_child=_after_fork,
    )


def _open(file: Path, threads: int) -> InferenceSession:
    onnxruntime.disable_telemetry_events()
    if file.stat().st_size in _WORTH_A_COPY:
        try:
            return _load_copy(file, threads)
        except Exception as error:  # noqa: BLE001 - if the model itself is at fault, it fails again below
            log.debug("Loading %s without a copy: %s", file, error)
    return _load(file, threads)


def _load_copy(file: Path, threads: int) -> InferenceSession:
    folder = assets() / _name(file)
    _remove_older(folder.parent.glob(f"{_UNFINISHED}*"), _HOUR)  # what a killed process left
    if not folder.exists():
        _save_copy(file, folder)
    try:
        return _load(folder / _GRAPH, threads, GraphOptimizationLevel.ORT_DISABLE_ALL)
    except Exception:
        shutil.rmtree(folder)  # so that the next process makes it again
        raise


def _remove_older(folders: Iterable[Path], seconds: int) -> None:
    for folder in folders:
        with suppress(OSError):  # another process may be at it too
            if folder.stat().st_mtime < time.time() - seconds:
                shutil.rmtree(folder)


def _name(file: Path) -> str:
    stat = file.stat()
    made_of = (
        str(file.resolve()),
        stat.st_size,
        stat.st_mtime_ns,
        onnxruntime.__version__,
        platform.machine(),
    )
    return blake2b(repr(made_of).encode(), digest_size=16).hexdigest()


def _save_copy(file: Path, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    _remove_older(folder.parent.iterdir(), _MONTH)  # of other versions, most likely; one in use is made again
    with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder.parent) as scratch:
        unfinished = Path(scratch, folder.name)
        unfinished.mkdir()
        _load(file, 1, saved_as=unfinished / _GRAPH)
        for part in unfinished.iterdir():
            with part.open("r+b") as written:  # or a power cut could leave weights of zero
                os.fsync(written.fileno())
        try:
            unfinished.rename(folder)
        except OSError:
            if not folder.exists():  # another process was first
                raise


def _load(
    file: Path,
    threads: int,
    # Not ORT_ENABLE_ALL, whose result suits only this processor.
    level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    saved_as: Path | None = None,
) -> InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = threads
    # Spinning saves a tenth on an idle machine, and doubles the time on a busy one.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors reach the caller as exceptions
    if saved_as:
        options.optimized_model_filepath = str(saved_as)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", _WEIGHTS)
    return InferenceSession(str(file), options, providers=["CPUExecutionProvider"], enable_fallback=False)
