"""Records from their `to_dict()` form. It comes from a file or a network, so none of it is trusted."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, get_args

from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.fields import MAX_CONTENT, check_fields
from memlode.model.records import FIELDS, Hit, Kind, Memory

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LARGEST = 2**31  # of a version or position: the index keeps 32 bits, and must be able to count on
_KNOWN = frozenset(FIELDS)
_REQUIRED = ("id", "content", "scope", "at", "created_at", "updated_at", "namespace")
_NAMES = ("agent", "workspace", "session", "namespace")
_OF_A_HIT = ("passage", "lines", "score", "signals", "evidence", "path")


def memory_from(data: object, *, user: str) -> Memory:
    """The memory, as `user`'s whatever the data says. Its text is taken as it is, with no redaction."""
    given = {name: value for name, value in _mapping("a memory", data).items() if value is not None}
    if unknown := given.keys() - _KNOWN:
        raise InvalidInput(f"a memory has no field {values.shown(min(map(str, unknown)))}")
    for name in _REQUIRED:
        if name not in given:
            raise InvalidInput(f"a memory needs {name}")
    given.pop("user", None)
    kept: dict[str, Any] = {name: values.name(name, given.pop(name)) for name in _NAMES if name in given}
    kept |= {name: values.time(name, given.pop(name), UTC) for name in ("created_at", "updated_at")}
    kept["id"] = id_from(given.pop("id"))
    kept["kind"] = values.choice("kind", given.pop("kind", "note"), get_args(Kind))
    kept["version"] = _count("version", given.pop("version", 1), 1)
    if "position" in given:
        kept["position"] = _count("position", given.pop("position"), 0)
    memory = Memory(**kept, **check_fields(given, datetime.now(UTC), UTC), user=values.name("user", user))
    if problem := _contradiction(memory):
        raise InvalidInput(problem)
    return memory


def hit_from(data: object, *, user: str) -> Hit:
    """The hit. A document's hit carries only its passage, so that is also its memory's content."""
    given = dict(_mapping("a hit", data))
    passage, lines, score, signals, evidence, _ = (given.pop(name, None) for name in _OF_A_HIT)
    if not isinstance(lines, list | tuple) or len(lines) != 2:
        raise InvalidInput(f"lines must be a first and a last line, not {values.shown(lines)}")
    first = _count("the first line", lines[0], 1)
    return Hit(
        memory=memory_from(given, user=user),
        passage=values.text("passage", passage, MAX_CONTENT),
        lines=(first, _count("the last line", lines[1], first)),
        score=values.fraction("score", score),
        signals=_signals("signals", signals),
        evidence=_signals("evidence", evidence),
    )


def id_from(value: object) -> str:
    if not isinstance(value, str) or not _UUID.fullmatch(value):
        raise InvalidInput(f"id must be a UUID in lower case, not {values.shown(value)}")
    return value


def _contradiction(memory: Memory) -> str | None:
    """Why no store could hold these fields together."""
    if memory.scope != "global" and not memory.place.anchor:
        return f"scope {memory.scope!r} needs a {memory.scope}"
    if memory.kind == "turn":
        whole = memory.speaker and memory.position is not None
        if not whole or memory.key or memory.type != "episodic":
            return "a turn is episodic, and has a speaker, a position and no key"
    elif memory.position is not None:
        return "only a turn has a position"
    elif memory.kind != "note":
        return None if memory.key else f"a memory of kind {memory.kind!r} needs a key"
    elif memory.version == 1 and not memory.content.strip():  # a later one may have been a blank turn
        return "content is blank"
    return None


def _mapping(noun: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{noun} must be a mapping, not {type(value).__name__}")
    return value


def _count(field: str, value: object, minimum: int) -> int:
    if (count := values.integer(field, value, minimum)) > _LARGEST:
        raise InvalidInput(f"{field} is too large")
    return count


def _signals(noun: str, value: object) -> dict[str, float]:
    return {values.name("a signal", name): _signal(v) for name, v in _mapping(noun, value).items()}


def _signal(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        raise InvalidInput(f"a signal must be a finite number, not {values.shown(value)}")
    return float(value)
