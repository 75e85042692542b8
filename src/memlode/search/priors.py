"""The signals that a passage has whatever the query, from its facts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memlode.search.columns import Floats
from memlode.search.ranking import WEIGHTS
from memlode.storage.facts import KINDS

Facts = Callable[[str], NDArray[Any]]  # one column for some passages, by its name


def priors(facts: Facts) -> dict[str, NDArray[Any]]:
    turn = facts("kind") == KINDS["turn"]
    return {
        "particulars": turn * (facts("timed") + facts("particular").astype(np.float32)),
        "opens session": turn / (1 + facts("position").astype(np.float32)),
        "note": ~turn,
    }


def weighted(facts: Facts) -> Floats:
    """What they add to the rank of a passage that matches well."""
    return np.asarray(sum(WEIGHTS[name] * values for name, values in priors(facts).items()), np.float32)
