"""Which rows of an index a search may return: those that are live, visible, and pass its filters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from memlode.model.identity import Place
from memlode.search.columns import NONE, Columns, Mask
from memlode.storage import facts, feed, selection
from memlode.storage.account import Account
from memlode.storage.encoding import micros, place_of
from memlode.storage.selection import Filters

_MAX_VIEWS = 16

# The filters that the arrays can answer. SQL would list nearly every memory for each new value of one.
_IN_FACTS: dict[str, Callable[[Columns, Any], Mask]] = {
    "since": lambda passages, since: passages["at"] >= micros(since),
    "until": lambda passages, until: passages["at"] < micros(until),
    "kind": lambda passages, kind: passages["kind"] == facts.KINDS.get(kind, NONE),
    "tier": lambda passages, tier: passages["tier"] == facts.TIERS[tier],
}


@dataclass(frozen=True, slots=True, eq=False)
class Eligible:
    mask: Mask
    count: int
    usual_length: float  # in terms
    valid: range  # of microseconds, in which none of the rows expires


@dataclass(slots=True)
class _View:
    """The rows in some places that pass the filters which need SQL, as of a change."""

    mask: Mask
    change: int | None = None
    latest: tuple[Filters, Eligible] | None = None  # with the other filters of the last search


class Views:
    def __init__(self, passages: Columns) -> None:
        self._passages = passages
        self._views: dict[str, _View] = {}  # least recently used first

    def eligible(
        self, account: Account, revised: int, places: Sequence[Place] | None, filters: Filters
    ) -> Eligible:
        """The same object for as long as it holds. No memory has changed since the change `revised`."""
        held = {name: value for name, value in filters.items() if name in _IN_FACTS}
        filters = {name: value for name, value in filters.items() if name not in _IN_FACTS}
        key = repr((places, filters))
        view = self._views.pop(key, None) or _View(np.empty(0, bool))
        self._views[key] = view
        if len(self._views) > _MAX_VIEWS:
            del self._views[next(iter(self._views))]
        if view.change is None or view.change < revised:
            self._refresh(account, view, places, filters)
        now = micros(account.now)
        if not (view.latest and view.latest[0] == held and now in view.latest[1].valid):
            view.latest = held, self._narrowed(view.mask, held, now)
        return view.latest[1]

    def _narrowed(self, mask: Mask, held: Filters, now: int) -> Eligible:
        expires = self._passages["expires"]
        mask = mask & (expires > now)
        for name, value in held.items():
            mask &= _IN_FACTS[name](self._passages, value)
        count = int(np.count_nonzero(mask))
        length = float(np.add.reduce(self._passages["length"] * mask, dtype=np.int64))
        next_expiry = int(expires[mask & (expires < facts.NEVER)].min(initial=facts.NEVER))
        return Eligible(mask, count, max(1.0, length / max(1, count)), range(now, next_expiry))

    def _refresh(
        self, account: Account, view: _View, places: Sequence[Place] | None, filters: Filters
    ) -> None:
        new_places = self._passages["place"][len(view.mask) :]
        if filters:
            memories = self._passages["memory"]
            view.mask = np.concatenate([view.mask, np.zeros(len(new_places), bool)])
            if view.change is not None:
                view.mask &= ~np.isin(memories, feed.edited_after(account, view.change))
            shelves = selection.shelves(account, places, filters)
            view.mask |= np.isin(memories, selection.numbers(account, shelves, filters, view.change))
        elif places is None:
            view.mask = np.ones(self._passages.size, bool)
        else:
            view.mask = np.concatenate([view.mask, np.isin(new_places, list(map(place_of, places)))])
        view.change, view.latest = account.change, None
