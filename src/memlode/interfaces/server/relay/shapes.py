"""The JSON that MemoryRelay's clients send and expect."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from memlode.interfaces.server.shapes import Passed
from memlode.model.identity import DEFAULT
from memlode.model.records import Memory, Tier
from memlode.storage import sessions as session_rows

OURS = "relay."  # starts the metadata entries that hold fields we have no column for

Fraction = Annotated[float, Field(ge=0, le=1)]
RelayScope = Literal["long-term", "session", "all"]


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


def our_entries(**fields: str | None) -> dict[str, Any]:
    return {OURS + name: value for name, value in fields.items() if value}


def their_entries(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if not name.startswith(OURS)}


def given(body: BaseModel) -> dict[str, Any]:
    return {name: value for name, value in body if value is not None}


def shown(memory: Memory, asking_agent: str | None = None) -> dict[str, Any]:
    return {
        "object": "memory",
        "id": memory.id,
        "content": memory.content,
        "agent_id": memory.agent or asking_agent or DEFAULT,
        "user_id": memory.metadata.get(OURS + "user_id"),
        "metadata": their_entries(memory.metadata),
        "entities": [{"type": "other", "value": each, "confidence": 1.0} for each in memory.entities],
        "importance": memory.importance,
        "tier": memory.tier,
        "visibility": memory.metadata.get(OURS + "visibility", "private"),
        "memory_type": memory.metadata.get(OURS + "memory_type"),
        "scope": "session" if memory.scope == "session" else "long-term",
        "session_id": memory.session,
        "project": memory.workspace,
        "is_duplicate": False,
        "created_at": memory.created_at,
        "updated_at": memory.updated_at,
    }


def shown_session(session: session_rows.Session) -> dict[str, Any]:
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
