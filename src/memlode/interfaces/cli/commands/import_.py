from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memlode.interfaces.cli import memories, output
from memlode.interfaces.cli.opening import embed_backlog, given, open_store
from memlode.interfaces.cli.options import Json

if TYPE_CHECKING:
    from memlode.features.transfer import Imported

_SHOWN = 5  # places for each reason, and workspaces; --json has more
_FORMATS = "memlode, claude-code, codex, chatgpt, messages, mem0, mcp, json, jsonl, csv or markdown"


def command(
    ctx: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file, folder or zip; - for standard input.")],
    format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help=f"Read it as {_FORMATS}.")
    ] = None,
    scope: Annotated[
        str | None,
        typer.Option("--scope", metavar="SCOPE", help="Put everything in global, or in this workspace."),
    ] = None,
    from_user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take only the records that name this user.")
    ] = None,
    users: Annotated[
        str | None,
        typer.Option(metavar="HOW", help="Several users' records: keep them apart, or merge them."),
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="ORDER", help="How to read 01/02/2026: dmy or mdy.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, but store nothing.")] = False,
    no_embed: Annotated[bool, typer.Option("--no-embed", help="Leave the embedding for later.")] = False,
    as_json: Json = False,
) -> None:
    """Bring in conversations, memories or markdown files. Importing again adds only what is new."""
    from memlode.features.transfer import import_path

    options: dict[str, Any] = {"format": format, "scope": scope, "from_user": from_user, "users": users}
    options |= {"date_order": date_order, "dry_run": dry_run, "workspace": given(ctx).get("workspace")}
    mem = open_store(ctx)
    with output.progress("Importing") as progress:
        location = _spooled(ctx) if path == "-" else path
        report = import_path(mem.store, mem.identity, location, progress=progress, **options)
    if as_json:
        output.show_json(report.to_dict())
    else:
        output.show("\n".join(_summary(report, dry_run=dry_run)))
    memories.tell_redactions(report.redacted)
    for user in () if dry_run or no_embed else report.users:
        embed_backlog(mem.bind(user=user))
    for failure in report.failures:
        output.tell(f"memlode: {failure}")
    nothing_fitted = "invalid" in report.reasons and not (report.added or report.updated or report.already)
    if report.failures or nothing_fitted:
        raise typer.Exit(1)


def _spooled(ctx: typer.Context) -> Path:
    """Standard input as a private file, since an import reads it more than once."""
    path = Path(ctx.with_resource(tempfile.TemporaryDirectory()), "stdin")
    with path.open("wb") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
    return path


def _summary(report: Imported, *, dry_run: bool) -> list[str]:
    counts = [f"{report.added:,} added", f"{report.updated:,} updated" if report.updated else ""]
    counts += [f"{report.already:,} already there", f"{report.skipped:,} skipped"]
    read = ", ".join(output.counted(count, f"{name} file") for name, count in report.formats.items())
    lines = [f"{'Dry run of' if dry_run else 'Read'} {read}: {', '.join(filter(None, counts))}."]
    for workspace, count in report.workspaces.most_common(_SHOWN):
        lines.append(
            f"  {count:,} added to {f'the workspace {workspace}' if workspace else 'the global scope'}"
        )
    if (others := len(report.workspaces) - _SHOWN) > 0:
        lines.append(f"  and the rest to {output.counted(others, 'other workspace')}")
    for reason, count in report.reasons.most_common():
        places = ", ".join(list(dict.fromkeys(map(str, report.places[reason])))[:_SHOWN])
        lines.append(f"  {count:,} skipped, {reason}: {places}{', …' if count > _SHOWN else ''}")
    return [line[: len(line) - len(line.lstrip())] + output.line(line) for line in lines]
