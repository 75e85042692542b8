"""The few hundred passages worth ranking, picked by a rough score that is cheap enough for all of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from memlode.search import periods, words
from memlode.search.codes import Codes
from memlode.search.columns import NONE, Floats, Mask, Rows
from memlode.search.index import Index
from memlode.search.query import Query
from memlode.search.views import Eligible
from memlode.search.words import Matches
from memlode.storage.account import Account
from memlode.storage.facts import KINDS

POOL = 160
_WITH_NEIGHBOURS = 32
_FEW = 0.2  # of all rows; picking out more takes longer than comparing all

# Near the ranker's own weights. It only has to keep the ranker's first hits in the pool.
_WORDS, _SPEAKER, _DATE, _PRIOR = 3.3, 2.5, 3.0, 0.75
_SIGNS = 32.0  # for all of a vector's signs differing


class Meaning(NamedTuple):
    vector: Floats  # the query's
    codes: Codes
    near: Rows | None  # the nearest rows, where the database has an index for that


@dataclass(frozen=True, slots=True)
class Search:
    """A query, and what is known of every row before any is singled out."""

    index: Index
    query: Query
    eligible: Eligible
    matches: Matches
    by_speaker: Mask | None  # said by or about someone that the query asks for
    rough: Floats  # the rough score, but for meaning; minus infinity for a row that isn't eligible
    connected: Mask  # to the query, by a word, a time or a speaker
    meaning: Meaning | None = None


def prepare(account: Account, index: Index, query: Query, eligible: Eligible) -> Search:
    """All that needs no vector, so that it can be done while the model works."""
    passages = index.passages
    matches = words.match(account, index, query, eligible)
    by_speaker = _by_speaker(account, index, query)
    connected = matches.totals > 0
    rough = matches.totals * _WORDS + passages["prior"] * _PRIOR
    if query.periods:
        fit = periods.fit(passages["at"], query.periods)
        rough += _DATE * fit
        connected |= fit > 0
    if by_speaker is not None:
        rough += by_speaker * np.float32(_SPEAKER)
        if query.names and not (query.topic or query.periods):
            connected |= by_speaker
    if eligible.count < passages.size:
        rough = np.where(eligible.mask, rough, -np.inf)
    return Search(index, query, eligible, matches, by_speaker, rough, connected)


def rough_scores(search: Search) -> Floats:
    """Minus infinity for a row that isn't eligible, or that nothing connects to the query."""
    if not (meaning := search.meaning):
        return np.where(search.connected, search.rough, -np.inf)
    scores = meaning.codes.differing_share(meaning.vector, _worth_comparing(search, meaning))
    scores *= -_SIGNS
    scores += search.rough
    unembedded = meaning.codes.unembedded
    scores[unembedded[~search.connected[unembedded]]] = -np.inf
    return scores


def _worth_comparing(search: Search, meaning: Meaning) -> Rows | None:
    """None for all rows."""
    if meaning.near is not None:
        return np.append(meaning.near, np.flatnonzero(search.connected))
    few = search.eligible.count < _FEW * search.index.passages.size
    return np.flatnonzero(search.eligible.mask) if few else None


def _by_speaker(account: Account, index: Index, query: Query) -> Mask | None:
    if not query.speakers:
        return None
    standalone = index.passages["kind"] != KINDS["turn"]
    said: Mask = np.logical_or.reduce([index.passages["speaker"] == code for code in query.speakers])
    # A note or document has no voice: it is about whoever it names, or else about the user.
    for rows in index.postings(account, query.names):
        said[rows] |= standalone[rows]
    return said if query.names else said | standalone


def best(index: Index, scores: Floats, pool: int, limit: int) -> Rows:
    """The best rows, best first, from at least `limit` memories if there are so many. It spoils `scores`."""
    memories = index.passages["memory"]
    rows = chosen = top(scores, pool)
    # The chunks of one long document could fill the pool and leave the list short.
    while len(rows) == pool and len(set(memories[chosen].tolist())) < limit:
        scores[np.isin(memories, memories[rows])] = -np.inf
        rows = top(scores, pool)
        chosen = np.concatenate([chosen, rows[np.sort(np.unique(memories[rows], return_index=True)[1])]])
    return chosen


def with_neighbours(search: Search, rows: Rows) -> Rows:
    """The rows, ascending, and the turns around the first few."""
    around = neighbourhood(search.index, rows[:_WITH_NEIGHBOURS]).ravel()
    around = around[around != NONE]
    return distinct(rows, around[search.eligible.mask[around]])


def distinct(*rows: Rows) -> Rows:
    # Not np.unique, whose first call imports numpy.ma: 20 ms of a hook's life.
    ordered = np.sort(np.concatenate([[NONE], *rows]))
    return ordered[1:][ordered[1:] > ordered[:-1]]


def neighbourhood(index: Index, rows: Rows) -> Rows:
    """Five lines of rows: two turns before each, one before, itself, one after and two after."""
    before, after = index.passages["before"], index.passages["after"]
    previous, following = before[rows], after[rows]
    earlier = np.where(previous == NONE, NONE, before[previous])
    later = np.where(following == NONE, NONE, after[following])
    return np.array([earlier, previous, rows, following, later], np.intp)


def top(scores: Floats, count: int) -> Rows:
    """The rows with the highest finite scores, best first. Of equals, the later row wins."""
    stride = max(1, len(scores) // (32 * count))
    sample = scores[::stride]
    # A bar from a sample is far quicker than partitioning everything. It is lowered if too few clear it.
    for rank in (2 * count // stride + 8, count):
        bar = np.partition(sample, -rank)[-rank] if rank < len(sample) else -np.inf
        rows = np.flatnonzero(scores >= max(bar, np.finfo(np.float32).min))
        if len(rows) >= count or bar == -np.inf:
            break
    return rows[np.argsort(scores[rows], kind="stable")[: -count - 1 : -1]]
