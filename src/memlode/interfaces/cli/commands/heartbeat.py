"""`memlode heartbeat`: checks that run unprompted."""

import shlex
import signal
import sys
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memlode import InvalidInput
from memlode.interfaces.cli import opening, output
from memlode.interfaces.cli.options import Json

if TYPE_CHECKING:
    from memlode import Memlode
    from memlode.features.heartbeat import HeartbeatState, Run

app = typer.Typer(help="Have an agent work through HEARTBEAT.md at intervals.", no_args_is_help=True)

Check = Annotated[str, typer.Argument(metavar="CHECK", help="The check's name, such as email.")]
Command = Annotated[
    str | None, typer.Option(metavar="PROGRAM", help="The runner. It gets the prompt on standard input.")
]
Deliver = Annotated[
    str | None, typer.Option(metavar="PROGRAM", help="Where alerts go. It gets each on standard input.")
]
Timeout = Annotated[str | None, typer.Option(metavar="SPAN", help="How long a runner may take, such as 5m.")]

_REMARKS = {
    "ok": "Nothing needs attention.",
    "repeat": "The same alert was given in the last 24 hours.",
    "empty": "HEARTBEAT.md has no checks, so the runner was not started.",
    "disabled": "The heartbeat is disabled. Turn it on with `memlode heartbeat enable`.",
    "not_due": "No run is due. --force runs one anyway.",
    "quiet": "These are quiet hours. --force runs anyway.",
    "busy": "Another worker has this run.",
}


@app.command()
def enable(
    ctx: typer.Context,
    interval: Annotated[
        str | None, typer.Option(metavar="SPAN", help="How often: seconds, or like 2h. At first, 30m.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn the heartbeat on, or change its interval."""
    mem = opening.open_store(ctx, project=False)
    _show_state(mem, mem.heartbeat.enable(interval), as_json)
    if not as_json:
        output.tell("Runs happen when `memlode heartbeat run` is called, or while `watch` is up.")


@app.command()
def disable(ctx: typer.Context, as_json: Json = False) -> None:
    """Turn the heartbeat off."""
    mem = opening.open_store(ctx, project=False)
    _show_state(mem, mem.heartbeat.disable(), as_json)


@app.command()
def status(ctx: typer.Context, as_json: Json = False) -> None:
    """Show the schedule, any failures, and when each check was done."""
    mem = opening.open_store(ctx, project=False)
    _show_state(mem, mem.heartbeat.status(), as_json)


@app.command()
def mark(ctx: typer.Context, check: Check) -> None:
    """Note that a check was just done."""
    opening.open_store(ctx, project=False).heartbeat.mark_checked(check)
    output.tell(f"Marked {check} as done.")


@app.command()
def drop(ctx: typer.Context, check: Check) -> None:
    """Remove a check and its time."""
    opening.open_store(ctx, project=False).heartbeat.drop_check(check)
    output.tell(f"Dropped {check}.")


@app.command()
def due(
    ctx: typer.Context,
    checks: Annotated[list[str] | None, typer.Argument(help="By default, all that were marked.")] = None,
    every: Annotated[
        str | None, typer.Option(metavar="SPAN", help="How often they are wanted; by default, the interval.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the checks that are due, longest ago first."""
    names = opening.open_store(ctx, project=False).heartbeat.due_checks(checks or None, every=every)
    if as_json:
        output.show_json(names)
    elif names:
        output.show("\n".join(map(output.line, names)))


@app.command()
def run(
    ctx: typer.Context,
    command: Command = None,
    deliver: Deliver = None,
    timeout: Timeout = None,
    force: Annotated[bool, typer.Option("--force", help="Run now, whatever the schedule says.")] = False,
    as_json: Json = False,
) -> None:
    """Run once if it is due. Away from a terminal it prints only alerts and errors, which suits cron."""
    _stop_on_signals(ctx)
    done = opening.open_store(ctx).heartbeat.run(force=force, **_options(command, deliver, timeout))
    _show_run(done, as_json)
    if done.error or done.upkeep_error:
        raise typer.Exit(1)


@app.command()
def watch(
    ctx: typer.Context,
    command: Command = None,
    deliver: Deliver = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Stay up, and run whenever it is due."""
    _stop_on_signals(ctx)
    heartbeat = opening.open_store(ctx).heartbeat
    if not heartbeat.status().enabled:
        output.tell(_REMARKS["disabled"])
    with suppress(KeyboardInterrupt):
        heartbeat.watch(report=lambda done: _show_run(done, as_json), **_options(command, deliver, timeout))


def _stop_on_signals(ctx: typer.Context) -> None:
    """As on Ctrl-C: the runner is ended too, and the run is left for the next worker."""
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
            ctx.call_on_close(partial(signal.signal, number, signal.SIG_DFL))


def _options(command: str | None, deliver: str | None, timeout: str | None) -> dict[str, Any]:
    programs = {"runner": command, "deliver": deliver}
    try:
        given = {name: shlex.split(text) for name, text in programs.items() if text is not None}
    except ValueError as error:
        raise InvalidInput(f"can't split the command into arguments: {error}") from None
    return given if timeout is None else {**given, "timeout": timeout}


def _show_state(mem: "Memlode", state: "HeartbeatState", as_json: bool) -> None:
    def local(moment: datetime | None) -> str | None:
        return f"{moment.astimezone(mem.store.zone):%Y-%m-%d %H:%M:%S %Z}" if moment else None

    if as_json:
        output.show_json(state.to_dict())
        return
    output.show_fields(
        {
            "heartbeat": state.health,
            "agent": state.agent,
            "interval": f"{state.interval:,} s",
            "last run": state.last_run and f"{local(state.last_run)} ({state.last_outcome})",
            "next run": local(state.next_run),
            "failures": state.last_error and f"{state.consecutive_failures} in a row; {state.last_error}",
            "checks": [f"{name} {local(at)}" for name, at in state.last_checks.items()],
        }
    )


def _show_run(done: "Run", as_json: bool) -> None:
    if as_json:
        output.show_json(done.to_dict())
    elif done.alert and done.outcome != "repeat":
        output.show(done.alert)
    elif done.outcome in _REMARKS and sys.stderr.isatty():
        output.tell(_REMARKS[done.outcome])
    for error in filter(None, (done.error, done.upkeep_error)):
        output.tell(f"memlode: {error}")
