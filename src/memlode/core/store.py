"""An open store: its database, its model and this process's caches. Every identity's view shares one."""

import atexit
import os
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property
from typing import TypeVar
from zoneinfo import ZoneInfo

from memlode import config
from memlode.core.backlog import Backlog
from memlode.core.model import ModelChoice
from memlode.search.cache import Caches
from memlode.storage.account import Account, reading, writing
from memlode.storage.database import Database

_T = TypeVar("_T")


class Store:
    caches: Caches
    backlog: Backlog
    _helpers: ThreadPoolExecutor

    def __init__(
        self, database: Database, model: ModelChoice, *, timezone: str | None, background: bool
    ) -> None:
        self.database = database
        self.model = model
        self._timezone = timezone
        self._background = background
        self._start_afresh()
        _open_stores.add(self)
        _watch_process()

    @cached_property
    def zone(self) -> ZoneInfo:
        return config.time_zone(self._timezone)

    def read(self, user: str) -> AbstractContextManager[Account]:
        return reading(self.database, user)

    @contextmanager
    def write(self, user: str) -> Iterator[Account]:
        """One transaction. Nothing inside it may wait for a model, a network or the caller's code."""
        with writing(self.database, user) as account:
            yield account
        self.backlog.notice(account)

    def start(self, work: Callable[[], _T]) -> Callable[[], _T]:
        """Begin on another thread, and return a function that waits for the result."""
        try:
            return self._helpers.submit(work).result
        except RuntimeError:  # the interpreter is exiting, so the caller does it
            return work

    def close(self) -> None:
        self._helpers.shutdown()
        self.backlog.stop()
        self.database.close()
        self.caches = Caches()
        _open_stores.discard(self)

    def _start_afresh(self) -> None:
        self._helpers = ThreadPoolExecutor(thread_name_prefix="memlode-query")  # no thread until it has work
        self.caches = Caches()
        self.backlog = Backlog(self.database, self.model, background=self._background)
        _backlogs.add(self.backlog)


_open_stores: weakref.WeakSet[Store] = weakref.WeakSet()
_backlogs: weakref.WeakSet[Backlog] = (
    weakref.WeakSet()
)  # a working thread keeps one after its store is dropped


def _close_all() -> None:
    # A thread that is still inside the model's native code would abort the interpreter's exit.
    for backlog in list(_backlogs):
        backlog.stop()
    for store in list(_open_stores):
        store.close()


def _before_fork() -> None:
    # A module that another thread is half way through importing stays locked in the child for ever.
    for backlog in list(_backlogs):
        backlog.await_warmth()


def _after_fork() -> None:
    # The child has the parent's locks, but not the threads that would release them.
    _backlogs.clear()
    for store in list(_open_stores):
        store._start_afresh()


@cache
def _watch_process() -> None:
    # After the database's own hook is set, so that ours runs first, while transactions may still begin.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


atexit.register(_close_all)
