"""Finding origins by the hash that they start with."""

from collections.abc import Iterable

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
