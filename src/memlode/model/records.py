"""The values that callers give and get."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal

from memlode.model.identity import Place, Scope
from memlode.model.values import Time

# "deleted" is a restorable document; "payload" is a framework adapter's bookkeeping.
Kind = Literal["note", "turn", "document", "deleted", "rules", "payload"]
MemoryType = Literal["semantic", "episodic", "working", "procedural"]
Tier = Literal["hot", "warm", "cold"]
Outcome = Literal["created", "updated", "unchanged"]
Progress = Callable[[int, int], object]  # called with (done, total)

SHORT_ID = 8


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Memory:
    """One version of a note, a conversation turn or a document."""

    id: str
    content: str
    summary: str | None = None
    key: str | None = None
    kind: Kind = "note"
    type: MemoryType = "semantic"
    scope: Scope
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    entities: tuple[str, ...] = ()
    importance: float = 0.5
    tier: Tier = "warm"
    speaker: str | None = None
    position: int | None = None  # of a turn, in its session
    source: str | None = None
    origin: str | None = None  # names the captured or imported item, so that it is stored only once
    at: datetime
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    version: int = 1
    user: str
    agent: str | None = None
    workspace: str | None = None
    session: str | None = None
    namespace: str

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def place(self) -> Place:
        anchor = {"workspace": self.workspace, "session": self.session}.get(self.scope)
        return Place(self.namespace, self.agent, self.scope, anchor)

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        return {name: _plain(value) for name, value in zip(FIELDS, field_values(self), strict=True)}

    def __eq__(self, other: object) -> bool:
        # Not the generated one, so that what `remember` returns equals what `get` returns.
        return isinstance(other, Memory) and field_values(self) == field_values(other)

    def __hash__(self) -> int:
        return hash((self.id, self.version))


FIELDS = tuple(each.name for each in fields(Memory))
field_values = attrgetter(*FIELDS)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Saved(Memory):
    """A memory as a write left it, with what the write did."""

    outcome: Outcome
    redacted: tuple[str, ...] = ()  # the kinds of credential that were taken out
    similar: tuple["Hit", ...] = ()

    @classmethod
    def of(cls, memory: Memory, outcome: Outcome, redacted: tuple[str, ...]) -> "Saved":
        return cls(**dict(zip(FIELDS, field_values(memory), strict=True)), outcome=outcome, redacted=redacted)


@dataclass(frozen=True, slots=True)
class Turn:
    """Something said in a conversation. `at` defaults to now."""

    speaker: str
    text: str
    at: Time | None = None
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """A search result. `signals` gave its rank, and `evidence` its absolute `score`, from 0 to 1."""

    memory: Memory
    passage: str  # the part that matched best
    lines: tuple[int, int]  # the passage's first and last, counted from 1
    score: float
    signals: Mapping[str, float]
    evidence: Mapping[str, float] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.memory.id

    @property
    def path(self) -> str | None:
        return self.memory.key if self.memory.kind == "document" else None

    @property
    def content(self) -> str:
        """A memory's whole text, or a document's passage."""
        return self.passage if self.memory.kind == "document" else self.memory.content

    def to_dict(self) -> dict[str, Any]:
        found = {"content": self.content, "passage": self.passage, "lines": _plain(self.lines)}
        why = {"score": self.score, "signals": dict(self.signals), "evidence": dict(self.evidence)}
        return self.memory.to_dict() | found | {"path": self.path} | why


@dataclass(frozen=True, slots=True)
class Page:
    """Some memories, and the cursor that gets the next ones if there are more."""

    items: list[Memory]
    next_cursor: str | None

    def __iter__(self) -> Iterator[Memory]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return list(value) if isinstance(value, tuple) else value
