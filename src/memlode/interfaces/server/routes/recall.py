"""Search, prompt blocks and capture."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from memlode.features.capture import Dropped
from memlode.interfaces.server import shapes
from memlode.interfaces.server.access import Caller, reads
from memlode.interfaces.server.replies import Reply
from memlode.interfaces.server.shapes import Batch, Body, Filters, Hit, Passed, Saved
from memlode.model.errors import InvalidInput
from memlode.search.options import BOOSTS, Boost, Mode

router = APIRouter(prefix="/api", tags=["recall"])


class Search(Filters):
    query: Passed[str]
    limit: Passed[int] = 10
    now: Passed[datetime | None] = None
    min_score: Passed[float] = 0.0
    mode: Passed[Mode] = "hybrid"
    boosts: Passed[list[Boost]] = Field(list(BOOSTS))
    rerank: Passed[bool] = False


class Prompt(Body):
    prompt: Passed[str | None] = None
    budget: Passed[int | None] = None
    now: Passed[datetime | None] = None


class Block(BaseModel):
    context: str


class Conversation(Body):
    messages: Batch[Passed[dict[str, Any]]]
    source: Passed[str | None] = None
    blocklist: list[str] = Field([])
    strict: bool = False
    imported: bool = False
    promote: bool = True
    undated: bool = False
    dry_run: bool = False


class Captured(BaseModel):
    kept: list[Saved]
    dropped: list[Dropped]


@router.post("/search", response_model=list[Hit])
@reads
def search(mem: Caller, body: Search) -> Reply:
    """The best matches, best first."""
    return Reply([hit.to_dict() for hit in mem.search(**body.given())])


@router.post("/context", response_model=Block)
@reads
def context(mem: Caller, body: Prompt) -> Reply:
    """A block for a model's prompt: what bears on this one, or with none, what a session starts with."""
    return Reply({"context": mem.context(**body.given())})


@router.post("/capture", response_model=Captured)
def capture(mem: Caller, body: Conversation) -> Reply:
    """Keep what is worth keeping of a conversation's messages, and say why the rest was dropped."""
    if any(entry.startswith("/") and entry.endswith("/") for entry in body.blocklist):
        # A slow one would hold up every user.
        raise InvalidInput("a server takes phrases in blocklist; a /pattern/ belongs in its own settings")
    kept = mem.capture(**body.given())
    return Reply({"kept": list(map(shapes.saved, kept)), "dropped": list(map(asdict, kept.dropped))})
