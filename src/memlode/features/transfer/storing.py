"""Storing one batch of notes, documents or exported memories, inside its transaction.

Each function gives an outcome for each item. All of them go by origins and ids, never by a record of what
has been imported, so running again is also how an import resumes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from memlode.core import writing
from memlode.core.drafts import Draft
from memlode.features.documents.desk import Desk
from memlode.features.documents.templates import TEMPLATES
from memlode.features.transfer import items, native
from memlode.features.transfer.items import Gone, Skip, Text, Whole
from memlode.model.identity import Identity, Place
from memlode.model.records import Memory
from memlode.storage import changes, encoding, history, inventory, lookup, origins, tombstones
from memlode.storage.account import Account
from memlode.storage.encoding import Stored


class Updated(NamedTuple):
    memory: Memory


Outcome = Memory | Updated | Skip | None  # a Memory was added; None was there already, or was forgotten

_BOTH = "differs from what is stored, which was kept"
_SAME_TEXT = "the text of another memory, but with another date or other details"
_DETAILS = ("at", "speaker", "summary", "tags", "entities", "metadata")


def origin_of(place: Place, *parts: str | None) -> str:
    named = "\0".join([part or "" for part in (*place, *parts)])
    return f"import:{blake2b(named.encode(), digest_size=12).hexdigest()}"


def notes(account: Account, caller: Identity, drafts: Sequence[Draft], lines: Sequence[int]) -> list[Outcome]:
    place = caller.place(caller.default_scope)
    slots = [encoding.slot(place, "note", fields.get("key"), fields["content"]) for fields, _ in drafts]
    for fields, _ in drafts:
        fields["origin"] = origin_of(place, fields.get("key"), fields["content"])
    known = origins.known(account, [fields["origin"] for fields, _ in drafts])
    held = {slot: _fields(stored.memory) for slot, stored in writing.live_in_slots(account, slots).items()}
    new, replacing, skipped = {}, {}, {}
    for index, (slot, draft) in enumerate(zip(slots, drafts, strict=True)):
        if slot in held and _only_details_differ(draft.fields, held[slot]):
            skipped[index] = Skip(lines[index], _SAME_TEXT)
        if (origin := draft.fields["origin"]) in known:
            continue
        known.add(origin)
        if slot not in held:
            new[index] = held[slot] = draft.fields
        else:
            origins.add_repeat(account, origin)  # what holds the slot has an origin of its own, or none
            if held[slot]["content"] != draft.fields["content"]:
                replacing[index], held[slot] = draft, draft.fields
    ids = writing.new_ids(account, len(new))
    added = {n: writing.new_memory(account, caller, id, new[n]) for n, id in zip(new, ids, strict=True)}
    changes.insert(account, added.values())
    updated = map(Updated, writing.remember(account, caller, list(replacing.values())))
    outcomes: dict[int, Outcome] = {**added, **skipped, **dict(zip(replacing, updated, strict=True))}
    return [outcomes.get(index) for index in range(len(drafts))]


def _fields(memory: Memory) -> dict[str, Any]:
    return {name: getattr(memory, name) for name in ("content", "version", *_DETAILS)}


def _only_details_differ(given: Mapping[str, Any], held: Mapping[str, Any]) -> bool:
    """A place holds a text once, so the second record's details go unstored. An edit made here isn't that."""
    if given["content"] != held["content"] or held.get("version", 1) > 1:
        return False
    return any(given[name] != held.get(name) for name in _DETAILS if given.get(name))


def document(desk: Desk, text: Text, source: str) -> Outcome:
    """A file's new text replaces an earlier import of it, but never what someone has written here."""
    account, home = desk.account, desk.home(text.path)
    origin, this_text = origin_of(home, "document", text.path), _text_origin(home, text.path, text.content)
    if origins.known(account, [this_text]):
        return None
    at_path = [stored for stored in desk.all_at(text.path) if stored.memory.place == home]
    outcome: Outcome = None
    if at_path and (old := at_path[0].memory).content != text.content:
        imported = origins.known(account, [_text_origin(home, text.path, old.content)])
        if not imported and old.content != TEMPLATES.get(text.path):
            return Skip(text.line, _BOTH)
        outcome = Updated(desk.put(text.path, at_path[0], text.content, origin=old.origin or origin).memory)
    elif not at_path:
        if origins.known(account, [origin]):
            return Skip(text.line, "its document was moved, deleted or forgotten")
        outcome = desk.put(text.path, None, text.content, origin=origin, source=source).memory
    for each in (origin, this_text):
        origins.add_repeat(account, each)
    return outcome


