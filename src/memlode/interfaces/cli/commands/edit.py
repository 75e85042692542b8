from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memlode import InvalidInput, MemlodeError
from memlode.interfaces.cli import asking, memories
from memlode.interfaces.cli.opening import open_store
from memlode.interfaces.cli.options import All, Id, Json, KeepSecrets
from memlode.model import values
from memlode.model.fields import Fields

if TYPE_CHECKING:
    from memlode import Memlode, Saved

OPTIONS = [memories.fields]

_FIELD_OF_OPTION = {"tag": "tags", "entity": "entities", "expires-at": "expires_at"}


def command(
    ctx: typer.Context,
    id: Id,
    text: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="The new text, or - for standard input.")
    ] = None,
    clear: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Empty a field, like tags or ttl. Repeatable.")
    ] = None,
    restore: Annotated[int | None, typer.Option(metavar="VERSION", help="Go back to this version.")] = None,
    if_version: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Fail unless this is still the latest version.")
    ] = None,
    keep_secrets: KeepSecrets = False,
    everything: All = False,
    as_json: Json = False,
) -> None:
    """Change a memory, keeping the earlier version.

    With no text and no field, the new text comes from standard input or your editor.
    """
    cleared = dict.fromkeys(map(_field, clear or ()))
    fields = cleared | memories.keywords(ctx, memories.fields)
    if restore is not None and (text or fields or if_version is not None):
        raise InvalidInput("--restore doesn't go with other changes")
    if text or not (fields or restore is not None or sys.stdin.isatty()):
        content = asking.words_or_stdin(text)
        fields |= {"content": content} if content or text else {}
    mem = open_store(ctx, everything=everything)
    if restore is not None:
        saved = mem.revert(id, restore)
    elif fields:
        saved = mem.update(id, if_version=if_version, keep_secrets=keep_secrets, **fields)
    else:
        saved = _in_editor(mem, id, if_version, keep_secrets)
    memories.report(saved, as_json=as_json)


def _field(name: str) -> str:
    return values.choice("field", _FIELD_OF_OPTION.get(name, name), Fields.__annotations__)


def _in_editor(mem: Memlode, id: str, if_version: int | None, keep_secrets: bool) -> Saved:
    import tempfile

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if sys.stdin.isatty() else None)
    if not editor:
        raise InvalidInput("nothing to change: give a text or a field, or set EDITOR")
    # An edit of nothing, so that whatever would refuse the real one does so before any typing.
    before = mem.update(id, if_version=if_version)
    handle, name = tempfile.mkstemp(prefix="memlode-", suffix=".md")
    draft, original = Path(name), f"{before.content}\n".encode()
    with os.fdopen(handle, "wb") as file:
        file.write(original)
    try:
        _run(editor, draft)
        if (edited := draft.read_bytes()) == original:
            return before
        content = asking.decode(edited, "the edited file").rstrip("\n")
        saved = mem.update(before.id, content, if_version=before.version, keep_secrets=keep_secrets)
    except MemlodeError as error:
        if draft.read_bytes().strip() in (b"", original.strip()):
            raise
        kept = draft.rename(draft.with_suffix(".unsaved.md"))
        raise MemlodeError(f"{error}. Your text is kept in {kept}") from error
    finally:
        draft.unlink(missing_ok=True)
    return saved


def _run(editor: str, file: Path) -> None:
    import shlex
    import subprocess

    # As git does, let the shell read the editor's name: it often comes with options.
    quoted = f'"{file}"' if os.name == "nt" else shlex.quote(str(file))
    if status := subprocess.run(f"{editor} {quoted}", shell=True).returncode:
        raise InvalidInput(f"the editor ({editor}) exited with status {status}, so nothing was changed")
