"""Gathering items into transactions, each short enough that other writers get their turn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from memlode.core import drafts
from memlode.core.pause import require_saving
from memlode.core.store import Store
from memlode.features import projects
from memlode.features.capture import capture_many
from memlode.features.documents import paths
from memlode.features.documents.desk import Desk
from memlode.features.transfer import items, storing
from memlode.features.transfer.items import Gone, Home, Item, Note, Said, Skip, Text, Whole
from memlode.features.transfer.options import ImportOptions
from memlode.features.transfer.report import Imported
from memlode.features.transfer.storing import Outcome, Updated
from memlode.model import values
from memlode.model.errors import InvalidInput, Paused
from memlode.model.fields import MAX_CONTENT
from memlode.model.identity import Identity
from memlode.storage.account import Account

MOST_ITEMS = 2_000
MOST_TEXT = 1_000_000  # characters

_DROPPED = {
    "automated": "a system prompt or an automated message",
    "tool": items.TOOL,
    "stripped": "nothing left once injected and private text is out",
    "noise": "a greeting or an acknowledgement",
    "blocked": "on the blocklist",
}


class _Entry(NamedTuple):
    file: str
    caller: Identity
    item: Any
    draft: Any = None  # of a note


class _Rehearsal(Exception):
    """Undoes a dry run's transaction."""


@dataclass(slots=True)
class _View:
    """As much of a client as `enter_project` needs."""

    store: Store
    identity: Identity

    def bind(self, *, workspace: str) -> "_View":
        return _View(self.store, replace(self.identity, workspace=workspace))


