"""Keyword matching: BM25 on whether a passage has a term, scaled so that queries compare."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memlode.search.columns import Floats, Mask, Rows
from memlode.search.index import Index
from memlode.search.query import Query
from memlode.search.views import Eligible
from memlode.storage.account import Account

_SATURATION, _LENGTH_EFFECT = 1.2, 0.6  # BM25's k1 and b
# Rarity is judged as if the store had this many more passages, so that it means something in a new one.
_UNSEEN = 20
_ALWAYS_READ, _MOST_POSTINGS = 16, 40_000


@dataclass(frozen=True, slots=True)
class Matches:
    """Which of the query's terms each eligible row has. A term scores its weight times the row's brevity."""

    terms: list[str]  # those that occur
    weights: Floats
    shares: Floats  # of each in the whole query, by its rarity
    bits: NDArray[np.uint8]  # a bit for each term; the last row, which NONE picks, has none
    totals: Floats  # each row's score

    def having(self, rows: Rows) -> Mask:
        """For rows of any shape, a flag for each term."""
        return np.unpackbits(self.bits[rows], axis=-1, count=len(self.terms), bitorder="little").view(bool)


def match(account: Account, index: Index, query: Query, eligible: Eligible) -> Matches:
    postings = index.postings(account, list(query.terms))
    asked = np.array(list(query.terms.values()))
    for common in _too_common(postings):
        postings[common], asked[common] = postings[common][:0], 0
    if eligible.count < index.passages.size:
        postings = [rows.compress(eligible.mask.take(rows)) for rows in postings]

    frequency = np.array([len(rows) for rows in postings], np.intp)
    rarity = np.log((eligible.count + _UNSEEN + 1) / (frequency + 0.5)) * asked
    occurring = np.flatnonzero(frequency)
    shares = (rarity[occurring] / rarity.sum()).astype(np.float32)
    # The terms that occur make a unit vector, so a long query's scores are on the scale of a short one's.
    weights = shares / np.sqrt(shares @ shares)

    rows = np.concatenate([*postings, np.empty(0, np.intp)])
    counts, places = frequency[occurring], np.arange(len(occurring))
    totals = np.zeros(index.passages.size, np.float32)
    np.add.at(totals, rows, np.repeat(weights, counts) * brevity(index, eligible, rows))
    bits = np.zeros((index.passages.size + 1, len(occurring) // 8 + 1), np.uint8)
    cells = rows * bits.shape[1] + np.repeat(places // 8, counts)
    np.add.at(bits.ravel(), cells, np.repeat((1 << places % 8).astype(np.uint8), counts))
    terms = list(query.terms)
    return Matches([terms[each] for each in occurring], weights, shares, bits, totals)


def brevity(index: Index, eligible: Eligible, rows: Rows) -> Floats:
    """1 for a passage of the usual length, and more for a shorter one."""
    scale = np.float32(_SATURATION * _LENGTH_EFFECT / eligible.usual_length)
    relative = index.passages["length"].take(rows) * scale
    found: Floats = np.float32(_SATURATION + 1) / (relative + (1 + _SATURATION * (1 - _LENGTH_EFFECT)))
    return found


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
