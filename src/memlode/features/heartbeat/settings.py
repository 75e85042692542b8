"""How this worker runs heartbeats. It comes from the call and the local settings, never from the store."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import TypedDict

from memlode import config
from memlode.features import briefing
from memlode.features.heartbeat import schedule
from memlode.features.heartbeat.calling import Runner, Target
from memlode.features.heartbeat.chat import ChatEndpoint
from memlode.features.heartbeat.schedule import QuietHours, Span
from memlode.model import values
from memlode.model.errors import InvalidInput


@dataclass(frozen=True, slots=True)
class HeartbeatSettings:
    command: tuple[str, ...] = ()
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = None
    deliver: tuple[str, ...] = ()
    timeout: float = 600.0
    quiet_hours: str | None = None
    timezone: str | None = None
    budget: int = briefing.BUDGET
    keep_logs_days: int = 0  # 0 keeps them all


class RunOptions(TypedDict, total=False):
    """Each one replaces the setting of its name."""

    deliver: Target | None
    timeout: Span
    quiet_hours: str | None
    timezone: str | None
    budget: int
    keep_logs_days: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    runner: Runner | None
    deliver: Target | None
    timeout: float
    quiet: QuietHours | None
    budget: int
    keep_logs_days: int


def plan(runner: Runner | None, options: RunOptions, zone: tzinfo) -> Plan:
    if unknown := options.keys() - (known := RunOptions.__annotations__.keys()):
        raise InvalidInput(f"unknown option {values.shown(min(unknown))}; use one of: {', '.join(known)}")
    settings = config.load(HeartbeatSettings, "heartbeat")
    if name := options.get("timezone", settings.timezone):
        zone = config.time_zone(name)
    hours = options.get("quiet_hours", settings.quiet_hours)
    runner = _configured(settings) if runner is None else runner
    return Plan(
        runner=runner if isinstance(runner, ChatEndpoint) else _target("the runner", runner),
        deliver=_target("deliver", options.get("deliver", settings.deliver or None)),
        timeout=schedule.seconds("timeout", options.get("timeout", settings.timeout)),
        quiet=QuietHours.parse(hours, zone) if hours else None,
        budget=values.integer("budget", options.get("budget", settings.budget), 0),
        keep_logs_days=values.integer(
            "keep_logs_days", options.get("keep_logs_days", settings.keep_logs_days), 0
        ),
    )


def _configured(settings: HeartbeatSettings) -> Runner | None:
    if settings.command and settings.model:
        raise InvalidInput("the [heartbeat] settings have both a command and a model; keep one")
    if settings.model:
        return ChatEndpoint(settings.model, base_url=settings.base_url, api_key=settings.api_key)
    return settings.command or None


def _target(field: str, given: Target | None) -> Target | None:
    if given is None or callable(given):
        return given
    if not isinstance(given, list | tuple) or not given:
        raise InvalidInput(f'{field} must be a function, or a command as a list like ["my-agent", "--quiet"]')
    return tuple(values.text(f"an argument of {field}", each, 100_000) for each in given)
