"""Finding, storing and searching memories as MemoryRelay's clients mean it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from memlode.client import Memlode
from memlode.core.store import Store
from memlode.features.keys import Key
from memlode.interfaces.server.access import acting
from memlode.interfaces.server.relay.shapes import (
    OURS,
    NewMemory,
    Search,
    Where,
    our_entries,
    shown,
    their_entries,
)
from memlode.model import values
from memlode.model.errors import NotFound
from memlode.model.identity import DEFAULT, OWNERS_AGENT, Identity, Place
from memlode.model.records import Memory
from memlode.search.options import MAX_HITS
from memlode.storage import encoding, selection
from memlode.storage.selection import Shelf
from memlode.text.redact import redact, redact_value

IDENTICAL = 1.0
MERELY_ALIKE = 0.94  # the plugin drops a capture if anything scores 0.95

_KINDS = ("note", "turn")


@dataclass(frozen=True, slots=True)
class _Across(Identity):
    """A caller who sees the given places: to these clients, leaving out the agent or project means any."""

    places: tuple[Place, ...] = ()

    def visible_places(self) -> tuple[Place, ...]:
        return self.places


def _across(store: Store, key: Key, asked: Where) -> Memlode:
    places = {
        Place._make(getattr(shelf, name) for name in Place._fields)
        for shelf in shelves_for(store, key, asked)
    }
    return Memlode(store, _Across(key.user, places=tuple(places)))


def shelves_for(store: Store, key: Key, asked: Where) -> list[Shelf]:
    namespace = _namespace(key, asked.namespace)
    agent = acting(store, key, agent=asked.agent_id or None, namespace=namespace).identity.agent
    anchors = {"workspace": asked.project, "session": asked.session_id}

    def wanted(shelf: Shelf) -> bool:
        return (
            shelf.kind in _KINDS
            and namespace in (None, shelf.namespace)
            and shelf.agent != OWNERS_AGENT
            and (agent is None or shelf.agent in (None, agent))
            and asked.scope in (None, "all", "session" if shelf.scope == "session" else "long-term")
            and (anchors.get(shelf.scope) or shelf.anchor) == shelf.anchor
        )

    with store.read(key.user) as account:
        return list(filter(wanted, selection.shelves(account, None, {})))


def _namespace(key: Key, named: object) -> str | None:
    """The plugin always names one. With a key that is tied to another, its default means that."""
    if not named or not isinstance(named, str):
        return key.namespace
    return (key.namespace or DEFAULT) if named == DEFAULT else named


def find(store: Store, key: Key, id: str) -> tuple[Memlode, Memory]:
    mem = _across(store, key, Where())
    if (memory := mem.get(id)).kind not in _KINDS:
        raise NotFound(f"no memory has the id {values.shown(id)}")
    return mem, memory


def create(store: Store, key: Key, new: NewMemory) -> dict[str, Any]:
    theirs = their_entries(new.metadata or {})
    namespace = _namespace(key, theirs.get("namespace"))
    place = {"agent": new.agent_id, "workspace": new.project, "session": new.session_id}
    mem = acting(store, key, namespace=namespace, **{name: value or None for name, value in place.items()})
    hidden = "confidential" if new.visibility == "confidential" else None
    metadata = values.metadata(
        "metadata", theirs | our_entries(user_id=new.user_id, visibility=hidden, memory_type=new.memory_type)
    )
    if new.deduplicate and (twin := _duplicate(mem, key, new, metadata)):
        return shown(twin, new.agent_id) | {"is_duplicate": True}
    # The same words with other metadata, say of another user_id, are another memory and must not replace it.
    content = json.dumps(redact_value([new.content, metadata])[0], sort_keys=True)
    saved = mem.remember(
        new.content,
        key=f"{OURS}{encoding.digest(content) % 2**64:016x}" if metadata else None,
        type="episodic" if new.memory_type == "event" else None,
        scope="session" if new.scope == "session" else None,
        metadata=metadata or None,
        importance=new.importance,
        tier=new.tier,
        source="memoryrelay",
    )
    return shown(saved, new.agent_id) | {"is_duplicate": saved.outcome != "created"}


def _duplicate(mem: Memlode, key: Key, new: NewMemory, metadata: Mapping[str, Any]) -> Memory | None:
    """One that is as good as the new memory: in the same place, of the same person, and as private.

    Only the same text will do, whatever `dedup_threshold` is: a score is relevance, and a denial is relevant.
    """
    place = mem.identity.place("session" if new.scope == "session" else mem.identity.default_scope)
    asked = Search(query=new.content, threshold=IDENTICAL, include_confidential=True)
    for memory, _ in _ranked(Memlode(mem.store, _Across(key.user, places=(place,))), asked):
        if all(
            memory.metadata.get(OURS + name) == metadata.get(OURS + name)
            for name in ("user_id", "visibility")
        ):
            return memory
    return None


def search(store: Store, key: Key, asked: Search) -> list[tuple[Memory, float]]:
    return _ranked(_across(store, key, asked), asked)


def _ranked(mem: Memlode, asked: Search) -> list[tuple[Memory, float]]:
    words, least = redact(asked.query)[0].split(), asked.threshold or 0
    metadata = (asked.metadata_filter or {}) | our_entries(user_id=asked.user_id)

    def score(memory: Memory, ours: float) -> float:
        return IDENTICAL if memory.content.split() == words else min(ours, MERELY_ALIKE)

    def passes(memory: Memory) -> bool:
        open_to_all = asked.include_confidential or OURS + "visibility" not in memory.metadata
        return memory.kind in _KINDS and open_to_all and memory.importance >= (asked.min_importance or 0)

    # Search has no filter for these, so it goes deeper if they take too much out.
    for depth in (asked.limit + 20, MAX_HITS):
        hits = mem.search(asked.query, limit=depth, tier=asked.tier, metadata=metadata)
        found = [(hit.memory, score(hit.memory, hit.score)) for hit in hits if passes(hit.memory)]
        if len(found) >= asked.limit or len(hits) < depth:
            break
    return sorted((each for each in found if each[1] >= least), key=lambda each: -each[1])[: asked.limit]
