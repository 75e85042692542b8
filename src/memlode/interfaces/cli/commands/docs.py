"""`memlode docs`: the workspace's markdown documents."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from memlode import EmbeddingError, InvalidInput, StoreError
from memlode.interfaces.cli import asking, opening, output
from memlode.interfaces.cli.options import All, Json
from memlode.model.fields import MAX_CONTENT
from memlode.model.identity import Scope

if TYPE_CHECKING:
    from memlode import Memlode
    from memlode.features.documents import Document
    from memlode.features.documents.mirror import Mirrored

app = typer.Typer(
    help="Markdown documents: identity files, MEMORY.md, daily logs and notes.", no_args_is_help=True
)

DocumentPath = Annotated[str, typer.Argument(help="The document's path, such as notes/plan.md.")]
Text = Annotated[str | None, typer.Argument(help="The text; standard input if left out.")]
InScope = Annotated[Scope | None, typer.Option("--scope", help="Use this scope, not the most specific one.")]
Version = Annotated[int | None, typer.Option(help="An earlier version.")]
Limit = Annotated[int | None, typer.Option(help="At most this many.")]

_WATCH_EVERY = 1.0  # seconds


@app.command()
def init(ctx: typer.Context, scope: InScope = None) -> None:
    """Write starting templates for the well-known documents that are missing."""
    written = opening.open_store(ctx).docs.init(scope=scope)
    for document in written:
        _report("Wrote", document, as_json=False)
    if not written:
        output.tell("All of the well-known documents exist already.")


@app.command()
def write(
    ctx: typer.Context,
    path: DocumentPath,
    text: Text = None,
    title: Annotated[str | None, typer.Option(help="A title other than its first heading.")] = None,
    if_version: Annotated[int | None, typer.Option(help="Only if it is at this version; 0 if new.")] = None,
    scope: InScope = None,
    as_json: Json = False,
) -> None:
    """Store a document exactly as given, keeping the earlier version."""
    piped = text == "-" or (text is None and not sys.stdin.isatty())
    content = _exact_stdin() if piped else asking.text_or_stdin(text)
    docs = opening.open_store(ctx).docs
    _report("Wrote", docs.write(path, content, title=title, scope=scope, if_version=if_version), as_json)


@app.command()
def append(
    ctx: typer.Context, path: DocumentPath, text: Text = None, scope: InScope = None, as_json: Json = False
) -> None:
    """Add text to the end of a document."""
    text = asking.text_or_stdin(text)
    _report("Added to", opening.open_store(ctx).docs.append(path, text, scope=scope), as_json)


@app.command()
def log(ctx: typer.Context, text: Text = None, scope: InScope = None, as_json: Json = False) -> None:
    """Add a timed line to today's daily log."""
    text = asking.text_or_stdin(text)
    _report("Added to", opening.open_store(ctx).docs.log(text, scope=scope), as_json)


@app.command()
def read(
    ctx: typer.Context,
    path: DocumentPath,
    version: Version = None,
    scope: InScope = None,
    as_json: Json = False,
) -> None:
    """Print a document."""
    document = opening.open_store(ctx).docs.read(path, version=version, scope=scope)
    if as_json:
        output.show_json(document.to_dict())
    else:
        _show_text(document.content)


@app.command("list")
def list_(
    ctx: typer.Context,
    folder: Annotated[str, typer.Argument(help="Only those in this folder.")] = "",
    tree: Annotated[bool, typer.Option("--tree", help="Show the folders as a tree.")] = False,
    type: Annotated[str | None, typer.Option(help="Only this type, such as daily_log or custom.")] = None,
    recent: Annotated[bool, typer.Option("--recent", help="Latest change first.")] = False,
    deleted: Annotated[bool, typer.Option("--deleted", help="Those that can be restored.")] = False,
    limit: Limit = None,
    scope: InScope = None,
    everything: All = False,
    as_json: Json = False,
) -> None:
    """List documents."""
    mem = opening.open_store(ctx, everything=everything)
    order: Literal["recent", "path"] = "recent" if recent else "path"
    found = mem.docs.list(folder, type=type, order=order, limit=limit, deleted=deleted, scope=scope)  # type: ignore[arg-type]
    if as_json:
        output.show_json([document.to_dict() for document in found])
    elif not found:
        output.tell("No documents.")
    elif tree:
        output.show("\n".join(_tree([document.path for document in found])))
    else:
        rows = [
            (d.path, d.short_id, d.type, (everything and d.workspace) or d.scope, _changed(mem, d), d.title)
            for d in found
        ]
        output.show_table(("path", "id", "type", "scope", "changed", "title"), rows)


@app.command()
def move(
    ctx: typer.Context,
    path: DocumentPath,
    to: Annotated[str, typer.Argument(help="Its new path.")],
    scope: InScope = None,
    as_json: Json = False,
) -> None:
    """Give a document another path."""
    _report("Moved to", opening.open_store(ctx).docs.move(path, to, scope=scope), as_json)


