"""From signals to an order: a weighted sum, with weights that bench/fit.py fits."""

from collections.abc import Collection, Mapping

import numpy as np

from memlode.search.columns import Floats
from memlode.search.options import Boost

WEIGHTS = {
    "words": 2.96,
    "nearby words": 2.82,
    "meaning": 2.44,
    "session": 11.92,
    "date": 3.82,
    "speaker": 3.05,
    "says when": 1.39,
    "particulars": 0.65,
    "opens session": 1.51,
    "note": 2.58,
}
# Chosen, not fitted. Together they are worth less than one matching word.
BOOST_WEIGHTS: dict[Boost, float] = {"importance": 0.2, "tier": 0.1, "freshness": 0.1}

RRF_K = 60


def contributions(signals: Mapping[str, Floats], boosts: Collection[Boost]) -> dict[str, Floats]:
    weights = WEIGHTS | {boost: BOOST_WEIGHTS[boost] for boost in boosts}
    return {name: weight * signals[name] for name, weight in weights.items()}


def reciprocal_ranks(values: Floats) -> Floats:
    """1 / (60 + rank) for each value above zero."""
    ranks = np.empty(len(values), np.float32)
    ranks[np.argsort(-values, kind="stable")] = np.arange(1, len(values) + 1)
    return np.where(values > 0, 1 / (RRF_K + ranks), 0)
