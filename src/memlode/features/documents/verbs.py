"""The verbs of `mem.docs`."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from memlode.core import drafts, reading, writing
from memlode.core.store import Store
from memlode.features.documents import paths
from memlode.features.documents.desk import Desk
from memlode.features.documents.document import Document
from memlode.features.documents.paths import DocumentType
from memlode.features.documents.templates import TEMPLATES
from memlode.model import values
from memlode.model.errors import Conflict, InvalidInput
from memlode.model.fields import MAX_CONTENT
from memlode.model.identity import Identity, Scope
from memlode.model.values import Time
from memlode.storage import documents, lookup

if TYPE_CHECKING:
    from memlode.features.documents.mirror import Mirrored

Order = Literal["path", "recent"]


class Documents:
    """One identity's documents. A path means the most specific one there, unless `scope` says which."""

    def __init__(self, store: Store, identity: Identity) -> None:
        self._store = store
        self._caller = identity

    def write(
        self,
        path: str,
        content: str,
        *,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        scope: Scope | None = None,
        if_version: int | None = None,
    ) -> Document:
        """Store the text exactly. `if_version` is the version that was read, or 0 for a new document."""
        path, content = paths.clean(path), values.text("content", content, MAX_CONTENT)
        given = {"summary": title, "metadata": metadata}
        fields = drafts.edit({k: v for k, v in given.items() if v is not None}, self._store.zone).fields
        with self._desk(scope, write=True) as desk:
            old = desk.overwritten(path) if if_version is None else desk.find(path)
            if old:
                writing.require_version(old.memory, if_version)
            elif if_version is not None and values.integer("if_version", if_version) != 0:
                raise Conflict(f"there is no document at {values.shown(path)}, so no version {if_version}")
            return Document.of(desk.put(path, old, content, **fields).memory)

    def append(self, path: str, text: str, *, scope: Scope | None = None) -> Document:
        """Add text at the end, on a new line, starting the document if need be."""
        path, text = paths.clean(path), _addition(text)
        with self._desk(scope, write=True) as desk:
            return Document.of(desk.append(path, text).memory)

    def log(self, text: str, *, at: Time | None = None, scope: Scope | None = None) -> Document:
        """Add a timed entry to the daily log of today, or of `at`, in the user's time zone."""
        entry = "\n  ".join(_addition(text).strip().splitlines())
        zone = self._store.zone
        moment = None if at is None else values.time("at", at, zone)
        with self._desk(scope, write=True) as desk:
            local = (moment or desk.account.now).astimezone(zone)
            path = _log_path(desk, paths.logs_of(local.date()))
            return Document.of(desk.append(path, f"[{local:%H:%M:%S}] {entry}\n").memory)

    def read(self, path: str, *, version: int | None = None, scope: Scope | None = None) -> Document:
        """The document, or a version of it, which a deleted one has too."""
        with self._desk(scope) as desk:
            if version is None:
                return Document.of(desk.get(paths.clean(path)).memory)
            stored = desk.get(paths.clean(path), "document", "deleted")
            return Document.of(reading.version(desk.account, stored, version))

    def list(
        self,
        folder: str = "",
        *,
        type: DocumentType | None = None,
        order: Order = "path",
        limit: int | None = None,
        deleted: bool = False,
        scope: Scope | None = None,
    ) -> builtins.list[Document]:
        """The documents in a folder and below it, or the deleted ones, by path or latest change first."""
        name = values.text("folder", folder, values.MAX_NAME).rstrip("/")
        prefix = "" if name in ("", ".") else f"{paths.clean(name)}/"
        types = get_args(DocumentType)
        wanted = types if type is None else [values.choice("type", type, types)]
        recent = values.choice("order", order, get_args(Order)) == "recent"
        count = None if limit is None else values.integer("limit", limit, 1)
        with self._desk(scope) as desk:
            places = None if self._caller.everything and not scope else desk.places()
            heads = documents.heads(desk.account, places, "deleted" if deleted else "document")
            heads = [h for h in heads if h.path.startswith(prefix) and paths.type_of(h.path) in wanted]
            heads.sort(key=lambda head: -head.change if recent else head.path.split("/"))
            found = lookup.by_numbers(desk.account, [head.number for head in heads[:count]])
        return [Document.of(found[head.number].memory) for head in heads[:count]]

    def move(self, path: str, to: str, *, scope: Scope | None = None) -> Document:
        """Give a document another path. It keeps its id, scope and history."""
        path, to = paths.clean(path), paths.clean(to)
        with self._desk(scope, write=True) as desk:
            return Document.of(desk.move(desk.get(path), to).memory)

    def delete(self, path: str, *, scope: Scope | None = None, if_version: int | None = None) -> Document:
        """Take a document out of use, until `restore`. To erase it, forget its id."""
        with self._desk(scope, write=True) as desk:
            stored = desk.get(paths.clean(path))
            writing.require_version(stored.memory, if_version)
            return Document.of(desk.delete(stored).memory)

    def restore(self, path: str, version: int | None = None, *, scope: Scope | None = None) -> Document:
        """Bring back a deleted document, or make what an earlier version said the newest version."""
        path = paths.clean(path)
        with self._desk(scope, write=True) as desk:
            stored = desk.get(
                path, *(("deleted", "document") if version is None else ("document", "deleted"))
            )
            if version is None and stored.memory.kind != "deleted":
                raise InvalidInput(f"{path} is not deleted; name the version to go back to")
            old = stored.memory if version is None else reading.version(desk.account, stored, version)
            restored = desk.put(path, stored, old.content, summary=old.summary, metadata=old.metadata)
            return Document.of(restored.memory)

    def history(
        self, path: str, *, limit: int | None = None, scope: Scope | None = None
    ) -> builtins.list[Document]:
        """The versions, oldest first and ending with the current one. A limit keeps the latest."""
        with self._desk(scope) as desk:
            id = desk.get(paths.clean(path), "document", "deleted").memory.id
            return [Document.of(each) for each in reading.versions(desk.account, self._caller, id, limit)]

    def diff(
        self, path: str, old: int | None = None, new: int | None = None, *, scope: Scope | None = None
    ) -> str:
        """A unified diff between two versions: by default the current one and the one before it."""
        from memlode.text.merge import unified_diff

        with self._desk(scope) as desk:
            stored = desk.get(paths.clean(path), "document", "deleted")
            after = stored.memory if new is None else reading.version(desk.account, stored, new)
            old = after.version - 1 if old is None else old
            before = reading.version(desk.account, stored, old).content if old else ""
        return unified_diff(before, after.content, f"{after.key}@{old}", f"{after.key}@{after.version}")

    def init(self, *, scope: Scope | None = None) -> builtins.list[Document]:
        """Write a starting template for each well-known document that is missing, and return those."""
        with self._desk(scope, write=True) as desk:
            missing = [path for path in TEMPLATES if not desk.find(path)]
            return [Document.of(desk.put(path, None, TEMPLATES[path]).memory) for path in missing]

    def mirror(
        self, folder: str | os.PathLike[str], *, scope: Scope | None = None, afresh: bool = False
    ) -> Mirrored:
        """Make a folder's markdown files and the documents the same, taking the edits of both.

        `afresh` starts as if the folder had never been mirrored, so nothing counts as deleted.
        """
        from memlode.features.documents.mirror import mirror

        return mirror(self._store, replace(self._caller, everything=False), folder, scope, afresh=afresh)

    @contextmanager
    def _desk(self, scope: Scope | None, *, write: bool = False) -> Iterator[Desk]:
        with (self._store.write if write else self._store.read)(self._caller.user) as account:
            yield Desk(account, self._caller, self._store.zone, scope)


def _addition(text: object) -> str:
    checked = values.text("text", text, MAX_CONTENT)
    if not checked.strip():
        raise InvalidInput("the text to add is blank")
    return checked


def _log_path(desk: Desk, candidates: list[str]) -> str:
    """The day's log if there is one, or else a new one beside the latest."""
    if existing := next(filter(desk.find, candidates), None):
        return existing
    logs = [head.path for head in documents.heads(desk.account, desk.places()) if paths.day_of(head.path)]
    folder = max(logs, key=lambda path: path.partition("/")[2], default="").partition("/")[0]
    return next(path for path in candidates if path.startswith(folder))
