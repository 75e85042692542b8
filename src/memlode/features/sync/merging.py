"""How a hub merges the versions that arrive with what it has. Nothing here does I/O.

The arriving versions join the history as they are, so every text that anyone wrote can be read there.
If the hub's memory had moved on, one more version follows with both sides' edits.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from memlode.features.documents import paths
from memlode.model.fields import MAX_CONTENT
from memlode.model.records import Memory
from memlode.text.merge import merge

LABELS = ("synced first", "synced later")  # on the conflict markers in a document

_PLACE = ("scope", "workspace", "session")  # they change together
_BLANK: dict[str, Any] = {"summary": None, "tags": (), "metadata": {}, "entities": (), "speaker": None}
_BLANK |= {"importance": 0.5, "tier": "warm"}
_CHOSEN = ("content", "key", "kind", "type", "expires_at", *_BLANK)  # losing one of these is a conflict
_INCIDENTAL = ("at", "source", "origin", "position")


class Outcome(NamedTuple):
    added: list[Memory]  # the versions that follow the hub's, oldest first
    lost: tuple[str, ...]  # the fields in which the hub's version lost


def extend(current: Memory, base: Memory, arriving: Sequence[Memory]) -> Outcome:
    """Add versions that followed `base`. Where both sides changed a field, the later arrival wins."""
    merged, lost = _merged(base, current, arriving[-1])
    added: list[Memory] = []
    version = current.version
    for each in arriving:
        version = max(each.version, version + 1)
        added.append(replace(each, id=current.id, created_at=current.created_at, version=version))
    if _says_the_same(merged, arriving[-1]):
        return Outcome([*added[:-1], replace(merged, version=version)], lost)
    return Outcome([*added, replace(merged, version=version + 1)], lost)


def join(current: Memory, texts: Iterable[str], arriving: Sequence[Memory]) -> Outcome:
    """Add the whole history of a memory that was begun apart. `texts` are those of the hub's versions."""
    ours = set(map(hash, texts))
    shared = next((each.content for each in reversed(arriving) if hash(each.content) in ours), None)
    outcome = extend(current, _imagined_base(current, arriving, shared), arriving)
    is_twin = len(arriving) == 1 and shared is not None and _says_the_same(outcome.added[-1], current)
    return Outcome([], ()) if is_twin else outcome


def _imagined_base(current: Memory, arriving: Sequence[Memory], shared: str | None) -> Memory:
    """A version that both might have come from: what either has set survives, and so does the longer life."""
    first, last = arriving[0], arriving[-1]
    base = replace(first, **_BLANK, content=shared or "", version=int(shared is not None))
    base = replace(base, type="episodic" if first.kind == "turn" else "semantic", position=last.position)
    base = replace(base, origin=current.origin and last.origin)
    if last.content != shared:
        return replace(base, at=current.at, source=None, expires_at=current.expires_at)
    expiries = [each.expires_at for each in (current, last) if each.expires_at]
    return replace(base, at=last.at, source=last.source, expires_at=min(expiries, default=None))


def _merged(base: Memory, ours: Memory, theirs: Memory) -> tuple[Memory, tuple[str, ...]]:
    changed = [name for name in (*_CHOSEN, *_INCIDENTAL) if _differ(base, theirs, name)]
    fields = {name: getattr(theirs, name) for name in changed}
    lost = [n for n in changed if n in _CHOSEN and _differ(base, ours, n) and _differ(ours, theirs, n)]
    if any(_differ(base, theirs, name) for name in _PLACE):
        fields |= {name: getattr(theirs, name) for name in _PLACE}
        lost += ["scope"] * (ours.place not in (base.place, theirs.place))
    if "content" in lost and (text := _merged_text(base, ours, theirs)):
        fields["content"] = text[0]
        lost = lost if text[1] else [name for name in lost if name != "content"]
    elif "content" in lost:
        fields["summary"] = theirs.summary  # ours described the text that lost
    for deleter, writer in ((ours, theirs), (theirs, ours)):
        if (base.kind, deleter.kind, writer.kind) == ("document", "deleted", "document") and _differ(
            base, writer, "content"
        ):
            fields["kind"] = "document"  # a deletion must not hide what its author never saw
            lost.append("kind")
    merged = replace(ours, **fields, updated_at=max(ours.updated_at, theirs.updated_at))
    return _consistent(merged), tuple(lost)


def _merged_text(base: Memory, ours: Memory, theirs: Memory) -> tuple[str, int] | None:
    """A document's text and its number of marked conflicts; None if one text must win whole."""
    if ours.kind not in ("document", "deleted"):
        return None
    grows = paths.type_of(ours.key or "") in ("daily_log", "memory")  # by entries, so both sides' are wanted
    known = base.content if base.version or grows else None
    merged = merge(known, ours.content, theirs.content, labels=LABELS)
    return merged if len(merged.text) <= MAX_CONTENT else None


def _consistent(memory: Memory) -> Memory:
    if memory.kind == "turn" and memory.speaker and memory.type == "episodic" and not memory.key:
        return replace(memory, position=memory.position or 0)
    return replace(memory, kind="note" if memory.kind == "turn" else memory.kind, position=None)


def _says_the_same(one: Memory, other: Memory) -> bool:
    return not any(_differ(one, other, name) for name in (*_CHOSEN, *_PLACE))


def _differ(one: Memory, other: Memory, name: str) -> bool:
    if name == "metadata":  # Python holds that 1, 1.0 and True are all equal
        return repr(one.metadata) != repr(other.metadata)
    return bool(getattr(one, name) != getattr(other, name))
