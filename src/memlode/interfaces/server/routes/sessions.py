"""Starting, listing and ending sessions."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from memlode.client import Memlode
from memlode.features import sessions
from memlode.interfaces.server.access import Caller, CallersKey
from memlode.interfaces.server.replies import Reply
from memlode.interfaces.server.shapes import Body, Passed
from memlode.model import values
from memlode.storage import sessions as rows
from memlode.transport import Refused

router = APIRouter(prefix="/api/sessions", tags=["sessions"])


class Named(Body):
    id: Passed[str]


class Start(Named):
    source: str | None = None
    title: str | None = None


class Session(BaseModel):
    id: str
    namespace: str
    agent: str | None
    workspace: str | None
    source: str | None
    title: str | None
    started_at: datetime
    active_at: datetime
    ended_at: datetime | None


@router.post("", response_model=Session)
def start(mem: Caller, body: Start) -> Reply:
    """The session with this id: begun if it is new, and reopened if it had ended."""
    _require_own(mem, body.id)
    return Reply(_shown(sessions.start(mem.store, mem.identity, body.id, **body.given(without="id"))))


@router.post("/end", response_model=Session)
def end(mem: Caller, body: Named) -> Reply:
    """End a session, which expires its working memory."""
    _require_own(mem, body.id)
    return Reply(_shown(sessions.end(mem.store, mem.identity, body.id)))


@router.get("", response_model=list[Session])
def list_sessions(
    mem: Caller, key: CallersKey, limit: Annotated[int, Query(ge=1, le=sessions.KEPT)] = 50
) -> Reply:
    """The caller's sessions, the last active first."""
    if not key.read_only:
        sessions.end_idle(mem.store, key.user)
    with mem.store.read(key.user) as account:
        found = rows.latest(account, mem.identity, limit)
    return Reply(
        [_shown(each) for each in found if not mem.identity.shared or each.id == mem.identity.session]
    )


def _require_own(mem: Memlode, id: str) -> None:
    if mem.identity.shared and id != mem.identity.session:
        raise Refused(f"a shared audience has only its own session, not {values.shown(id)}")


def _shown(session: rows.Session) -> dict[str, Any]:
    return {name: value for name, value in asdict(session).items() if name in Session.model_fields}
