"""The store's format. Format N is made from format N - 1 by the scripts in `schema/N/`."""

import os
from collections.abc import Mapping
from pathlib import Path
from string import Template

from memlode.model.errors import StoreError
from memlode.storage.database import Connection

FORMAT = 1


def refuse_newer(found: int, location: str) -> None:
    if found > FORMAT:
        raise StoreError(
            f"{location} has format {found}, from a newer release; this one reads up to {FORMAT}. "
            "Upgrade memlode"
        )


def migrate(sql: Connection, found: int, dialect: str, words: Mapping[str, str]) -> None:
    """Bring a store from format `found` (0 when it is empty) up to date, in the caller's transaction.

    A script named `*.sqlite.sql` or `*.postgres.sql` runs only on that dialect, after the shared ones.
    """
    for number in range(found + 1, FORMAT + 1):
        scripts = sorted((Path(__file__).parent / "schema" / str(number)).glob("*.sql"))
        for suffixes in ([".sql"], [f".{dialect}", ".sql"]):
            for script in (each for each in scripts if each.suffixes == suffixes):
                sql.script(Template(script.read_text(encoding="utf-8")).safe_substitute(words))
    if found == 0:
        sql.run("INSERT INTO store (format, epoch) VALUES (0, ?)", new_epoch())
    sql.run("UPDATE store SET format = ?", FORMAT)


def new_epoch() -> str:
    return os.urandom(16).hex()
