"""What travels between a machine and its hub, and its JSON form. Neither end trusts the other's."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar, get_args

from memlode.features.documents import paths
from memlode.model import values, wire
from memlode.model.errors import InvalidInput
from memlode.model.fields import MAX_CONTENT
from memlode.model.identity import OWNERS_AGENT
from memlode.model.records import FIELDS, Kind, Memory, field_values
from memlode.storage import encoding
from memlode.storage.changes import Reason
from memlode.storage.history import Step
from memlode.storage.hub import Mark
from memlode.storage.lineage import Home, Lost

BATCH = 500  # records in a push or a page
BATCH_BYTES = 2_000_000  # of their text, unless one alone has more
HEAVIEST = 3 * MAX_CONTENT  # characters in a pushed record's earlier versions; a longer history goes in parts

_SORTS = {kind: kind for kind in get_args(Kind)} | {"turn": "note", "payload": "note", "deleted": "document"}
_DEFAULTS: list[object] = [{} if each.name == "metadata" else each.default for each in fields(Memory)]
_NOUNS = {dict: "an object", list: "a list", bool: "true or false", str: "text"}
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True, kw_only=True)
class Live:
    """A memory and its history. The flags are for a push."""

    memory: Memory
    earlier: list[Step] = field(default_factory=list)  # the latest first
    aliases: tuple[str, ...] = ()
    conflicts: Lost = field(default_factory=dict)
    based: bool = False  # the history starts at a version that the hub has, not at the beginning
    again: bool = False  # it was knowingly stored after its origin was forgotten
    joins: bool = False  # if another memory has its slot, the two become one

    @property
    def id(self) -> str:
        return self.memory.id


@dataclass(frozen=True, slots=True, kw_only=True)
class Gone:
    id: str
    reason: Reason
    aliases: tuple[str, ...] = ()
    origin: str | None = None
    home: Home | None = None
    version: int = 0  # of one that was merged away: if it has been edited since, it stays


Record = Live | Gone


def home_of(memory: Memory) -> Home:
    return Home(memory.namespace, memory.agent)


def related(one: Memory, other: Memory) -> bool:
    """Whether edits could lead from one to the other."""
    return home_of(one) == home_of(other) and _SORTS[one.kind] == _SORTS[other.kind]


def stamp(version: Memory) -> int:
    """What names a version in every store."""
    return encoding.digest(version.content, json.dumps(encoding.to_columns(replace(version, content=""))))


def weight(step: Step) -> int:
    """About how many characters it takes to rebuild and check a version."""
    return step.head + step.tail + len(repr(step.memory))


def to_json(record: Record) -> dict[str, Any]:
    """What is empty or has its default is left out, which halves the time that checking it takes."""
    if isinstance(record, Gone):
        found = {name: getattr(record, name) for name in ("reason", "origin", "home", "version")}
    else:
        pairs = zip(FIELDS, field_values(record.memory), _DEFAULTS, strict=True)
        memory = {name: value for name, value, default in pairs if value != default and name != "user"}
        found = {"memory": memory, "earlier": _differences(record), "conflicts": [*record.conflicts.items()]}
        found |= {"based": record.based, "again": record.again, "joins": record.joins}
    return {"id": record.id} | {name: v for name, v in (found | {"aliases": record.aliases}).items() if v}


def _differences(record: Live) -> list[Any]:
    found, later = [], record.memory
    for memory, head, tail in record.earlier:
        pairs = zip(FIELDS, field_values(memory), field_values(later), strict=True)
        changed = {name: old for name, old, new in pairs if name == "content" or repr(old) != repr(new)}
        found.append([head, tail, changed])
        later = memory
    return found


def from_json(data: Mapping[str, Any], user: str, *, heaviest: float = math.inf) -> Record:
    id = wire.id_from(data.get("id"))
    aliases = tuple(map(wire.id_from, typed(data, "aliases", list)))
    if "memory" not in data:
        return Gone(
            id=id,
            reason=values.choice("reason", data.get("reason"), ("forgotten", "expired", "merged")),
            aliases=aliases,
            origin=_name("origin", data.get("origin")),
            home=_home(data["home"]) if "home" in data else None,
            version=count("version", data.get("version", 0)),
        )
    memory = _version(data["memory"], user)
    if memory.id != id:
        raise InvalidInput("a record's id must be its memory's")
    return Live(
        memory=memory,
        earlier=_steps(typed(data, "earlier", list), memory, heaviest),
        aliases=aliases,
        conflicts=dict(map(_conflict, typed(data, "conflicts", list))),
        **{name: typed(data, name, bool) for name in ("based", "again", "joins") if name in data},
    )


def typed(data: object, name: str, kind: type[_T]) -> _T:
    """A field of a JSON object. One that is left out is empty."""
    if not isinstance(data, dict):
        raise InvalidInput(f"expected an object with {name}, not {type(data).__name__}")
    if not isinstance(value := data.get(name, kind()), kind):
        raise InvalidInput(f"{name} must be {_NOUNS[kind]}")
    return value


def count(name: str, value: object) -> int:
    if (number := values.integer(name, value, 0)) >= 2**63:
        raise InvalidInput(f"{name} is too large")
    return number


def mark_from(value: object) -> Mark:
    change, token = _row("a mark", value, 2)
    return count("a mark", change), count("a mark", token)


def _steps(given: list[Any], current: Memory, heaviest: float) -> list[Step]:
    steps: list[Step] = []
    later, length = current, len(current.content)
    for each in given:
        head, tail, changed = _row("an earlier version", each, 3)
        middle = values.text("content", typed(changed, "content", str), MAX_CONTENT)
        memory = _version(later.to_dict() | changed | {"content": "…"}, current.user)
        step = Step(replace(memory, content=middle), count("head", head), count("tail", tail))
        fits = head + tail <= length and (length := head + len(middle) + tail) <= MAX_CONTENT
        if not (fits and memory.version < later.version and memory.id == later.id and related(memory, later)):
            raise InvalidInput(f"version {memory.version} can't have come before version {later.version}")
        if (heaviest := heaviest - weight(step)) < 0:
            raise InvalidInput("the history is too long for one push")
        steps.append(step)
        later = step.memory
    return steps


def _version(data: object, user: str) -> Memory:
    memory = wire.memory_from(data, user=user)
    if (memory.kind == "rules") != (memory.agent == OWNERS_AGENT):
        raise InvalidInput(f"the agent name {OWNERS_AGENT!r} is for the owner's rules, and only for them")
    if _SORTS[memory.kind] == "document" and paths.clean(memory.key) != memory.key:
        raise InvalidInput(f"the path {values.shown(memory.key)} is not in its plain form")
    return memory


def _conflict(value: object) -> tuple[int, tuple[str, ...]]:
    version, lost = _row("a conflict", value, 2)
    return count("version", version), tuple(
        values.choice("field", f, FIELDS) for f in values.names("fields", lost)
    )


def _home(value: object) -> Home:
    namespace, agent = _row("home", value, 2)
    return Home(values.name("namespace", namespace), _name("agent", agent))


def _name(name: str, value: object) -> str | None:
    return None if value is None else values.name(name, value)


def _row(noun: str, value: object, length: int) -> list[Any]:
    if not isinstance(value, list) or len(value) != length:
        raise InvalidInput(f"{noun} must be a list of {length}")
    return value
