"""What each file of a mirrored folder and its document last agreed on."""

from typing import NamedTuple

from memlode.storage.account import Account
from memlode.storage.encoding import Stored, digest


class Link(NamedTuple):
    id: str
    digest: int


def marks(account: Account, folder: str) -> dict[str, tuple[int, int]]:
    """By path, the document's change number and the file's stamp."""
    sql = "SELECT path, change, stamp FROM mirrored WHERE owner = ? AND folder = ?"
    rows = account.sql.run(sql, account.owner, digest(folder))
    return {path: (change, stamp) for path, change, stamp in rows}


def get(account: Account, folder: str, path: str) -> Link | None:
    sql = "SELECT id, digest FROM mirrored WHERE owner = ? AND folder = ? AND path = ?"
    return next(map(Link._make, account.sql.run(sql, account.owner, digest(folder), path)), None)


def put(account: Account, folder: str, stored: Stored, stamp: int) -> None:
    """Record that the file with this stamp says what the document does now."""
    account.sql.run(
        """INSERT INTO mirrored
           SELECT owner, ?, key, id, ?, change, ? FROM memories WHERE owner = ? AND number = ?
           ON CONFLICT (owner, folder, path) DO UPDATE SET id = excluded.id,
           digest = excluded.digest, change = excluded.change, stamp = excluded.stamp""",
        *(digest(folder), digest(stored.memory.content), stamp, account.owner, stored.number),
    )


def remove(account: Account, folder: str, paths: list[str]) -> None:
    sql = "DELETE FROM mirrored WHERE owner = ? AND folder = ? AND path = ANY(?)"
    account.sql.run(sql, account.owner, digest(folder), paths)
