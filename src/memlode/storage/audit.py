"""Comparing what is derived with the memories that it comes from, and mending it.

Each `*_faults` function counts what is wrong, by description. A count of zero is no fault.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from memlode.storage import changes, encoding, lookup, migrations, passages, vectors
from memlode.storage.account import Account
from memlode.storage.database import Connection, Row
from memlode.storage.encoding import Stored
from memlode.storage.passages import Passage

Faults = dict[str, int]

_BATCH = 500
_KEYS = ("shelf", "short", "fingerprint", "thread")
# Each table whose rows belong to a row of another: the column that names that row, and the other table.
_PARENTS = {
    "versions": ("memory", "memories"),
    "passages": ("memory", "memories"),
    "pending": ("number", "passages"),
    "vectors": ("number", "passages"),
    "codes": ("number", "passages"),
}


def memory_count(sql: Connection) -> int:
    return int(sql.run("SELECT count(*) FROM memories")[0][0])


def memory_numbers(account: Account) -> list[list[int]]:
    """All of the account's memories, in batches."""
    return batches(_numbers(account, "memories"))


def passage_numbers(account: Account) -> list[list[int]]:
    return batches(_numbers(account, "passages"))


def batches(numbers: Iterable[int]) -> list[list[int]]:
    ordered = sorted(numbers)
    return [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]


def renew_epoch(sql: Connection) -> None:
    """Make every process drop its caches, which otherwise only follow ordinary changes."""
    sql.run("UPDATE store SET epoch = ?", migrations.new_epoch())


def passage_faults(account: Account) -> Faults:
    return {
        "memories whose passages are missing or wrong": sum(
            len(misindexed(account, batch)) for batch in memory_numbers(account)
        ),
        "passages of no memory": len(_orphans(account, "passages")),
        "versions of no memory": len(_orphans(account, "versions")),
    }


def filing_faults(account: Account) -> Faults:
    labels = set(account.sql.run("SELECT label, at, number FROM labels WHERE owner = ?", account.owner))
    shelves: Counter[tuple[object, ...]] = Counter()
    misfiled = 0
    for batch in _memories(account):
        misfiled += len(_misfiled(account, batch))
        for number, m in batch:
            labels ^= {(label, encoding.micros(m.at), number) for label in encoding.labels_of(m)}
            shelves[encoding.shelf_of(m), encoding.place_of(m.place), *m.place, m.kind, m.type, m.tier] += 1
    expected = {(account.owner, *shelf, size) for shelf, size in shelves.items()}
    differing = expected ^ set(account.sql.run("SELECT * FROM shelves WHERE owner = ?", account.owner))
    return {
        "memories with wrong look-up keys": misfiled,
        "labels that are missing or wrong": len(labels),
        "shelves that are missing or wrong": len({row[1] for row in differing}),
    }


def counter_faults(account: Account) -> Faults:
    counted = account.change, account.passages, account.pending
    return {"wrong counters": sum(a != b for a, b in zip(counted, _true_counters(account), strict=True))}


def vector_faults(account: Account) -> Faults:
    strays = {number for table in ("pending", "vectors", "codes") for number in _orphans(account, table)}
    return {
        "vectors or queue entries of no passage": len(strays),
        "vectors that are damaged, or disagree with their code or the queue": len(_bad_vectors(account)),
    }


def unembedded(account: Account) -> list[int]:
    """Passages that have no vector and wait for none. That is right only if the model can't read them."""
    accounted_for = _numbers(account, "vectors") | _numbers(account, "pending")
    return sorted(_numbers(account, "passages") - accounted_for)


def misindexed(account: Account, numbers: list[int]) -> list[Stored]:
    """Those of the memories whose passages are not what they would be given today."""
    held = _passages(account, numbers)
    found = lookup.by_numbers(account, numbers).values()
    return [stored for stored in found if not _agree(stored, held.get(stored.number, []))]


def recount(account: Account) -> None:
    account.change, account.passages, account.pending = _true_counters(account)


def drop_orphans(account: Account) -> None:
    passages.delete(account, "memory", _orphans(account, "passages"), {})
    for table, (column, _) in _PARENTS.items():
        orphans = _orphans(account, table)
        account.sql.run(f"DELETE FROM {table} WHERE owner = ? AND {column} = ANY(?)", account.owner, orphans)


def refile(account: Account) -> None:
    for table in ("labels", "shelves"):
        account.sql.run(f"DELETE FROM {table} WHERE owner = ?", account.owner)
    for batch in _memories(account):
        account.sql.run_many(
            f"UPDATE memories SET {' = ?, '.join(_KEYS)} = ? WHERE number = ? AND owner = ?",
            [(*keys, account.owner) for keys in _misfiled(account, batch)],
        )
        changes.file(account, batch)


