"""Syncing in the background: at an interval, soon after a write, and when a search finds the copy stale."""

import logging
import random
import threading
import time
from collections.abc import Callable

from memlode.core.store import Store
from memlode.features.sync import companion, ledger, status
from memlode.model.errors import MemlodeError

TICK = 2.0  # seconds between looks for a write, which may be another process's
STALE = 60.0  # seconds after a round from which a search asks for another
BACKOFF = (60.0, 300.0, 1_800.0)

_LONGEST_WAIT = 86_400.0  # whatever a hub asks for
_STOPPING = 3.0  # seconds that `stop` waits for a request in hand

log = logging.getLogger("memlode")


def backoff(failures: int, retry_after: float | None) -> float:
    """Seconds to wait after so many errors in a row. Jitter keeps machines from coming back together."""
    wait = max(BACKOFF[min(failures, len(BACKOFF)) - 1], min(retry_after or 0, _LONGEST_WAIT))
    return wait * random.uniform(1, 1.25)


class Loop:
    """Until someone logs in it only waits. `report` hears what each round did."""

    def __init__(self, store: Store, user: str, report: Callable[..., object] | None = None) -> None:
        self._store, self._user, self._report = store, user, report
        self._stop, self._wake = threading.Event(), threading.Event()
        self._due = self._fresh_until = 0.0
        self._failures = 0
        self._change: int | None = None  # the store's, when its queue was last looked at
        self._contact: int | None = None
        self._thread = threading.Thread(target=self._run, name="memlode-sync", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()
        self._thread.join(_STOPPING)

    def refresh(self) -> None:
        """Ask for a round if the copy is stale. It never waits, nor cuts short the wait after an error."""
        if not self._failures and time.monotonic() >= self._fresh_until:
            self._due = 0.0
            self._wake.set()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._tick()
            except MemlodeError as error:
                if not self._stop.is_set():
                    self._failures += 1
                    wait = backoff(self._failures, getattr(error, "retry_after", None))
                    self._due = time.monotonic() + wait
                    log.warning("Can't sync: %s. Nothing is lost; next try in %.0f seconds.", error, wait)
            self._wake.wait(TICK)
            self._wake.clear()

    def _tick(self) -> None:
        resting = self._failures and time.monotonic() < self._due
        try:
            given = companion.of(self._store).login(self._store, self._user)
        except MemlodeError:
            if resting:  # it has been said
                return
            raise
        is_new = given and given.contact != self._contact
        if not given or not (
            is_new or time.monotonic() >= self._due or (not resting and self._has_written())
        ):
            return
        from memlode.features.sync import verbs

        self._contact = given.contact
        try:
            done = verbs.sync(self._store, self._user, given, stop=self._stop)
        except (TimeoutError, verbs.Stopped):
            self._due = 0.0  # another round is running, and may have missed what this one was for
            return
        self._failures, self._fresh_until = 0, time.monotonic() + STALE
        self._due = time.monotonic() + ledger.settings().interval
        if self._report:
            self._report(done)

    def _has_written(self) -> bool:
        with self._store.read(self._user) as account:
            before, self._change = self._change, account.change
            notes = ledger.Ledger.of(account)
            return before != account.change and not notes.read_only and status.queued(account, notes) > 0


def start(store: Store, user: str, report: Callable[..., object] | None = None) -> None:
    loop = Loop(store, user, report)
    if companion.of(store).loops.setdefault(user, loop) is loop:
        loop.start()
