"""The signals of each candidate: what the ranker weighs. docs/search.md explains each one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memlode.search import periods
from memlode.search.candidates import Search, neighbourhood
from memlode.search.columns import Floats, Mask, Rows
from memlode.search.priors import priors
from memlode.search.words import brevity
from memlode.storage.encoding import micros

# How much a term counts when it is two turns back, one back, here, one on and two on. Two back is
# usually the same speaker on the same subject. In a question that this turn answers, it counts in full.
_NEARBY = np.array([0.7, 0.5, 1, 0.5, 0.5], np.float32)
_VAGUENESS = 0.4
_FRESH_DAYS = 30


@dataclass(frozen=True, slots=True)
class Measured:
    """Candidates, and the absolute evidence for each that `score` is calibrated from."""

    rows: Rows
    vectors: Floats | None
    cosine: Floats  # to the query; 0 where there is no vector
    terms: Mask  # which of the matched terms each has
    signals: dict[str, Floats]


def measure(search: Search, rows: Rows, vectors: Floats | None, cosine: Floats) -> Measured:
    passages = search.index.passages
    terms, words, nearby = _words(search, rows)

    # The root, because the step from unrelated to related matters more than from close to closer.
    # A word or two on their own, like "another one", are a little like everything.
    meaning = np.sqrt(
        np.maximum(cosine - _VAGUENESS / (1 + passages["length"][rows].astype(np.float32)) ** 2, 0)
    )
    if vectors is not None:
        unembedded = ~vectors.any(axis=1)
        meaning[unembedded] = np.minimum(0.7, 0.7 * words[unembedded])  # what such a match usually has
    sessions = passages["first"][rows]
    session = np.searchsorted(np.sort(sessions), sessions)

    signals = {
        "words": words,
        "nearby words": nearby - words,
        "meaning": meaning,
        "session": _best_of(session, meaning),
        "date": periods.fit(passages["at"][rows], search.query.periods),
    }
    # What follows says nothing of the query's subject, so it counts only as far as the subject matches.
    match = nearby + 3 * meaning
    bearing = np.minimum(1, 1.5 * match / match.max()) if match.max() > 0 else np.ones_like(match)
    signals["speaker"] = (search.by_speaker is not None and search.by_speaker[rows]) * bearing
    signals |= {name: prior * bearing for name, prior in _priors(search, rows, signals["date"]).items()}
    return Measured(rows, vectors, cosine, terms, signals)


def _words(search: Search, rows: Rows) -> tuple[Mask, Floats, Floats]:
    """Each row's terms and their score, and the score of each term's best match in the row or near it."""
    around = neighbourhood(search.index, rows)
    having = search.matches.having(around)
    worth = brevity(search.index, search.eligible, around) * _NEARBY[:, None]
    worth[1] /= np.where(search.index.passages["asks"][around[1]], _NEARBY[1], 1)
    weights = search.matches.weights
    return having[2], having[2] @ weights * worth[2], (having * worth[:, :, None]).max(axis=0) @ weights


def _priors(search: Search, rows: Rows, date: Floats) -> dict[str, NDArray[np.number | np.bool_]]:
    passages, query = search.index.passages, search.query
    # In whole days, so that a store gives the same prompt block all day.
    age = np.maximum(0, micros(query.now) // periods.DAY - passages["at"][rows] // periods.DAY)
    return {
        **priors(lambda name: passages[name][rows]),
        "says when": passages["timed"][rows] * np.maximum(date, query.asks_when),
        "importance": passages["importance"][rows] / np.float32(50) - 1,
        "tier": passages["tier"][rows],
        "freshness": np.exp(age / np.float32(-_FRESH_DAYS), dtype=np.float32),
    }


def _best_of(groups: NDArray[np.intp], values: Floats) -> Floats:
    """For each value, the largest in its group."""
    best = np.zeros(len(values), np.float32)
    np.maximum.at(best, groups, values)
    return best[groups]
