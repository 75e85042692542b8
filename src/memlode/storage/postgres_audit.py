"""The checks and repairs that only PostgreSQL needs."""

from memlode.storage.account import Account, reading, users, writing
from memlode.storage.database import Database

_SAFE_PGVECTOR = (0, 8, 4)
# The passages whose row of `postings` is missing or wrong, and the rows of no passage.
_MISLISTED = """
    SELECT number
    FROM (SELECT number, lexemes FROM postings WHERE owner = ? AND number >= ? AND number < ?) listed
    FULL JOIN (SELECT number, owner, terms FROM passages WHERE owner = ?) p USING (number)
    WHERE terms IS NULL OR lexemes IS DISTINCT FROM
        array_to_tsvector(ARRAY(SELECT owner || ':' || term FROM unnest(string_to_array(terms, ' ')) term))
"""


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
            numbers = _mislisted(account)
            account.sql.unindex_terms(account.owner, [(number, "") for number in numbers])
            sql = "SELECT number, terms FROM passages WHERE owner = ? AND number = ANY(?)"
            account.sql.index_terms(account.owner, account.sql.run(sql, account.owner, numbers))


def _users(database: Database) -> list[str]:
    with database.read() as sql:
        return users(sql)


def _mislisted(account: Account) -> list[int]:
    rows = account.sql.run(_MISLISTED, account.owner, *account.numbers, account.owner)
    return [number for (number,) in rows]
