"""The state of a user's memory, and the verbs that act on all of it."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from memlode.features.status import Status
from memlode.interfaces.server.access import Caller, CallersKey, Owner
from memlode.interfaces.server.replies import MODEL_TROUBLE, Reply
from memlode.interfaces.server.shapes import Count

router = APIRouter(prefix="/api", tags=["status"])


class Saving(BaseModel):
    paused: bool


@router.get("/status", response_model=Status)
def status(mem: Caller, key: CallersKey) -> Reply:
    """What the caller sees. For a restricted key, figures that cover other places are 0."""
    full = mem.status()
    hidden: dict[str, Any] = {"location": "", "embedding_error": full.embedding_error and MODEL_TROUBLE}
    # A model's name can be a path on the server, or hold an endpoint's host.
    hidden["model"] = full.model and full.model.partition("@")[0].rpartition("/")[2]
    if key.restricted:
        hidden |= {"bytes": 0, "passages": 0, "pending": 0}
    return Reply(full.to_dict() | hidden)


@router.post("/pause", response_model=Saving)
def pause(mem: Owner) -> Reply:
    """Stop all saving for this user, until it is resumed."""
    mem.pause()
    return Reply({"paused": True})


@router.post("/resume", response_model=Saving)
def resume(mem: Owner) -> Reply:
    mem.resume()
    return Reply({"paused": False})


@router.post("/sweep", response_model=Count)
def sweep(mem: Owner) -> Reply:
    """Erase the user's expired memories now."""
    return Reply({"count": mem.sweep()})


@router.post("/flush", response_model=Count)
def flush(mem: Owner) -> Reply:
    """Answer once the user's pending passages are embedded."""
    return Reply({"count": mem.flush()})
