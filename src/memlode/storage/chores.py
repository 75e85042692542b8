"""Which users have work waiting, for a server that does it for them all."""

from datetime import datetime

from memlode.storage.database import Connection
from memlode.storage.encoding import micros


def pending(sql: Connection) -> dict[str, int]:
    """How many passages of each wait for a vector."""
    rows = sql.run(
        "SELECT u.name, c.pending FROM counters c, users u WHERE u.owner = c.owner AND c.pending > 0"
    )
    return dict(rows)


def with_expired(sql: Connection, now: datetime) -> list[str]:
    rows = sql.run(
        "SELECT name FROM users WHERE owner IN (SELECT owner FROM memories WHERE expires_at <= ?)",
        micros(now),
    )
    return [name for (name,) in rows]
