"""One run, in order: claim it, ask the runner, pass on any alert, record it, and tidy the store."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from memlode.core import upkeep
from memlode.core.store import Store
from memlode.features import briefing
from memlode.features.documents import Documents, paths
from memlode.features.documents.desk import Desk
from memlode.features.heartbeat import calling, wording
from memlode.features.heartbeat.lease import Lease
from memlode.features.heartbeat.records import Failure, Run
from memlode.features.heartbeat.settings import Plan
from memlode.model.errors import InvalidInput, MemlodeError, Paused
from memlode.model.identity import Identity
from memlode.storage import documents, heartbeats, lookup
from memlode.storage.encoding import digest


def run(store: Store, caller: Identity, plan: Plan, *, force: bool, now: datetime | None) -> Run:
    clock = datetime.now(UTC)
    lease = Lease(store, caller, plan, now or clock, (now or clock) - clock)
    if refusal := lease.claim(force=force):
        return Run(refusal)
    alert, cause = None, None
    marks: list[str] = []
    try:
        if not (prompt := _prompt(lease)):
            done = Run("empty")
        elif alert := _ask(plan, prompt):
            done = _pass_on(lease, alert, marks)
        else:
            done = Run("ok")
    except Failure as failure:
        done, cause = Run("failed", alert, str(failure)), failure.cause
    except BaseException:
        lease.release()
        raise
    lease.finish(done.outcome, cause, marks)
    return _with_upkeep(lease, done)


def _prompt(lease: Lease) -> str | None:
    store, caller = lease.store, lease.caller
    with store.read(caller.user) as account:
        found = Desk(account, caller, store.zone).find("HEARTBEAT.md")
        checks = heartbeats.get(account, caller).checks
    if not (checklist := found and wording.checklist(found.memory.content)):
        return None
    workspace = briefing.briefing(store, caller, lease.plan.budget, lease.started)
    return wording.prompt(workspace, checklist, checks, lease.started.astimezone(store.zone))


def _ask(plan: Plan, prompt: str) -> str | None:
    if plan.runner is None:
        raise InvalidInput(
            "HEARTBEAT.md has checks but there is no runner; set command or model in the [heartbeat] settings"
        )
    return wording.alert(calling.call("the runner", plan.runner, prompt, plan.timeout))


def _pass_on(lease: Lease, alert: str, marks: list[str]) -> Run:
    """Log the alert and deliver it, each at most once a day. What is done is added to `marks`."""
    if (recent := lease.renew()) is None:
        raise Failure("the run was taken over by another worker")
    hashed = digest(" ".join(alert.casefold().split()))
    logged, delivered = f"logged {hashed}", f"delivered {hashed}"
    if delivered in recent:
        return Run("repeat", alert)
    try:
        if logged not in recent:
            with suppress(Paused):  # the user has asked that nothing be saved, not that nothing be told
                Documents(lease.store, lease.caller).log(f"Heartbeat alert: {alert}", at=lease.started)
                marks.append(logged)
    except MemlodeError as error:
        raise Failure("the alert could not be logged", str(error)) from error
    finally:
        if lease.plan.deliver:
            calling.call("the delivery", lease.plan.deliver, alert, lease.plan.timeout)
        marks.append(delivered)
    return Run("alert", alert)


def _with_upkeep(lease: Lease, done: Run) -> Run:
    store, user = lease.store, lease.caller.user
    try:
        done = replace(done, swept=upkeep.sweep(store, user))
        if lease.plan.keep_logs_days:
            done = replace(done, logs_deleted=_delete_old_logs(lease))
        return replace(done, embedded=store.backlog.flush(user) if store.model.enabled else 0)
    except MemlodeError as error:
        return replace(done, upkeep_error=str(error))


def _delete_old_logs(lease: Lease) -> int:
    today = lease.started.astimezone(lease.store.zone).date()
    with lease.store.write(lease.caller.user) as account:
        desk = Desk(account, lease.caller, lease.store.zone)
        old = [
            head.number
            for head in documents.heads(account, desk.places())
            if (day := paths.day_of(head.path)) and (today - day).days > lease.plan.keep_logs_days
        ]
        for stored in lookup.by_numbers(account, old).values():
            desk.delete(stored)
    return len(old)
