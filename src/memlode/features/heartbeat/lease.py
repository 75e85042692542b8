"""One worker's hold on a run. Each step is a short transaction, and none is open while a runner works."""

import os
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from memlode.core.store import Store
from memlode.features.heartbeat import schedule
from memlode.features.heartbeat.records import Outcome
from memlode.features.heartbeat.settings import Plan
from memlode.model.identity import Identity
from memlode.storage import heartbeats
from memlode.storage.heartbeats import Beat

NO_REPEATS = timedelta(hours=24)
_GRACE = 30.0  # seconds past the time-out, for a worker's own reading and writing
_DIED = "a worker stopped in the middle of a run"


@dataclass(frozen=True, slots=True)
class Lease:
    store: Store
    caller: Identity
    plan: Plan
    started: datetime
    offset: timedelta  # how far the caller's `now` is from the real clock
    token: str = field(default_factory=lambda: os.urandom(16).hex())

    def claim(self, *, force: bool) -> Outcome | None:
        """Take the run, or say why not."""
        # Most calls find nothing due, and those must not queue up with writers.
        with self.store.read(self.caller.user) as account:
            if refusal := self._refusal(heartbeats.get(account, self.caller), force):
                return refusal
        with self.store.write(self.caller.user) as account:
            beat = heartbeats.get(account, self.caller)
            if refusal := self._refusal(beat, force):
                return refusal
            if beat.lease:
                beat = replace(beat, failures=beat.failures + 1, error=_DIED)
            heartbeats.put(account, replace(beat, lease=self.token, lease_until=self._until()))
        return None

    def renew(self) -> set[str] | None:
        """Allow another time-out and return the recent alerts' marks; None if the run was taken over."""
        with self.store.write(self.caller.user) as account:
            beat = heartbeats.get(account, self.caller)
            if beat.lease != self.token:
                return None
            heartbeats.put(account, replace(beat, lease_until=self._until()))
        return set(self._recent(beat))

    def release(self) -> None:
        """Give the run up, so that it is still due."""
        with self.store.write(self.caller.user) as account:
            if (beat := heartbeats.get(account, self.caller)).lease == self.token:
                heartbeats.put(account, replace(beat, lease=None, lease_until=None))

    def finish(self, outcome: Outcome, cause: str | None, marks: list[str]) -> None:
        """Record the run and schedule the next, unless it was taken over."""
        with self.store.write(self.caller.user) as account:
            beat = heartbeats.get(account, self.caller)
            if beat.lease != self.token:
                return
            if outcome != "empty":  # which says nothing about the runner
                beat = replace(beat, failures=beat.failures + 1 if cause else 0, error=cause)
            alerts = self._recent(beat) | dict.fromkeys(marks, self._now())
            beat = replace(beat, last_run=self.started, outcome=outcome, alerts=alerts)
            following = beat.next_run and schedule.next_run(beat, self.started)
            heartbeats.put(account, replace(beat, next_run=following, lease=None, lease_until=None))

    def _refusal(self, beat: Beat, force: bool) -> Outcome | None:
        if schedule.is_leased(beat, self.started):
            return "busy"
        if force:
            return None
        if beat.next_run is None:
            return "disabled"
        if self.started < beat.next_run:
            return "not_due"
        return "quiet" if self.plan.quiet and self.started in self.plan.quiet else None

    def _recent(self, beat: Beat) -> dict[str, datetime]:
        return {mark: at for mark, at in beat.alerts.items() if self._now() - at < NO_REPEATS}

    def _until(self) -> datetime:
        return self._now() + timedelta(seconds=self.plan.timeout + min(self.plan.timeout, _GRACE))

    def _now(self) -> datetime:
        return datetime.now(UTC) + self.offset
