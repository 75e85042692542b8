"""Which is current: of hits that say nearly the same, the newer leads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from memlode.model.records import Memory
from memlode.search.columns import Floats
from memlode.search.query import Query
from memlode.text.english import OF_ONESELF
from memlode.text.terms import analyse, folded

COMPARED = 10  # hits

_SHORT = 120  # characters: a statement this short is about one thing
# "I moved to Oslo" replaces "I live in Porto", though the two share no word and their vectors are far apart.
_CHANGES = (
    "moved switched changed replaced migrated renamed relocated upgraded started stopped quit sold"
    " instead anymore"
)
_SUBJECTS = OF_ONESELF - {"me", "my", "mine", "us", "our", "ours"}
_STATES = "live work use run drive own study stay prefer like currently current"


@dataclass(frozen=True, slots=True)
class Statement:
    memory: Memory
    text: str
    terms: frozenset[str]  # of the query's, those that it has
    cosine: float  # to the query
    vector: Floats | None


def order(statements: Sequence[Statement], query: Query) -> list[int]:
    """The positions of ranked statements, with each moved ahead of the first one that it supersedes."""
    ordered = list(range(len(statements)))
    if query.only_weak:  # such words say nothing but by their order
        asked = _letters(query.topic)
        return sorted(ordered, key=lambda position: asked not in _letters(statements[position].text))
    if query.tense == "past" or not query.topic:
        return ordered
    for position in range(1, len(statements)):
        for ahead, other in enumerate(ordered[:position]):
            pair = statements[other], statements[position]
            if (
                _supersedes(*pair, rival=pair[0])
                if query.tense == "superseded"
                else _supersedes(*pair[::-1], rival=pair[0])
            ):
                ordered.insert(ahead, ordered.pop(position))
                break
    return ordered


def _supersedes(newer: Statement, older: Statement, *, rival: Statement) -> bool:
    """`rival` is the one of the two that ranks higher: the other must answer the query about as well."""
    if newer.memory.at <= older.memory.at or newer.memory.speaker != older.memory.speaker:
        return False
    challenger = older if rival is newer else newer
    missing = rival.terms - challenger.terms
    if not missing <= _terms(_STATES) or challenger.cosine < 0.6 * rival.cosine:
        return False
    likeness, gap = _likeness(newer, older), rival.cosine - challenger.cosine
    short = max(len(newer.text), len(older.text)) <= _SHORT
    # Two short statements that both have the query's words can differ a lot by their one other word.
    least, widest = (0.45, 0.15) if short and rival.terms else (0.8, 0.08)
    restated = not missing and likeness >= least and gap <= widest
    if not (restated or (short and likeness >= 0.24 and _tells_a_change(newer.text))):
        return False
    return not (_about_another(newer.text, older.text) or _about_another(older.text, newer.text))


def _about_another(text: str, own: str) -> bool:
    """Whether `own` is about the speaker and `text` isn't, as in "I live here" and "Ben moved"."""
    terms, own_terms = analyse(text), analyse(own)
    if _SUBJECTS.isdisjoint(own_terms.weak) or not _SUBJECTS.isdisjoint(terms.weak):
        return False
    verbs = _terms(_CHANGES) | _terms(_STATES)
    no_subject = verbs.issuperset(terms.strong[:1])  # "Moved to Oslo"
    return not no_subject and set(terms.strong).intersection(own_terms.strong) <= verbs


def _letters(text: str) -> str:
    """With a space at each end of every word, so that "the who" isn't found in "the whole"."""
    return re.sub(r"\s+", " ", re.sub(r"\w+", r" \g<0> ", folded(text).casefold().strip()))


def _likeness(one: Statement, other: Statement) -> float:
    if one.vector is not None and other.vector is not None:
        return float(one.vector @ other.vector)
    terms, others = set(analyse(one.text).strong), set(analyse(other.text).strong)
    return len(terms & others) / max(1.0, float(np.sqrt(len(terms) * len(others))))


def _tells_a_change(text: str) -> bool:
    strong, weak = analyse(text)
    return "now" in weak or "no longer" in text.lower() or not _terms(_CHANGES).isdisjoint(strong)


@cache
def _terms(words: str) -> frozenset[str]:
    return frozenset(analyse(words).strong)
