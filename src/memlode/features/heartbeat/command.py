"""Running a local program on a text, with no shell, and ending all that it started if it overstays."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread
from typing import IO

from memlode.features.heartbeat.records import Failure
from memlode.model.values import brief
from memlode.text.redact import redact

MAX_OUTPUT = 16_000_000  # bytes
_GLANCE = 0.1  # seconds between looks at how much it has printed


def run(role: str, command: Sequence[str], text: str, timeout: float) -> str:
    """What the command prints, given the text on its standard input."""
    # Files and not pipes, which would block on a command that never reads, or whose child keeps one open.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(text.encode())
        stdin.seek(0)
        arguments = [os.path.expanduser(command[0]), *command[1:]]  # noqa: PTH111 (Path would drop a ./)
        starting: Future[subprocess.Popen[bytes]] = Future()
        try:
            # On a thread, because a signal inside Popen would leave a process that nobody knows of.
            Thread(target=_start, args=(starting, role, arguments, stdin, stdout, stderr)).start()
            _wait(role, process := starting.result(), timeout, stdout, stderr)
        except BaseException:
            if not (starting.cancel() or starting.exception()):
                _kill(starting.result().pid)
                starting.result().wait()
            raise
        if process.returncode:
            complaint = redact(_read(stderr) or _read(stdout))[0].strip()[-200:]
            raise Failure(f"{role} exited with status {process.returncode}", brief(complaint))
        return _read(stdout)


def _start(
    starting: Future[subprocess.Popen[bytes]], role: str, arguments: list[str], *streams: IO[bytes]
) -> None:
    stdin, stdout, stderr = streams
    if not starting.set_running_or_notify_cancel():
        return
    try:
        starting.set_result(
            subprocess.Popen(arguments, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
        )
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        starting.set_exception(Failure(f"{role} could not start ({cause})", arguments[0]))


def _wait(role: str, process: subprocess.Popen[bytes], timeout: float, *outputs: IO[bytes]) -> None:
    deadline = time.monotonic() + timeout
    while process.returncode is None:
        if time.monotonic() >= deadline:
            raise Failure(f"{role} timed out after {timeout:g} s")
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GLANCE)
        if sum(os.fstat(each.fileno()).st_size for each in outputs) > MAX_OUTPUT:
            raise Failure(f"{role} printed more than {MAX_OUTPUT:,} bytes")


def _kill(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True, check=False)
        return
    # Agents start their tools in groups of their own, so the leader's group is not enough.
    for pid in _family(leader):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _family(leader: int) -> list[int]:
    """The process and, where /proc tells of them, its descendants."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            parent = int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.name))
    family = [leader]
    for pid in family:
        family += children.pop(pid, [])
    return family


def _read(output: IO[bytes]) -> str:
    output.seek(0)
    return output.read(MAX_OUTPUT).decode(errors="replace")