@app.command()
def delete(ctx: typer.Context, path: DocumentPath, scope: InScope = None, as_json: Json = False) -> None:
    """Delete a document. `docs restore` brings it back; `forget` with its id erases it."""
    _report("Deleted", opening.open_store(ctx).docs.delete(path, scope=scope), as_json)


@app.command()
def restore(
    ctx: typer.Context,
    path: DocumentPath,
    version: Version = None,
    scope: InScope = None,
    as_json: Json = False,
) -> None:
    """Bring back a deleted document, or an earlier version."""
    _report("Restored", opening.open_store(ctx).docs.restore(path, version, scope=scope), as_json)


@app.command()
def history(
    ctx: typer.Context, path: DocumentPath, limit: Limit = 50, scope: InScope = None, as_json: Json = False
) -> None:
    """List a document's latest versions, oldest first."""
    mem = opening.open_store(ctx)
    versions = mem.docs.history(path, limit=limit, scope=scope)
    if as_json:
        output.show_json([document.to_dict() for document in versions])
    else:
        rows = [
            (d.version, _changed(mem, d), "deleted" if d.deleted else f"{len(d.content):,}", d.path)
            for d in versions
        ]
        output.show_table(("version", "changed", "characters", "path"), rows)


@app.command()
def diff(
    ctx: typer.Context,
    path: DocumentPath,
    old: Annotated[int | None, typer.Argument(help="A version; by default the one before the new.")] = None,
    new: Annotated[int | None, typer.Argument(help="A version; by default the current one.")] = None,
    scope: InScope = None,
) -> None:
    """Show what changed between two versions."""
    _show_text(opening.open_store(ctx).docs.diff(path, old, new, scope=scope))


@app.command()
def mirror(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A folder of markdown files.")],
    watch: Annotated[bool, typer.Option("--watch", help="Keep going until interrupted.")] = False,
    afresh: Annotated[bool, typer.Option("--afresh", help="Start as if it had never been mirrored.")] = False,
    scope: InScope = None,
    as_json: Json = False,
) -> None:
    """Keep a folder and the store the same, in both directions."""
    mem = opening.open_store(ctx, background=watch)
    done = mem.docs.mirror(folder, scope=scope, afresh=afresh)
    _show_mirrored(done, {}, as_json)
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(mem, folder, scope, done, as_json)
    elif done.changes:
        try:
            with output.progress("Embedding") as progress:
                mem.flush(progress=progress)
        except EmbeddingError as error:
            mem.store.model.report(error)
    else:
        output.tell("Nothing changed.")


def _exact_stdin() -> str:
    """Standard input with its line endings and byte order mark, which other commands do without."""
    data = sys.stdin.buffer.read(4 * MAX_CONTENT + 1)
    if len(data) > 4 * MAX_CONTENT:
        raise InvalidInput(f"standard input is over the limit of {MAX_CONTENT:,} characters")
    if not asking.decode(data, "standard input"):
        raise InvalidInput("standard input is empty; to empty the document, give '' as its text")
    return data.decode()


def _watch(mem: "Memlode", folder: Path, scope: Scope | None, last: "Mirrored", as_json: bool) -> None:
    """Each problem is told once, and the watch outlasts it: a missing disk may come back."""
    problem, took = None, 0.0
    while True:
        time.sleep(max(_WATCH_EVERY, min(10 * took, 10.0)))
        started = time.process_time()
        try:
            done = mem.docs.mirror(folder, scope=scope)
        except (InvalidInput, StoreError) as error:
            if problem != str(error):
                output.tell(f"memlode: {error}")
            problem = str(error)
            continue
        if done.changes or done.skipped != last.skipped:
            _show_mirrored(done, last.skipped, as_json)
        last, problem, took = done, None, time.process_time() - started


def _show_mirrored(done: "Mirrored", told: dict[str, str], as_json: bool) -> None:
    if as_json:
        output.show_json(asdict(done))
        return
    for path, action in done.changes.items():
        output.show(f"{action:<9} {path}")
    for path, reason in sorted(done.skipped.items() - told.items()):
        output.tell(f"Left {path} alone: {reason}")


def _report(verb: str, document: "Document", as_json: bool) -> None:
    if as_json:
        output.show_json(document.to_dict())
    else:
        output.show(
            f"{verb} {document.path} ({document.scope}, version {document.version}, id {document.short_id})"
        )


def _show_text(text: str) -> None:
    """Safe for a terminal, and byte for byte for a file or a pipe."""
    if sys.stdout.isatty():
        output.show(text.removesuffix("\n"))
    else:
        typer.echo(text.encode(), nl=False)


def _changed(mem: "Memlode", document: "Document") -> str:
    return f"{document.updated_at.astimezone(mem.store.zone):%Y-%m-%d %H:%M}"


def _tree(paths: list[str]) -> Iterator[str]:
    shown = set()
    for parts in sorted(tuple(path.split("/")) for path in paths):
        for depth, name in enumerate(parts):
            line = f"{'  ' * depth}{name}{'/' if depth < len(parts) - 1 else ''}"
            if (parts[:depth], line) not in shown:
                shown.add((parts[:depth], line))
                yield line
