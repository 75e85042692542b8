"""Keeping a folder and the store the same, in both directions."""

import os
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from memlode.core.store import Store
from memlode.features.documents import paths
from memlode.features.documents.desk import Desk
from memlode.features.documents.folder import UNSURE, File, Folder, is_mirrored
from memlode.features.documents.templates import TEMPLATES
from memlode.model.errors import Conflict, InvalidInput, Paused
from memlode.model.identity import Identity, Scope
from memlode.storage import documents, history, lookup, mirrored, state
from memlode.storage.encoding import Stored, digest
from memlode.storage.mirrored import Link
from memlode.text.merge import merge

Action = Literal["imported", "exported", "merged", "conflict", "moved", "deleted", "removed"]

_BATCH = 50  # files to a transaction
_SETTLE = 0.25  # seconds; an editor that saves by renaming, or `rm -r`, may be halfway through


@dataclass(frozen=True, slots=True)
class Mirrored:
    """What one run did to each path, and why it left others alone.

    A document is "deleted" when its file has gone, and a file is "removed" when its document has.
    """

    changes: dict[str, Action] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def mirror(
    store: Store, caller: Identity, location: str | os.PathLike[str], scope: Scope | None, *, afresh: bool
) -> Mirrored:
    if not os.fspath(location).strip():
        raise InvalidInput("the folder's name is blank")
    root = Path(location).expanduser().resolve()
    _pair(store, caller, root, scope, afresh=afresh)
    with store.read(caller.user) as account:
        marks = mirrored.marks(account, str(root))
        heads = documents.heads(account, Desk(account, caller, store.zone, scope).places())
    current = {head.path: head.change for head in reversed(heads)}
    folder = _settled(root, marks)
    run = _Run(store, caller, scope, folder, marks.keys() - folder.stamps.keys())
    run.over([path for path, stamp in folder.stamps.items() if marks.get(path) != (current.get(path), stamp)])
    # If none of its files is left, it is likelier the wrong disk or an accident than a wish to lose them all.
    run.emptied = len(run.vanished) == len(marks)
    run.over([*run.vanished.union(filter(is_mirrored, current.keys() - folder.stamps.keys()))])
    return run.report


def _pair(store: Store, caller: Identity, root: Path, scope: Scope | None, *, afresh: bool) -> None:
    """Tie the folder to one identity. Run from another project, it would mix the two projects' documents."""
    name = f"mirror {digest(str(root))}"
    pairing = {key: getattr(caller, key) for key in ("namespace", "agent", "workspace", "session")}
    pairing["scope"] = scope
    with store.read(caller.user) as account:
        Desk(account, caller, store.zone, scope).home("")
        earlier = None if afresh else state.get(account, name)
    if earlier is None:
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"can't use {root} as a folder: {error.strerror}") from error
        with store.write(caller.user) as account:
            mirrored.remove(account, str(root), list(mirrored.marks(account, str(root))))
            state.put(account, name, pairing)
    elif differing := [f"{key} {earlier[key]!r}" for key in pairing if earlier[key] != pairing[key]]:
        raise Conflict(f"{root} is mirrored with {' and '.join(differing)}; use that, or mirror it afresh")
    elif not root.exists():
        raise InvalidInput(f"{root} is missing, so nothing was changed; make it again to have it refilled")


def _settled(root: Path, marks: dict[str, tuple[int, int]]) -> Folder:
    folder, missing = Folder(root), set[str]()
    while missing != (missing := marks.keys() - folder.stamps.keys()):
        time.sleep(_SETTLE)
        folder = Folder(root)
    return folder


