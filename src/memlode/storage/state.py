"""Small named values that belong to one user of one store, such as whether saving is paused."""

import json
from typing import Any

from memlode.storage.account import Account


def get(account: Account, name: str) -> Any:
    rows = account.sql.run("SELECT value FROM state WHERE owner = ? AND name = ?", account.owner, name)
    return json.loads(rows[0][0]) if rows else None


def put(account: Account, name: str, value: object) -> None:
    """Set the value, or remove it with None."""
    account.sql.run("DELETE FROM state WHERE owner = ? AND name = ?", account.owner, name)
    if value is not None:
        account.sql.run("INSERT INTO state VALUES (?, ?, ?)", account.owner, name, json.dumps(value))
