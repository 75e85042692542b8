from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from memlode.interfaces.cli import asking, memories, output
from memlode.interfaces.cli.opening import embed_backlog, open_store
from memlode.interfaces.cli.options import All, Json, Now

if TYPE_CHECKING:
    from memlode import Hit, Memlode

OPTIONS = [memories.filters]


def command(
    ctx: typer.Context,
    query: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY", help="What to find; by default, standard input.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="The most hits to show.")] = 10,
    mode: Annotated[str, typer.Option(metavar="NAME", help="hybrid, keyword, vector or rrf.")] = "hybrid",
    min_score: Annotated[float, typer.Option(metavar="NUMBER", help="Drop hits that score lower.")] = 0.0,
    rerank: Annotated[
        bool, typer.Option("--rerank", help="Take longer, for a second look at the best hits.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show what gave each hit its rank.")] = False,
    now: Now = None,
    everything: All = False,
    as_json: Json = False,
) -> None:
    """Find memories by their words and their meaning."""
    chosen: dict[str, Any] = memories.keywords(ctx, memories.filters) | {"mode": mode}
    text = asking.words_or_stdin(query)
    mem = open_store(ctx, everything=everything)
    if mode != "keyword":
        mem.search("", min_score=min_score, now=now, **chosen)  # so that a bad option is refused at once
        embed_backlog(mem)
    hits = mem.search(text, limit=limit, min_score=min_score, now=now, rerank=rerank, **chosen)
    if as_json:
        output.show_json([hit.to_dict() for hit in hits])
    elif hits:
        _show(mem, hits, explain=explain)
    else:
        output.tell("Nothing found." if everything else "Nothing found here. --all looks everywhere.")


def _show(mem: Memlode, hits: list[Hit], *, explain: bool) -> None:
    bounded = hasattr(hits[0], "found_in")  # such a store asks its hub too
    headings = ["id", "score", "when", *["where"] * mem.identity.everything, *["from"] * bounded, "memory"]
    rows = []
    for hit in hits:
        memory = hit.memory
        where = [memories.place(memory)] * mem.identity.everything
        where += [getattr(hit, "found_in", "")] * bounded
        when = memories.when(memory.at, mem.store.zone)
        rows.append([memory.short_id, f"{hit.score:.2f}", when, *where, memories.said(memory, hit.passage)])
        if explain:
            rows.append([*[""] * (len(headings) - 1), _explanation(hit)])
    output.show_table(headings, rows)


def _explanation(hit: Hit) -> str:
    strongest = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))
    return "= " + ", ".join(f"{name} {share:+.3g}" for name, share in strongest if share)
