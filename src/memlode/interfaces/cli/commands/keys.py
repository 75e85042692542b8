from typing import Annotated

import typer

from memlode import InvalidInput
from memlode.interfaces.cli import output
from memlode.interfaces.cli.opening import given, open_store
from memlode.interfaces.cli.options import Json

app = typer.Typer(help="Make, list and revoke the keys of a server.", no_args_is_help=True)


@app.command()
def create(
    ctx: typer.Context,
    user: Annotated[str, typer.Argument(metavar="USER", help="Whose memories it opens.")],
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is for, such as laptop.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="It can change nothing.")] = False,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Tie it to this agent.")] = None,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Tie it to this namespace.")] = None,
) -> None:
    """Print a new key. Only its hash is stored, so it can't be shown again."""
    from memlode.features import keys

    # The common options are taken anywhere in a command, and one that is ignored would give too much.
    typed = given(ctx)
    if untied := typed.keys() & {"workspace", "session"}:
        raise InvalidInput(f"a key can be tied to an agent or a namespace, but not to a {min(untied)}")
    agent = typed.get("agent") if agent is None else agent
    namespace = typed.get("namespace") if namespace is None else namespace
    store = open_store(ctx, project=False).store
    secret, key = keys.create(store, user, name=name, agent=agent, namespace=namespace, read_only=read_only)
    output.show(secret)
    output.tell(f"This key for {user} won't be shown again. To end it: memlode keys revoke {key.id}")


@app.command("list")
def list_(
    ctx: typer.Context,
    user: Annotated[str | None, typer.Argument(metavar="[USER]", help="Only this user's.")] = None,
    as_json: Json = False,
) -> None:
    """List the keys, oldest first."""
    from memlode.features import keys

    found = keys.listed(open_store(ctx, project=False).store, user or given(ctx).get("user"))
    if as_json:
        output.show_json([key.to_dict() for key in found])
        return
    rows = [
        (k.id, k.user, k.created_at.date(), "read" if k.read_only else "write", k.agent, k.namespace, k.name)
        for k in found
    ]
    headings = ("id", "user", "created", "may", "agent", "namespace", "name")
    output.show_table(headings, ([cell or "-" for cell in row] for row in rows))


@app.command()
def revoke(
    ctx: typer.Context, key: Annotated[str, typer.Argument(metavar="ID", help="A key's id, or the key.")]
) -> None:
    """End a key, at once and on every server."""
    from memlode.features import keys

    revoked = keys.revoke(open_store(ctx, project=False).store, key)
    output.show(f"Revoked {revoked.id}, a key of {revoked.user}.")
