"""How well the time of a passage fits the periods that a query names."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memlode.search.columns import Floats
from memlode.storage.encoding import micros
from memlode.text.dates import Period

DAY = 86_400_000_000
INSIDE = 0.75  # any time within a period fits at least this well

# People tell of an event for a week or so after it, and of a plan for a few days before.
_AFTER, _DAYS_AFTER = 0.7, 7
_BEFORE, _DAYS_BEFORE = 0.4, 3


def fit(times: NDArray[np.int64], periods: Sequence[Period]) -> Floats:
    """From 0 to 1 for each time."""
    best = np.zeros(len(times), np.float32)
    for period in periods:
        start, end = micros(period.start), micros(period.end)
        reach = 0 if period.exact else 5 * DAY
        near = np.flatnonzero((times >= start - reach * _DAYS_BEFORE) & (times < end + reach * _DAYS_AFTER))
        best[near] = np.maximum(
            best[near], _closeness(times[near], start, end) * (1 if period.certain else INSIDE)
        )
    return best


def _closeness(times: NDArray[np.int64], start: int, end: int) -> Floats:
    fits = np.ones(len(times), np.float32)
    for outside, edge, height, days in (
        (times < start, start, _BEFORE, _DAYS_BEFORE),
        (times >= end, end, _AFTER, _DAYS_AFTER),
    ):
        fits[outside] = height * np.exp(abs(times[outside] - edge).astype(np.float32) / -(days * DAY))
    return fits
