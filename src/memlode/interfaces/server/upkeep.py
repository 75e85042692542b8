"""The work that a server does between requests, for every user: embedding, and erasing what has expired."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from memlode.client import Memlode
from memlode.core.upkeep import sweep
from memlode.interfaces.server import logs
from memlode.interfaces.server.access import Service
from memlode.model.errors import MemlodeError
from memlode.model.identity import Identity
from memlode.storage import chores
from memlode.tools.loading import model_loaded

_POLL = 1.0  # seconds; another server may have taken a write and then died
_TURN = 1.0  # seconds of embedding for one user, before the next gets a turn
_AFTER_FAILURE = 30.0

log = logging.getLogger("memlode.server")


@contextmanager
def running(service: Service) -> Iterator[None]:
    stop = threading.Event()
    jobs: list[Callable[[Service, threading.Event], float]] = [_sweep]
    if service.store.model.enabled:
        model_loaded(Memlode(service.store, Identity()))  # so that the first search doesn't wait for it
        jobs.append(_embed)
    threads = [threading.Thread(target=_repeat, args=(job, service, stop), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def _repeat(
    job: Callable[[Service, threading.Event], float], service: Service, stop: threading.Event
) -> None:
    """Run a job, which returns how long to wait, until told to stop."""
    wait = 0.0
    while not stop.wait(wait):
        try:
            wait = job(service, stop)
        except Exception as error:  # noqa: BLE001 - it is reported, and the work must go on
            _report(service, error)
            wait = _AFTER_FAILURE


def _embed(service: Service, stop: threading.Event) -> float:
    with service.store.database.read() as sql:
        pending = chores.pending(sql)
    service.metrics.pending.set(sum(pending.values()))
    done, failed = 0, False
    for user in pending:
        try:
            done += 0 if stop.is_set() else service.store.backlog.flush(user, seconds=_TURN)
        except MemlodeError as error:  # one user's text must not hold up the others
            service.store.model.report(error)
            service.metrics.failures.inc()
            failed = True
    return 0.0 if done else _AFTER_FAILURE if failed else _POLL


def _sweep(service: Service, stop: threading.Event) -> float:
    with service.store.database.read() as sql:
        users = chores.with_expired(sql, datetime.now(UTC))
    for user in users:
        if not stop.is_set():
            service.metrics.swept.inc(sweep(service.store, user))
    return service.settings.sweep_seconds


def _report(service: Service, error: Exception) -> None:
    service.metrics.failures.inc()
    log.error(
        "Background work failed: %s", error if isinstance(error, MemlodeError) else logs.without_text(error)
    )
