"""The rows of heartbeats."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime

from memlode.model.identity import Identity
from memlode.storage.account import Account
from memlode.storage.database import Row
from memlode.storage.encoding import digest, micros, moment

INTERVAL = 1_800


@dataclass(frozen=True, slots=True, kw_only=True)
class Beat:
    """One heartbeat, as schema/1/heartbeat.sql describes it."""

    namespace: str
    agent: str | None
    seconds: int = INTERVAL
    last_run: datetime | None = None
    next_run: datetime | None = None
    outcome: str | None = None
    failures: int = 0
    error: str | None = None
    lease: str | None = None
    lease_until: datetime | None = None
    checks: Mapping[str, datetime] = field(default_factory=dict)
    alerts: Mapping[str, datetime] = field(default_factory=dict)


_COLUMNS = tuple(each.name for each in fields(Beat))
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM heartbeats WHERE owner = ?"
_PUT = f"""INSERT INTO heartbeats (owner, slot, {", ".join(_COLUMNS)}) VALUES (?, ?{", ?" * len(_COLUMNS)})
           ON CONFLICT (owner, slot) DO UPDATE SET {", ".join(f"{c} = excluded.{c}" for c in _COLUMNS)}"""


def get(account: Account, caller: Identity) -> Beat:
    """The caller's heartbeat. One that was never stored is disabled."""
    rows = account.sql.run(f"{_SELECT} AND slot = ?", account.owner, digest(caller.namespace, caller.agent))
    return _from_row(rows[0]) if rows else Beat(namespace=caller.namespace, agent=caller.agent)


def put(account: Account, beat: Beat) -> None:
    columns = [_to_column(getattr(beat, name)) for name in _COLUMNS]
    account.sql.run(_PUT, account.owner, digest(beat.namespace, beat.agent), *columns)


def every(account: Account) -> list[Beat]:
    beats = map(_from_row, account.sql.run(_SELECT, account.owner))
    return sorted(beats, key=lambda beat: (beat.namespace, beat.agent or ""))


def _to_column(value: object) -> object:
    if isinstance(value, Mapping):
        return json.dumps(value, default=micros)
    return micros(value) if isinstance(value, datetime) else value


def _from_row(row: Row) -> Beat:
    columns = dict(zip(_COLUMNS, row, strict=True))
    for name in ("last_run", "next_run", "lease_until"):
        columns[name] = None if columns[name] is None else moment(columns[name])
    for name in ("checks", "alerts"):
        columns[name] = {key: moment(at) for key, at in json.loads(columns[name]).items()}
    return Beat(**columns)
