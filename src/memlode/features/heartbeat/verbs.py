"""The verbs of `mem.heartbeat`."""

import logging
import math
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Unpack

from memlode.core.store import Store
from memlode.features.heartbeat import running, schedule, settings
from memlode.features.heartbeat.calling import Runner
from memlode.features.heartbeat.records import HeartbeatState, Run
from memlode.features.heartbeat.schedule import Span
from memlode.features.heartbeat.settings import RunOptions
from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound, StoreError
from memlode.model.identity import Identity
from memlode.model.values import Time
from memlode.storage import heartbeats
from memlode.storage.heartbeats import Beat

_POLL = 1.0  # seconds; another process may enable the heartbeat or change its interval at any time

log = logging.getLogger("memlode")


def heartbeats_of(store: Store, user: str) -> list[HeartbeatState]:
    """All of a user's heartbeats, by namespace and agent."""
    with store.read(user) as account:
        return [HeartbeatState.of(beat, account.now) for beat in heartbeats.every(account)]


class Heartbeat:
    """The heartbeat of one user's agent in one namespace. Only `run` and `watch` ever start a runner."""

    def __init__(self, store: Store, identity: Identity) -> None:
        if identity.shared:
            raise InvalidInput("a shared audience has no heartbeat")
        self._store = store
        self._caller = replace(identity, everything=False)

    def enable(self, interval: Span | None = None) -> HeartbeatState:
        """Turn it on, or change its interval. The first run is due at once."""
        seconds = None if interval is None else math.ceil(schedule.seconds("interval", interval))

        def change(beat: Beat, now: datetime) -> Beat:
            beat = replace(beat, seconds=seconds or beat.seconds)
            return replace(beat, next_run=schedule.next_run(beat, now))

        return self._change(change)

    def disable(self) -> HeartbeatState:
        """Turn it off. A run that has started is left to finish."""
        return self._change(lambda beat, now: replace(beat, next_run=None))

    def status(self) -> HeartbeatState:
        with self._store.read(self._caller.user) as account:
            return HeartbeatState.of(heartbeats.get(account, self._caller), account.now)

    def mark_checked(self, name: str, *, at: Time | None = None) -> HeartbeatState:
        """Note that a check, such as "email", was done now or at another time."""
        name, moment = values.name("the check's name", name).strip(), self._moment("at", at)

        def change(beat: Beat, now: datetime) -> Beat:
            if name not in beat.checks and len(beat.checks) >= values.MAX_NAMES:
                raise InvalidInput(f"there are already {values.MAX_NAMES} checks; drop one first")
            return replace(beat, checks={**beat.checks, name: moment or now})

        return self._change(change)

    def drop_check(self, name: str) -> HeartbeatState:
        """Remove a check and its time."""
        name = values.name("the check's name", name).strip()

        def change(beat: Beat, now: datetime) -> Beat:
            if name not in beat.checks:
                raise NotFound(f"there is no check named {values.shown(name)}")
            return replace(beat, checks={each: at for each, at in beat.checks.items() if each != name})

        return self._change(change)

    def due_checks(
        self,
        checks: Mapping[str, Span] | Iterable[str] | None = None,
        *,
        every: Span | None = None,
        now: Time | None = None,
    ) -> list[str]:
        """The checks that were never done, and then those not done lately, longest ago first.

        `checks` is names, or each name with how often it is wanted; by default, all that were ever marked.
        `every` is how often for those that don't say; by default, the heartbeat's interval.
        """
        state, moment = self.status(), self._moment("now", now) or datetime.now(UTC)
        done = state.last_checks
        if not isinstance(checks, Mapping):
            names = done if checks is None else values.names("checks", checks)
            checks = dict.fromkeys(names, state.interval if every is None else every)
        ages = {}
        for given, period in checks.items():
            name = values.name("the check's name", given).strip()
            age = (moment - done[name]).total_seconds() if name in done else math.inf
            if age >= schedule.seconds("every", period):
                ages[name] = age
        return sorted(ages, key=lambda name: -ages[name])

    def run(
        self,
        runner: Runner | None = None,
        *,
        force: bool = False,
        now: Time | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Run once if it is due. A runner's failure is an outcome, not an exception.

        The runner is a function from prompt to reply, a command as a list, or a ChatEndpoint; by default,
        that of the settings. `force` runs whatever the schedule says, unless a run is under way.
        """
        plan = settings.plan(runner, options, self._store.zone)
        return running.run(self._store, self._caller, plan, force=force, now=self._moment("now", now))

    def watch(
        self,
        runner: Runner | None = None,
        *,
        stop: threading.Event | None = None,
        report: Callable[[Run], object] | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        """Run whenever it is due, until `stop` is set. Each run's result goes to `report`."""
        plan = settings.plan(runner, options, self._store.zone)
        stop, problem = stop or threading.Event(), None
        while not stop.is_set():
            try:
                done = running.run(self._store, self._caller, plan, force=False, now=None)
            except StoreError as error:
                if problem != str(error):
                    log.warning("%s. The heartbeat keeps trying.", error)
                problem = str(error)
            else:
                problem = None
                if done.ran:
                    (report or _log_errors)(done)
            stop.wait(_POLL)

    def _change(self, change: Callable[[Beat, datetime], Beat]) -> HeartbeatState:
        with self._store.write(self._caller.user) as account:
            beat = change(heartbeats.get(account, self._caller), account.now)
            heartbeats.put(account, beat)
        return HeartbeatState.of(beat, account.now)

    def _moment(self, field: str, given: Time | None) -> datetime | None:
        return None if given is None else values.time(field, given, self._store.zone)


def _log_errors(done: Run) -> None:
    for error in filter(None, (done.error, done.upkeep_error)):
        log.warning("Heartbeat: %s", error)
