"""`memlode rules`: the owner's standing rules."""

from typing import Annotated

import typer

from memlode import InvalidInput
from memlode.interfaces.cli import asking, opening, output
from memlode.interfaces.cli.options import Json, Yes

app = typer.Typer(
    help="Your standing rules. They open every session's prompt block, and no agent tool can change them.",
    no_args_is_help=True,
)


@app.command()
def show(ctx: typer.Context, as_json: Json = False) -> None:
    """Print the rules."""
    from memlode.features import rules

    mem = opening.open_store(ctx, project=False)
    text = rules.read(mem.store, mem.identity)
    if as_json:
        output.show_json({"content": text})
    elif text:
        output.show(text.rstrip())
    else:
        output.tell("There are no rules. Write some with `memlode rules set`.")


@app.command("set")
def set_(
    ctx: typer.Context,
    text: Annotated[str | None, typer.Argument(help="The rules; standard input if left out.")] = None,
) -> None:
    """Replace the rules."""
    from memlode.features import rules

    if not (text := asking.text_or_stdin(text)).strip():
        raise InvalidInput("the rules are blank; `memlode rules clear` removes them")
    mem = opening.open_store(ctx, project=False)
    redacted = rules.write(mem.store, mem.identity, text)
    output.tell(
        f"Saved the rules{', with credentials redacted: ' + ', '.join(redacted) if redacted else ''}."
    )


@app.command()
def clear(ctx: typer.Context, yes: Yes = False) -> None:
    """Remove the rules."""
    from memlode.features import rules

    asking.confirm("Remove all of your standing rules?", yes=yes)
    mem = opening.open_store(ctx, project=False)
    rules.write(mem.store, mem.identity, "")
    output.tell("Removed the rules.")
