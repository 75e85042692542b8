"""Closes every connection before a fork.

A child inherits SQLite's notes of which locks it holds, but not the locks. Even a connection that
the child opened afresh would trust those notes, and could lose commits.
"""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class _Pool(Protocol):
    def close_idle(self) -> None: ...


class Forks:
    def __init__(self) -> None:
        self.databases: weakref.WeakSet[_Pool] = weakref.WeakSet()
        self._gate = threading.Lock()
        self._in_use: list[None] = []
        if hasattr(os, "register_at_fork"):
            release = self._gate.release
            os.register_at_fork(before=self._drain, after_in_parent=release, after_in_child=release)

    @contextmanager
    def held_off(self) -> Iterator[None]:
        with self._gate:
            self._in_use.append(None)
        try:
            yield
        finally:
            self._in_use.pop()

    def _drain(self) -> None:
        self._gate.acquire()
        while self._in_use:
            time.sleep(0.001)
        for database in self.databases:
            database.close_idle()


forks = Forks()
