"""A hub's own rows: its feed, its marks and its receipts."""

import secrets
from collections.abc import Iterable

from memlode.storage.account import Account

Mark = tuple[int, int]  # a change, and its token


def feed(account: Account, after: int, limit: int) -> list[tuple[int, str, int]]:
    """The change, id and size in bytes of what has changed since, in order."""
    rows = [
        row
        for table, size in (("memories", "octet_length(content)"), ("tombstones", "0"))
        for row in account.sql.run(
            f"SELECT change, id, {size} FROM {table} WHERE owner = ? AND change > ? ORDER BY change LIMIT ?",
            *(account.owner, after, limit),
        )
    ]
    return sorted(rows)[:limit]


def mark(account: Account) -> Mark:
    """A mark that only a store with all of the account's changes so far can have."""
    row = account.owner, account.change
    account.sql.run("INSERT INTO marks VALUES (?, ?, ?) ON CONFLICT DO NOTHING", *row, secrets.randbits(53))
    [(token,)] = account.sql.run("SELECT token FROM marks WHERE owner = ? AND change = ?", *row)
    return account.change, token


def has_mark(account: Account, shown: Mark) -> bool:
    sql = "SELECT 1 FROM marks WHERE owner = ? AND change = ? AND token = ?"
    return bool(account.sql.run(sql, account.owner, *shown))


def receipts(account: Account, number: int, stamps: list[int]) -> set[int]:
    sql = "SELECT stamp FROM receipts WHERE owner = ? AND memory = ? AND stamp = ANY(?)"
    return {stamp for (stamp,) in account.sql.run(sql, account.owner, number, stamps)}


def all_receipts(account: Account, number: int) -> list[int]:
    sql = "SELECT stamp FROM receipts WHERE owner = ? AND memory = ?"
    return [stamp for (stamp,) in account.sql.run(sql, account.owner, number)]


def add_receipts(account: Account, number: int, stamps: Iterable[int]) -> None:
    account.sql.run_many(
        "INSERT INTO receipts VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        [(account.owner, number, stamp) for stamp in stamps],
    )
