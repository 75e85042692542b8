"""What a query asks for: words, speakers and times. Its text is never syntax."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Literal

from memlode.search.speakers import ASSISTANTS, USERS, in_first_person, meant, mentions
from memlode.text.dates import Period, read_dates
from memlode.text.english import BASE_FORMS, FIRST_PERSON, OF_ONESELF
from memlode.text.terms import analyse

MAX_CHARACTERS = 8_000  # of a longer query, the start and the end are read
MAX_TERMS = 256

Tense = Literal["present", "past", "superseded"]

_PAST = frozenset({"did", "was", "were", "had"})
_WHEN = r"\b(when|how long|(what|which) (year|month|week|day|date|time))\b"
# Not "what is used to deploy", "the initial delay" or "what did we check before deploying".
_SUPERSEDED = r"\b((i|we|you|he|she|they) used to|previous(ly)?|former(ly)?|originally|initially|at first)\b"
_SUPERSEDED_IN_THE_PAST = r"\b(used? to|original|initial|before(?= (that|this|then|now)\b|\W*$))\b"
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


def plain_query(text: str, now: datetime) -> Query:
    """The text as nothing but words."""
    strong, weak = analyse(text)
    return Query(topic=text, terms=_weighted(strong or weak), only_weak=not strong, now=now)


def read_query(text: str, now: datetime, named: Mapping[int, str], speakers: Mapping[int, str]) -> Query:
    """`named` are the speakers that the text may name, out of all `speakers`."""
    dates = read_dates(text, now)
    found = mentions(dates.rest, named)
    sure = [mention for mention in found if mention.sure]
    topic = in_first_person(dates.rest, sure)
    strong, weak = analyse(topic)
    periods, tense = dates.periods, _tense(text, weak, dated=bool(dates.periods))
    if sure and not (strong or periods):  # "Who is Ana?" asks about her as well as for her turns
        topic, (strong, weak) = text, analyse(text)
    elif (periods or sure) and _talk_terms().issuperset(strong):
        # What happened on a day may be told later. What was said on it was said then.
        periods = tuple(replace(period, exact=bool(strong) and "happen" not in strong) for period in periods)
        topic, strong = "", []
    elif periods:
        # "On Friday" may be what a memory says, as well as when it was said.
        said = " ".join(match[0] for match in _pattern(_CALENDAR).finditer(text))
        strong += [term for term in analyse(said).strong if term not in strong]
    elif tense == "superseded":
        strong = analyse(_pattern(r"\bused? to\b").sub("", topic)).strong or strong
    # A word that may be a name stays a word of the query, and favours that speaker as well.
    likely = [*meant(found, named), *_roles_asked_for(text, weak, speakers)]
    return Query(
        topic=topic,
        terms=_weighted(strong or weak) if topic else {},
        only_weak=bool(topic) and not strong,
        names=_name_terms(" ".join(mention.name for mention in sure)),
        speakers=tuple(meant(sure, named) or likely),
        periods=periods,
        personal=not OF_ONESELF.isdisjoint(weak),
        asks_when=bool(_pattern(_WHEN).search(text)),
        tense=tense,
        now=now,
    )


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


@cache
def _talk_terms() -> frozenset[str]:
    return frozenset(analyse(_TALK).strong)


def _name_terms(names: str) -> tuple[str, ...]:
    strong, weak = analyse(names)
    return tuple(dict.fromkeys(term for term in strong or weak if len(term) > 1))


def _roles_asked_for(text: str, weak: list[str], speakers: Mapping[int, str]) -> list[int]:
    roles = ASSISTANTS if _recalls_a_reply(text) else USERS if FIRST_PERSON.intersection(weak) else ()
    return [code for code, name in speakers.items() if name.casefold() in roles]


def _recalls_a_reply(text: str) -> bool:
    """Whether "you" is the subject of a verb in the past, as in "you said" or "did you suggest"."""
    verbs = (match[1] and match[1].lower() for match in _pattern(_YOU).finditer(text))
    return any(not verb or verb in BASE_FORMS or (verb.endswith("ed") and verb != "need") for verb in verbs)


def _tense(text: str, weak: list[str], *, dated: bool) -> Tense:
    past = not _PAST.isdisjoint(weak)
    if _pattern(_SUPERSEDED).search(text) or (past and _pattern(_SUPERSEDED_IN_THE_PAST).search(text)):
        return "superseded"
    return "past" if past or dated else "present"


def _weighted(terms: list[str]) -> dict[str, float]:
    counts = list(Counter(terms).items())
    if len(counts) > MAX_TERMS:
        counts = counts[: MAX_TERMS // 2] + counts[-MAX_TERMS // 2 :]
    # In scripts without spaces a lone character says less than a pair, and is counted in two pairs as well.
    return {term: count**0.5 / (2 if len(term) == 1 and not term.isascii() else 1) for term, count in counts}
