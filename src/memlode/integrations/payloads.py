"""A framework's JSON value, kept exactly in one memory, so that forgetting the memory forgets the value.

The value is in the metadata, which no search, prompt block or tool shows. The content is the value's words,
redacted. A value with no words to search is a memory of the kind "payload", which is not listed or indexed.

A value that metadata can't hold goes into further payloads, its parts. `forget` knows nothing of those, so
they are masked with a random key that only the first memory has: once that is erased, they are noise.
"""

import json
import secrets
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from hashlib import shake_256
from typing import Any, NamedTuple

import numpy as np

from memlode.core import writing
from memlode.features.capture.messages import storable
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.fields import MAX_CONTENT
from memlode.model.identity import Identity, Place
from memlode.model.records import Memory
from memlode.storage import changes, encoding, lookup
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.text.redact import redact

KIND = "payload"
MAX_VALUE = 200_000_000  # bytes, as JSON

_INLINE = 64_000  # bytes; escaping may double them, and the adapter's own metadata needs room too
_PART = MAX_CONTENT // 4 * 3  # bytes, which fill a memory's content in base 64


class Packed(NamedTuple):
    metadata: dict[str, Any]
    parts: dict[str, str]  # the content of each, by its key


def pack(value: Mapping[str, Any]) -> Packed:
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the value must be JSON: {error}") from None
    data = text.encode(errors="surrogatepass")
    if len(data) > MAX_VALUE:
        raise InvalidInput(f"the value has {len(data):,} bytes as JSON; the limit is {MAX_VALUE:,}")
    if len(data) <= _INLINE and data == text.encode(errors="ignore"):  # no text field holds a lone surrogate
        return Packed({"json": text}, {})
    mask, name = secrets.token_hex(), secrets.token_hex(16)
    masked = _masked(data, mask)
    parts = {
        f"{name}/{start}": b64encode(masked[start : start + _PART]).decode()
        for start in range(0, len(masked), _PART)
    }
    return Packed({"parts": list(parts), "mask": mask}, parts)


def holds_value(metadata: Mapping[str, Any]) -> bool:
    """Not so once someone has replaced the metadata. What is left is an ordinary memory."""
    return "json" in metadata or "mask" in metadata


def inline(metadata: Mapping[str, Any]) -> Any:
    """The value, or None if it is in parts."""
    return json.loads(metadata["json"]) if "json" in metadata else None


def unpack(account: Account, place: Place, metadata: Mapping[str, Any]) -> Any:
    """The value of the memory that has this place and metadata."""
    if (value := inline(metadata)) is not None:
        return value
    keys = metadata.get("parts", ())
    found = {part.key: part.content for _, part in lookup.by_slots(account, _slots(place, metadata))}
    if not keys or len(found) < len(keys):
        raise NotFound("part of a stored value was erased, or has not been synced yet")
    masked = b"".join(b64decode(found[key]) for key in keys)
    return json.loads(_masked(masked, metadata["mask"]).decode(errors="surrogatepass"))


def searchable(text: str) -> str:
    """A value's words as a memory's content."""
    return redact(storable(text))[0].strip()[:MAX_CONTENT]


def insert(account: Account, caller: Identity, rows: Sequence[dict[str, Any]]) -> None:
    """Add a memory with each of these fields. A payload needs a key, which defaults to its id."""
    if rows:
        named = zip(writing.new_ids(account, len(rows)), rows, strict=True)
        keyed = ((id, {"key": id} | row if row["kind"] == KIND else row) for id, row in named)
        changes.insert(account, [writing.new_memory(account, caller, id, row) for id, row in keyed])


def part_rows(packed: Packed, expiry: datetime | None = None) -> list[dict[str, Any]]:
    """To `insert` before the memory that names them."""
    return [
        {"kind": KIND, "key": key, "content": content, "expires_at": expiry}
        for key, content in packed.parts.items()
    ]


def parts_of(account: Account, memories: Iterable[Memory]) -> list[Stored]:
    slots = [slot for memory in memories for slot in _slots(memory.place, memory.metadata)]
    return lookup.by_slots(account, slots) if slots else []


def erase(account: Account, found: Sequence[Stored], reason: changes.Reason = "forgotten") -> None:
    if found:
        changes.erase(account, [*found, *parts_of(account, (memory for _, memory in found))], reason)


def _slots(place: Place, metadata: Mapping[str, Any]) -> list[encoding.Slot]:
    return [encoding.slot(place, KIND, key, "") for key in metadata.get("parts", ())]


def _masked(data: bytes, mask: str) -> bytes:
    """Masking twice gives the data back."""
    stream = shake_256(mask.encode()).digest(len(data))
    return (np.frombuffer(data, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()
