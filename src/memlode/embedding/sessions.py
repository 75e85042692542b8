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
_KEPT_FOR = 30 * 86_400  # seconds
_GRAPH, _WEIGHTS = "graph.onnx", "weights"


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


_sessions: WeakSet[Session] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _open(file: Path, threads: int) -> InferenceSession:
    onnxruntime.disable_telemetry_events()
    if file.stat().st_size in _WORTH_A_COPY:
        folder = assets() / _name(file)
        try:
            if not folder.exists():
                _save_copy(file, folder)
            return _load(folder / _GRAPH, threads, GraphOptimizationLevel.ORT_DISABLE_ALL)
        except Exception as error:  # noqa: BLE001 - if the model itself is at fault, it fails again below
            log.debug("Loading %s without its copy in %s: %s", file, folder, error)
            shutil.rmtree(folder, ignore_errors=True)
    return _load(file, threads)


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
    for other in folder.parent.iterdir():  # of other versions, most likely; one still in use is made again
        if other.stat().st_mtime < time.time() - _KEPT_FOR:
            shutil.rmtree(other, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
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
