"""The keys that let a server's users in."""

import secrets
from datetime import UTC, datetime
from hashlib import sha256

from memlode.core.store import Store
from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.identity import OWNERS_AGENT
from memlode.storage import keys as rows
from memlode.storage.database import Database
from memlode.storage.keys import Key

__all__ = ["Key", "carry_over", "create", "find", "listed", "new", "revoke"]

PREFIX = "mem_"


def new(
    user: str,
    *,
    name: str | None = None,
    agent: str | None = None,
    namespace: str | None = None,
    read_only: bool = False,
) -> tuple[str, Key]:
    """A secret and what it allows, in no store yet."""
    values.name("user", user)
    for field, value in (("name", name), ("agent", agent), ("namespace", namespace)):
        if value is not None:
            values.name(field, value)
    if agent == OWNERS_AGENT:
        raise InvalidInput(f"the agent name {OWNERS_AGENT!r} is reserved")
    secret = PREFIX + secrets.token_urlsafe(32)
    return secret, Key(
        hash=hashed(secret),
        user=user,
        name=name,
        agent=agent,
        namespace=namespace,
        read_only=read_only,
        created_at=datetime.now(UTC),
    )


def create(
    store: Store,
    user: str,
    *,
    name: str | None = None,
    agent: str | None = None,
    namespace: str | None = None,
    read_only: bool = False,
) -> tuple[str, Key]:
    """Store a new key. Its secret can't be had again."""
    secret, key = new(user, name=name, agent=agent, namespace=namespace, read_only=read_only)
    with store.database.write() as sql:
        rows.add(sql, key)
    return secret, key


def find(store: Store, secret: str) -> Key | None:
    """Never cached, so that a revoked key stops at once on every server."""
    with store.database.read() as sql:
        return rows.get(sql, hashed(secret))


def listed(store: Store, user: str | None = None) -> list[Key]:
    with store.database.read() as sql:
        return [key for key in rows.every(sql) if user in (None, key.user)]


def revoke(store: Store, which: str) -> Key:
    """Delete a key, named by its id or its secret."""
    which = which.strip()
    with store.database.write() as sql:
        for key in rows.every(sql):
            if which == key.id or hashed(which) == key.hash:
                rows.remove(sql, key)
                return key
    raise NotFound("there is no such key; `memlode keys list` shows their ids")


def carry_over(present: Database, restored: Database) -> None:
    """Give a restored backup the present keys and none of its own, which may have been revoked since."""
    with restored.write() as sql:  # by itself, so that it holds even if the present store can't be read
        rows.clear(sql)
    with present.read() as sql:
        current = rows.every(sql)
    with restored.write() as sql:
        for key in current:
            rows.add(sql, key)


def hashed(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
