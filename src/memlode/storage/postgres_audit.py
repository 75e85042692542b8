"""The checks and repairs that only PostgreSQL needs."""

from memlode.storage import audit, terms
from memlode.storage.account import Account, reading, users, writing
from memlode.storage.database import Database

_SAFE_PGVECTOR = (0, 8, 4)


def risks(database: Database) -> list[str]:
    """What is unsafe about the server."""
    with database.read() as sql:
        [(version, fsync)] = sql.run(
            "SELECT extversion, current_setting('fsync') FROM pg_extension WHERE extname = 'vector'"
        )
    found = ["fsync is off, so a power cut can damage the database"] if fsync == "off" else []
    if tuple(map(int, version.split("."))) < _SAFE_PGVECTOR:
        found.append(
            f"vacuuming can damage the HNSW indexes of pgvector {version}; upgrade to 0.8.4 or later"
        )
    return found


def postings_agree(database: Database) -> bool:
    """Whether the keyword index lists exactly the passages' terms."""
    for user in _users(database):
        with reading(database, user) as account:
            if _mislisted(account):
                return False
    return True


def rebuild_postings(database: Database) -> None:
    for user in _users(database):
        with writing(database, user) as account:
            for batch in audit.batches(_mislisted(account)):
                account.sql.unindex_terms(account.owner, [(number, ()) for number in batch])
                account.sql.index_terms(account.owner, terms.of_passages(account, batch))


def _users(database: Database) -> list[str]:
    with database.read() as sql:
        return users(sql)


def _mislisted(account: Account) -> set[int]:
    """The passages whose row of `postings` is missing or wrong, and the rows of no passage."""
    expected = set(account.sql.run("SELECT number, checksum FROM passages WHERE owner = ?", account.owner))
    sql = "SELECT number FROM postings WHERE owner = ? AND number >= ? AND number < ?"
    listed = {
        (number, terms.checksum(found))
        for batch in audit.batches(each for (each,) in account.sql.run(sql, account.owner, *account.numbers))
        for number, found in account.sql.indexed_terms(account.owner, batch)
    }
    return {number for number, _ in expected ^ listed}
