"""The rows of a server's keys."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from memlode.storage.database import Connection, Row
from memlode.storage.encoding import micros, moment

_SELECT = "SELECT hash, holder, name, agent, namespace, read_only, created_at FROM keys"


@dataclass(frozen=True, slots=True, kw_only=True)
class Key:
    """What a key allows. The key itself is not kept."""

    hash: str
    user: str
    name: str | None = None
    agent: str | None = None
    namespace: str | None = None
    read_only: bool = False
    created_at: datetime

    @property
    def id(self) -> str:
        return self.hash[:12]

    @property
    def restricted(self) -> bool:
        """Whether some of the user's memories are out of its reach."""
        return self.agent is not None or self.namespace is not None

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"created_at": self.created_at.isoformat()}
        del fields["hash"]
        return {"id": self.id} | fields


def get(sql: Connection, hash: str) -> Key | None:
    return next(map(_from_row, sql.run(f"{_SELECT} WHERE hash = ?", hash)), None)


def every(sql: Connection) -> list[Key]:
    return list(map(_from_row, sql.run(f"{_SELECT} ORDER BY created_at")))


def add(sql: Connection, key: Key) -> None:
    sql.run(
        "INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(key.hash, key.user, key.name, key.agent, key.namespace, int(key.read_only), micros(key.created_at)),
    )


def remove(sql: Connection, key: Key) -> None:
    sql.run("DELETE FROM keys WHERE hash = ?", key.hash)


def clear(sql: Connection) -> None:
    sql.run("DELETE FROM keys")


def _from_row(row: Row) -> Key:
    hash, user, name, agent, namespace, read_only, created_at = row
    return Key(
        hash=hash,
        user=user,
        name=name,
        agent=agent,
        namespace=namespace,
        read_only=bool(read_only),
        created_at=moment(created_at),
    )
