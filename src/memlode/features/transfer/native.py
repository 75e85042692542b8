"""Memlode's own format, in both directions: a header, what must not come back, and then the memories.

A memory's line is its `to_dict()`. Its `history` steps back one version at a time, each step holding the
fields that differed. A long text is given as a `splice`: [head, middle, tail] is the later text's first
`head` and last `tail` characters around `middle`.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, get_args

from memlode.features.documents import paths
from memlode.features.transfer.files import File
from memlode.features.transfer.items import INVALID, Gone, Item, Skip, Whole
from memlode.features.transfer.json_records import Record, head_of, records
from memlode.model import values, wire
from memlode.model.errors import InvalidInput
from memlode.model.identity import OWNERS_AGENT
from memlode.model.records import Memory
from memlode.storage import history, inventory, tombstones
from memlode.storage.account import Account
from memlode.storage.changes import Reason
from memlode.storage.encoding import Stored
from memlode.storage.tombstones import Tombstone

VERSION = 1
MAX_LINE = 1_000_000_000  # bytes: one line holds all of a memory's history

_SPLICED_FROM = 1_000  # shared characters; a shorter text is written out, to be readable


def preamble(account: Account, count: int) -> Iterator[dict[str, Any]]:
    yield {"format": "memlode", "version": VERSION, "user": account.user, "memories": count}
    for id, origin, place, reason in inventory.gone(account):
        yield {"gone": id, "origin": origin, "place": str(place), "reason": reason}
    for origin in sorted(tombstones.repeats(account)):
        yield {"repeat": origin}


def line_of(account: Account, stored: Stored) -> dict[str, Any]:
    line = later = stored.memory.to_dict()
    if stored.memory.version == 1:
        return line
    steps, kept = [], list(history.steps(account, stored))
    for version, (middle, head, tail) in zip(
        islice(history.rebuilt(stored.memory, kept), 1, None), kept, strict=True
    ):
        fields = version.to_dict()
        step = {name: value for name, value in fields.items() if _differs(value, later[name])}
        if "content" in step and head + tail >= _SPLICED_FROM:
            del step["content"]
            step["splice"] = [head, middle.content, tail]
        steps.append(step)
        later = fields
    return line | {"history": steps}


def _differs(one: object, other: object) -> bool:
    # Python holds that 1, 1.0 and True in metadata are all equal.
    return repr(one) != repr(other) if isinstance(one, dict) else one != other


def earlier(memory: Memory, steps: list[Any]) -> Iterator[Memory]:
    """The versions before this one, latest first. Only one is held at a time."""
    for step in steps:
        if not isinstance(step, dict):
            raise InvalidInput("a step of history must be a mapping")
        fields = memory.to_dict() | step
        if (splice := fields.pop("splice", None)) is not None:
            fields["content"] = _spliced(memory.content, splice)
        later, memory = memory, _memory(fields)
        if memory.id != later.id or memory.version >= later.version:
            raise InvalidInput("history must go back through the versions of one memory")
        yield memory


def _spliced(text: str, splice: object) -> str:
    match splice:
        case [int(head), str(middle), int(tail)] if min(head, tail) >= 0 and head + tail <= len(text):
            return text[:head] + middle + text[len(text) - tail :]
    raise InvalidInput("a splice in the history doesn't fit its text")


def headers(file: File) -> Iterator[Record | Skip]:
    """The lines that name an export's user. Without a first one, every memory's own must be looked at."""
    has_header = head_of(file).startswith(b'{"format"')
    return records(file, holding=b'"format"' if has_header else b"", limit=MAX_LINE)


def read(file: File) -> Iterator[Item]:
    user, missing = None, 0
    for record in records(file, limit=MAX_LINE):
        if isinstance(record, Skip):
            missing -= 1  # it is reported already
            yield record
        elif "format" in record.data:
            if (version := record.data.get("version")) != VERSION:
                raise InvalidInput(f"its format has version {values.shown(version)}; upgrade Memlode")
            user = str(record.data.get("user") or "") or None
            missing += values.integer("memories", record.data.get("memories", 0))
        else:
            missing -= "id" in record.data
            try:
                yield _item(record, user)
            except InvalidInput as error:
                yield Skip(record.line, INVALID, str(error))
    if missing > 0:
        raise InvalidInput(
            f"it lacks {missing:,} of the memories that its first line counts; is it cut short?"
        )


def _item(record: Record, user: str | None) -> Item:
    line, data = record
    if "gone" in data:
        return Gone(line, _tombstone(data), user)
    if "repeat" in data:
        return Gone(line, values.name("repeat", data["repeat"]), user)
    if not isinstance(steps := data.pop("history", []), list):
        raise InvalidInput("history must be a list")
    memory = _memory(data)
    for _ in earlier(memory, steps):  # checked now, so that storing it can't fail halfway
        pass
    named = str(data.get("user") or "") or user
    if user and named != user:
        raise InvalidInput(f"it is {values.shown(named)}'s, in an export of {values.shown(user)}")
    return Whole(line, memory, steps, named)


def _memory(data: Mapping[str, Any]) -> Memory:
    memory = wire.memory_from(data, user="nobody")  # storage takes the user from its account
    if memory.kind == "document" and paths.clean(memory.key) != memory.key:
        raise InvalidInput(f"{values.shown(memory.key)} is not a path as documents have them")
    if memory.kind == "rules" and memory.agent != OWNERS_AGENT:
        raise InvalidInput(f"rules belong to the agent {OWNERS_AGENT}")
    return memory


def _tombstone(data: Mapping[str, Any]) -> Tombstone:
    place, origin = str(data.get("place")), data.get("origin")
    if not (place.removeprefix("-").isdecimal() and len(place) <= 20 and -(2**63) <= int(place) < 2**63):
        raise InvalidInput(f"place must be a 64-bit number, not {values.shown(place)}")
    checked: Any = origin and values.name("origin", origin)
    reason = values.choice("reason", data.get("reason"), get_args(Reason))
    return Tombstone(wire.id_from(data["gone"]), checked or None, int(place), reason)  # type: ignore[arg-type]
