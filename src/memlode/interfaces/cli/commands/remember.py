from collections import Counter
from typing import Annotated

import typer

from memlode import InvalidInput
from memlode.interfaces.cli import asking, memories, output
from memlode.interfaces.cli.opening import embed_backlog, open_store
from memlode.interfaces.cli.options import Json, KeepSecrets

OPTIONS = [memories.fields]


def command(
    ctx: typer.Context,
    text: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="What to remember; by default, standard input.")
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Make a memory of each line.")] = False,
    similar: Annotated[int, typer.Option(metavar="N", help="Name up to N similar memories.")] = 0,
    keep_secrets: KeepSecrets = False,
    as_json: Json = False,
) -> None:
    """Store a memory, or update the one with the same key or text."""
    fields = memories.keywords(ctx, memories.fields)
    if lines and (similar or "key" in fields):
        raise InvalidInput("--key and --similar are for one memory, so they don't go with --lines")
    content = asking.words_or_stdin(text)
    mem = open_store(ctx)
    if not lines:
        if similar:
            embed_backlog(mem)
        saved = mem.remember(content, similar=similar, keep_secrets=keep_secrets, **fields)
        memories.report(saved, as_json=as_json)
        return
    texts = [line.strip() for line in content.split("\n") if line.strip()] or [content]
    each = mem.remember_many(texts, keep_secrets=keep_secrets, **fields)
    if as_json:
        output.show_json([memories.saved_dict(saved) for saved in each])
    else:
        outcomes = Counter(saved.outcome for saved in each)
        output.show(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()))
    memories.tell_redactions(kind for saved in each for kind in saved.redacted)
