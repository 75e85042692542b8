"""Sessions that start, end, and time out when idle. Nothing runs between calls: the next call notices."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal, get_args

from memlode import config
from memlode.core import writing
from memlode.core.store import Store
from memlode.model import values
from memlode.model.errors import NotFound
from memlode.model.identity import Identity
from memlode.storage import selection
from memlode.storage import sessions as rows
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.storage.sessions import Session
from memlode.text.redact import redact

Subagents = Literal["inherit", "isolate", "skip"]

KEPT = 1_000  # ended sessions; their memories stay, whatever happens to these rows
_BATCH = 1_000
_LONGEST_IDLE = 100_000_000  # minutes; any more would overflow a date


@dataclass(frozen=True, slots=True)
class SessionSettings:
    idle_minutes: float = 120.0
    subagents: str = "inherit"

    def __post_init__(self) -> None:
        values.choice("subagents setting", self.subagents, get_args(Subagents))

    @property
    def idle(self) -> timedelta:
        """Zero or less means never."""
        return timedelta(
            minutes=min(self.idle_minutes, _LONGEST_IDLE) if self.idle_minutes > 0 else _LONGEST_IDLE
        )


def settings() -> SessionSettings:
    return config.load(SessionSettings, "sessions")


def start(
    store: Store, caller: Identity, key: str, *, source: str | None = None, title: str | None = None
) -> Session:
    """The session with this key: begun if it is new, reopened if it had ended, and active as of now."""
    values.name("session", key)
    source, title = (
        text and redact(values.label(name, text))[0] for name, text in (("source", source), ("title", title))
    )
    idle = settings().idle
    with store.write(caller.user) as account:
        session = active(account, caller, key, idle)
        session = replace(session, source=session.source or source, title=title or session.title)
        rows.put(account, session)
    return session


def end(store: Store, caller: Identity, key: str) -> Session:
    """End a session, which expires its working memory. It can be ended more than once."""
    values.name("session", key)
    with store.write(caller.user) as account:
        if not (session := rows.get(account, caller, key)):
            raise NotFound(f"no session has the id {values.shown(key)}")
        return finish(account, session)


def end_idle(store: Store, user: str) -> int:
    """End the user's sessions that have been idle too long, and return how many."""
    idle = settings().idle
    with store.write(user) as account:
        return _end_idle(account, idle)


def latest(store: Store, caller: Identity, *, limit: int = 50) -> list[Session]:
    """The caller's sessions, the last active first."""
    size = min(values.integer("limit", limit, 1), KEPT)
    end_idle(store, caller.user)
    with store.read(caller.user) as account:
        return rows.latest(account, caller, size)


def active(account: Account, caller: Identity, key: str, idle: timedelta) -> Session:
    """The session as it is once something happens in it, for the caller to put."""
    _end_idle(account, idle)
    if session := rows.get(account, caller, key):
        return replace(session, active_at=account.now, ended_at=None)
    return Session(
        id=key,
        namespace=caller.namespace,
        agent=caller.agent,
        workspace=caller.workspace,
        started_at=account.now,
        active_at=account.now,
    )


def end_if_working(store: Store, caller: Identity, key: str) -> None:
    """End a session that was never started, if it has working memory. Otherwise nothing is written."""
    with store.read(caller.user) as account:
        if not _working(account, caller, key):
            return
    with store.write(caller.user) as account:
        finish(account, active(account, caller, key, settings().idle))


def finish(account: Account, session: Session) -> Session:
    while batch := _working(account, session, session.id):
        for stored in batch:
            writing.revise(account, stored, {"expires_at": account.now})
    session = replace(session, ended_at=session.ended_at or account.now)
    rows.put(account, session)
    rows.prune(account, KEPT)
    return session


def _working(account: Account, whose: Identity | Session, key: str) -> list[Stored]:
    shelves = [
        shelf
        for shelf in selection.shelves(account, None, {"type": "working"})
        if (shelf.namespace, shelf.agent) == (whose.namespace, whose.agent)
    ]
    return selection.page(account, shelves, {"session": key}, limit=_BATCH) if shelves else []


def _end_idle(account: Account, idle: timedelta) -> int:
    return len([finish(account, session) for session in rows.idle_since(account, account.now - idle)])
