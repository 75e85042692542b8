"""Remembering, reading, editing and forgetting."""

import json
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query

from memlode.core.reading import DEFAULT_PAGE
from memlode.interfaces.server import shapes
from memlode.interfaces.server.access import Caller
from memlode.interfaces.server.replies import Reply
from memlode.interfaces.server.shapes import Batch, Body, Count, Fields, Passed, Saved
from memlode.model import records
from memlode.model.errors import InvalidInput
from memlode.model.identity import Scope
from memlode.model.records import Kind, Memory, MemoryType, Page, Tier

router = APIRouter(prefix="/api", tags=["memories"])


class Item(Fields):
    content: Passed[str]


class NewMemory(Item):
    similar: Passed[int] = 0
    keep_secrets: bool = False


class NewMemories(Fields):
    items: Batch[Passed[str | Item]]
    keep_secrets: bool = False


class Turn(Body):
    speaker: Passed[str]
    text: Passed[str]
    at: Passed[datetime | None] = None
    metadata: Passed[dict[str, Any] | None] = None


class NewTurns(Fields):
    turns: Batch[Turn]
    keep_secrets: bool = False


class Edit(Fields):
    content: Passed[str | None] = None
    if_version: Passed[int | None] = None
    keep_secrets: bool = False


class Version(Body):
    version: Passed[int]


class OwnPlace(Body):
    scope: Passed[Scope]


async def _filters(  # or FastAPI would give it a thread
    kind: Kind | None = None,
    type: MemoryType | None = None,
    tier: Tier | None = None,
    scope: Scope | None = None,
    tag: Annotated[list[str] | None, Query()] = None,
    entity: Annotated[list[str] | None, Query()] = None,
    metadata: Annotated[str | None, Query(description="A JSON object.")] = None,
    key: str | None = None,
    in_workspace: Annotated[str | None, Query(description="Only what was written in it.")] = None,
    in_session: Annotated[str | None, Query(description="Only what was written in it.")] = None,
    speaker: str | None = None,
    source: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> dict[str, Any]:
    try:
        entries = None if metadata is None else json.loads(metadata)
    except (ValueError, RecursionError):
        raise InvalidInput('metadata must be a JSON object, like {"team": "web"}') from None
    shelved = {"kind": kind, "type": type, "tier": tier, "scope": scope}
    labelled = {"tag": tag, "entity": entity, "metadata": entries, "key": key, "session": in_session}
    others = {"workspace": in_workspace, "speaker": speaker, "source": source, "since": since, "until": until}
    return shelved | labelled | others


@router.post("/memories", response_model=Saved)
def remember(mem: Caller, body: NewMemory) -> Reply:
    """Store a memory, or update the one with the same key or text."""
    return Reply(shapes.saved(mem.remember(**body.given())))


@router.post("/memories/batch", response_model=list[Saved])
def remember_many(mem: Caller, body: NewMemories) -> Reply:
    """Remember all of the texts or records, or none. The other fields apply where a record doesn't say."""
    return Reply(list(map(shapes.saved, mem.remember_many(**body.given()))))


@router.post("/turns", response_model=list[Saved])
def record(mem: Caller, body: NewTurns) -> Reply:
    """Add every turn to the session, verbatim and in order."""
    turns = [records.Turn(**turn.given()) for turn in body.turns]
    return Reply(list(map(shapes.saved, mem.record(turns, **body.given(without="turns")))))


@router.post("/memories/forget-all", response_model=Count)
def forget_all(mem: Caller, body: OwnPlace) -> Reply:
    """Erase everything in the caller's own place of this scope."""
    return Reply({"count": mem.forget_all(scope=body.scope)})


@router.get("/memories", response_model=Page)
def list_memories(
    mem: Caller,
    filters: Annotated[dict[str, Any], Depends(_filters)],
    limit: int = DEFAULT_PAGE,
    cursor: str | None = None,
) -> Reply:
    """A page of memories, newest first."""
    page = mem.list(limit=limit, cursor=cursor, **filters)
    return Reply({"items": [memory.to_dict() for memory in page], "next_cursor": page.next_cursor})


@router.get("/memories/{id}", response_model=Memory)
def get(mem: Caller, id: str) -> Reply:
    """The memory with this id, or with an id that starts with these four or more digits."""
    return Reply(mem.get(id).to_dict())


@router.patch("/memories/{id}", response_model=Saved)
def update(mem: Caller, id: str, body: Edit) -> Reply:
    """Change the given fields, keeping the earlier version. Null clears a field."""
    return Reply(shapes.saved(mem.update(id, **body.given())))


@router.delete("/memories/{id}", response_model=Memory)
def forget(mem: Caller, id: str) -> Reply:
    """Erase a memory or document and its history for good, and return what it was."""
    return Reply(mem.forget(id).to_dict())


@router.get("/memories/{id}/history", response_model=list[Memory])
def history(mem: Caller, id: str, limit: int | None = None) -> Reply:
    """The versions, oldest first."""
    return Reply([memory.to_dict() for memory in mem.history(id, limit=limit)])


@router.post("/memories/{id}/revert", response_model=Saved)
def revert(mem: Caller, id: str, body: Version) -> Reply:
    """Restore an earlier version, as a new one."""
    return Reply(shapes.saved(mem.revert(id, body.version)))