class Batches:
    def __init__(self, store: Store, caller: Identity, options: ImportOptions, report: Imported) -> None:
        self._store, self._caller, self._options, self._report = store, caller, options, report
        self._dry_run = options.get("dry_run", False)
        self._entries: list[_Entry] = []
        self._kind: tuple[type, str, str] | None = None  # what a batch's entries have in common
        self._size = 0
        self._callers: dict[tuple[object, ...], Identity] = {}
        self._met: set[int] = set()  # hosts' messages; and in a dry run, what earlier batches would add
        self._shifts: dict[str, dict[int, int]] = {}

    def add(self, file: str, source: str, item: Item) -> None:
        if isinstance(item, Skip):
            self._report.skip(file, item)
        elif (wanted := self._options.get("from_user")) and item.user != wanted:
            self._report.skip(file, Skip(item.line, "another user's" if item.user else "names no user"))
        elif (
            isinstance(item, Said) and item.id and self._is_repeat(item.id, *map(str, item.message.values()))
        ):
            self._report.already += 1  # a forked conversation starts with a copy of the first
        else:
            try:
                entry = self._checked(file, source, item)
            except InvalidInput as error:
                self._report.skip(file, Skip(item.line, items.INVALID, str(error)))
            else:
                self._gather(entry, source)

    def flush(self) -> None:
        entries, self._entries, self._size = self._entries, [], 0
        if not entries or not self._kind:
            return
        kind, user, source = self._kind
        if user not in self._report.users:
            self._report.users.append(user)
        outcomes = self._capture(entries, source) if kind is Said else self._write(entries, user, source)
        for entry, outcome in zip(entries, outcomes, strict=False):
            self._count(entry, outcome)

    def _checked(self, file: str, source: str, item: items.Storable) -> _Entry:
        user = item.user if self._options.get("users") == "keep" else None
        caller = self._identity(user, getattr(item, "home", None), getattr(item, "session", None))
        if isinstance(item, Note):
            draft = drafts.edit(item.fields, self._store.zone)
            draft.fields.update(item.times, source=draft.fields.get("source", source))
            return _Entry(file, caller, item, draft)
        if isinstance(item, Text):
            content = values.text("it", item.content, MAX_CONTENT)
            return _Entry(file, caller, item._replace(path=paths.clean(item.path), content=content))
        return _Entry(file, caller, item)

    def _gather(self, entry: _Entry, source: str) -> None:
        item = entry.item
        if entry.draft and (end := item.times.get("expires_at")) and end <= datetime.now(UTC):
            self._report.skip(entry.file, Skip(item.line, items.EXPIRED))
            return
        # Capture judges a reply by its prompt, so the two stay together if they can.
        room = 2 if isinstance(item, Said) and item.message["role"] != "user" else 1
        kind = (type(item), entry.caller.user, source)
        if kind != self._kind or len(self._entries) >= room * MOST_ITEMS or self._size >= room * MOST_TEXT:
            self.flush()
        self._kind = kind
        self._entries.append(entry)
        self._size += _size_of(item)

    def _identity(self, user: str | None, home: Home | None, session: str | None) -> Identity:
        if (key := (user, home, session)) not in self._callers:
            if session:
                self._callers[key] = replace(self._identity(user, home, None), session=session)
            else:
                caller = replace(self._caller, user=user or self._caller.user, session=None, everything=False)
                self._callers[key] = replace(caller, workspace=self._workspace(caller, home))
        return self._callers[key]

    def _workspace(self, caller: Identity, home: Home | None) -> str | None:
        scope = self._options.get("scope")
        if scope == "global" or self._options.get("workspace"):
            return self._options.get("workspace")
        if home is None or scope == "workspace":
            return caller.workspace
        if not home.folder:
            return home.workspace
        if not Path(values.name("cwd", home.folder)).is_absolute():
            return home.folder  # another system's path
        try:
            if self._dry_run:
                return projects.workspace_of(home.folder)
            view = _View(self._store, replace(caller, workspace=None))
            return projects.enter_project(view, home.folder).identity.workspace
        except OSError:  # a folder that we may not look into is named as one that has gone
            return home.folder

    def _capture(self, entries: Sequence[_Entry], source: str) -> list[Outcome]:
        runs = _runs(entries)
        conversations = [(caller, [entry.item.message for entry in run]) for caller, run in runs]
        captured = capture_many(
            self._store, conversations, imported=True, source=source, dry_run=self._dry_run
        )
        outcomes: list[Outcome] = []
        for (_, run), result in zip(runs, captured, strict=True):
            kept, dropped = iter(result), {each.index: each for each in result.dropped}
            for index, entry in enumerate(run):
                if (drop := dropped.get(index)) is None:
                    outcomes.append(next(kept))
                elif drop.reason == "paused":
                    raise Paused("the import has stopped: the user has paused saving, until `memlode resume`")
                else:
                    skip = Skip(entry.item.line, _DROPPED.get(drop.reason, drop.reason), drop.detail)
                    outcomes.append(None if drop.reason == "duplicate" else skip)
        return outcomes

    def _write(self, entries: Sequence[_Entry], user: str, source: str) -> list[Outcome]:
        first, outcomes = entries[0].item, []
        with self._transaction(user) as account:
            if isinstance(first, Gone):
                storing.gone(account, [entry.item for entry in entries])
            elif isinstance(first, Whole):
                shifts = self._shifts.setdefault(user, {})
                outcomes = storing.exported(account, [entry.item for entry in entries], shifts)
            elif isinstance(first, Text):
                for _, caller, text, _ in entries:
                    desk = Desk(account, caller, self._store.zone, self._options.get("scope"))
                    outcomes.append(storing.document(desk, text, source))
            else:
                for caller, run in _runs(entries):
                    lines = [entry.item.line for entry in run]
                    outcomes += storing.notes(account, caller, [entry.draft for entry in run], lines)
        return outcomes

    @contextmanager
    def _transaction(self, user: str) -> Iterator[Account]:
        with suppress(_Rehearsal), self._store.write(user) as account:
            require_saving(account)
            yield account
            if self._dry_run:
                raise _Rehearsal

    def _count(self, entry: _Entry, outcome: Outcome) -> None:
        report = self._report
        if isinstance(outcome, Skip):
            report.skip(entry.file, outcome)
        elif isinstance(outcome, Updated):
            report.updated += 1
        elif outcome is None or (
            self._dry_run and self._is_repeat(outcome.user, outcome.origin or outcome.id)
        ):
            report.already += 1
        else:
            report.added += 1
            report.workspaces[outcome.workspace or "" if outcome.scope != "global" else ""] += 1
            if kinds := getattr(entry.draft or outcome, "redacted", ()):
                report.redacted.update(kinds)

    def _is_repeat(self, *parts: str) -> bool:
        count = len(self._met)
        self._met.add(hash(parts))
        return len(self._met) == count


def _runs(entries: Sequence[_Entry]) -> list[tuple[Identity, list[_Entry]]]:
    return [(caller, list(run)) for caller, run in groupby(entries, lambda entry: entry.caller)]


def _size_of(item: items.Storable) -> int:
    if isinstance(item, Said):
        return len(str(item.message["content"]))
    if isinstance(item, Note):
        return len(item.fields["content"]) + len(str(item.fields.get("metadata", "")))
    if isinstance(item, Whole):
        return len(item.memory.content) + len(str(item.memory.metadata)) + len(str(item.steps))
    return len(item.content) if isinstance(item, Text) else 0
