"""What a store holds for a caller, and the work that it has pending."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import get_args

from memlode.core.pause import is_paused
from memlode.core.store import Store
from memlode.model.identity import Identity, Scope
from memlode.model.records import MemoryType, Tier
from memlode.storage import selection
from memlode.storage.selection import Shelf


@dataclass(frozen=True, slots=True, kw_only=True)
class Counts:
    """Memories count as far as the caller sees them; passages for the whole user; bytes for the store."""

    location: str
    bytes: int
    memories: int  # notes and turns
    turns: int
    expired: int  # hidden, and waiting for a sweep
    types: Mapping[str, int]
    tiers: Mapping[str, int]
    scopes: Mapping[str, int]
    workspaces: Mapping[str, int]
    passages: int
    pending: int  # passages that wait for a vector
    model: str | None
    embedding_error: str | None
    paused: bool


def counts(store: Store, caller: Identity) -> Counts:
    with store.read(caller.user) as account:
        shelves = selection.shelves(account, caller.visible_places(), {})
        stored = [shelf for shelf in shelves if shelf.kind in ("note", "turn")]
        paused = is_paused(account)
        live = selection.without_expired(account, stored)
    return Counts(
        location=store.database.location,
        bytes=store.database.size(),
        memories=_total(live),
        turns=_total(shelf for shelf in live if shelf.kind == "turn"),
        expired=_total(stored) - _total(live),
        types=_totals(live, "type", get_args(MemoryType)),
        tiers=_totals(live, "tier", get_args(Tier)),
        scopes=_totals(live, "scope", get_args(Scope)),
        workspaces=_totals((shelf for shelf in live if shelf.scope == "workspace" and shelf.size), "anchor"),
        passages=account.passages,
        pending=account.pending,
        model=account.model.name if account.model else None,
        embedding_error=store.model.error,
        paused=paused,
    )


def _total(shelves: Iterable[Shelf]) -> int:
    return sum(shelf.size for shelf in shelves)


def _totals(shelves: Iterable[Shelf], field: str, always: Iterable[str] = ()) -> dict[str, int]:
    totals = Counter(dict.fromkeys(always, 0))
    for shelf in shelves:
        totals[getattr(shelf, field)] += shelf.size
    return dict(totals)
