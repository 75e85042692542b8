"""Reading memories by id, by page and through their versions, as far as the caller may see them."""

import re
import struct
from base64 import b64decode, urlsafe_b64encode
from itertools import islice
from zlib import crc32

from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.identity import Identity
from memlode.model.records import Memory, Page
from memlode.storage import history, lookup, selection
from memlode.storage.account import Account
from memlode.storage.encoding import Stored, micros
from memlode.storage.selection import Filters

DEFAULT_PAGE = 50
MAX_PAGE = 1_000

_ID = re.compile(r"[0-9a-f]{4,32}")
_CURSOR = struct.Struct("<qq")


def find(account: Account, caller: Identity, id: str) -> Stored:
    """The memory with this id, or with an id that starts with these four or more digits."""
    digits = values.text("id", str(id), values.MAX_NAME).strip().strip("[]#").lower().replace("-", "")
    candidates = lookup.by_id_prefix(account, digits) if _ID.fullmatch(digits) else []
    found = [
        each for each in candidates if caller.sees(each.memory.place) and not each.memory.expired(account.now)
    ]
    if not found:
        raise NotFound(f"no memory has the id {values.shown(id)}")
    if len(found) > 1:
        raise InvalidInput(f"the id {digits} is ambiguous; it starts {', '.join(m.id for _, m in found[:4])}")
    return found[0]


def versions(account: Account, caller: Identity, id: str, limit: int | None = None) -> list[Memory]:
    """Oldest first, ending with the current one. A limit keeps the latest."""
    count = None if limit is None else min(values.integer("limit", limit, 1), 2**31)
    return list(islice(history.versions(account, find(account, caller, id)), count))[::-1]


def version(account: Account, stored: Stored, wanted: int) -> Memory:
    values.integer("version", wanted)
    for each in history.versions(account, stored):
        if each.version == wanted:
            return each
    raise NotFound(f"{stored.memory.short_id} has no version {wanted}; the latest is {stored.memory.version}")


def page(account: Account, caller: Identity, filters: Filters, limit: int, cursor: str | None) -> Page:
    """Newest first by `at`. Documents are left out unless their kind is asked for."""
    size = min(max(values.integer("limit", limit), 1), MAX_PAGE)
    below = None if cursor is None else _read_cursor(cursor)
    shelves = selection.shelves(account, caller.visible_places(), filters)
    if "kind" not in filters:
        shelves = [shelf for shelf in shelves if shelf.kind in ("note", "turn")]
    found = selection.page(account, shelves, filters, limit=size + 1, below=below)
    return Page(
        [memory for _, memory in found[:size]], _cursor(found[size - 1]) if len(found) > size else None
    )


def _cursor(last: Stored) -> str:
    # It holds the sort key and not just an id, so paging survives that memory being forgotten.
    key = _CURSOR.pack(micros(last.memory.at), last.number)
    # The first byte keeps the text from starting with "-", which a command line takes for an option.
    return urlsafe_b64encode(b"\1" + key + crc32(key).to_bytes(4)).decode()


def _read_cursor(cursor: object) -> tuple[int, int]:
    try:
        packed = b64decode(cursor, b"-_", validate=True) if isinstance(cursor, str) else b""
    except ValueError:
        packed = b""
    key, check = packed[1:-4], packed[-4:]
    if len(key) != _CURSOR.size or crc32(key).to_bytes(4) != check:
        raise InvalidInput(f"bad cursor {values.shown(cursor)}; pass the next_cursor of an earlier page")
    at, number = _CURSOR.unpack(key)
    return at, number
