"""Remembering, recording, editing and forgetting. Each function runs inside its caller's transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from memlode.core import reading
from memlode.core.drafts import Draft
from memlode.core.pause import require_saving
from memlode.model import values
from memlode.model.errors import Conflict, InvalidInput
from memlode.model.identity import Identity, Scope
from memlode.model.records import Memory, Outcome, Saved, Tier
from memlode.storage import changes, encoding, lookup, selection
from memlode.storage.account import Account
from memlode.storage.encoding import Stored

HOT_FROM = 0.8
_BATCH = 1_000
_REQUIRED = ("type", "scope", "importance", "tier", "at")
_RESTORED = ("content", "summary", "tags", "metadata", "entities", "importance", "tier", "source", "at")


def remember(account: Account, caller: Identity, drafts: Sequence[Draft]) -> list[Saved]:
    """Store each draft, unless its key, or its text if it has no key, is already in its place."""
    require_saving(account)
    saved = []
    for start in range(0, len(drafts), _BATCH):
        saved += _remember_batch(account, caller, drafts[start : start + _BATCH])
    return saved


def record(account: Account, caller: Identity, drafts: Sequence[Draft]) -> list[Saved]:
    """Add turns to the end of the caller's session."""
    return record_many(account, [(caller, draft) for draft in drafts])


def record_many(account: Account, said: Sequence[tuple[Identity, Draft]]) -> list[Saved]:
    """Add turns to the ends of several callers' sessions at once."""
    require_saving(account)
    positions: dict[int, int] = {}
    turns = []
    for id, (caller, (fields, _)) in zip(new_ids(account, len(said)), said, strict=True):
        thread = encoding.thread(caller.place(fields.get("scope", caller.default_scope)), caller.session)
        position = positions.get(thread) or lookup.next_position(account, thread)
        positions[thread] = position + 1
        turns.append(
            new_memory(
                account, caller, id, fields | {"kind": "turn", "type": "episodic", "position": position}
            )
        )
    for start in range(0, len(turns), _BATCH):
        changes.insert(account, turns[start : start + _BATCH])
    return [Saved.of(turn, "created", draft.redacted) for turn, (_, draft) in zip(turns, said, strict=True)]


def update(account: Account, caller: Identity, id: str, draft: Draft, if_version: int | None) -> Saved:
    stored = _editable(account, caller, id)
    require_version(stored.memory, if_version)
    if cleared := [name for name in _REQUIRED if name in draft.fields and draft.fields[name] is None]:
        raise InvalidInput(f"{cleared[0]} can't be None")
    empty: dict[str, Any] = {"tags": (), "entities": (), "metadata": {}}
    fields = {name: empty.get(name) if value is None else value for name, value in draft.fields.items()}
    fields |= _moved(stored.memory, caller, fields.get("scope")) | _promoted(stored.memory, fields)
    after, outcome = revise(account, stored, fields)
    return Saved.of(after.memory, outcome, draft.redacted)


def revert(account: Account, caller: Identity, id: str, version: int) -> Saved:
    """Make what an earlier version said the newest version. The place, key, type and expiry stay."""
    stored = _editable(account, caller, id)
    earlier = reading.version(account, stored, version)
    after, outcome = revise(account, stored, {name: getattr(earlier, name) for name in _RESTORED})
    return Saved.of(after.memory, outcome, ())


def forget_all(account: Account, caller: Identity, scope: Scope) -> int:
    """Erase the caller's own place of that scope, and count what was live there."""
    place = caller.place(values.choice("scope", scope, get_args(Scope)))
    shelves = [shelf.shelf for shelf in selection.shelves(account, [place], {})]
    count = 0
    while batch := lookup.where(account, "m.shelf = ANY(?) LIMIT ?", shelves, _BATCH):
        changes.erase(account, batch, "forgotten")
        count += sum(not memory.expired(account.now) for _, memory in batch)
    return count


def new_ids(account: Account, count: int) -> list[str]:
    """Random UUIDs whose short forms are unique among the user's memories."""
    ids: dict[int, str] = {}
    while len(ids) < count:
        drawn = {encoding.short_of(id): id for id in (str(uuid.uuid4()) for _ in range(count - len(ids)))}
        taken = lookup.taken_shorts(account, drawn)
        ids |= {short: id for short, id in drawn.items() if short not in taken}
    return list(ids.values())


def new_memory(account: Account, caller: Identity, id: str, fields: dict[str, Any]) -> Memory:
    defaults: dict[str, Any] = {
        "scope": caller.default_scope,
        "at": account.now,
        "tier": _tier_for(fields.get("importance", 0)),
    }
    return Memory(
        **defaults | fields,
        id=id,
        created_at=account.now,
        updated_at=account.now,
        user=caller.user,
        agent=caller.agent,
        workspace=caller.workspace,
        session=caller.session,
        namespace=caller.namespace,
    )


