"""Embedding the passages that wait for a vector. It happens after their write, outside any transaction."""

import math
import random
import threading
import time

from memlode.core.model import ModelChoice
from memlode.model.errors import EmbeddingError, MemlodeError
from memlode.model.records import Progress
from memlode.storage import vectors
from memlode.storage.account import Account, Model, reading, writing
from memlode.storage.database import Database

SMALL = 1_024  # a search waits for a backlog up to this size
_BATCH = 256
_TIMED_BATCH = 8
_WORTH_A_THREAD = 64
_PAUSE = 30.0  # seconds after a failure in which only `flush` tries again
_LOADING = 30.0  # seconds that a fork waits for the model to load
_MAX_MISSES = 3


class Backlog:
    def __init__(self, database: Database, model: ModelChoice, *, background: bool) -> None:
        self.small = SMALL
        self._database = database
        self._model = model
        self._background = background
        self._embedding = threading.Lock()  # so that two threads don't embed the same batch
        self._guard = threading.Lock()
        self._due: set[str] = set()
        self._thread: threading.Thread | None = None
        self._warm = threading.Event()  # the thread is past its first batch, which loads the model
        self._stopped = False
        self._paused_until = 0.0

    def flush(self, user: str, progress: Progress | None = None, *, seconds: float | None = None) -> int:
        """Embed all that waits, or for about so many seconds, and return how many.

        One text that fails doesn't hold up the rest.
        """
        with reading(self._database, user) as account:
            last = account.change  # later writes aren't waited for: they might never stop coming
        if self._model.would_switch(account.model):
            self._model.embed(["A first text shows that the new model works."], account.model)
        done, after, deadline = 0, 0, math.inf
        failures: list[EmbeddingError] = []
        while after < last and not self._stopped and time.monotonic() < deadline:
            with self._embedding:
                with reading(self._database, user) as account:
                    batch = vectors.waiting(account, after, _BATCH if seconds is None else _TIMED_BATCH)
                if not batch:
                    break
                total = done + account.pending
                done += self._embed_what_works(user, batch, account.model, failures)
                # A switch of model queues the earlier passages again.
                after = max(batch) if self._recorded(user) == account.model else 0
            if seconds is not None:  # counted from here, so that loading the model isn't
                deadline = min(deadline, time.monotonic() + seconds)
            if progress:
                progress(done, max(done, total))
        if failures:
            raise failures[0]
        return done

    def before_search(self, account: Account) -> None:
        if 0 < account.pending <= self.small:
            self._try_flush(account.user)
        else:
            self.notice(account)

    def notice(self, account: Account) -> None:
        """Start on a sizeable backlog in the background."""
        if account.pending < _WORTH_A_THREAD or not (self._background and self._may_try()):
            return
        with self._guard:
            self._due.add(account.user)
            if self._thread is None and not self._stopped:
                self._warm.clear()
                self._thread = threading.Thread(target=self._work, name="memlode-embedding", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """Wait for the batch in hand. The rest stays queued in the store."""
        with self._guard:
            self._stopped, thread = True, self._thread
        if thread:
            thread.join()

    def await_warmth(self) -> None:
        if self._thread not in (None, threading.current_thread()):
            self._warm.wait(_LOADING)

    def _work(self) -> None:
        while True:
            with self._guard:
                if not self._due:
                    self._thread = None
                    self._warm.set()
                    return
                user = self._due.pop()
            self._try_flush(user)

    def _may_try(self) -> bool:
        return self._model.enabled and not self._stopped and time.monotonic() >= self._paused_until

    def _try_flush(self, user: str) -> None:
        try:
            if self._may_try():
                self.flush(user)
        except MemlodeError as error:
            self._paused_until = time.monotonic() + _PAUSE
            self._model.report(error)

    def _embed_what_works(
        self, user: str, batch: dict[int, str], recorded: Model | None, failures: list[EmbeddingError]
    ) -> int:
        try:
            return self._embed(user, batch, recorded)
        except EmbeddingError as error:
            if len(batch) == 1:
                failures.append(error)
                return 0
        # One at a time, and shuffled so that bad texts at the front can't starve those behind them.
        done, misses = 0, 0
        for number in random.Random().sample(list(batch), len(batch)):
            worked = self._embed_what_works(user, {number: batch[number]}, self._recorded(user), failures)
            done, misses = done + worked, 0 if worked else misses + 1
            if misses == _MAX_MISSES:
                raise failures[-1]
        return done

    def _embed(self, user: str, batch: dict[int, str], recorded: Model | None) -> int:
        model, found = self._model.embed(list(batch.values()), recorded)
        self._warm.set()
        quantised = vectors.quantise(found)
        with writing(self._database, user) as account:
            if account.model == model:
                vectors.fill(account, list(batch), quantised)
        return len(batch)

    def _recorded(self, user: str) -> Model | None:
        with reading(self._database, user) as account:
            return account.model
