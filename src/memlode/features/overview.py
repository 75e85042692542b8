"""Counts of the memories in some part of a store: by what they are, and by when they happened."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from memlode.core.store import Store
from memlode.model.identity import Identity
from memlode.model.records import MemoryType, Tier
from memlode.storage import browsing, selection
from memlode.storage.encoding import micros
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
    with store.read(caller.user) as account:
        shelves = selection.shelves(account, caller.visible_places(), filters)
        notes, turns = ([each.shelf for each in shelves if each.kind == kind] for kind in ("note", "turn"))
        today = account.now.astimezone(store.zone).date()
        for tried in [step] if step else STEPS:
            edges = _edges(today, tried)
            moments = [micros(datetime.combine(day, time(), store.zone)) for day in edges]
            if step or not browsing.any_before(account, notes + turns, moments[0]):
                break
        counts = [browsing.counts_between(account, each, moments) for each in (notes, turns)]
    periods = zip(pairwise(edges), *counts, strict=True)
    return Timeline(tried, [Period(first, end - timedelta(1), *both) for (first, end), *both in periods])


def _edges(today: date, step: Step) -> list[date]:
    """The first day of each period, and of the one after the present one."""
    offsets = range(1 - STEPS[step], 2)
    if step == "month":
        months = (divmod(today.year * 12 + today.month - 1 + offset, 12) for offset in offsets)
        return [date(year, month + 1, 1) for year, month in months]
    if step == "week":
        return [today + timedelta(7 * offset - today.weekday()) for offset in offsets]
    return [today + timedelta(offset) for offset in offsets]
