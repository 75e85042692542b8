"""One user's passages as arrays: a cache of the database, which catches up from the change number.

A passage has a row here, and rows are in the order of their numbers. A passage never changes, so catching
up only appends rows, and marks erased ones as expired.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memlode.model.identity import Place
from memlode.search import priors
from memlode.search.columns import NONE, Columns, Rows
from memlode.search.views import Eligible, Views
from memlode.storage import facts, feed, terms
from memlode.storage.account import Account
from memlode.storage.selection import Filters

_ERASED = -facts.NEVER
_MAX_TERMS = 50_000
_MAX_PATCH = 500  # new passages; past that, dropping the cached postings is quicker than extending them


class Index:
    def __init__(self, account: Account) -> None:
        self.epoch = account.epoch
        self.change = 0
        # The facts and their `prior`; each turn's `before` and `after`, and its session's `first`.
        self.passages = Columns()
        self.speakers: dict[int, str] = {}
        self._erased = 0
        self._postings: dict[str, NDArray[np.int32]] = {}
        self._views = Views(self.passages)
        self._revised = 0  # the last change to a memory; those since only brought vectors or bookkeeping
        self._append(np.empty(0, facts.DTYPE))

    def follows(self, account: Account) -> bool:
        """Whether to catch up, rather than start again."""
        same_history = self.epoch == account.epoch and self.change <= account.change
        return same_history and self._erased <= 1_000 + self.passages.size // 2

    def catch_up(self, account: Account) -> None:
        if self.change == account.change:
            return
        first_new = self.passages.size
        edited = feed.edited_after(account, self.change) if first_new else []
        erased = self._mark_erased(account, edited)
        self.passages.expect(account.passages + self._erased)
        for some in feed.facts_after(account, self.change):
            self._append(some)
        new = np.arange(first_new, self.passages.size)
        if edited or len(new):
            self._link(np.concatenate([erased, new]))
            self._name_speakers(account, new)
            self._extend_postings(account, new)
            self._revised = account.change
        self.change = account.change

    def rows(self, numbers: Any) -> Rows:
        rows: Rows = np.searchsorted(self.passages["number"], numbers)
        return rows

    def postings(self, account: Account, wanted: Sequence[str]) -> list[NDArray[np.int32]]:
        """For each term, the rows that have it, erased ones included."""
        if len(self._postings) > _MAX_TERMS:
            self._postings.clear()
        missing = [term for term in wanted if term not in self._postings]
        for term, numbers in zip(missing, account.sql.postings(account.owner, missing), strict=True):
            self._postings[term] = self.rows(numbers).astype(np.int32)
        return [self._postings[term] for term in wanted]

    def eligible(self, account: Account, places: Sequence[Place] | None, filters: Filters) -> Eligible:
        """Which rows are live, in one of the places, and pass the filters."""
        return self._views.eligible(account, self._revised, places, filters)

    def heard(
        self, account: Account, places: Sequence[Place] | None, speakers: dict[int, str]
    ) -> dict[int, str]:
        """Those of the speakers who have said something in these places."""
        if not speakers:
            return {}
        visible = self.eligible(account, places, {}).mask
        return {
            code: name
            for code, name in speakers.items()
            if (visible & (self.passages["speaker"] == code)).any()
        }

    def _mark_erased(self, account: Account, edited: list[int]) -> Rows:
        if not edited:
            return np.empty(0, np.intp)
        rows = np.flatnonzero(
            np.isin(self.passages["memory"], edited) & (self.passages["expires"] != _ERASED)
        )
        erased = rows[~np.isin(self.passages["number"][rows], feed.passages_of(account, edited))]
        self.passages["expires"][erased] = _ERASED
        self._erased += len(erased)
        return erased

    def _append(self, new: NDArray[Any]) -> None:
        unlinked = np.full(len(new), NONE, np.int32)
        self.passages.append(
            **{name: new[name] for name in dict(facts.DTYPE)},
            prior=priors.weighted(new.__getitem__),
            before=unlinked,
            after=unlinked,
            first=np.arange(self.passages.size, self.passages.size + len(new), dtype=np.int32),
        )

    def _link(self, touched: Rows) -> None:
        """Put in order the sessions that these rows are in."""
        passages, thread = self.passages, self.passages["thread"]
        threads = thread[touched]
        if not threads.any():
            return
        affected = thread != 0 if len(touched) > _MAX_PATCH else np.isin(thread, threads[threads != 0])
        rows = np.flatnonzero(affected & (passages["expires"] != _ERASED))
        if not len(rows):
            return
        rows = rows[np.lexsort((passages["position"][rows], thread[rows]))]
        continues = thread[rows[1:]] == thread[rows[:-1]]
        passages["before"][rows] = np.append(NONE, np.where(continues, rows[:-1], NONE))
        passages["after"][rows] = np.append(np.where(continues, rows[1:], NONE), NONE)
        starts = np.append(True, ~continues)
        passages["first"][rows] = rows[starts][np.cumsum(starts) - 1]

    def _name_speakers(self, account: Account, new: Rows) -> None:
        codes, first = np.unique(self.passages["speaker"][new], return_index=True)
        unnamed = [
            row for code, row in zip(codes.tolist(), first, strict=True) if code and code not in self.speakers
        ]
        if unnamed:
            for name in feed.speakers_of(account, self.passages["memory"][new[unnamed]].tolist()):
                self.speakers[facts.speaker_code(name)] = name

    def _extend_postings(self, account: Account, new: Rows) -> None:
        if len(new) > _MAX_PATCH:
            self._postings.clear()
        if not (len(new) and self._postings):
            return
        additions: dict[str, list[int]] = {}
        for number, listed in terms.of_passages(account, self.passages["number"][new].tolist()):
            for term in self._postings.keys() & listed:
                additions.setdefault(term, []).append(number)
        for term, numbers in additions.items():
            self._postings[term] = np.concatenate([self._postings[term], self.rows(numbers)], dtype=np.int32)