def requeue(account: Account, *, everything: bool) -> None:
    """Queue the passages whose vector is missing or damaged, or else all of them."""
    numbers = _numbers(account, "passages") if everything else {*_bad_vectors(account), *unembedded(account)}
    vectors.remove(account, sorted(numbers))
    vectors.queue(account, sorted(numbers))


def rederive(account: Account, numbers: list[int]) -> None:
    """Give these memories new passages, which keep the vectors of old ones with the same text."""
    memories = lookup.by_numbers(account, numbers)
    old = [row for rows in _passages(account, numbers).values() for row in rows]
    donors = {_text(memories[row.memory], row): row.number for row in old if _trusted(memories, row)}
    pieces = [(stored, chunk) for stored in memories.values() for chunk in passages.chunks_of(stored.memory)]
    new = passages.insert(account, pieces)
    vectors.inherit(account, {n: donors.get(chunk.text) for n, (_, chunk) in zip(new, pieces, strict=True)})
    passages.delete(account, "number", [row.number for row in old], dict(memories.values()))


def _memories(account: Account) -> Iterator[list[Stored]]:
    for batch in memory_numbers(account):
        yield list(lookup.by_numbers(account, batch).values())


def _numbers(account: Account, table: str, column: str = "number") -> set[int]:
    sql = f"SELECT {column} FROM {table} WHERE owner = ? AND {column} >= ? AND {column} < ?"
    return {number for (number,) in account.sql.run(sql, account.owner, *account.numbers)}


def _orphans(account: Account, table: str) -> list[int]:
    column, parent = _PARENTS[table]
    return sorted(_numbers(account, table, column) - _numbers(account, parent))


def _passages(account: Account, memories: list[int]) -> dict[int, list[Passage]]:
    sql = f"SELECT {', '.join(Passage._fields)} FROM passages WHERE owner = ? AND memory = ANY(?)"
    held: dict[int, list[Passage]] = {}
    for row in map(Passage._make, account.sql.run(sql, account.owner, memories)):
        held.setdefault(row.memory, []).append(row)
    return held


def _text(stored: Stored, row: Passage) -> str:
    return stored.memory.content if row.text is None else row.text


def _trusted(memories: dict[int, Stored], row: Passage) -> bool:
    """A passage that is a whole memory keeps no text, so only its terms show that the text is the same."""
    stored = memories[row.memory]
    return row.text is not None or any(
        passages.derive(row.owner, row.number, stored, chunk)[0].checksum == row.checksum
        for chunk in passages.chunks_of(stored.memory)
    )


def _agree(stored: Stored, rows: Sequence[Passage]) -> bool:
    chunks = sorted(passages.chunks_of(stored.memory), key=lambda chunk: (chunk.first_line, chunk.text))
    rows = sorted(rows, key=lambda row: (row.first_line, _text(stored, row)))
    return len(chunks) == len(rows) and all(
        chunk.text == _text(stored, row) and passages.matches(row, stored, chunk)
        for chunk, row in zip(chunks, rows, strict=True)
    )


def _misfiled(account: Account, batch: Sequence[Stored]) -> set[Row]:
    """The right keys and the number of each memory that has wrong ones."""
    right: set[Row] = {
        (encoding.shelf_of(m), encoding.short_of(m.id), encoding.fingerprint_of(m), encoding.thread_of(m), n)
        for n, m in batch
    }
    sql = f"SELECT {', '.join(_KEYS)}, number FROM memories WHERE owner = ? AND number = ANY(?)"
    return right - set(account.sql.run(sql, account.owner, [number for number, _ in batch]))


def _true_counters(account: Account) -> tuple[int, int, int]:
    drawn = [
        max(_numbers(account, table, column), default=0)
        for table, column in (("memories", "change"), ("tombstones", "change"), ("passages", "number"))
    ]
    change = max(account.change, account.numbers[0], *drawn)
    return change, len(_numbers(account, "passages")), len(_numbers(account, "pending"))


def _bad_vectors(account: Account) -> set[int]:
    having, coded = _numbers(account, "vectors"), _numbers(account, "codes")
    bad = (having ^ coded) | (having & _numbers(account, "pending"))
    for batch in batches(having & coded):
        numbers, found = vectors.fetch(account, batch)
        sql = "SELECT number, code FROM codes WHERE owner = ? AND number = ANY(?)"
        codes: dict[int, bytes] = dict(account.sql.run(sql, account.owner, batch))
        bad |= set(batch) - {
            number
            for number, vector, signs in zip(numbers.tolist(), found, vectors.sign_codes(found), strict=True)
            if vector.any() and codes[number] == number.to_bytes(8, "little") + signs.tobytes()
        }
    return bad
