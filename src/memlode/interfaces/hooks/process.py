"""The hook's process: one event in, one answer out, and exit status 0 by the deadline whatever happens."""

import gc
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from memlode import config
from memlode.interfaces.hooks import failures
from memlode.interfaces.hooks.hosts import ALIASES, HOSTS, Host
from memlode.model.errors import InvalidInput

LARGEST_EVENT = 50_000_000  # bytes

_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class HookSettings:
    deadline: float = 4.0  # seconds

    def __post_init__(self) -> None:
        if not 0 < self.deadline <= 600:
            raise InvalidInput(
                f"the hooks' deadline must be above 0 and at most 600 seconds, not {self.deadline}"
            )


class Run:
    """What is known of this run so far, so that it can be ended properly at any moment, from any thread."""

    def __init__(self) -> None:
        self.host = self.event = "unknown"
        self.doing = "waiting for the event on standard input"
        self.answer: dict[str, Any] | None = None
        self._started = time.monotonic()
        self.deadline = HookSettings().deadline
        self._ending = threading.RLock()
        self._ended = False

    @property
    def time_left(self) -> float:
        return self._started + self.deadline - time.monotonic()

    def fail(self, cause: str) -> None:
        try:
            failures.record(self.host, self.event, cause)
        except OSError as error:
            print(f"memlode: {cause} (and can't write the log: {error.strerror})", file=sys.stderr)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A step whose failure is logged, and doesn't stop the next."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - no fault of ours may cost the user a prompt
            self.fail(failures.cause_of(error))

    def within(self, seconds: float, doing: str, work: Callable[[], _Result]) -> _Result | None:
        """The work's result, or None if it fails or takes longer. Then it is left behind."""
        results = []

        def attempt() -> None:
            with self.attempt():
                results.append(work())

        thread = threading.Thread(target=attempt, daemon=True)
        thread.start()
        thread.join(seconds)
        if thread.is_alive():
            self.fail(f"gave up {doing} after {seconds:.1f} s: the store is locked, or the embedder is slow")
        return results[0] if results else None

    def watch(self) -> None:
        # Both, as a signal can't interrupt a wait for a lock, nor a thread a regular expression.
        timer = threading.Timer(self.deadline, self._time_out)
        timer.daemon = True
        timer.start()
        if hasattr(signal, "setitimer"):
            signal.signal(signal.SIGALRM, self._time_out)
            signal.setitimer(signal.ITIMER_REAL, self.deadline)

    def finish(self, cause: str | None = None) -> NoReturn:
        self._ending.acquire()  # never released: a second thread waits here for the exit
        self._ended = True
        try:
            if cause:
                self.fail(cause)
            if self.answer is not None:
                print(json.dumps(self.answer), flush=True)
        finally:
            os._exit(0)  # doesn't wait for a stuck thread, nor spend 30 ms on unloading libraries

    def _time_out(self, *_: object) -> None:
        if not self._ended:
            self.finish(f"gave up after {self.deadline:g} s, while {self.doing}")


def main(argv: Sequence[str]) -> NoReturn:
    """Run `memlode hook HOST`. It ends the process."""
    run = Run()
    try:
        if {"-h", "--help"} & set(argv):
            print(
                f"Usage: memlode hook {'|'.join(HOSTS)} < EVENT.json\nHosts run it: see `memlode setup`.",
                flush=True,
            )
            run.finish()
        with run.attempt():
            run.deadline = config.load(HookSettings, "hooks").deadline
        run.watch()
        with run.attempt():
            _answer(run, argv)
    finally:
        run.finish()


def _answer(run: Run, argv: Sequence[str]) -> None:
    name = argv[0] if argv else ""
    host = HOSTS.get(ALIASES.get(name, name))
    run.host = host.name if host else run.host
    event = _read_event()  # first, so that the host never writes to a closed pipe
    if not host:
        raise InvalidInput(
            f"the hook's command names no known host ({', '.join(HOSTS)}): run `memlode setup` again"
        )
    if argv[1:]:
        run.fail("the hook's command has extra arguments, which were ignored: run `memlode setup` again")
    name = str(event.get("hook_event_name", ""))
    if "cursor_version" in event:
        host, name = _as_cursor(host, name)
    run.host, run.event = host.name, name if name.isidentifier() else run.event
    if name not in host.events:
        if "cursor_version" in event:
            return  # one of Claude Code's, under a name of Cursor's that we have no use for
        raise InvalidInput(
            f"hook_event_name is not one of {', '.join(host.events)}: run `memlode setup` again"
        )
    run.answer = host.answer(name, "")
    run.doing = "starting"
    os.environ["HF_HUB_OFFLINE"] = "1"  # a hook never downloads a model
    # The process is too short-lived to repay collecting garbage, or starting NumPy's threads.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from memlode.interfaces.hooks.actions import act

    act(run, host, name, event)


def _as_cursor(named: Host, name: str) -> tuple[Host, str]:
    """Cursor runs Claude Code's hooks as well as its own. Both count as Cursor's, so that they agree."""
    cursor = HOSTS["cursor"]
    if name not in named.events:
        return cursor, name
    same = (own for own, event in cursor.events.items() if event.action == named.events[name].action)
    return cursor._replace(reply_field=named.reply_field), next(same, name)


def _read_event() -> dict[str, Any]:
    """Read until the object is whole, and not until the end: a host may leave the pipe open."""
    received = bytearray()
    while chunk := os.read(0, 1 << 20):
        received += chunk
        if len(received) > LARGEST_EVENT:
            raise InvalidInput(f"the event has more than {LARGEST_EVENT:,} bytes")
        if chunk.rstrip().endswith(b"}"):
            with suppress(ValueError):
                event: dict[str, Any] = json.loads(received.decode("utf-8-sig", errors="replace"))
                return event
    raise InvalidInput("standard input did not hold a JSON object")
