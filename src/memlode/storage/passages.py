"""Passages: the searchable pieces of each memory, kept in step with it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from memlode.model.records import Memory
from memlode.storage import facts, terms, vectors
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.text.chunks import Chunk, chunks
from memlode.text.markdown import markdown_chunks, rechunk
from memlode.text.traits import traits


class Passage(NamedTuple):
    """A row of `passages`."""

    owner: int
    number: int
    memory: int
    facts: bytes
    first_line: int
    last_line: int
    checksum: int
    text: str | None


def chunks_of(memory: Memory) -> list[Chunk]:
    if memory.kind not in facts.KINDS:
        return []
    return markdown_chunks(memory.content) if memory.kind == "document" else chunks(memory.content)


def derive(owner: int, number: int, stored: Stored, chunk: Chunk) -> tuple[Passage, list[str]]:
    """The chunk's row, and its terms."""
    memory = stored.memory
    found = terms.analysed(memory, chunk.text)
    listed = terms.distinct(found)
    packed = facts.pack(number, stored.number, facts.inherited(memory), traits(chunk.text, found))
    lines, text = (chunk.first_line, chunk.last_line), None if chunk.text == memory.content else chunk.text
    return Passage(owner, number, stored.number, packed, *lines, terms.checksum(listed), text), listed


def matches(row: Passage, stored: Stored, chunk: Chunk) -> bool:
    """Is this the passage that the chunk gives? In a document, it keeps the time at which it was written."""
    import numpy as np

    right = derive(row.owner, row.number, stored, chunk)[0]._replace(text=row.text)
    if stored.memory.kind == "document" and len(row.facts) == len(right.facts):
        held = np.frombuffer(row.facts, facts.DTYPE).copy()
        held["at"] = facts.inherited(stored.memory).at
        row = row._replace(facts=held.tobytes())
    return row == right


def add(account: Account, memories: Iterable[Stored]) -> None:
    pieces = [(stored, chunk) for stored in memories for chunk in chunks_of(stored.memory)]
    vectors.queue(account, insert(account, pieces))


def revise(account: Account, before: Memory, after: Stored) -> None:
    """Follow an edit, indexing only the chunks that changed and embedding only new text."""
    # Caches rely on a passage never changing, so one with other facts or terms gets a new number.
    unchanged = _shared(before) == _shared(after.memory)
    if unchanged and before.content == after.memory.content:
        return
    if unchanged and before.kind == "document":
        from_line, new = rechunk(before.content, after.memory.content)
    else:
        from_line, new = 1, chunks_of(after.memory)
    old: dict[str, list[tuple[int, int, int]]] = {}
    for text, *row in account.sql.run(
        """SELECT text, number, first_line, last_line FROM passages
           WHERE owner = ? AND memory = ? AND last_line >= ? ORDER BY first_line, number""",
        *(account.owner, after.number, from_line),
    ):
        old.setdefault(text, []).append(tuple(row))
    donors = {before.content if text is None else text: rows[0][0] for text, rows in old.items()}

    fresh, shifted = [], []
    for chunk in new:
        if unchanged and old.get(chunk.text):
            number, *lines = old[chunk.text].pop(0)
            if lines != [chunk.first_line, chunk.last_line]:
                shifted.append((chunk.first_line, chunk.last_line, account.owner, number))
        else:
            fresh.append(chunk)
    account.sql.run_many(
        "UPDATE passages SET first_line = ?, last_line = ? WHERE owner = ? AND number = ?", shifted
    )
    numbers = insert(account, [(after, chunk) for chunk in fresh])
    vectors.inherit(account, {n: donors.get(chunk.text) for n, chunk in zip(numbers, fresh, strict=True)})
    delete(account, "number", [row[0] for rows in old.values() for row in rows], {after.number: before})


def _shared(memory: Memory) -> object:
    """What all of a memory's passages have in common. In a document, each keeps its own time."""
    if memory.kind not in facts.KINDS:
        return None
    inherited = facts.inherited(memory)
    return inherited._replace(at=0) if memory.kind == "document" else inherited, terms.keywords(memory)


def insert(account: Account, pieces: Sequence[tuple[Stored, Chunk]]) -> list[int]:
    derived = [derive(account.owner, account.next_number(), stored, chunk) for stored, chunk in pieces]
    account.sql.run_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [row for row, _ in derived])
    account.sql.index_terms(account.owner, [(row.number, listed) for row, listed in derived])
    account.passages += len(derived)
    return [row.number for row, _ in derived]


def delete(account: Account, column: str, numbers: list[int], memories: Mapping[int, Memory]) -> None:
    """Delete passages by their number or their memory's. `memories` are those that they came from."""
    deleted = account.sql.run(
        f"""DELETE FROM passages WHERE owner = ? AND {column} = ANY(?)
            RETURNING number, memory, text, checksum""",
        *(account.owner, numbers),
    )
    terms.unindex(account, deleted, memories)
    account.passages -= len(deleted)
    vectors.remove(account, [number for number, *_ in deleted])
