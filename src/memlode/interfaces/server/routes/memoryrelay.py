"""MemoryRelay's API, for its SDKs, plugin and MCP server. docs/memoryrelay.md says how it translates."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from memlode import __version__
from memlode.client import Memlode
from memlode.core.store import Store
from memlode.core.writing import HOT_FROM
from memlode.features import agents, block, sessions
from memlode.features.keys import Key
from memlode.interfaces.server.access import CallersKey, Shared, acting, any_host, public, reads
from memlode.interfaces.server.replies import Reply, first_fault
from memlode.interfaces.server.shapes import Passed
from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.fields import check_filters
from memlode.model.identity import DEFAULT, OWNERS_AGENT, Identity, Place
from memlode.model.records import Memory, Tier
from memlode.search.options import MAX_HITS
from memlode.storage import encoding, lookup, selection
from memlode.storage import sessions as session_rows
from memlode.storage.selection import Shelf
from memlode.text.redact import redact, redact_value
from memlode.transport import Refused

IDENTICAL = 1.0
MERELY_ALIKE = 0.94  # the plugin drops a capture if anything scores 0.95

_OURS = "relay."  # starts the metadata entries that hold fields we have no column for
_KINDS = ("note", "turn")
_CHARACTERS_A_TOKEN = 4
_STARTED = time.monotonic()

Fraction = Annotated[float, Field(ge=0, le=1)]
RelayScope = Literal["long-term", "session", "all"]

router = APIRouter(tags=["memoryrelay"])


# Unknown fields are ignored: these clients send many that only the hosted service uses.
class NewMemory(BaseModel):
    content: str
    agent_id: str | None = None
    user_id: str | None = None
    metadata: dict[str, Any] | None = None
    importance: Fraction | None = None
    tier: Tier | None = None
    scope: Literal["long-term", "session"] | None = None
    session_id: str | None = None
    project: str | None = None
    visibility: Literal["private", "confidential"] | None = None
    memory_type: str | None = None
    deduplicate: bool | None = None


class NewMemories(BaseModel):
    memories: Annotated[list[Passed[NewMemory]], Field(min_length=1, max_length=100)]
    agent_id: str | None = None


class Edit(BaseModel):
    content: str | None = None
    metadata: dict[str, Any] | None = None


class Importance(BaseModel):
    importance: Fraction
    tier: Tier | None = None


class Where(BaseModel):
    agent_id: str | None = None
    project: str | None = None
    scope: RelayScope | None = None
    session_id: str | None = None
    namespace: str | None = None


class Search(Where):
    query: str
    limit: int = Field(default=10, ge=1, le=100)
    threshold: Fraction | None = Field(default=None, validation_alias=AliasChoices("threshold", "min_score"))
    user_id: str | None = None
    tier: Tier | None = None
    min_importance: Fraction | None = None
    metadata_filter: dict[str, Any] | None = None
    include_confidential: bool | None = None


class Context(Search):
    max_tokens: int | None = Field(default=None, ge=0)


class NewSession(BaseModel):
    external_id: str
    agent_id: str | None = None
    title: str | None = None
    project: str | None = None


class Ending(BaseModel):
    summary: str | None = None


class AgentEdit(BaseModel):
    name: str | None = None
    description: str | None = None
    metadata: dict[str, Any] | None = None


class NewAgent(AgentEdit):
    name: str


@router.get("/v1/health")
@public
@any_host
async def relay_health() -> Reply:
    times = {"timestamp": int(time.time()), "uptime_seconds": int(time.monotonic() - _STARTED)}
    about = {"version": __version__, "api_version": "v1", "environment": "self-hosted"}
    return Reply({"status": "healthy", "services": {"api": "up"}} | about | times)


@router.post("/v1/memories")
def relay_create(service: Shared, key: CallersKey, body: NewMemory) -> Reply:
    return Reply(_create(service.store, key, body))


@router.post("/v2/memories", status_code=202)
def relay_create_later(service: Shared, key: CallersKey, body: NewMemory) -> Reply:
    id = _create(service.store, key, body)["id"]
    return Reply({"id": id, "status": "ready", "job_id": id, "estimated_completion_seconds": 0}, 202)


@router.get("/v2/memories/{id}/status")
def relay_readiness(service: Shared, key: CallersKey, id: str) -> Reply:
    """Always ready: a memory can be found as soon as it is stored."""
    return Reply({"id": _find(service.store, key, id)[1].id, "status": "ready"})


@router.post("/v1/memories/batch")
def relay_batch(service: Shared, key: CallersKey, body: NewMemories) -> Reply:
    """Each item succeeds or fails by itself."""
    results = []
    for index, item in enumerate(body.memories):
        try:
            new = NewMemory.model_validate(item)
            stored = _create(
                service.store, key, new.model_copy(update={"agent_id": new.agent_id or body.agent_id})
            )
            status, id, error = "skipped" if stored["is_duplicate"] else "success", stored["id"], None
        except ValidationError as fault:
            status, id, error = "failed", None, first_fault(fault.errors()[0], skip=0)
        except (InvalidInput, Refused) as fault:
            status, id, error = "failed", None, str(fault)
        results.append({"index": index, "status": status, "id": id, "memory_id": id, "error": error})
    names = {"succeeded": "success", "failed": "failed", "skipped": "skipped"}
    counts = {name: sum(each["status"] == status for each in results) for name, status in names.items()}
    return Reply({"success": not counts["failed"], "total": len(results), "results": results} | counts)


@router.post("/v1/memories/search")
@reads
def relay_search(
    service: Shared,
    key: CallersKey,
    body: Search,
    scope: RelayScope | None = None,
    session_id: str | None = None,
    namespace: str | None = None,
) -> Reply:
    in_query = {"scope": scope, "session_id": session_id, "namespace": namespace}  # as the plugin sends them
    found = _search(service.store, key, body.model_copy(update={k: v for k, v in in_query.items() if v}))
    data = [{"memory": _shown(memory, body.agent_id), "score": score} for memory, score in found]
    return Reply({"object": "search_results", "data": data, "query": body.query})


@router.post("/v1/memories/context")
@reads
def relay_context(service: Shared, key: CallersKey, body: Context) -> Reply:
    asked = body if body.threshold is not None else body.model_copy(update={"threshold": 0.5})
    room = float("inf") if body.max_tokens is None else body.max_tokens * _CHARACTERS_A_TOKEN - block.FRAME
    lines = []
    for memory, _ in _search(service.store, key, asked):
        if block.cost(line := block.entry(memory, memory.content, service.store.zone)) <= room:
            lines.append(line)
            room -= block.cost(line)
    context = block.wrap(lines) if lines else ""
    return Reply({"context": context, "memories_used": len(lines), "total_chars": len(context)})


@router.get("/v1/memories")
def relay_list(
    service: Shared,
    key: CallersKey,
    where: Annotated[Where, Depends()],
    limit: Annotated[int, Query(ge=1, le=100)] = 100,
    offset: Annotated[int, Query(ge=0)] = 0,
    cursor: Annotated[int | None, Query(ge=0)] = None,
    user_id: str | None = None,
) -> Reply:
    """Oldest first, so that a client which keeps its offset sees what is new."""
    shelves, offset = _shelves(service.store, key, where), cursor or offset
    filters = check_filters({"metadata": _ours(user_id=user_id)}, UTC)
    with service.store.read(key.user) as account:
        numbers = sorted(selection.numbers(account, shelves, filters, None))
        found = lookup.by_numbers(account, numbers[offset : offset + limit])
    data = [_shown(found[number].memory, where.agent_id) for number in sorted(found)]
    more = offset + limit < len(numbers)
    paging = {"has_more": more, "next_cursor": str(offset + limit) if more else None}
    return Reply({"object": "list", "data": data, "total_count": len(numbers)} | paging)


@router.get("/v1/memories/{id}")
def relay_get(service: Shared, key: CallersKey, id: str) -> Reply:
    return Reply(_shown(_find(service.store, key, id)[1]))


@router.put("/v1/memories/{id}")
@router.patch("/v1/memories/{id}")
def relay_update(service: Shared, key: CallersKey, id: str, body: Edit) -> Reply:
    mem, old = _find(service.store, key, id)
    fields: dict[str, Any] = {}
    if body.metadata is not None:
        fields["metadata"] = _theirs(body.metadata) | {
            k: v for k, v in old.metadata.items() if k.startswith(_OURS)
        }
    if (old.key or "").startswith(_OURS) and (body.content is not None or fields):
        fields["key"] = None  # or storing the first text again would undo this edit
    return Reply(_shown(mem.update(old.id, body.content, **fields)))


@router.put("/v1/memories/{id}/importance")
def relay_promote(service: Shared, key: CallersKey, id: str, body: Importance) -> Reply:
    mem, old = _find(service.store, key, id)
    tier: Tier = body.tier or ("hot" if body.importance >= HOT_FROM else "warm")
    return Reply(_shown(mem.update(old.id, importance=body.importance, tier=tier)))


@router.delete("/v1/memories/{id}")
def relay_delete(service: Shared, key: CallersKey, id: str) -> Reply:
    mem, old = _find(service.store, key, id)
    return Reply({"id": mem.forget(old.id).id, "deleted": True})  # with no body, some clients throw


@router.post("/v1/sessions/get-or-create")
def relay_start_session(service: Shared, key: CallersKey, body: NewSession) -> Reply:
    mem = acting(service.store, key, agent=body.agent_id or None, workspace=body.project or None)
    title = body.title and body.title.strip()[: values.MAX_NAME]
    return Reply(_session(sessions.start(mem.store, mem.identity, body.external_id, title=title or None)))


@router.put("/v1/sessions/{id:path}/end")
def relay_end_session(service: Shared, key: CallersKey, id: str, body: Ending | None = None) -> Reply:
    """A summary is kept as a memory of the session."""
    with service.store.read(key.user) as account:
        known = session_rows.latest(account, Identity(key.user, everything=True), 100 * sessions.KEPT)
    for found in known:
        if found.id == id and key.agent in (None, found.agent) and key.namespace in (None, found.namespace):
            place = {"agent": found.agent, "workspace": found.workspace, "namespace": found.namespace}
            mem = acting(service.store, key, session=id, **place)
            if body and body.summary and body.summary.strip():
                mem.remember(body.summary, type="episodic", scope="session", source="memoryrelay")
            return Reply(_session(sessions.end(mem.store, mem.identity, id)))
    raise NotFound(f"no session has the id {values.shown(id)}")


@router.post("/v1/agents")
def relay_create_agent(service: Shared, key: CallersKey, body: NewAgent) -> Reply:
    """Its id is the name that it is first given."""
    acting(service.store, key, agent=body.name)
    with service.store.write(key.user) as account:
        return Reply(asdict(agents.describe(account, key.namespace, body.name, _given(body))))


@router.get("/v1/agents")
def relay_agents(service: Shared, key: CallersKey) -> Reply:
    with service.store.read(key.user) as account:
        known = agents.every(account, key.namespace)
    data = [asdict(agent) for id, agent in known.items() if key.agent in (None, id)]
    return Reply({"object": "list", "data": data, "has_more": False, "total_count": len(data)})


@router.get("/v1/agents/{id:path}/stats")
def relay_agent_stats(service: Shared, key: CallersKey, id: str) -> Reply:
    own = [shelf for shelf in _shelves(service.store, key, Where(agent_id=id)) if shelf.agent == id]
    with service.store.read(key.user) as account:
        total = sum(shelf.size for shelf in selection.without_expired(account, own))
        latest = selection.page(account, own, {}, limit=1, order="updated_at")
    return Reply(
        {"data": {"total_memories": total, "last_updated": latest[0].memory.updated_at if latest else None}}
    )


@router.get("/v1/agents/{id:path}")
def relay_agent(service: Shared, key: CallersKey, id: str) -> Reply:
    acting(service.store, key, agent=id)
    with service.store.read(key.user) as account:
        return Reply(asdict(agents.get(account, key.namespace, id)))


@router.put("/v1/agents/{id:path}")
@router.patch("/v1/agents/{id:path}")
def relay_update_agent(service: Shared, key: CallersKey, id: str, body: AgentEdit) -> Reply:
    acting(service.store, key, agent=id)
    with service.store.write(key.user) as account:
        agents.get(account, key.namespace, id)
        return Reply(asdict(agents.describe(account, key.namespace, id, _given(body))))


@router.delete("/v1/agents/{id:path}")
def relay_delete_agent(service: Shared, key: CallersKey, id: str) -> Reply:
    acting(service.store, key, agent=id)
    with service.store.write(key.user) as account:
        kept = agents.remove(account, key.namespace, id).memory_count
    return Reply({"id": id, "deleted": True, "memories_kept": kept})


@dataclass(frozen=True, slots=True)
class _Across(Identity):
    """A caller who sees the given places: to these clients, leaving out the agent or project means any."""

    places: tuple[Place, ...] = ()

    def visible_places(self) -> tuple[Place, ...]:
        return self.places


def _across(store: Store, key: Key, asked: Where) -> Memlode:
    places = {
        Place._make(getattr(shelf, name) for name in Place._fields) for shelf in _shelves(store, key, asked)
    }
    return Memlode(store, _Across(key.user, places=tuple(places)))


def _shelves(store: Store, key: Key, asked: Where) -> list[Shelf]:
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


def _find(store: Store, key: Key, id: str) -> tuple[Memlode, Memory]:
    mem = _across(store, key, Where())
    if (memory := mem.get(id)).kind not in _KINDS:
        raise NotFound(f"no memory has the id {values.shown(id)}")
    return mem, memory


def _create(store: Store, key: Key, new: NewMemory) -> dict[str, Any]:
    theirs = _theirs(new.metadata or {})
    namespace = _namespace(key, theirs.get("namespace"))
    place = {"agent": new.agent_id, "workspace": new.project, "session": new.session_id}
    mem = acting(store, key, namespace=namespace, **{name: value or None for name, value in place.items()})
    hidden = "confidential" if new.visibility == "confidential" else None
    metadata = values.metadata(
        "metadata", theirs | _ours(user_id=new.user_id, visibility=hidden, memory_type=new.memory_type)
    )
    if new.deduplicate and (twin := _duplicate(mem, key, new, metadata)):
        return _shown(twin, new.agent_id) | {"is_duplicate": True}
    # The same words with other metadata, say of another user_id, are another memory and must not replace it.
    content = json.dumps(redact_value([new.content, metadata])[0], sort_keys=True)
    saved = mem.remember(
        new.content,
        key=f"{_OURS}{encoding.digest(content) % 2**64:016x}" if metadata else None,
        type="episodic" if new.memory_type == "event" else None,
        scope="session" if new.scope == "session" else None,
        metadata=metadata or None,
        importance=new.importance,
        tier=new.tier,
        source="memoryrelay",
    )
    return _shown(saved, new.agent_id) | {"is_duplicate": saved.outcome != "created"}


def _duplicate(mem: Memlode, key: Key, new: NewMemory, metadata: Mapping[str, Any]) -> Memory | None:
    """One that is as good as the new memory: in the same place, of the same person, and as private.

    Only the same text will do, whatever `dedup_threshold` is: a score is relevance, and a denial is relevant.
    """
    place = mem.identity.place("session" if new.scope == "session" else mem.identity.default_scope)
    asked = Search(query=new.content, threshold=IDENTICAL, include_confidential=True)
    for memory, _ in _ranked(Memlode(mem.store, _Across(key.user, places=(place,))), asked):
        if all(
            memory.metadata.get(_OURS + name) == metadata.get(_OURS + name)
            for name in ("user_id", "visibility")
        ):
            return memory
    return None


def _search(store: Store, key: Key, asked: Search) -> list[tuple[Memory, float]]:
    return _ranked(_across(store, key, asked), asked)


def _ranked(mem: Memlode, asked: Search) -> list[tuple[Memory, float]]:
    words, least = redact(asked.query)[0].split(), asked.threshold or 0
    metadata = (asked.metadata_filter or {}) | _ours(user_id=asked.user_id)

    def score(memory: Memory, ours: float) -> float:
        return IDENTICAL if memory.content.split() == words else min(ours, MERELY_ALIKE)

    def passes(memory: Memory) -> bool:
        open_to_all = asked.include_confidential or _OURS + "visibility" not in memory.metadata
        return memory.kind in _KINDS and open_to_all and memory.importance >= (asked.min_importance or 0)

    # Search has no filter for these, so it goes deeper if they take too much out.
    for depth in (asked.limit + 20, MAX_HITS):
        hits = mem.search(asked.query, limit=depth, tier=asked.tier, metadata=metadata)
        found = [(hit.memory, score(hit.memory, hit.score)) for hit in hits if passes(hit.memory)]
        if len(found) >= asked.limit or len(hits) < depth:
            break
    return sorted((each for each in found if each[1] >= least), key=lambda each: -each[1])[: asked.limit]


def _ours(**fields: str | None) -> dict[str, Any]:
    return {_OURS + name: value for name, value in fields.items() if value}


def _theirs(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if not name.startswith(_OURS)}


def _given(body: BaseModel) -> dict[str, Any]:
    return {name: value for name, value in body if value is not None}


def _shown(memory: Memory, asking_agent: str | None = None) -> dict[str, Any]:
    return {
        "object": "memory",
        "id": memory.id,
        "content": memory.content,
        "agent_id": memory.agent or asking_agent or DEFAULT,
        "user_id": memory.metadata.get(_OURS + "user_id"),
        "metadata": _theirs(memory.metadata),
        "entities": [{"type": "other", "value": each, "confidence": 1.0} for each in memory.entities],
        "importance": memory.importance,
        "tier": memory.tier,
        "visibility": memory.metadata.get(_OURS + "visibility", "private"),
        "memory_type": memory.metadata.get(_OURS + "memory_type"),
        "scope": "session" if memory.scope == "session" else "long-term",
        "session_id": memory.session,
        "project": memory.workspace,
        "is_duplicate": False,
        "created_at": memory.created_at,
        "updated_at": memory.updated_at,
    }


def _session(session: session_rows.Session) -> dict[str, Any]:
    return {
        "id": session.id,
        "external_id": session.id,
        "agent_id": session.agent,
        "project": session.workspace,
        "title": session.title,
        "status": "ended" if session.ended_at else "active",
        "created_at": session.started_at,
        "ended_at": session.ended_at,
    }
