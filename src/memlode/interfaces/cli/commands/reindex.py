from typing import Annotated

import typer

from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import Json


def command(
    ctx: typer.Context,
    vectors: Annotated[bool, typer.Option("--vectors", help="Embed every passage again, too.")] = False,
    as_json: Json = False,
) -> None:
    """Rebuild the search index, and embed what has no vector.

    With --embedder, it moves the store to that model.
    """
    from memlode.features import maintenance

    store = open_store(ctx, project=False).store
    with output.progress("Indexing") as report:
        indexed = maintenance.reindex(store, vectors=vectors, progress=report)
    with output.progress("Embedding") as report:
        embedded = maintenance.embed_all(store, progress=report)
    if as_json:
        output.show_json({"memories": indexed, "embedded": embedded})
    else:
        counts = output.counted(indexed, "memory", "memories"), output.counted(embedded, "passage")
        output.show("Indexed {} and embedded {}.".format(*counts))
