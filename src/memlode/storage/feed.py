"""What a process's search cache reads to catch up with an account."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memlode.storage import facts
from memlode.storage.account import Account
from memlode.storage.database import Numbers
from memlode.storage.vectors import code_words

_SPAN = 1 << 14  # numbers for each read, so that no one value gets large


def facts_after(account: Account, number: int) -> Iterator[NDArray[Any]]:
    for packed in _packed_after(account, "passages", "facts", number):
        found = np.frombuffer(packed, facts.DTYPE)
        # SQL doesn't promise the order of an aggregate, though it is nearly always this one.
        numbers = found["number"]
        yield found if (numbers[1:] > numbers[:-1]).all() else found[np.argsort(numbers)]


def codes_after(account: Account, number: int) -> Iterator[tuple[Numbers, NDArray[np.uint64]]]:
    for packed in _packed_after(account, "codes", "code", number):
        yield _unpacked_codes(account, packed)


def codes_of(account: Account, numbers: list[int]) -> tuple[Numbers, NDArray[np.uint64]]:
    sql = "SELECT code FROM codes WHERE owner = ? AND number = ANY(?)"
    return _unpacked_codes(
        account, b"".join(code for (code,) in account.sql.run(sql, account.owner, numbers))
    )


def pending(account: Account) -> list[int]:
    sql = "SELECT number FROM pending WHERE owner = ? AND number >= ? AND number < ?"
    return [number for (number,) in account.sql.run(sql, account.owner, *account.numbers)]


def edited_after(account: Account, change: int) -> list[int]:
    """The memories that existed at this change, and have been edited or erased since."""
    return [
        number
        for table in ("memories", "tombstones")
        for (number,) in account.sql.run(
            f"SELECT number FROM {table} WHERE owner = ? AND change > ? AND number + 0 <= ?",
            *(account.owner, change, change),
        )
    ]


def passages_of(account: Account, memories: list[int]) -> list[int]:
    sql = "SELECT number FROM passages WHERE owner = ? AND memory = ANY(?)"
    return [number for (number,) in account.sql.run(sql, account.owner, memories)]


def speakers_of(account: Account, memories: list[int]) -> list[str]:
    sql = "SELECT speaker FROM memories WHERE owner = ? AND number = ANY(?)"
    return [speaker for (speaker,) in account.sql.run(sql, account.owner, memories)]


def _packed_after(account: Account, table: str, column: str, number: int) -> Iterator[bytes]:
    sql = f"""SELECT CAST(string_agg({column}, '') AS BYTEA) FROM {table}
              WHERE owner = ? AND number > ? AND number <= ?"""
    for start in range(max(number, account.numbers[0]), account.change, _SPAN):
        [(packed,)] = account.sql.run(sql, account.owner, start, min(start + _SPAN, account.change))
        yield packed or b""


def _unpacked_codes(account: Account, packed: bytes) -> tuple[Numbers, NDArray[np.uint64]]:
    words = code_words(account.model.dimensions if account.model else 0)
    table = np.frombuffer(packed, "<u8").reshape(-1, 1 + words)
    return table[:, 0].astype(np.int64), table[:, 1:]