class _Run:
    def __init__(
        self, store: Store, caller: Identity, scope: Scope | None, folder: Folder, vanished: set[str]
    ) -> None:
        self.report = Mirrored(skipped=dict(folder.problems))
        self.vanished = vanished  # the paths whose files have gone since the last run
        self.emptied = False
        self._store, self._caller, self._scope, self._folder = store, caller, scope, folder
        self._name = str(folder.root)
        self._vanished_by_text: dict[int, list[str]] = defaultdict(list)
        with store.read(caller.user) as account:
            for path in sorted(vanished):
                if link := mirrored.get(account, self._name, path):
                    self._vanished_by_text[link.digest].append(path)

    def over(self, due: list[str]) -> None:
        due = sorted(path for path in due if path not in self.report.skipped)
        for start in range(0, len(due), _BATCH):
            with self._store.write(self._caller.user) as account:
                desk = Desk(account, self._caller, self._store.zone, self._scope)
                for path in due[start : start + _BATCH]:
                    try:
                        if action := self._reconcile(desk, path):
                            self.report.changes[path] = action
                    except (InvalidInput, Conflict, Paused, OSError) as error:
                        self.report.skipped[path] = getattr(error, "strerror", None) or str(error)

    def _reconcile(self, desk: Desk, path: str) -> Action | None:
        if paths.clean(path) != path:
            raise InvalidInput("its name has a backslash, or starts with a space")
        file, stored = self._folder.read(path), desk.find(path)
        link = mirrored.get(desk.account, self._name, path)
        if file and stored:
            return self._both(desk, path, file, stored, link)
        if file:
            return self._file_alone(desk, path, file, link)
        if stored and (self.emptied or link != (stored.memory.id, digest(stored.memory.content))):
            return self._export(desk, path, stored, None)
        mirrored.remove(desk.account, self._name, [path])
        if not stored:
            return None
        desk.delete(stored)
        return "deleted"

    def _file_alone(self, desk: Desk, path: str, file: File, link: Link | None) -> Action:
        if link and link.digest == digest(file.text):
            if not lookup.by_id_prefix(desk.account, link.id.replace("-", "")):
                # The file may be the last copy, so it is neither erased nor brought back in.
                raise Conflict("its document was forgotten; delete the file too, or edit it to bring it back")
            self._folder.remove(path, file)
            mirrored.remove(desk.account, self._name, [path])
            return "removed"
        for earlier in self._vanished_by_text.get(digest(file.text), ()):
            old = desk.find(earlier) if earlier in self.vanished else None
            if old and old.memory.content == file.text and not self._folder.read(earlier):
                mirrored.put(desk.account, self._name, desk.move(old, path), file.stamp)
                mirrored.remove(desk.account, self._name, [earlier])
                self.vanished.remove(earlier)
                return "moved"
        self._import(desk, path, file, None)
        return "imported"

    def _both(self, desk: Desk, path: str, file: File, stored: Stored, link: Link | None) -> Action | None:
        text = stored.memory.content
        if file.text == text:
            mirrored.put(desk.account, self._name, stored, file.stamp)
            return None
        base = _base(desk, path, file, stored, link)
        if base == file.text:
            return self._export(desk, path, stored, file)
        # The file's text becomes a version, so that it is the next base even if writing the file fails.
        stored = self._import(desk, path, file, stored)
        merged = merge(base, file.text, text, labels=("folder", "store"))
        if merged.text == file.text:
            return "imported"
        self._export(desk, path, desk.put(path, stored, merged.text), file)
        return "conflict" if merged.conflicts else "merged"

    def _import(self, desk: Desk, path: str, file: File, old: Stored | None) -> Stored:
        stored = desk.put(path, old, file.text)
        mirrored.put(desk.account, self._name, stored, file.stamp)
        return stored

    def _export(self, desk: Desk, path: str, stored: Stored, replacing: File | None) -> Action:
        self._folder.write(path, stored.memory.content, replacing)
        mirrored.put(desk.account, self._name, stored, UNSURE)
        return "exported"


def _base(desk: Desk, path: str, file: File, stored: Stored, link: Link | None) -> str | None:
    """The text that the file and the document both came from, if that is known."""
    if link and link.digest == digest(file.text):
        return file.text
    if not link and stored.memory.content == TEMPLATES.get(path):
        return stored.memory.content
    wanted = link.digest if link else digest(file.text)
    texts = (version.content for version in history.versions(desk.account, stored))
    return next((text for text in texts if digest(text) == wanted), "" if paths.day_of(path) else None)
