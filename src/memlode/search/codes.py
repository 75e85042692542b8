"""The cache of sign bits that finds a query's nearest passages, to be rescored from their vectors."""

import numpy as np
from numpy.typing import NDArray

from memlode.search.columns import Columns, Floats, Mask, Rows
from memlode.search.index import Index
from memlode.search.views import Eligible
from memlode.storage import feed, vectors
from memlode.storage.account import Account
from memlode.storage.database import Numbers

_BLOCK = 16_384  # rows at a time, so that the working arrays stay in the processor's cache
_SAMPLE = 32
_BENEFIT = 0.1  # a row with no vector is taken to be this much nearer than most, so it competes on its words
_UNRELATED = 0.5
_DEEPEST = 1_000  # the most that an index of vectors returns

LARGE = 250_000  # eligible rows; comparing fewer one by one is quicker than asking an index of vectors


class Codes:
    """One model's codes for the rows of an Index."""

    def __init__(self, index: Index, account: Account) -> None:
        self.index = index
        self.model = account.model
        self.unembedded: Rows = np.empty(0, np.intp)
        self._change = 0
        self._columns = Columns()
        self._pending: list[int] = []
        self._sample: tuple[bytes, Floats] | None = None

    @property
    def embedded(self) -> Mask:
        return self._columns["embedded"]

    def catch_up(self, account: Account) -> None:
        if self._change == account.change:
            return
        added = self.index.passages.size - self._columns.size
        words = vectors.code_words(self.model.dimensions if self.model else 0)
        self._columns.append(
            bits=np.broadcast_to(np.uint64(0), (words, added)),
            embedded=np.zeros(added, bool),
            lot=_lots(self.index.passages["number"][self._columns.size :]),
        )
        for numbers, codes in feed.codes_after(account, self._change):
            self._set(numbers, codes)
        pending = feed.pending(account) if account.pending else []
        if arrived := set(self._pending).difference(pending):
            self._set(*feed.codes_of(account, sorted(arrived)))
        self.unembedded = np.flatnonzero(~self.embedded)
        self._pending, self._change = pending, account.change

    def nearest(
        self, account: Account, query: Floats, eligible: Eligible, count: int, memories: int
    ) -> Rows | None:
        """About `count` eligible rows near the query, from the database's index of vectors.

        None means that all must be compared: they are few, there is no index, or it came up short.
        """
        size = eligible.count
        if size < LARGE or not self.model or (depth := count * len(eligible.mask) // size) > _DEEPEST:
            return None
        numbers = account.sql.nearest(account.owner, self.model, query, depth)
        if numbers is None:
            return None
        rows = self.index.rows(numbers)
        rows = rows[eligible.mask[rows]]
        enough = (
            len(rows) >= count // 2 and len(set(self.index.passages["memory"][rows].tolist())) >= memories
        )
        return rows if enough else None

    def differing_share(self, query: Floats, among: Rows | None = None) -> Floats:
        """For each row, the share of its signs that differ from the query's: a half if they are unrelated.

        Rows outside `among` are taken to be unrelated.
        """
        if among is None:
            return _differing(query, self._columns["bits"], self.unembedded)
        shares = np.full(self._columns.size, _UNRELATED, np.float32)
        bits = np.array([words.take(among) for words in self._columns["bits"]])
        shares[among] = _differing(query, bits, np.flatnonzero(~self.embedded.take(among)))
        return shares

    def vectors(self, account: Account, rows: Rows) -> Floats:
        """Unit vectors for these ascending rows; zero where there is none."""
        numbers = self.index.passages["number"][rows]
        found, quantised = vectors.fetch(account, numbers.tolist())
        unit = np.zeros((len(rows), quantised.shape[1]), np.float32)
        unit[np.searchsorted(numbers, found)] = quantised
        unit *= 1 / np.sqrt(np.maximum(np.vecdot(unit, unit), 1))[:, None]
        return unit

    def sample(self, account: Account, eligible: Eligible) -> Floats:
        """Vectors of a few dozen of the rows: the same ones in any process, and seldom new ones."""
        usable = eligible.mask & self.embedded
        thinning = min(16, (int(np.count_nonzero(usable)) // (2 * _SAMPLE)).bit_length())
        rows = np.flatnonzero(usable & (self._columns["lot"] <= 0xFFFF >> thinning))
        if self._sample is None or self._sample[0] != rows.tobytes():
            self._sample = rows.tobytes(), self.vectors(account, rows)
        return self._sample[1]

    def _set(self, numbers: Numbers, codes: NDArray[np.uint64]) -> None:
        rows = self.index.rows(numbers)
        self._columns["bits"][:, rows] = codes.T
        self._columns["embedded"][rows] = True


def _differing(query: Floats, bits: NDArray[np.uint64], unembedded: Rows) -> Floats:
    code = vectors.sign_codes(query[None]).T
    counts = np.empty(bits.shape[1], np.uint16)
    for start in range(0, len(counts), _BLOCK):
        block = slice(start, start + _BLOCK)
        np.add.reduce(np.bitwise_count(bits[:, block] ^ code), dtype=np.uint16, out=counts[block])
    shares: Floats = counts * np.float32(1 / len(query))
    if 0 < len(unembedded) < len(shares):
        usual = (shares.sum() - shares[unembedded].sum()) / (len(shares) - len(unembedded))
        shares[unembedded] = usual - _BENEFIT
    return shares


def _lots(numbers: Numbers) -> NDArray[np.uint16]:
    """An evenly spread 16-bit lot for each number (Fibonacci hashing)."""
    return (numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(48)).astype(np.uint16)
