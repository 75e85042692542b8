"""Finding an account's memories by an exact value. Expiry and visibility are for the caller to apply."""

from collections.abc import Iterable

from memlode.model.records import SHORT_ID, Memory
from memlode.storage.account import Account
from memlode.storage.encoding import SELECT, Slot, Stored, digest, from_row, micros, slot_of


def where(account: Account, condition: str, *parameters: object) -> list[Stored]:
    sql = f"SELECT {SELECT} FROM memories m WHERE m.owner = ? AND {condition}"
    return [from_row(account.user, row) for row in account.sql.run(sql, account.owner, *parameters)]


def by_numbers(account: Account, numbers: Iterable[int]) -> dict[int, Stored]:
    return {stored.number: stored for stored in where(account, "m.number = ANY(?)", list(numbers))}


def passages(account: Account, numbers: list[int]) -> list[tuple[Memory, str, tuple[int, int]]]:
    """For each of these passages in turn: its memory, its text, and its first and last line."""
    found = {}
    for number, text, first, last, *row in account.sql.run(
        f"""SELECT p.number, p.text, p.first_line, p.last_line, {SELECT} FROM passages p CROSS JOIN memories m
            WHERE p.owner = ? AND p.number = ANY(?) AND m.owner = p.owner AND m.number = p.memory""",
        *(account.owner, numbers),
    ):
        memory = from_row(account.user, row).memory
        found[number] = memory, memory.content if text is None else text, (first, last)
    return [found[number] for number in numbers]


def by_id_prefix(account: Account, digits: str) -> list[Stored]:
    """The memories whose id starts with these hexadecimal digits."""
    low, high = (int(digits[:SHORT_ID].ljust(SHORT_ID, filler), 16) for filler in "0f")
    found = where(account, "m.short BETWEEN ? AND ?", low, high)
    return [stored for stored in found if stored.memory.id.replace("-", "").startswith(digits)]


def by_slots(account: Account, slots: Iterable[Slot]) -> list[Stored]:
    wanted = set(slots)
    found = where(account, "m.fingerprint = ANY(?)", [digest(*slot) for slot in wanted])
    return [stored for stored in found if slot_of(stored.memory) in wanted]


def expired(account: Account, limit: int) -> list[Stored]:
    return where(account, "m.expires_at <= ? LIMIT ?", micros(account.now), limit)


def taken_shorts(account: Account, shorts: Iterable[int]) -> set[int]:
    sql = "SELECT short FROM memories WHERE owner = ? AND short = ANY(?)"
    return {short for (short,) in account.sql.run(sql, account.owner, list(shorts))}


def known_origins(account: Account, origins: Iterable[str]) -> set[str]:
    """Those of the origins that are stored, or were once."""
    listed = list(origins)
    return {
        origin
        for table in (("memories", "tombstones") if listed else ())
        for (origin,) in account.sql.run(
            f"SELECT origin FROM {table} WHERE owner = ? AND origin = ANY(?)", account.owner, listed
        )
    }


def next_position(account: Account, thread: int) -> int:
    sql = "SELECT max(position) FROM memories WHERE owner = ? AND thread = ?"
    [(last,)] = account.sql.run(sql, account.owner, thread)
    return 0 if last is None else int(last) + 1
