"""What the ranker needs to know about a passage, packed so that a whole store's load as one array."""

import struct
from typing import NamedTuple

from memlode.model.records import Memory
from memlode.storage.encoding import micros, name_digest, place_of, thread_of
from memlode.text.traits import Traits

NEVER = 2**63 - 1
TIERS = {"cold": -1, "warm": 0, "hot": 1}
KINDS = {"note": 0, "turn": 1, "document": 2}

DTYPE = [  # for NumPy
    ("number", "<i8"),
    ("memory", "<i8"),
    ("place", "<i8"),
    ("thread", "<i8"),  # 0 unless it is a turn
    ("at", "<i8"),
    ("expires", "<i8"),
    ("position", "<u4"),
    ("speaker", "<u4"),  # 0 for nobody
    ("kind", "i1"),
    ("importance", "i1"),  # in hundredths
    ("tier", "i1"),
    ("length", "<u2"),  # from here on: the passage's Traits
    ("asks", "?"),
    ("timed", "?"),
    ("particular", "?"),
]
_LAYOUT = struct.Struct("<6q2I3bH3?")


class Inherited(NamedTuple):
    """The facts that a passage has from its memory."""

    place: int
    thread: int
    at: int
    expires: int
    position: int
    speaker: int
    kind: int
    importance: int
    tier: int


def inherited(memory: Memory) -> Inherited:
    return Inherited(
        place_of(memory.place),
        thread_of(memory) or 0,
        micros(memory.at),
        micros(memory.expires_at) if memory.expires_at else NEVER,
        memory.position or 0,
        speaker_code(memory.speaker) if memory.speaker else 0,
        KINDS[memory.kind],
        round(memory.importance * 100),
        TIERS[memory.tier],
    )


def speaker_code(speaker: str) -> int:
    return name_digest(speaker.casefold()) & 0xFFFF_FFFF


def pack(number: int, memory: int, facts: Inherited, traits: Traits) -> bytes:
    return _LAYOUT.pack(number, memory, *facts, *traits)
