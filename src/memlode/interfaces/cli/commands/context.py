from typing import Annotated

import typer

from memlode.interfaces.cli import asking, output
from memlode.interfaces.cli.opening import embed_backlog, open_store
from memlode.interfaces.cli.options import Json, Now


def command(
    ctx: typer.Context,
    prompt: Annotated[
        list[str] | None,
        typer.Argument(metavar="PROMPT", help="Keep to what bears on this; - for standard input."),
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="N", help="The most characters to use.")] = None,
    now: Now = None,
    as_json: Json = False,
) -> None:
    """Print the block of memories for a model's prompt."""
    text = asking.words_or_stdin(prompt) if prompt else None
    mem = open_store(ctx)
    if text:
        embed_backlog(mem)
    block = mem.context(text, budget=budget, now=now)
    if as_json:
        output.show_json({"context": block})
    elif block:
        output.show(block)
