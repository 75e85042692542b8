"""The search caches of a store's users."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from memlode.storage.account import Account

if TYPE_CHECKING:
    from memlode.search.codes import Codes
    from memlode.search.index import Index

_MAX_USERS = 2_000
_MAX_ROWS = 3_000_000  # about 400 MB


class Cache:
    """One user's. It holds nothing that the database doesn't, so it can be dropped at any time."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self._index: Index | None = None
        self._codes: Codes | None = None

    @property
    def size(self) -> int:
        return index.passages.size if (index := self._index) else 0

    def index(self, account: Account) -> Index:
        if not (self._index and self._index.follows(account)):
            from memlode.search.index import Index

            self._index, self._codes = Index(account), None
        self._index.catch_up(account)
        return self._index

    def codes(self, account: Account, index: Index) -> Codes:
        """For the rows of the index that this transaction has been given."""
        if not (self._codes and self._codes.model == account.model):
            from memlode.search.codes import Codes

            self._codes = Codes(index, account)
        self._codes.catch_up(account)
        return self._codes


class Caches:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_user: dict[str, Cache] = {}  # least recently used first

    @contextmanager
    def held(self, user: str) -> Iterator[Cache]:
        """The user's cache, for this thread alone. Begin transactions inside, so time never runs back."""
        with self._lock:
            if (cache := self._by_user.pop(user, None)) is None:
                cache = Cache()
                self._make_room()
            self._by_user[user] = cache
        with cache.lock:
            try:
                yield cache
            except BaseException:
                cache.clear()  # it may be half caught up
                raise

    def _make_room(self) -> None:
        rows = sum(cache.size for cache in self._by_user.values())
        while len(self._by_user) >= _MAX_USERS or rows > _MAX_ROWS:
            rows -= self._by_user.pop(next(iter(self._by_user))).size
