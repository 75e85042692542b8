"""What every embedder promises, and the parts that they share."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memlode.model.errors import EmbeddingError
from memlode.model.values import brief

Vectors = NDArray[np.float32]
T = TypeVar("T")

FIRST_PAUSE = 15.0
LONGEST_PAUSE = 600.0


@runtime_checkable
class Embedder(Protocol):
    name: str
    """Recorded in the store: equal names mean comparable vectors. It never holds a key."""

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """One row of unit length per text, or of zeros if the model can't read it. Raises EmbeddingError."""
        ...


def unit_rows(rows: NDArray[np.floating]) -> Vectors:
    """Scale each row to length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), dtype=np.float32)


def checked_vectors(result: ArrayLike, count: int, source: str) -> Vectors:
    """Unit rows from what foreign code returned for `count` texts."""
    try:
        rows = np.asarray(result, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise EmbeddingError(f"{source} did not return lists of numbers of one length") from error
    if rows.ndim != 2 or len(rows) != count or not rows.shape[1]:
        raise EmbeddingError(f"{source} returned shape {rows.shape}, not one vector each for {count} texts")
    if not np.isfinite(rows).all():
        raise EmbeddingError(f"{source} returned a vector with NaN or infinity")
    return unit_rows(rows)


def one_line(cause: object) -> str:
    """Another program's complaint or, if it has no words, its kind."""
    return brief(str(cause)) or type(cause).__name__


class Lazy(Generic[T]):
    """A value made on first use, once among threads. A failure is repeated, not retried, for a while."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._value: T | None = None
        # A lock for each process: the thread that held one at a fork does not exist in the child.
        self._locks: dict[int, threading.Lock] = {}
        self._failure = ""
        self._retry_at = 0.0
        self._pause = FIRST_PAUSE

    @property
    def ready(self) -> bool:
        return self._value is not None

    def get(self) -> T:
        if self._value is not None:
            return self._value
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self._value is None:
                self._value = self._attempt()
            return self._value

    def _attempt(self) -> T:
        if time.monotonic() < self._retry_at:
            raise EmbeddingError(self._failure)
        try:
            return self._make()
        except EmbeddingError as error:
            self._failure, self._retry_at = str(error), time.monotonic() + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            raise
