from __future__ import annotations

import sys
import threading
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from memlode.interfaces.cli import asking, memories, output
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import Json

if TYPE_CHECKING:
    from memlode.features.sync.rounds import Synced

app = typer.Typer()


@app.callback(invoke_without_command=True)
def once(
    ctx: typer.Context,
    retry: Annotated[bool, typer.Option("--retry", help="Also send what the hub refused before.")] = False,
    as_json: Json = False,
) -> None:
    """Sync with your hub once, or log in, keep watch or see how sync stands."""
    if ctx.invoked_subcommand:
        return
    done = open_store(ctx, project=False).sync(retry=retry)
    if as_json:
        output.show_json(done.to_dict())
    else:
        output.show(_spelled(done))
    if done.failed:
        output.tell("Some changes failed; `memlode sync status` says why.")
        raise typer.Exit(1)


@app.command()
def login(
    ctx: typer.Context,
    url: Annotated[str, typer.Argument(metavar="URL", help="A Memlode server.")],
    allow_http: Annotated[
        bool, typer.Option("--allow-http", help="Send the key over plain HTTP, beyond this machine too.")
    ] = False,
    mix: Annotated[
        bool, typer.Option("--mix", help="If this store has synced with another hub or user, mix the two.")
    ] = False,
) -> None:
    """Keep a hub's key, which is asked for or read from standard input."""
    from memlode.features.sync import verbs
    from memlode.features.sync.rounds import OtherHub
    from memlode.transport import server_url

    server_url(url, allow_http=allow_http)  # before the key is typed
    key = typer.prompt("Key", hide_input=True, err=True) if sys.stdin.isatty() else asking.read_stdin()
    mem = open_store(ctx, project=False)
    given = verbs.login_for(mem.store, mem.identity.user, url, key, allow_http=allow_http)
    try:
        user = verbs.log_in(mem.store, mem.identity.user, given, mix=mix)
    except OtherHub as error:
        if not sys.stdin.isatty():
            raise
        output.tell(str(error))
        asking.confirm("Upload this store's memories there, and bring that hub's here?", yes=False)
        user = verbs.log_in(mem.store, mem.identity.user, given, mix=True)
    output.show(f"Logged in to {given.url} as {user}. `memlode sync` does the first round now.")


@app.command()
def logout(ctx: typer.Context) -> None:
    """Delete the key, and so stop syncing. The memories stay."""
    from memlode.features.sync import verbs

    mem = open_store(ctx, project=False)
    verbs.log_out(mem.store, mem.identity.user)
    output.show("Logged out.")


@app.command()
def watch(ctx: typer.Context) -> None:
    """Keep syncing until Ctrl-C."""
    from memlode.features.sync import loop, verbs

    def report(done: Synced) -> None:
        if any(done.to_dict().values()):
            output.show(f"{datetime.now(mem.store.zone):%H:%M:%S} {_spelled(done)}")

    mem = open_store(ctx, project=False, background=True)
    output.tell(f"Syncing with {verbs.login_for(mem.store, mem.identity.user, None, None).url} until Ctrl-C.")
    loop.start(mem.store, mem.identity.user, report)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()


@app.command()
def status(
    ctx: typer.Context,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Don't list these conflicts again.")] = False,
    as_json: Json = False,
) -> None:
    """Show the last pull and push, the queue, conflicts and errors."""
    mem = open_store(ctx, project=False)
    found = mem.sync_status(dismiss=dismiss)
    if as_json:
        output.show_json(found.to_dict())
        return
    pulled, pushed = (
        memories.when(at, mem.store.zone) if at else "never" for at in (found.last_pull, found.last_push)
    )
    login = "no" if not found.logged_in else "yes, with a key that only reads" if found.read_only else "yes"
    output.show_fields(
        {"hub": found.url, "user": found.user, "logged in": login, "last pull": pulled, "last push": pushed}
        | {"queued": found.queued, "set aside": len(found.set_aside), "conflicts": len(found.conflicts)}
        | {"errors in a row": found.failures, "last error": found.error}
    )
    if found.conflicts:
        output.show("\nThese versions lost to another machine's edit; `memlode history ID --all` has them.")
        rows = [
            (each.id[:8], each.version, ", ".join(each.fields), each.key or "") for each in found.conflicts
        ]
        output.show_table(("id", "version", "lost", "key"), rows)
    if found.set_aside:
        output.show("\nThe hub refused these; edit them, or run `memlode sync --retry`.")
        output.show_table(("id", "why"), [(id[:8], why) for id, why in found.set_aside.items()])


def _spelled(done: Synced) -> str:
    counts = {name: count for name, count in done.to_dict().items() if count or name != "dropped"}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
