"""Changing or forgetting several memories at once: all of them, or none."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, get_args

from memlode.core import drafts, reading, writing
from memlode.core.store import Store
from memlode.model import values
from memlode.model.identity import Identity
from memlode.model.records import Memory
from memlode.storage import changes
from memlode.storage.account import Account
from memlode.storage.encoding import Stored

Promotion = Literal["lasting", "hot", "global"]


def find_all(store: Store, caller: Identity, ids: Iterable[str]) -> list[Memory]:
    with store.read(caller.user) as account:
        return [memory for _, memory in _found(account, caller, ids)]


def forget_each(store: Store, caller: Identity, ids: Iterable[str]) -> int:
    with store.write(caller.user) as account:
        found = _found(account, caller, ids)
        changes.erase(account, found, "forgotten")
    store.database.scrub()
    return len(found)


def promotion(memory: Memory, to: str) -> dict[str, Any]:
    """The fields that promoting a memory would change; none if it is there already."""
    wanted: dict[str, Any]
    match values.choice("promotion", to, get_args(Promotion)):
        case "hot":
            wanted = {"tier": "hot"}
        case "global":
            wanted = {"scope": "global"}
        case _:
            wanted = {"expires_at": None}
            if memory.kind == "turn" or memory.type == "working":
                wanted["type"] = "semantic"
            if memory.scope == "session":
                wanted["scope"] = "workspace" if memory.workspace else "global"
    return {name: value for name, value in wanted.items() if getattr(memory, name) != value}


def promote(store: Store, caller: Identity, ids: Iterable[str], to: str) -> int:
    """Returns how many changed."""
    return _change(store, caller, ids, lambda memory: promotion(memory, to))


def relabel(
    store: Store,
    caller: Identity,
    ids: Iterable[str],
    *,
    add: Collection[str] = (),
    remove: Collection[str] = (),
    **fields: Any,
) -> int:
    """Add and remove tags, and set other fields. Returns how many changed."""
    unwanted = {tag.casefold() for tag in remove}

    def changed(memory: Memory) -> dict[str, Any]:
        kept = [tag for tag in memory.tags if tag.casefold() not in unwanted]
        new = [tag for tag in add if tag.casefold() not in map(str.casefold, kept)]
        return fields | {"tags": kept + new}

    return _change(store, caller, ids, changed)


def _change(
    store: Store, caller: Identity, ids: Iterable[str], fields_for: Callable[[Memory], dict[str, Any]]
) -> int:
    with store.write(caller.user) as account:
        saved = [
            writing.update(account, caller, memory.id, drafts.edit(fields_for(memory), store.zone), None)
            for _, memory in _found(account, caller, ids)
        ]
    return sum(each.outcome == "updated" for each in saved)


def _found(account: Account, caller: Identity, ids: Iterable[str]) -> list[Stored]:
    found = (reading.find(account, caller, id) for id in ids)
    return list({stored.number: stored for stored in found}.values())
