import sys
from dataclasses import asdict
from typing import Annotated

import typer

from memlode import MemlodeError
from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import Json


def command(
    ctx: typer.Context,
    repair: Annotated[bool, typer.Option("--repair", help="Mend what can be mended.")] = False,
    as_json: Json = False,
) -> None:
    """Check the store, the settings and the model."""
    from memlode.features.doctor import Finding, doctor
    from memlode.interfaces.hooks import recent_failures

    try:
        store = open_store(ctx, project=False).store
    except MemlodeError as error:
        findings = [Finding("opening", "fault", str(error))]
    else:
        with output.progress("Repairing" if repair else "Checking") as report:
            findings = doctor(store, repair=repair, progress=report if sys.stderr.isatty() else None)
    findings += [
        Finding(
            "hooks",
            "note",
            f"{failure.at:%Y-%m-%d %H:%M %Z}, {failure.host} {failure.event}: {failure.cause}",
        )
        for failure in recent_failures(limit=3)
    ]
    if as_json:
        output.show_json([asdict(finding) for finding in findings])
    else:
        output.show_table(("check", "state", "detail"), [(f.check, f.state, f.detail) for f in findings])
    if faults := [finding for finding in findings if finding.state == "fault"]:
        mendable = any(fault.repairable for fault in faults) and not repair
        advice = "; run `memlode doctor --repair`" if mendable else ""
        raise MemlodeError(f"found {output.counted(len(faults), 'fault')}{advice}")
