"""A heartbeat's state and a run's result, as callers get them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal, Self

from memlode.features.heartbeat import schedule
from memlode.storage.heartbeats import Beat

Outcome = Literal["ok", "alert", "repeat", "empty", "failed", "disabled", "not_due", "quiet", "busy"]
Health = Literal["disabled", "running", "failing", "due", "waiting"]


@dataclass(frozen=True, slots=True, kw_only=True)
class HeartbeatState:
    namespace: str
    agent: str | None
    health: Health
    enabled: bool
    interval: int  # seconds
    last_run: datetime | None
    next_run: datetime | None
    last_outcome: str | None
    consecutive_failures: int
    last_error: str | None  # the cause alone: what a runner printed is never stored
    last_checks: Mapping[str, datetime]

    @classmethod
    def of(cls, beat: Beat, now: datetime) -> Self:
        return cls(
            namespace=beat.namespace,
            agent=beat.agent,
            health=_health(beat, now),
            enabled=beat.next_run is not None,
            interval=beat.seconds,
            last_run=beat.last_run,
            next_run=beat.next_run,
            last_outcome=beat.outcome,
            consecutive_failures=beat.failures,
            last_error=beat.error,
            last_checks=dict(sorted(beat.checks.items())),
        )

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        return asdict(self) | {
            "last_run": self.last_run and self.last_run.isoformat(),
            "next_run": self.next_run and self.next_run.isoformat(),
            "last_checks": {name: at.isoformat() for name, at in self.last_checks.items()},
        }


@dataclass(frozen=True, slots=True)
class Run:
    """What one call of `run` did."""

    outcome: Outcome
    alert: str | None = None
    error: str | None = None
    swept: int = 0
    embedded: int = 0
    logs_deleted: int = 0
    upkeep_error: str | None = None

    @property
    def ran(self) -> bool:
        """Whether this call took its turn, even if the checklist was empty."""
        return self.outcome not in ("disabled", "not_due", "quiet", "busy")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Failure(Exception):
    """A run went wrong. `cause` is in our own words and is stored; `detail` may quote a memory, so isn't."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.cause = cause


def _health(beat: Beat, now: datetime) -> Health:
    if schedule.is_leased(beat, now):
        return "running"
    if beat.next_run is None:
        return "disabled"
    if beat.failures or beat.lease:  # a lease that has run out is a worker that died
        return "failing"
    return "due" if beat.next_run <= now else "waiting"
