"""MemoryRelay's API, for its SDKs, plugin and MCP server. docs/memoryrelay.md says how it translates."""

import time
from dataclasses import asdict
from datetime import UTC
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import ValidationError

from memlode import __version__
from memlode.core.writing import HOT_FROM
from memlode.features import agents, block, sessions
from memlode.interfaces.server.access import CallersKey, Shared, acting, any_host, public, reads
from memlode.interfaces.server.relay import memories
from memlode.interfaces.server.relay.shapes import (
    OURS,
    AgentEdit,
    Context,
    Edit,
    Ending,
    Importance,
    NewAgent,
    NewMemories,
    NewMemory,
    NewSession,
    RelayScope,
    Search,
    Where,
    given,
    our_entries,
    shown,
    shown_session,
    their_entries,
)
from memlode.interfaces.server.replies import Reply, first_fault
from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.fields import check_filters
from memlode.model.identity import Identity
from memlode.model.records import Tier
from memlode.storage import lookup, selection
from memlode.storage import sessions as session_rows
from memlode.transport import Refused

_CHARACTERS_A_TOKEN = 4
_STARTED = time.monotonic()

router = APIRouter(tags=["memoryrelay"])


@router.get("/v1/health")
@public
@any_host
async def relay_health() -> Reply:
    times = {"timestamp": int(time.time()), "uptime_seconds": int(time.monotonic() - _STARTED)}
    about = {"version": __version__, "api_version": "v1", "environment": "self-hosted"}
    return Reply({"status": "healthy", "services": {"api": "up"}} | about | times)


@router.post("/v1/memories")
def relay_create(service: Shared, key: CallersKey, body: NewMemory) -> Reply:
    return Reply(memories.create(service.store, key, body))


@router.post("/v2/memories", status_code=202)
def relay_create_later(service: Shared, key: CallersKey, body: NewMemory) -> Reply:
    id = memories.create(service.store, key, body)["id"]
    return Reply({"id": id, "status": "ready", "job_id": id, "estimated_completion_seconds": 0}, 202)


@router.get("/v2/memories/{id}/status")
def relay_readiness(service: Shared, key: CallersKey, id: str) -> Reply:
    """Always ready: a memory can be found as soon as it is stored."""
    return Reply({"id": memories.find(service.store, key, id)[1].id, "status": "ready"})


@router.post("/v1/memories/batch")
def relay_batch(service: Shared, key: CallersKey, body: NewMemories) -> Reply:
    """Each item succeeds or fails by itself."""
    results = []
    for index, item in enumerate(body.memories):
        try:
            new = NewMemory.model_validate(item)
            stored = memories.create(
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
    found = memories.search(
        service.store, key, body.model_copy(update={k: v for k, v in in_query.items() if v})
    )
    data = [{"memory": shown(memory, body.agent_id), "score": score} for memory, score in found]
    return Reply({"object": "search_results", "data": data, "query": body.query})


@router.post("/v1/memories/context")
@reads
def relay_context(service: Shared, key: CallersKey, body: Context) -> Reply:
    asked = body if body.threshold is not None else body.model_copy(update={"threshold": 0.5})
    room = float("inf") if body.max_tokens is None else body.max_tokens * _CHARACTERS_A_TOKEN - block.FRAME
    lines = []
    for memory, _ in memories.search(service.store, key, asked):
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
    shelves, offset = memories.shelves_for(service.store, key, where), cursor or offset
    filters = check_filters({"metadata": our_entries(user_id=user_id)}, UTC)
    with service.store.read(key.user) as account:
        numbers = sorted(selection.numbers(account, shelves, filters, None))
        found = lookup.by_numbers(account, numbers[offset : offset + limit])
    data = [shown(found[number].memory, where.agent_id) for number in sorted(found)]
    more = offset + limit < len(numbers)
    paging = {"has_more": more, "next_cursor": str(offset + limit) if more else None}
    return Reply({"object": "list", "data": data, "total_count": len(numbers)} | paging)


@router.get("/v1/memories/{id}")
def relay_get(service: Shared, key: CallersKey, id: str) -> Reply:
    return Reply(shown(memories.find(service.store, key, id)[1]))


@router.put("/v1/memories/{id}")
@router.patch("/v1/memories/{id}")
def relay_update(service: Shared, key: CallersKey, id: str, body: Edit) -> Reply:
    mem, old = memories.find(service.store, key, id)
    fields: dict[str, Any] = {}
    if body.metadata is not None:
        fields["metadata"] = their_entries(body.metadata) | {
            k: v for k, v in old.metadata.items() if k.startswith(OURS)
        }
    if (old.key or "").startswith(OURS) and (body.content is not None or fields):
        fields["key"] = None  # or storing the first text again would undo this edit
    return Reply(shown(mem.update(old.id, body.content, **fields)))


@router.put("/v1/memories/{id}/importance")
def relay_promote(service: Shared, key: CallersKey, id: str, body: Importance) -> Reply:
    mem, old = memories.find(service.store, key, id)
    tier: Tier = body.tier or ("hot" if body.importance >= HOT_FROM else "warm")
    return Reply(shown(mem.update(old.id, importance=body.importance, tier=tier)))


@router.delete("/v1/memories/{id}")
def relay_delete(service: Shared, key: CallersKey, id: str) -> Reply:
    mem, old = memories.find(service.store, key, id)
    return Reply({"id": mem.forget(old.id).id, "deleted": True})  # with no body, some clients throw


@router.post("/v1/sessions/get-or-create")
def relay_start_session(service: Shared, key: CallersKey, body: NewSession) -> Reply:
    mem = acting(service.store, key, agent=body.agent_id or None, workspace=body.project or None)
    title = body.title and body.title.strip()[: values.MAX_NAME]
    return Reply(
        shown_session(sessions.start(mem.store, mem.identity, body.external_id, title=title or None))
    )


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
            return Reply(shown_session(sessions.end(mem.store, mem.identity, id)))
    raise NotFound(f"no session has the id {values.shown(id)}")


@router.post("/v1/agents")
def relay_create_agent(service: Shared, key: CallersKey, body: NewAgent) -> Reply:
    """Its id is the name that it is first given."""
    acting(service.store, key, agent=body.name)
    with service.store.write(key.user) as account:
        return Reply(asdict(agents.describe(account, key.namespace, body.name, given(body))))


@router.get("/v1/agents")
def relay_agents(service: Shared, key: CallersKey) -> Reply:
    with service.store.read(key.user) as account:
        known = agents.every(account, key.namespace)
    data = [asdict(agent) for id, agent in known.items() if key.agent in (None, id)]
    return Reply({"object": "list", "data": data, "has_more": False, "total_count": len(data)})


@router.get("/v1/agents/{id:path}/stats")
def relay_agent_stats(service: Shared, key: CallersKey, id: str) -> Reply:
    own = [
        shelf for shelf in memories.shelves_for(service.store, key, Where(agent_id=id)) if shelf.agent == id
    ]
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
        return Reply(asdict(agents.describe(account, key.namespace, id, given(body))))


@router.delete("/v1/agents/{id:path}")
def relay_delete_agent(service: Shared, key: CallersKey, id: str) -> Reply:
    acting(service.store, key, agent=id)
    with service.store.write(key.user) as account:
        kept = agents.remove(account, key.namespace, id).memory_count
    return Reply({"id": id, "deleted": True, "memories_kept": kept})
