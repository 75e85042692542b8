"""What readers find in a file. `line` is where each starts, or 0 for the whole file."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from memlode.model.records import Memory
from memlode.storage.tombstones import Tombstone


class Home(NamedTuple):
    """Where something belongs: with a project's folder, in a named workspace, or everywhere."""

    folder: str | None = None
    workspace: str | None = None


class Skip(NamedTuple):
    line: int
    reason: str  # one of a few, so that they can be counted
    detail: str | None = None


class Said(NamedTuple):
    line: int
    message: Mapping[str, Any]  # as `capture` takes it
    session: str | None
    home: Home
    user: str | None = None
    id: str | None = None  # the host's, where it copies messages from one transcript to another


class Note(NamedTuple):
    line: int
    fields: Mapping[str, Any]  # as `remember` takes them
    times: Mapping[str, datetime]  # more of them, which reading has already checked
    home: Home | None = None  # None for the caller's
    user: str | None = None


class Text(NamedTuple):
    """A document."""

    line: int
    path: str
    content: str
    home: Home | None = None
    user: str | None = None


class Whole(NamedTuple):
    """A memory from Memlode's own export, with the steps back through its history."""

    line: int
    memory: Memory
    steps: list[Any]
    user: str | None


class Gone(NamedTuple):
    """What an export says must not come back: a tombstone, or the origin of a repeat."""

    line: int
    mark: Tombstone | str
    user: str | None


Storable = Said | Note | Text | Whole | Gone
Item = Storable | Skip

INVALID = "invalid"
TOOL = "a tool's call or output"
BOOKKEEPING = "not a message"
ABANDONED = "on a branch that was edited or rewound"
SUBAGENT = "a subagent's conversation"
INJECTED = "written by the host"
EXPIRED = "expired"
NO_WORDS = "only tool calls, reasoning or media"
