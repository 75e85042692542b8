"""Which origins a store has met, by the whole origin or by the hash that it starts with."""

from collections.abc import Iterable

from memlode.storage import lookup
from memlode.storage.account import Account

_AT_ONCE = 500


def starting_with(account: Account, hashes: Iterable[str]) -> list[str]:
    """The origins, stored now or once, that are one of these hashes followed by hexadecimal digits."""
    listed = sorted(set(hashes))
    found: list[str] = []
    for start in range(0, len(listed), _AT_ONCE):
        batch = listed[start : start + _AT_ONCE]
        tables = ("memories", "tombstones", "repeats")
        selects = " UNION ALL ".join(
            f"""SELECT t.origin FROM wanted w CROSS JOIN {table} t
                WHERE t.owner = ? AND t.origin > w.hash AND t.origin < w.hash || 'g'"""
            for table in tables
        )
        sql = f"WITH wanted (hash) AS (VALUES {', '.join(['(?)'] * len(batch))}) {selects}"
        found += [origin for (origin,) in account.sql.run(sql, *batch, *[account.owner] * len(tables))]
    return found


def add_repeat(account: Account, origin: str) -> None:
    account.sql.run("INSERT INTO repeats VALUES (?, ?) ON CONFLICT DO NOTHING", account.owner, origin)


def known(account: Account, origins: Iterable[str]) -> set[str]:
    """Those of the origins that are stored, were once, or only repeated a memory."""
    listed = list(origins)
    repeats = account.sql.run(
        "SELECT origin FROM repeats WHERE owner = ? AND origin = ANY(?)", account.owner, listed
    )
    return lookup.known_origins(account, listed) | {origin for (origin,) in repeats}
