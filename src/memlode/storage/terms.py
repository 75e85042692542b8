"""The terms that a passage is indexed by.

Only the index holds them, and it is keyed by term. To take a passage out of it, they are worked out again
from the text. The passage's checksum shows whether that gave the same ones, as a newer stemmer may not.
"""

from collections.abc import Mapping, Sequence
from zlib import crc32

from memlode.model.records import Memory
from memlode.storage import lookup
from memlode.storage.account import Account
from memlode.storage.database import Listing, Row
from memlode.text.terms import Terms, analyse

CHECKSUMS = 1 << 31


def keywords(memory: Memory) -> str:
    """What is searchable beside the text."""
    return " ".join([memory.key or "", memory.summary or "", *memory.tags, *memory.entities])


def analysed(memory: Memory, text: str | None) -> Terms:
    """A passage's text is None if it is the memory's whole content."""
    return analyse(f"{memory.content if text is None else text} {keywords(memory)}")


def distinct(found: Terms) -> list[str]:
    return list(dict.fromkeys(found.strong + found.weak))


def checksum(terms: Sequence[str]) -> int:
    """A sum, so that it can also be added up from the index, term by term."""
    return sum(map(crc32, map(str.encode, terms))) % CHECKSUMS


def of_passages(account: Account, numbers: list[int]) -> list[Listing]:
    """The terms that these passages would be given today, by ascending number."""
    sql = "SELECT number, memory, text FROM passages WHERE owner = ? AND number = ANY(?) ORDER BY number"
    rows = account.sql.run(sql, account.owner, numbers)
    found = lookup.by_numbers(account, {memory for _, memory, _ in rows})
    return [
        (number, distinct(analysed(found[memory].memory, text)))
        for number, memory, text in rows
        if memory in found
    ]


def unindex(account: Account, deleted: Sequence[Row], memories: Mapping[int, Memory]) -> None:
    """Each row is a passage's number, memory, text and checksum. `memories` are as they were indexed."""
    known: dict[int, Sequence[str]] = {}
    for number, memory, text, expected in deleted:
        if memory in memories and checksum(terms := distinct(analysed(memories[memory], text))) == expected:
            known[number] = terms
    if unknown := [number for number, *_ in deleted if number not in known]:
        known.update(account.sql.indexed_terms(account.owner, unknown))
    account.sql.unindex_terms(account.owner, sorted(known.items()))
