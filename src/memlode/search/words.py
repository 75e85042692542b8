"""Keyword matching: BM25 on whether a passage has a term, scaled so that queries compare."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memlode.search.codes import Floats
from memlode.search.index import Index, Mask
from memlode.search.query import Query
from memlode.storage.account import Account

_SATURATION, _LENGTH_EFFECT = 1.2, 0.6  # BM25's k1 and b
# Rarity is judged as if the store had this many more passages, so that it means something in a new one.
_UNSEEN = 20
_ALWAYS_READ, _MOST_POSTINGS = 16, 40_000


@dataclass(frozen=True, slots=True)
class Matches:
    """One entry for each eligible row and term of the query that it has."""

    rows: NDArray[np.int32]
    terms: NDArray[np.intp]
    scores: Floats
    shares: Floats  # of each term in the query, by its rarity; they add up to 1
    all_occur: bool

    def totals(self, size: int) -> Floats:
        totals = np.zeros(size, np.float32)
        np.add.at(totals, self.rows, self.scores)
        return totals

    def table(self, rows: NDArray[np.integer], size: int) -> Floats:
        """Each term's score in each of `rows`, which may have any shape. A row of -1 has none."""
        slots = np.full(size + 1, -1, np.int32)
        slots[rows.ravel()] = np.arange(rows.size, dtype=np.int32)
        found = slots[self.rows]
        wanted = np.flatnonzero(found >= 0)
        table = np.zeros((rows.size, len(self.shares)), np.float32)
        table[found[wanted], self.terms[wanted]] = self.scores[wanted]
        shaped: Floats = table.take(slots[rows], axis=0)
        return shaped


def match(account: Account, index: Index, query: Query, eligible: Mask) -> Matches:
    postings = index.postings(account, list(query.terms))
    asked = np.array(list(query.terms.values()))
    for common in _too_common(postings):
        postings[common], asked[common] = postings[common][:0], 0
    rows = np.concatenate(postings) if postings else np.empty(0, np.int32)
    terms = np.repeat(np.arange(len(postings)), [len(each) for each in postings])
    count = int(np.count_nonzero(eligible))
    if count < len(eligible):
        kept = np.flatnonzero(eligible[rows])
        rows, terms = rows[kept], terms[kept]

    frequency = np.bincount(terms, minlength=len(postings))
    weights = np.log((count + _UNSEEN + 1) / (frequency + 0.5)) * asked
    shares = (weights / weights.sum()).astype(np.float32)
    # The terms that occur make a unit vector, so a long query's scores are on the scale of a short one's.
    weights = (weights / (np.linalg.norm(weights[frequency > 0]) or 1)).astype(np.float32)

    lengths = index.passages["length"]
    usual = max(1.0, float(np.add.reduce(lengths * eligible, dtype=np.int64)) / max(1, count))
    relative = lengths[rows].astype(np.float32) * np.float32(_SATURATION * _LENGTH_EFFECT / usual)
    brevity = np.float32(_SATURATION + 1) / (relative + np.float32(1 + _SATURATION * (1 - _LENGTH_EFFECT)))
    return Matches(rows, terms, weights[terms] * brevity, shares, bool(frequency.all()))


def _too_common(postings: list[NDArray[np.int32]]) -> list[int]:
    """The commonest terms of a long query in a large store, which cost the most and tell the least."""
    if len(postings) <= _ALWAYS_READ:
        return []
    sizes = np.array([len(each) for each in postings])
    rarest = np.argsort(sizes, kind="stable")
    rarest = rarest[sizes[rarest] > 0]
    dropped: list[int] = rarest[_ALWAYS_READ:][
        np.cumsum(sizes[rarest])[_ALWAYS_READ:] > _MOST_POSTINGS
    ].tolist()
    return dropped
