"""The rows of sessions."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from memlode.model.identity import Identity
from memlode.storage.account import Account
from memlode.storage.database import Row
from memlode.storage.encoding import digest, micros, moment


@dataclass(frozen=True, slots=True, kw_only=True)
class Session:
    """A conversation. Its `id` is the host's own key for it, and the `session` of its memories."""

    id: str
    namespace: str
    agent: str | None
    workspace: str | None
    source: str | None = None
    title: str | None = None
    started_at: datetime
    active_at: datetime
    ended_at: datetime | None = None
    state: Mapping[str, Any] = field(default_factory=dict)


_ALL = 2**31  # a limit, as SQLite has no OFFSET without one
_COLUMNS = tuple(each.name for each in fields(Session))
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM sessions WHERE owner = ?"
_UPDATES = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)
_PUT = f"""INSERT INTO sessions (owner, slot, {", ".join(_COLUMNS)}) VALUES (?, ?{", ?" * len(_COLUMNS)})
           ON CONFLICT (owner, slot) DO UPDATE SET {_UPDATES}"""


def get(account: Account, caller: Identity, id: str) -> Session | None:
    rows = account.sql.run(
        f"{_SELECT} AND slot = ?", account.owner, digest(caller.namespace, caller.agent, id)
    )
    return _from_row(rows[0]) if rows else None


def put(account: Account, session: Session) -> None:
    slot = digest(session.namespace, session.agent, session.id)
    *plain, state = (getattr(session, name) for name in _COLUMNS)
    columns = [micros(value) if isinstance(value, datetime) else value for value in plain]
    account.sql.run(_PUT, account.owner, slot, *columns, json.dumps(state, separators=(",", ":")))


def latest(account: Account, caller: Identity, limit: int) -> list[Session]:
    """Those of the caller's namespace, agent and workspace, or all for the owner; last active first."""
    own = "AND namespace = ? AND coalesce(agent, '') = ? AND coalesce(workspace, '') = ?"
    named = () if caller.everything else (caller.namespace, caller.agent or "", caller.workspace or "")
    sql = f"{_SELECT} {own if named else ''} ORDER BY active_at DESC LIMIT ?"
    return list(map(_from_row, account.sql.run(sql, account.owner, *named, limit)))


def idle_since(account: Account, cutoff: datetime) -> list[Session]:
    sql = f"{_SELECT} AND ended_at IS NULL AND active_at <= ?"
    return list(map(_from_row, account.sql.run(sql, account.owner, micros(cutoff))))


def prune(account: Account, keep: int) -> None:
    """Delete the ended sessions, but for the latest."""
    account.sql.run(
        """DELETE FROM sessions WHERE owner = ? AND slot IN (
               SELECT slot FROM sessions WHERE owner = ? AND ended_at IS NOT NULL
               ORDER BY ended_at DESC LIMIT ? OFFSET ?)""",
        *(account.owner, account.owner, _ALL, keep),
    )


def _from_row(row: Row) -> Session:
    columns = dict(zip(_COLUMNS, row, strict=True))
    for name in ("started_at", "active_at", "ended_at"):
        columns[name] = columns[name] and moment(columns[name])
    return Session(**columns | {"state": json.loads(columns["state"])})
