"""The hub's end of sync. docs/sync.md describes the bodies."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from memlode.features.sync import hub
from memlode.interfaces.server.access import CallersKey, Shared, reads
from memlode.interfaces.server.replies import Reply
from memlode.interfaces.server.settings import MEGABYTE

MAX_BODY = 128 * MEGABYTE  # an edit may carry two of the longest texts

router = APIRouter(prefix="/api/sync", tags=["sync"])

Request = Annotated[dict[str, Any], Body()]


@router.post("/hello")
@reads
def hello(service: Shared, key: CallersKey) -> Reply:
    """Which hub this is, whose key this is, and what it reaches."""
    return Reply(hub.hello(service.store, key, {}))


@router.post("/pull")
@reads
def pull(service: Shared, key: CallersKey, request: Request) -> Reply:
    """The next page of what has changed, or the memories with some ids."""
    return Reply(hub.pull(service.store, key, request))


@router.post("/push")
def push(service: Shared, key: CallersKey, request: Request) -> Reply:
    """Merge a machine's changes, and answer to each. Repeating it changes nothing."""
    return Reply(hub.push(service.store, key, request))