def revise(account: Account, stored: Stored, fields: dict[str, Any]) -> tuple[Stored, Outcome]:
    """Apply fields as a new version, if they change anything."""
    old = stored.memory
    implied: dict[str, Any] = {}
    if fields.get("content", old.content) != old.content:
        implied["summary"] = None  # it described the old text
    if "importance" in fields and old.tier == _tier_for(old.importance):
        implied["tier"] = _tier_for(fields["importance"])
    new = replace(old, **implied | fields)
    # Compared as stored, because Python holds that 1, 1.0 and True in metadata are all equal.
    if encoding.to_columns(new) == encoding.to_columns(old):
        return stored, "unchanged"
    if new.key and (new.place, new.kind, new.key) != (old.place, old.kind, old.key):
        _require_free_key(account, new)
    new = replace(new, version=old.version + 1, updated_at=max(account.now, old.updated_at))
    return changes.replace(account, stored, new), "updated"


def require_version(memory: Memory, expected: int | None) -> None:
    if expected is not None and values.integer("if_version", expected) != memory.version:
        raise Conflict(f"{memory.short_id} is at version {memory.version}, not {expected}; read it again")


def _remember_batch(account: Account, caller: Identity, drafts: Sequence[Draft]) -> list[Saved]:
    slots = [
        encoding.slot(
            caller.place(fields.get("scope", caller.default_scope)),
            "note",
            fields.get("key"),
            fields["content"],
        )
        for fields, _ in drafts
    ]
    held = live_in_slots(account, slots)
    firsts = {slot: index for index, slot in reversed(list(enumerate(slots))) if slot not in held}
    fresh = sorted(firsts.values())
    ids = new_ids(account, len(fresh))
    new = [
        new_memory(account, caller, id, drafts[index].fields) for id, index in zip(ids, fresh, strict=True)
    ]
    held |= {slots[index]: stored for index, stored in zip(fresh, changes.insert(account, new), strict=True)}

    saved = []
    for index, (slot, draft) in enumerate(zip(slots, drafts, strict=True)):
        outcome: Outcome = "created"
        if firsts.get(slot) != index:
            fields = _said_again(account, caller, held[slot].memory, draft)
            held[slot], outcome = revise(account, held[slot], fields)
        saved.append(Saved.of(held[slot].memory, outcome, draft.redacted))
    return saved


def live_in_slots(account: Account, slots: Sequence[encoding.Slot]) -> dict[encoding.Slot, Stored]:
    """What holds these slots. An expired holder is swept now, to make way."""
    found = lookup.by_slots(account, slots)
    if expired := [stored for stored in found if stored.memory.expired(account.now)]:
        changes.erase(account, expired, "expired")
    return {
        encoding.slot_of(stored.memory): stored for stored in found if not stored.memory.expired(account.now)
    }


def _said_again(account: Account, caller: Identity, old: Memory, draft: Draft) -> dict[str, Any]:
    fields = draft.fields | {"origin": old.origin or draft.fields.get("origin")}
    fields |= _type_again(caller, old, fields)
    expiry = fields.get("expires_at")
    if fields["content"] != old.content:
        return {"at": account.now} | fields | {"expires_at": expiry}
    return fields | {"expires_at": expiry and old.expires_at and max(expiry, old.expires_at)}


def _type_again(caller: Identity, old: Memory, fields: dict[str, Any]) -> dict[str, Any]:
    """Working memory ends with its session, so nothing that was meant to last may be left as that."""
    if fields.get("type") != "working":
        return {"type": fields.get("type", "semantic")} if old.type == "working" else {}
    if old.type == "working":
        return {"session": caller.session or old.session}
    if fields["content"] != old.content:
        raise Conflict(
            f"{values.shown(old.key)} is the key of {old.short_id}, a lasting memory; "
            "give the working one another key"
        )
    return {"type": old.type}


def _editable(account: Account, caller: Identity, id: str) -> Stored:
    require_saving(account)
    stored = reading.find(account, caller, id)
    if stored.memory.kind not in ("note", "turn"):
        raise InvalidInput(
            f"{stored.memory.short_id} is the document {stored.memory.key}; write it as a document"
        )
    return stored


def _moved(memory: Memory, caller: Identity, scope: Scope | None) -> dict[str, Any]:
    """The workspace or session that a change of scope moves a memory to: the caller's."""
    if scope is None or scope == memory.scope:
        return {}
    if caller.everything and getattr(memory, scope, None):
        return {}  # the owner sees it anywhere, so it goes back to where it was written
    anchor = caller.place(scope).anchor  # refuses a scope that the caller can't write to
    return {scope: anchor} if anchor else {}


def _promoted(memory: Memory, fields: dict[str, Any]) -> dict[str, Any]:
    """A turn that is given a key or another type, or loses its speaker, becomes a note."""
    still_turn = (
        fields.get("type", "episodic") == "episodic" and fields.get("speaker", True) and not fields.get("key")
    )
    return {} if memory.kind != "turn" or still_turn else {"kind": "note", "position": None}


def _require_free_key(account: Account, memory: Memory) -> None:
    for _, holder in live_in_slots(account, [encoding.slot_of(memory)]).values():
        raise Conflict(f"{values.shown(memory.key)} is already the key of {holder.short_id} in that scope")


def _tier_for(importance: float) -> Tier:
    return "hot" if importance >= HOT_FROM else "warm"
