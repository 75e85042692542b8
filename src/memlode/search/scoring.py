"""The absolute score. A rank only says which hit is best; this says whether any of them is good."""

import math
from collections.abc import Mapping

import numpy as np

from memlode.search import periods
from memlode.search.candidates import Search
from memlode.search.columns import Floats, Mask, Rows
from memlode.search.signals import Measured

# The weights of two logistic curves, which bench/silence.py fits. The second is for when there is no cosine.
WITH_MEANING = {
    "cosine": 12.9,
    "coverage": 4.1,
    "several terms": 2.0,
    "named": 3.4,
    "personal": 1.0,
    "crowd": -0.9,
    "constant": -1.7,
}
WORDS_ALONE = {
    "coverage": 7.5,
    "several terms": 4.9,
    "named": 5.8,
    "personal": 1.0,
    "crowd": -1.1,
    "constant": -0.3,
}

_WEAK = 0.1  # the most that a match on stop words alone can score
_ASKED_FOR = 0.8  # for what was said at the time, or by the speaker, that a query with no subject names


def evidence(search: Search, measured: Measured) -> dict[str, Floats]:
    each = np.ones(len(measured.rows), np.float32)
    coverage = measured.terms @ search.matches.shares
    return {
        "cosine": measured.cosine,
        "coverage": coverage,
        # One word in common is often chance, so it counts only through its coverage.
        "several terms": np.log(np.maximum(1, coverage * len(search.query.terms))),
        "named": each * _about_the_named(search, measured.rows, coverage),
        "personal": each * search.query.personal,
        # The more passages there are, the better the best of them matches by chance.
        "crowd": each * math.log(min(max(search.eligible.count, 16), 1_000)),
    }


def relevance(search: Search, measured: Measured, found: Mapping[str, Floats]) -> Floats:
    """From 0 to 1 for each candidate, whatever the others are."""
    query = search.query
    if not query.topic:
        asked_for = (
            measured.signals["date"] >= periods.INSIDE if query.periods else measured.signals["speaker"] > 0
        )
        return np.where(asked_for, np.float32(_ASKED_FOR), np.float32(_WEAK))
    chances = np.where(measured.cosine != 0, _logistic(WITH_MEANING, found), _logistic(WORDS_ALONE, found))
    return np.minimum(chances, _WEAK) if query.only_weak and not search.meaning else chances


def falling(relevances: Floats, totals: Floats) -> Floats:
    """Scores for a ranked list. A hit is worth as much as any that it outranks, and a little more."""
    floor = np.maximum.accumulate(relevances[::-1])[::-1]
    scores: Floats = floor * (0.9 + 0.1 * np.exp((totals - totals[0]) / 4))
    return scores


def _about_the_named(search: Search, rows: Rows, coverage: Floats) -> Mask | bool:
    return (
        bool(search.query.names)
        and search.by_speaker is not None
        and search.by_speaker[rows] | (coverage > 0)
    )


def _logistic(weights: Mapping[str, float], found: Mapping[str, Floats]) -> Floats:
    odds: Floats = np.exp(sum(weight * found.get(name, 1) for name, weight in weights.items()))
    return odds / (1 + odds)
