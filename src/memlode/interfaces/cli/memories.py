"""Memories on the command line: the options that set their fields and filter them, and how they are shown."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from memlode import InvalidInput
from memlode.interfaces.cli import options, output

if TYPE_CHECKING:
    from memlode import Memory, Saved

_TYPES = "semantic, episodic, working or procedural."
_SCOPES = "global, workspace or session."
_TIERS = "hot, warm or cold."
_ENTRY = "NAME=TEXT or a JSON object. Repeatable."
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_OUTCOMES = {"created": "Remembered", "updated": "Updated", "unchanged": "Unchanged:"}


def fields(
    key: Annotated[
        str | None, Option(metavar="NAME", help="A name under which new text replaces old.")
    ] = None,
    type: Annotated[str | None, Option(metavar="NAME", help=_TYPES)] = None,
    scope: Annotated[str | None, Option(metavar="NAME", help=_SCOPES)] = None,
    tags: Annotated[list[str] | None, Option("--tag", "-t", metavar="NAME", help="Repeatable.")] = None,
    entities: Annotated[list[str] | None, Option("--entity", metavar="NAME", help="Repeatable.")] = None,
    metadata: Annotated[list[str] | None, Option(metavar="ENTRY", help=_ENTRY)] = None,
    summary: Annotated[str | None, Option(metavar="TEXT", help="One line, for a full prompt block.")] = None,
    importance: Annotated[float | None, Option(metavar="NUMBER", help="From 0 to 1.")] = None,
    tier: Annotated[str | None, Option(metavar="NAME", help=_TIERS)] = None,
    speaker: Annotated[str | None, Option(metavar="NAME", help="Who said it.")] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Where it came from.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="When it happened, like 2026-05-08.")] = None,
    ttl: Annotated[str | None, Option(metavar="SPAN", help="How long to keep it: 90s, 30m, 12h, 7d.")] = None,
    expires_at: Annotated[str | None, Option(metavar="TIME", help="When to let it go.")] = None,
) -> None:
    """The options of `remember` and `edit`."""


def filters(
    type: Annotated[str | None, Option(metavar="NAME", help=f"Only this type: {_TYPES}")] = None,
    kind: Annotated[str | None, Option(metavar="NAME", help="Only note, turn or document.")] = None,
    scope: Annotated[str | None, Option(metavar="NAME", help=f"Only this scope: {_SCOPES}")] = None,
    tier: Annotated[str | None, Option(metavar="NAME", help=f"Only this tier: {_TIERS}")] = None,
    tag: Annotated[
        list[str] | None, Option("--tag", "-t", metavar="NAME", help="Only with each tag.")
    ] = None,
    entity: Annotated[list[str] | None, Option(metavar="NAME", help="Only with each entity.")] = None,
    metadata: Annotated[list[str] | None, Option(metavar="ENTRY", help=f"Only with {_ENTRY}")] = None,
    key: Annotated[str | None, Option(metavar="NAME", help="Only with this key.")] = None,
    speaker: Annotated[str | None, Option(metavar="NAME", help="Only by this speaker.")] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Only from this source.")] = None,
    workspace: Annotated[
        str | None, Option("--from-workspace", metavar="NAME", help="Only written in this workspace.")
    ] = None,
    session: Annotated[
        str | None, Option("--from-session", metavar="NAME", help="Only written in this session.")
    ] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Only from this time on.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Only before this time.")] = None,
) -> None:
    """The options of `list` and `search`."""


def keywords(ctx: typer.Context, declaration: options.Declaration) -> dict[str, Any]:
    """The fields or filters that were given, as the client takes them."""
    given = options.typed(ctx, declaration)
    if "metadata" in given:
        given["metadata"] = _metadata(given["metadata"])
    if "ttl" in given:
        given["ttl"] = _seconds(given["ttl"])
    return given


def when(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


def said(memory: Memory, text: str) -> str:
    """The text, after its speaker, key or path if it has one."""
    label = memory.speaker or memory.key
    return f"{label}: {text}" if label else text


def place(memory: Memory) -> str:
    return memory.place.anchor or memory.scope


def saved_dict(saved: Saved) -> dict[str, Any]:
    similar = [hit.to_dict() for hit in saved.similar]
    return saved.to_dict() | {"outcome": saved.outcome, "redacted": saved.redacted, "similar": similar}


def report(saved: Saved, *, as_json: bool) -> None:
    """Say what a write did."""
    if as_json:
        output.show_json(saved_dict(saved))
    else:
        version = f" (version {saved.version})" if saved.version > 1 else ""
        output.show(f"{_OUTCOMES[saved.outcome]} {saved.short_id}{version}")
        for hit in saved.similar:
            output.tell(f"Similar: {hit.memory.short_id} {output.line(hit.content, 100)}")
    tell_redactions(saved.redacted)


def tell_redactions(kinds: Iterable[str]) -> None:
    if listed := ", ".join(dict.fromkeys(kinds)):
        output.tell(f"Redacted before saving: {listed}. --keep-secrets stores the text as it is.")


def _metadata(entries: Iterable[str]) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    for entry in entries:
        if entry.lstrip().startswith("{"):
            try:
                metadata |= json.loads(entry)
            except (ValueError, RecursionError) as error:
                raise InvalidInput(f"--metadata is not valid JSON: {error}") from None
        elif "=" in entry:
            name, _, text = entry.partition("=")
            metadata[name] = text
        else:
            raise InvalidInput("--metadata takes NAME=TEXT or a JSON object")
    return metadata


def _seconds(span: str) -> float:
    if not (found := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([smhdw]?)\s*", span)):
        raise InvalidInput(
            f"ttl must be a span of 0 or more, like 90s, 30m, 12h, 7d or 2w, not {span[:60]!r}"
        )
    return float(found[1]) * _SECONDS[found[2]]
