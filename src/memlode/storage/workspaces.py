"""The workspaces that an account has memories in, over all its namespaces and agents."""

from memlode.storage.account import Account


def sizes(account: Account, prefix: str = "") -> dict[str, int]:
    """How many memories each workspace has, of those whose name starts with the prefix."""
    rows = account.sql.run(
        """SELECT anchor, sum(size) FROM shelves
           WHERE owner = ? AND scope = 'workspace' AND substr(anchor, 1, ?) = ? GROUP BY anchor""",
        *(account.owner, len(prefix), prefix),
    )
    return {name: int(size) for name, size in sorted(rows)}


def numbers(account: Account, workspace: str) -> list[int]:
    """The workspace's notes and documents, and then its turns, with each session's in order."""
    rows = account.sql.run(
        """SELECT m.number FROM shelves s CROSS JOIN memories m
           WHERE s.owner = ? AND s.scope = 'workspace' AND s.anchor = ?
             AND m.owner = s.owner AND m.shelf = s.shelf
           ORDER BY m.position NULLS FIRST, m.number""",
        *(account.owner, workspace),
    )
    return [number for (number,) in rows]
