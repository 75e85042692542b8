"""Settling what sync could not merge, by choosing one of two sides."""

import re
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from memlode.core import reading, writing
from memlode.core.pause import require_saving
from memlode.core.store import Store
from memlode.features.sync.merging import LABELS
from memlode.model import values
from memlode.model.errors import NotFound
from memlode.model.identity import Identity
from memlode.model.records import FIELDS, Memory
from memlode.storage import browsing, inventory, lineage
from memlode.storage.account import Account
from memlode.storage.encoding import Stored

Side = Literal["first", "later"]

_MARKED = re.compile(
    rf"^<<<<<<< {LABELS[0]}\r?\n(.*?)^=======\r?\n(.*?)^>>>>>>> {LABELS[1]}(?:\r?\n|\Z)",
    re.MULTILINE | re.DOTALL,
)
_GOES_WITH = {"scope": ("workspace", "session"), "content": ("summary",)}


class Dispute(NamedTuple):
    """`first` and `later` are the memory as it would be with each side chosen."""

    memory: Memory
    version: int  # the one that lost
    first: Memory
    later: Memory


def count(store: Store, caller: Identity) -> int:
    with store.read(caller.user) as account:
        return len(_unsettled(account, caller))


def disputes(store: Store, caller: Identity, limit: int) -> list[Dispute]:
    with store.read(caller.user) as account:
        return [_dispute(account, *each) for each in _unsettled(account, caller)[:limit]]


def settle(store: Store, caller: Identity, id: str, version: int, side: str, *, if_version: int) -> None:
    """Choose a side in the conflict that this version lost. The other stays in the history."""
    side = values.choice("side", side, get_args(Side))
    with store.write(caller.user) as account:
        stored = reading.find(account, caller, id)
        writing.require_version(stored.memory, if_version)
        if not (lost := lineage.conflicts(account, [stored.number])[stored.number].get(version)):
            raise NotFound(f"version {version} of {stored.memory.short_id} is in no conflict")
        if (chosen := getattr(_dispute(account, stored, version, lost), side)) != stored.memory:
            require_saving(account)
            writing.revise(account, stored, {name: getattr(chosen, name) for name in FIELDS})
        browsing.dismiss_conflict(account, stored.number, version)


def _unsettled(account: Account, caller: Identity) -> list[tuple[Stored, int, tuple[str, ...]]]:
    unseen = lineage.unseen_conflicts(account)
    found = inventory.by_ids(account, [id for id, *_ in unseen])
    return [
        (found[id], version, tuple(fields.split()))
        for id, _, version, fields in unseen
        if caller.sees(found[id].memory.place) and not found[id].memory.expired(account.now)
    ]


def _dispute(account: Account, stored: Stored, version: int, lost: tuple[str, ...]) -> Dispute:
    now, loser = stored.memory, reading.version(account, stored, version)
    names = [name for each in lost for name in (each, *_GOES_WITH.get(each, ()))]
    fields: dict[str, Any] = {name: getattr(loser, name) for name in names}
    later = now
    if now.kind in ("document", "deleted"):
        if "kind" in lost:
            fields["kind"] = "deleted"  # whichever side deleted it, that is what lost
        if "content" in lost and _MARKED.search(now.content):
            # Only the marked lines are in dispute: both sides' other edits stay.
            fields |= {"content": _MARKED.sub(r"\1", now.content), "summary": now.summary}
            later = replace(now, content=_MARKED.sub(r"\2", now.content))
    return Dispute(now, version, replace(now, **fields), later)
