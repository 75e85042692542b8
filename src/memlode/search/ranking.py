"""From signals to an order, and from absolute evidence to a score. bench/fit.py fits the numbers."""

from collections.abc import Collection, Mapping

import numpy as np

from memlode.search.codes import Floats
from memlode.search.options import Boost

WEIGHTS = {
    "words": 2.2,
    "nearby words": 2.2,
    "meaning": 6.0,
    "question answered": 3.0,
    "session words": 1.1,
    "session meaning": 7.0,
    "date": 3.1,
    "speaker": 2.5,
    "says when": 1.2,
    "particulars": 0.7,
    "about oneself": 0.4,
    "opens session": 1.4,
    "note": 1.5,
}
# Chosen, not fitted. Together they are worth less than one matching word.
BOOST_WEIGHTS: dict[Boost, float] = {"importance": 0.2, "tier": 0.1, "freshness": 0.1}

# A logistic curve's weights for the cosine, the share of the query's terms, and 1.
CALIBRATION = {"with vectors": (9.0, 3.0, -4.5), "words alone": (0.0, 5.0, -2.5)}
RRF_K = 60


def contributions(signals: Mapping[str, Floats], boosts: Collection[Boost]) -> dict[str, Floats]:
    weights = WEIGHTS | {boost: BOOST_WEIGHTS[boost] for boost in boosts}
    return {name: weight * signals[name] for name, weight in weights.items()}


def reciprocal_ranks(values: Floats) -> Floats:
    """1 / (60 + rank) for each value above zero."""
    ranks = np.empty(len(values), np.float32)
    ranks[np.argsort(-values, kind="stable")] = np.arange(1, len(values) + 1)
    return np.where(values > 0, 1 / (RRF_K + ranks), 0)


def relevance(cosine: Floats, share: Floats) -> Floats:
    """From 0 to 1, whatever else is in the list."""
    with_vectors, words_alone = (
        1 / (1 + np.exp(-(a * cosine + b * share + c))) for a, b, c in CALIBRATION.values()
    )
    return np.where(cosine != 0, with_vectors, words_alone)


def falling(relevances: Floats, totals: Floats) -> Floats:
    """Scores for a ranked list. A hit is worth as much as any that it outranks, and a little more."""
    floor: Floats = np.maximum.accumulate(relevances[::-1])[::-1]
    return floor * (0.9 + 0.1 * np.exp((totals - totals[0]) / 4))
