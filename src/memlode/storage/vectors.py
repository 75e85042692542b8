"""Passages' vectors, and the queue of passages that wait for one.

A passage that is neither queued nor has a vector is one that the model can't read.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from memlode.storage.account import Account, Model
from memlode.storage.database import Connection, Numbers, Quantised

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def quantise(vectors: NDArray[np.float32]) -> Quantised:
    """A byte for each dimension. Only the direction matters, so the scale is not kept."""
    import numpy as np

    peak = np.abs(vectors).max(axis=1, keepdims=True)
    quantised: Quantised = np.rint(vectors * (127 / np.maximum(peak, 1e-30))).astype(np.int8)
    return quantised


def sign_codes(vectors: NDArray[np.number]) -> NDArray[np.uint64]:
    """A bit for each dimension, in whole 64-bit words."""
    import numpy as np

    packed = np.zeros((len(vectors), code_words(vectors.shape[1]) * 8), np.uint8)
    bits = np.packbits(vectors > 0, axis=1)
    packed[:, : bits.shape[1]] = bits
    return packed.view("<u8")


def code_words(dimensions: int) -> int:
    return -(-dimensions // 64)


def queue(account: Account, numbers: list[int]) -> None:
    account.sql.run_many("INSERT INTO pending VALUES (?, ?)", [(account.owner, n) for n in numbers])
    account.pending += len(numbers)


def waiting(account: Account, after: int, limit: int) -> dict[int, str]:
    """The text of the next queued passages, by number."""
    return dict(
        account.sql.run(
            """SELECT q.number, coalesce(p.text, m.content) FROM pending q
               CROSS JOIN passages p CROSS JOIN memories m
               WHERE q.owner = ? AND q.number > ? AND q.number < ?
                 AND p.owner = q.owner AND p.number = q.number AND m.owner = p.owner AND m.number = p.memory
               ORDER BY q.number LIMIT ?""",
            *(account.owner, max(after, account.numbers[0]), account.numbers[1], limit),
        )
    )


def fill(account: Account, numbers: list[int], vectors: Quantised) -> None:
    """Store the vectors of those passages that still wait for one."""
    import numpy as np

    wanted = np.isin(numbers, _dequeue(account, numbers)) & vectors.any(axis=1)
    _insert(account, np.array(numbers)[wanted].tolist(), vectors[wanted])
    account.next_number()  # so that caches catch up


def inherit(account: Account, donors: Mapping[int, int | None]) -> None:
    """Give each new passage the vector of its donor, which has the same text, or else queue it."""
    if not (wanted := {donor for donor in donors.values() if donor is not None}):
        queue(account, list(donors))
        return
    found, vectors = fetch(account, sorted(wanted))
    rows: dict[int | None, int] = {donor: row for row, donor in enumerate(found.tolist())}
    if heirs := [number for number, donor in donors.items() if donor in rows]:
        _insert(account, heirs, vectors[[rows[donors[number]] for number in heirs]])
    queue(account, [number for number, donor in donors.items() if donor not in rows])


def fetch(account: Account, numbers: list[int]) -> tuple[Numbers, Quantised]:
    """Those of the passages that have a vector, and their vectors."""
    return account.sql.vectors(account.owner, numbers, account.model.dimensions if account.model else 0)


def remove(account: Account, numbers: list[int]) -> None:
    _dequeue(account, numbers)
    for table in ("vectors", "codes"):
        account.sql.run(f"DELETE FROM {table} WHERE owner = ? AND number = ANY(?)", account.owner, numbers)


def record_model(sql: Connection, model: Model, *, replace: bool) -> None:
    """Record the store's model. If it replaces another, every user's passages wait for a vector again."""
    record = "UPDATE store SET model = ?, dimensions = ? WHERE {} RETURNING 1"
    if sql.run(record.format("model IS NULL"), *model) or not replace:
        return
    if not sql.run(record.format("model <> ? OR dimensions <> ?"), *model, *model):
        return
    # First, because it waits for every writer of the earlier model's vectors.
    sql.run("UPDATE counters SET change = change + 1, pending = passages")
    for table in ("vectors", "codes"):
        sql.run(f"DELETE FROM {table}")
    sql.run("INSERT INTO pending SELECT owner, number FROM passages WHERE true ON CONFLICT DO NOTHING")


def _dequeue(account: Account, numbers: list[int]) -> list[int]:
    rows = account.sql.run(
        "DELETE FROM pending WHERE owner = ? AND number = ANY(?) RETURNING number", account.owner, numbers
    )
    account.pending -= len(rows)
    return [number for (number,) in rows]


def _insert(account: Account, numbers: list[int], vectors: Quantised) -> None:
    account.sql.add_vectors(account.owner, numbers, vectors)
    account.sql.run_many(
        "INSERT INTO codes VALUES (?, ?, ?)",
        [
            (account.owner, number, number.to_bytes(8, "little") + code.tobytes())
            for number, code in zip(numbers, sign_codes(vectors), strict=True)
        ],
    )
