"""A project's workspace: naming it from a folder, following it when its name changes, and merging two."""

import math
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self, TypeVar

from memlode.core.store import Store
from memlode.features.git import repository_of
from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.identity import Identity
from memlode.model.records import Memory, Progress
from memlode.storage import changes, encoding, history, lookup, state
from memlode.storage import workspaces as held
from memlode.storage.account import Account
from memlode.storage.encoding import Stored

_MERGED = "merged workspaces"  # in the user's state: each emptied workspace, and where its memories went
_BATCH = 200


class View(Protocol):
    """What this module needs of the client, which is a layer above it."""

    store: Store
    identity: Identity

    def bind(self, *, workspace: str) -> Self: ...


_View = TypeVar("_View", bound=View)


@dataclass(frozen=True, slots=True)
class Merged:
    moved: int
    joined: tuple[Memory, ...]  # where both had the key or path, with different texts


def workspace_of(folder: str | os.PathLike[str]) -> str:
    """The git remote, else the repository's root, else the folder."""
    return _names(folder)[0]


def enter_project(
    mem: _View,
    folder: str | os.PathLike[str],
    *,
    patience: float = math.inf,
    progress: Progress | None = None,
) -> _View:
    """A view in the folder's workspace, unless the caller has named one.

    What the project remembered before it had a remote, or was a repository, is brought along. After
    `patience` seconds the rest is left for the next caller; notes and documents come first.
    """
    if mem.identity.workspace:
        return mem
    name, root = _names(folder)
    with mem.store.read(mem.identity.user) as account:
        current = (state.get(account, _MERGED) or {}).get(name, name)
        inside = held.sizes(account, root)
    deadline = time.monotonic() + patience
    for former in inside.keys() - {current}:
        # A repository nested in this one is still a project of its own.
        if Path(former).is_dir() and workspace_of(former) == name:
            _move_all(mem.store, mem.identity.user, former, current, progress, deadline)
    return mem.bind(workspace=current)


def workspaces(store: Store, user: str) -> dict[str, int]:
    """The user's workspaces, and how many memories and documents each holds."""
    with store.read(user) as account:
        return held.sizes(account)


def check_merge(store: Store, user: str, source: str, target: str) -> int:
    """How many memories the merge would move."""
    if values.name("workspace", source) == values.name("workspace", target):
        raise InvalidInput(f"can't merge {values.shown(source)} into itself")
    if not (size := workspaces(store, user).get(source)):
        raise NotFound(f"the workspace {values.shown(source)} has no memories; see `memlode workspace`")
    return size


def merge_workspaces(
    store: Store, user: str, source: str, target: str, *, progress: Progress | None = None
) -> Merged:
    """Move all of `source` into `target`, which from now on is also the workspace of the source's project.

    Where both have a key or path the later text wins, and the other stays in its history.
    """
    check_merge(store, user, source, target)
    merged = _move_all(store, user, source, target, progress)
    with store.write(user) as account:
        went = (state.get(account, _MERGED) or {}) | {source: target}
        went = {old: target if new == source else new for old, new in went.items() if old != target}
        state.put(account, _MERGED, went)
    return merged


def _names(folder: str | os.PathLike[str]) -> tuple[str, str]:
    """The project's workspace, and the folder that it would be named after if it had no remote."""
    here = Path(folder).expanduser().resolve()
    root, remote = repository_of(here) or (here, None)
    # A path need not be valid Unicode, but a name must be.
    name, path = (os.fsencode(each).decode(errors="backslashreplace") for each in (remote or root, root))
    return name, path


def _move_all(
    store: Store, user: str, source: str, target: str, progress: Progress | None, deadline: float = math.inf
) -> Merged:
    """A batch to a transaction, so that other writers get their turn and an interrupted move can go on."""
    with store.read(user) as account:
        numbers = held.numbers(account, source)
    joined: list[Memory] = []
    done = 0
    while batch := numbers[done : done + _BATCH]:
        with store.write(user) as account:
            found = lookup.by_numbers(account, batch)
            for stored in filter(None, map(found.get, batch)):
                still_there = (stored.memory.scope, stored.memory.workspace) == ("workspace", source)
                if still_there and (survivor := _move(account, stored, target)):
                    joined.append(survivor)
        done += len(batch)
        if progress:
            progress(done, len(numbers))
        if time.monotonic() >= deadline:
            break
    return Merged(done, tuple(joined))


def _move(account: Account, stored: Stored, target: str) -> Memory | None:
    """Move one memory. If it met another text under its key, return what they became."""
    moved = replace(stored.memory, workspace=target, version=stored.memory.version + 1)
    if moved.expired(account.now):
        changes.erase(account, [stored], "expired")
        return None
    if (thread := encoding.thread_of(moved)) is not None:
        moved = replace(moved, position=max(moved.position or 0, lookup.next_position(account, thread)))
    else:
        for holder in lookup.by_slots(account, [encoding.slot_of(moved)]):
            if not holder.memory.expired(account.now):
                survivor = _join(account, holder, stored)
                return survivor if holder.memory.content != moved.content else None
            changes.erase(account, [holder], "expired")
    changes.replace(account, stored, moved)
    return None


def _join(account: Account, holder: Stored, arriving: Stored) -> Memory:
    """Add the arriving memory's versions to the holder's, and end on whichever was written later."""
    ours, theirs = holder.memory, arriving.memory
    older, newer = sorted((ours, theirs), key=lambda memory: memory.updated_at)
    last = replace(
        newer,
        tags=tuple(dict.fromkeys(newer.tags + older.tags))[: values.MAX_NAMES],
        expires_at=ours.expires_at and theirs.expires_at and max(ours.expires_at, theirs.expires_at),
    )
    versions = list(history.versions(account, arriving))[::-1]
    for version in [*versions[: -1 if newer is theirs else None], last]:
        adopted = replace(
            version, id=ours.id, created_at=ours.created_at, origin=ours.origin or theirs.origin
        )
        placed = replace(
            adopted,
            **{name: getattr(ours, name) for name in ("namespace", "agent", "scope", "workspace", "key")},
            version=holder.memory.version + 1,
        )
        holder = changes.replace(account, holder, placed)
    # It lives on in the holder, so its tombstone must not mark its origin as forgotten.
    changes.erase(account, [Stored(arriving.number, replace(theirs, origin=None))], "merged")
    return holder.memory
