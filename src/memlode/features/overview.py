"""Counts of the memories in some part of a store: by what they are, and by when they happened."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import pairwise
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from memlode.core.store import Store
from memlode.features.browsing import place_of
from memlode.model.identity import Identity
from memlode.model.records import MemoryType, Tier
from memlode.storage import selection
from memlode.storage.encoding import micros
from memlode.storage.facts import KINDS
from memlode.storage.selection import Filters

Step = Literal["day", "week", "month"]

STEPS: dict[Step, int] = {"day": 30, "week": 26, "month": 24}  # how many of each a timeline has


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    kinds: Counter[str]
    types: dict[str, int]  # from here on: of notes and turns
    tiers: dict[str, int]
    homes: Counter[tuple[str, str | None]]  # by scope, and the workspace if that is the scope


class Period(NamedTuple):
    first: date
    last: date
    notes: int
    turns: int


class Timeline(NamedTuple):
    step: Step
    periods: list[Period]


def totals(store: Store, caller: Identity, filters: Filters) -> Totals:
    with store.read(caller.user) as account:
        shelves = selection.shelves(account, caller.visible_places(), filters)
        shelves = selection.without_expired(account, shelves)
    found = Totals(
        kinds=Counter(),
        types=dict.fromkeys(get_args(MemoryType), 0),
        tiers=dict.fromkeys(get_args(Tier), 0),
        homes=Counter(),
    )
    for shelf in shelves:
        found.kinds[shelf.kind] += shelf.size
        if shelf.kind in ("note", "turn") and shelf.size:
            found.types[shelf.type] += shelf.size
            found.tiers[shelf.tier] += shelf.size
            found.homes[shelf.scope, shelf.anchor if shelf.scope == "workspace" else None] += shelf.size
    return found


def timeline(store: Store, caller: Identity, filters: Filters, step: Step | None = None) -> Timeline:
    """Counts up to today. The step defaults to the finest that reaches back to the oldest memory."""
    notes, turns = _times(store, caller, filters)
    today = datetime.now(store.zone).date()
    if step is None:
        oldest = min((int(times[0]) for times in (notes, turns) if len(times)), default=2**63)
        reaching = (each for each in STEPS if _midnight(_edges(today, each)[0], store.zone) <= oldest)
        step = next(reaching, "month")
    edges = _edges(today, step)
    moments = [_midnight(day, store.zone) for day in edges]
    counts = [np.diff(np.searchsorted(times, moments)).tolist() for times in (notes, turns)]
    return Timeline(
        step,
        [
            Period(first, following - timedelta(1), *both)
            for (first, following), *both in zip(pairwise(edges), *counts, strict=True)
        ],
    )


def _times(store: Store, caller: Identity, filters: Filters) -> list[NDArray[Any]]:
    """When each note happened, and each turn, in order.

    SQL would walk an index entry for every memory. The search index has them as arrays already, and
    catches up by reading only what has changed.
    """
    with store.caches.held(caller.user) as cache, store.read(caller.user) as account:
        if not account.passages:
            return [np.empty(0, np.int64)] * 2
        places = caller.visible_places()
        if filters:
            places = tuple(dict.fromkeys(map(place_of, selection.shelves(account, places, filters))))
        index = cache.index(account)
        rows = np.flatnonzero(index.eligible(account, places, {}))
        rows = rows[np.unique(index.passages["memory"][rows], return_index=True)[1]]  # a long one has several
        times, kinds = index.passages["at"][rows], index.passages["kind"][rows]
    return [np.sort(times[kinds == KINDS[kind]]) for kind in ("note", "turn")]


def _edges(today: date, step: Step) -> list[date]:
    """The first day of each period, and of the one after the present one."""
    offsets = range(1 - STEPS[step], 2)
    if step == "month":
        months = (divmod(today.year * 12 + today.month - 1 + offset, 12) for offset in offsets)
        return [date(year, month + 1, 1) for year, month in months]
    if step == "week":
        return [today + timedelta(7 * offset - today.weekday()) for offset in offsets]
    return [today + timedelta(offset) for offset in offsets]


def _midnight(day: date, zone: tzinfo) -> int:
    return micros(datetime.combine(day, time(), zone))
