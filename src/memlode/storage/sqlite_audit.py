"""The checks and repairs that only a SQLite file needs."""

import os
from contextlib import suppress
from pathlib import Path

import apsw
import numpy as np

from memlode.model.errors import StoreError
from memlode.storage import audit, terms
from memlode.storage.account import everyone
from memlode.storage.sqlite import SQLite

SUFFIXES = ("", "-wal", "-shm")  # of a store's files


def is_damage(error: BaseException) -> bool:
    return isinstance(error.__cause__ or error, apsw.CorruptError | apsw.NotADBError)


def damage(raw: apsw.Connection) -> list[str]:
    """What SQLite finds wrong with the file, but for the keyword index, which can always be rebuilt."""
    found = []
    try:
        for (line,) in raw.execute("PRAGMA integrity_check"):
            found.append(str(line).removeprefix("*** in database main ***"))
    except apsw.CorruptError as error:
        found.append(str(error))
    return [" ".join(line.split()) for line in found if line != "ok" and "fts5" not in line.lower()]


def file_damage(database: SQLite) -> list[str]:
    with database.connection() as sql:  # no transaction: one that meets damage can't commit
        return damage(sql.raw)


def rebuild_indexes(database: SQLite) -> None:
    with database.write() as sql:
        sql.run("REINDEX")


def postings_agree(database: SQLite) -> bool:
    """Whether the keyword index lists exactly the passages' terms."""
    try:
        with database.write() as sql:
            sql.run("INSERT INTO postings (postings) VALUES ('integrity-check')")
        with database.read() as sql:
            return checksums_agree(sql.raw)
    except StoreError as error:
        if is_damage(error):
            return False
        raise


def checksums_agree(raw: apsw.Connection) -> bool:
    rows = np.fromiter(raw.execute("SELECT number, checksum FROM passages ORDER BY number"), "i8, i8")
    numbers, remainders = rows["f0"].copy(), rows["f1"].copy()
    # As bytes, since a damaged term may not be text.
    for term, listed in raw.execute(
        "SELECT CAST(term AS BLOB), group_concat(doc) FROM occurrences GROUP BY term"
    ):
        having = np.fromstring(listed, dtype=np.int64, sep=",")
        found = np.searchsorted(numbers, having)
        if found.max() == len(numbers) or (numbers[found] != having).any():
            return False
        remainders[found] -= terms.checksum([term.decode(errors="replace")])
    return not (remainders % terms.CHECKSUMS).any()


def rebuild_postings(database: SQLite) -> None:
    """Only if they need it, since it keeps every writer waiting."""
    if postings_agree(database):
        return
    with database.write() as sql:
        sql.run("INSERT INTO postings (postings) VALUES ('delete-all')")
        for account in everyone(database, sql):
            for batch in audit.passage_numbers(account):
                sql.index_terms(account.owner, terms.of_passages(account, batch))


def exposed_files(database: SQLite) -> list[Path]:
    """Those of the store's files that other users may read or write."""
    exposed = []
    for path in (Path(database.location + suffix) for suffix in SUFFIXES):
        with suppress(FileNotFoundError):
            if os.name == "posix" and path.stat().st_mode & 0o077:
                exposed.append(path)
    return exposed
