"""The JSON that /api takes and gives, as OpenAPI describes it.

The client's verbs check the values, so that a mistake reads the same here as in Python.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from memlode.interfaces.server.settings import MAX_BATCH
from memlode.model import records
from memlode.model.identity import Scope
from memlode.model.records import Kind, Memory, MemoryType, Outcome, Tier

_T = TypeVar("_T")

Passed = Annotated[_T, SkipValidation]  # to a verb, as it came
Batch = Annotated[list[_T], Field(max_length=MAX_BATCH)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    def given(self, *, without: str = "") -> dict[str, Any]:
        """What was sent, as a verb's keywords. Null is not the same as leaving one out."""
        return {name: value for name, value in self if name in self.model_fields_set and name != without}


class Fields(Body):
    summary: Passed[str | None] = None
    key: Passed[str | None] = None
    type: Passed[MemoryType | None] = None
    scope: Passed[Scope | None] = None
    tags: Passed[list[str] | None] = None
    metadata: Passed[dict[str, Any] | None] = None
    entities: Passed[list[str] | None] = None
    importance: Passed[Annotated[float, Field(ge=0, le=1)] | None] = None
    tier: Passed[Tier | None] = None
    speaker: Passed[str | None] = None
    source: Passed[str | None] = None
    at: Passed[datetime | None] = None
    ttl: Passed[float | None] = Field(None, description="Seconds until it expires.")
    expires_at: Passed[datetime | None] = None


class Filters(Body):
    kind: Passed[Kind | None] = None
    type: Passed[MemoryType | None] = None
    tier: Passed[Tier | None] = None
    scope: Passed[Scope | None] = None
    tag: Passed[str | list[str] | None] = None
    entity: Passed[str | list[str] | None] = None
    metadata: Passed[dict[str, Any] | None] = None
    key: Passed[str | None] = None
    workspace: Passed[str | None] = None
    session: Passed[str | None] = None
    speaker: Passed[str | None] = None
    source: Passed[str | None] = None
    since: Passed[datetime | None] = None
    until: Passed[datetime | None] = None


class Failure(BaseModel):
    error: str
    detail: str


class Count(BaseModel):
    count: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Hit(Memory):
    """A memory's fields, and how it was found. A document's `content` is only its passage."""

    passage: str
    lines: tuple[int, int]
    path: str | None
    score: float
    signals: dict[str, float]
    evidence: dict[str, float]


@dataclass(frozen=True, kw_only=True, eq=False)
class Saved(Memory):
    """A memory's fields, and what the write did."""

    outcome: Outcome
    redacted: list[str]
    similar: list[Hit]


def saved(memory: records.Saved) -> dict[str, Any]:
    similar = [hit.to_dict() for hit in memory.similar]
    return memory.to_dict() | {"outcome": memory.outcome, "redacted": memory.redacted, "similar": similar}
