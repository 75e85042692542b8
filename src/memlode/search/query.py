"""What a query asks for: words, speakers and times. Its text is never syntax."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Literal

from memlode.text.dates import Period, read_dates
from memlode.text.english import BASE_FORMS, FIRST_PERSON, OF_ONESELF
from memlode.text.terms import analyse

MAX_CHARACTERS = 8_000  # of a longer query, the start and the end are read
MAX_TERMS = 256

Tense = Literal["present", "past", "superseded"]

USERS = frozenset({"user", "human"})
ASSISTANTS = frozenset({"assistant", "ai", "model", "bot"})
ROLES = USERS | ASSISTANTS | {"system", "tool", "developer"}  # speakers that are words, not names

_PAST = frozenset({"did", "was", "were", "had"})
_WHEN = r"\b(when|how long|(what|which) (year|month|week|day|date|time))\b"
_SUPERSEDED = r"\b(used? to|previous(ly)?|former(ly)?|original(ly)?|initial(ly)?|at first|before)\b"
_YOU = r"\b(?:(?:did|have|had) you|you(?:'ve| had| have)? (\w+))"
_CALENDAR = (
    r"\b(\d+\w*|(mon|tues|wednes|thurs|fri|satur|sun)day|(jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)\w*)"
)
# With a date or a speaker, these ask for whatever was said, not for the word.
_TALK = (
    "discuss discussion talk chat conversation say tell ask mention speak happen cover remember remind recap"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    topic: str  # the text to embed, without its dates; empty if it names nothing but those and speakers
    terms: Mapping[str, float]  # each with its weight before rarity is known
    only_weak: bool  # the terms are stop words or punctuation
    now: datetime
    names: tuple[str, ...] = ()  # terms that name a speaker
    speakers: tuple[int, ...] = ()  # whose words are asked for
    periods: tuple[Period, ...] = ()
    personal: bool = False  # it says "I" or "we", so it is likelier to be about something remembered
    asks_when: bool = False
    tense: Tense = "present"


def clipped(text: str) -> str:
    """The part of a query that is read, as valid text."""
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
    return text.encode(errors="replace").decode().replace("\0", " ")


def named_speakers(text: str, speakers: Mapping[int, str]) -> dict[int, str]:
    """Those of the speakers whose name, or a word of it, is in the text."""
    candidates = {code: name for code, name in speakers.items() if name.casefold() not in ROLES}
    words = set(_words(text)) if candidates else set()
    return {code: name for code, name in candidates.items() if not words.isdisjoint(_name_words(name))}


def plain_query(text: str, now: datetime) -> Query:
    """The text as nothing but words."""
    strong, weak = analyse(text)
    return Query(topic=text, terms=_weighted(strong or weak), only_weak=not strong, now=now)


def read_query(text: str, now: datetime, named: Mapping[int, str], speakers: Mapping[int, str]) -> Query:
    """`named` are the speakers that the text names, out of all `speakers`."""
    dates = read_dates(text, now)
    name_words = {word for name in named.values() for word in _name_words(name)}.intersection(_words(text))
    topic = _in_first_person(dates.rest, name_words)
    strong, weak = analyse(topic)
    names = analyse(" ".join(sorted(name_words))).strong
    if (dates.periods or named) and _talk_terms().issuperset(strong):
        topic, strong = "", []
    elif dates.periods:
        # "On Friday" may be what a memory says, as well as when it was said.
        said = " ".join(match[0] for match in _pattern(_CALENDAR).finditer(text))
        strong += [term for term in analyse(said).strong if term not in strong]
    roles = (
        ASSISTANTS if _recalls_a_reply(text) else USERS if FIRST_PERSON.intersection(weak) else frozenset()
    )
    return Query(
        topic=topic,
        terms=_weighted(strong or weak) if topic else {},
        only_weak=bool(topic) and not strong,
        names=tuple(names),
        speakers=tuple(named or (code for code, name in speakers.items() if name.casefold() in roles)),
        periods=dates.periods,
        personal=not OF_ONESELF.isdisjoint(weak),
        asks_when=bool(_pattern(_WHEN).search(text)),
        tense=_tense(text, weak, dated=bool(dates.periods)),
        now=now,
    )


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


@cache
def _talk_terms() -> frozenset[str]:
    return frozenset(analyse(_TALK).strong)


def _words(text: str) -> list[str]:
    return _pattern(r"[^\W_]+").findall(text.casefold())


@cache
def _name_words(name: str) -> frozenset[str]:
    """The words that a speaker can be called by: "Will" and "The" are too often something else."""
    return frozenset(word for word in _words(name) if len(word) > 1 and analyse(word).strong)


def _in_first_person(text: str, names: set[str]) -> str:
    """The text as the named speakers would put it, who say "I" and "my" and not their own names."""
    if not names:
        return text
    word = _pattern(r"([^\W_]+)(['’]s\b)?")
    return word.sub(lambda m: m[0] if m[1].casefold() not in names else "my" if m[2] else "I", text)


def _recalls_a_reply(text: str) -> bool:
    """Whether "you" is the subject of a verb in the past, as in "you said" or "did you suggest"."""
    verbs = (match[1] and match[1].lower() for match in _pattern(_YOU).finditer(text))
    return any(not verb or verb in BASE_FORMS or (verb.endswith("ed") and verb != "need") for verb in verbs)


def _tense(text: str, weak: list[str], *, dated: bool) -> Tense:
    past = not _PAST.isdisjoint(weak)
    if (earlier := _pattern(_SUPERSEDED).search(text)) and (
        past or earlier[0].lower() not in ("before", "use to")
    ):
        return "superseded"
    return "past" if past or dated else "present"


def _weighted(terms: list[str]) -> dict[str, float]:
    counts = list(Counter(terms).items())
    if len(counts) > MAX_TERMS:
        counts = counts[: MAX_TERMS // 2] + counts[-MAX_TERMS // 2 :]
    # In scripts without spaces a lone character says less than a pair, and is counted in two pairs as well.
    return {term: count**0.5 / (2 if len(term) == 1 and not term.isascii() else 1) for term, count in counts}