def _text_origin(home: Place, path: str, content: str) -> str:
    return origin_of(home, "text", path, content)


def gone(account: Account, marks: Sequence[Gone]) -> None:
    """Keep what was forgotten elsewhere from arriving here. What is here already is never erased."""
    stones = [mark for _, mark, _ in marks if not isinstance(mark, str)]
    ids = [stone.id for stone in stones]
    met = inventory.erased(account, ids) | inventory.by_ids(account, ids).keys()
    met |= lookup.known_origins(account, [stone.origin for stone in stones if stone.origin])
    tombstones.honour(account, [stone for stone in stones if met.isdisjoint((stone.id, stone.origin))])
    for _, mark, _ in marks:
        if isinstance(mark, str):
            origins.add_repeat(account, mark)


def exported(account: Account, wholes: Sequence[Whole], shifts: dict[int, int]) -> list[Outcome]:
    """Memories as they were. `shifts` is how far each session's turns move, to follow any that are here."""
    memories = [whole.memory for whole in wholes]
    here = inventory.by_ids(account, [memory.id for memory in memories])
    met = inventory.erased(account, [memory.id for memory in memories])
    met |= lookup.known_origins(account, [memory.origin for memory in memories if memory.origin])
    slots = [encoding.slot_of(memory) for memory in memories if memory.kind != "turn"]
    taken = {slot: stored.memory for slot, stored in writing.live_in_slots(account, slots).items()}
    outcomes: list[Outcome] = []
    new: list[Whole] = []
    for whole in wholes:
        memory, slot = whole.memory, encoding.slot_of(whole.memory)
        holder = taken.get(slot) if memory.key else None
        if memory.expired(account.now):
            outcomes.append(Skip(whole.line, items.EXPIRED))
        elif memory.id not in here and not met.isdisjoint((memory.id, memory.origin)):
            outcomes.append(None)
        elif memory.id in here:
            is_free = holder is None or holder.id == memory.id
            outcomes.append(_caught_up(account, here.pop(memory.id), whole, is_free=is_free))
        elif holder:
            outcomes.append(None if holder.content == memory.content else Skip(whole.line, _BOTH, memory.key))
        else:
            new.append(whole._replace(memory=_shifted(account, memory, shifts)))
            outcomes.append(memory)
            taken[slot] = memory
        met.add(memory.id)
    for whole, stored in zip(new, changes.insert(account, [whole.memory for whole in new]), strict=True):
        if whole.steps:
            versions = pairwise(chain([stored.memory], native.earlier(stored.memory, whole.steps)))
            history.add(account, stored, (history.step(before, after) for after, before in versions))
    return outcomes


def _shifted(account: Account, memory: Memory, shifts: dict[int, int]) -> Memory:
    if (thread := encoding.thread_of(memory)) is None or memory.position is None:
        return memory
    if thread not in shifts:
        shifts[thread] = max(0, lookup.next_position(account, thread) - memory.position)
    return replace(memory, position=memory.position + shifts[thread]) if shifts[thread] else memory


def _caught_up(account: Account, stored: Stored, whole: Whole, *, is_free: bool) -> Outcome:
    """Take a later export's edits, unless the memory has been edited here too."""
    ours, theirs = stored.memory, whole.memory
    if ours.version >= theirs.version:
        is_past = any(_same(version, theirs) for version in history.versions(account, stored))
        return None if is_past else Skip(whole.line, _BOTH, ours.short_id)
    base = next((n for n, each in enumerate(native.earlier(theirs, whole.steps)) if _same(each, ours)), None)
    if base is None or not is_free:
        return Skip(whole.line, _BOTH, ours.short_id)
    for version in [*_oldest_first(whole, base), theirs]:
        stored = changes.replace(account, stored, version)
    return Updated(theirs)


def _oldest_first(whole: Whole, count: int) -> Iterator[Memory]:
    return reversed(list(islice(native.earlier(whole.memory, whole.steps), count)))


def _same(one: Memory, other: Memory) -> bool:
    return (one.version, one.updated_at, one.content) == (other.version, other.updated_at, other.content)
