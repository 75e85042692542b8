"""Opening an ONNX file. Importing this module loads onnxruntime.

Parsing and optimising a graph takes most of a short process's time, so the result is kept, with its weights
in a file that is mapped and not read. Such a copy gives the same vectors, and can be deleted at any time.
"""

import logging
import os
import platform
import shutil
import tempfile
import time
from hashlib import blake2b
from pathlib import Path

from memlode.embedding.files import assets

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, as the library starts

import onnxruntime
from onnxruntime import GraphOptimizationLevel, InferenceSession

log = logging.getLogger("memlode")

# Bytes. A smaller file loads quickly or keeps its weights elsewhere, and a larger one isn't worth its room.
_WORTH_A_COPY = range(4_000_000, 500_000_000)
_KEPT_FOR = 30 * 86_400  # seconds
_GRAPH, _WEIGHTS = "graph.onnx", "weights"


def open_session(file: Path) -> InferenceSession:
    onnxruntime.disable_telemetry_events()
    if file.stat().st_size in _WORTH_A_COPY:
        folder = assets() / _name(file)
        try:
            if not folder.exists():
                _save_copy(file, folder)
            return _session(folder / _GRAPH, GraphOptimizationLevel.ORT_DISABLE_ALL)
        except Exception as error:  # noqa: BLE001 - if the model itself is at fault, it fails again below
            log.debug("Loading %s without its copy in %s: %s", file, folder, error)
            shutil.rmtree(folder, ignore_errors=True)
    return _session(file)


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
        _session(file, saved_as=unfinished / _GRAPH)
        for part in unfinished.iterdir():
            with part.open("r+b") as written:  # or a power cut could leave weights of zero
                os.fsync(written.fileno())
        try:
            unfinished.rename(folder)
        except OSError:
            if not folder.exists():  # another process was first
                raise


def _session(
    file: Path,
    # Not ORT_ENABLE_ALL, whose result suits only this processor.
    level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    saved_as: Path | None = None,
) -> InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    # onnxruntime's own pool spins while it waits, and does not survive a fork.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors reach the caller as exceptions
    if saved_as:
        options.optimized_model_filepath = str(saved_as)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", _WEIGHTS)
    return InferenceSession(str(file), options, providers=["CPUExecutionProvider"], enable_fallback=False)
