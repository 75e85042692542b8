"""One search, from an analysed query to its hits."""

from dataclasses import replace
from itertools import compress

import numpy as np

from memlode.embedding import DEFAULT_MODEL
from memlode.model.records import Hit
from memlode.search import candidates, currency, ranking, scoring, signals
from memlode.search.cache import Cache
from memlode.search.candidates import Meaning, Search
from memlode.search.columns import Floats, Rows
from memlode.search.index import Index
from memlode.search.options import Options
from memlode.search.signals import Measured
from memlode.storage import lookup
from memlode.storage.account import Account

_VECTOR_POOL = 300
_ROWS_TO_A_CANDIDATE = 400  # in a larger store, more rows have nearly the same signs
_NEAR = 100


def find(
    account: Account, cache: Cache, search: Search, vector: Floats | None, options: Options
) -> list[Hit]:
    search = replace(search, meaning=_meaning(account, cache, search, vector, options))
    rows = _candidates(search, options)
    if not len(rows):
        return []
    measured = signals.measure(search, rows, *_cosines(account, search, rows))
    parts, evidence = _contributions(measured, options), scoring.evidence(search, measured)
    totals = np.sum(list(parts.values()), axis=0)
    ranked = np.lexsort((rows, search.index.passages["at"][rows], totals))[::-1]  # of equals, the newer leads
    scores = scoring.falling(scoring.relevance(search, measured, evidence)[ranked], totals[ranked])
    chosen = _each_memory_once(search.index, rows[ranked], max(options.limit, currency.COMPARED))
    order = ranked[chosen]
    found = lookup.passages(account, search.index.passages["number"][rows[order]].tolist())
    explained = zip(scores[chosen].tolist(), _by_hit(parts, order), _by_hit(evidence, order), strict=True)
    hits = [
        Hit(memory=memory, passage=text, lines=lines, score=score, signals=why, evidence=how_good)
        for (memory, text, lines), (score, why, how_good) in zip(found, explained, strict=True)
    ]
    if options.mode in ("hybrid", "keyword"):
        hits[: currency.COMPARED] = _current_first(hits[: currency.COMPARED], search, measured, order)
    return hits[: options.limit]


def _meaning(
    account: Account, cache: Cache, search: Search, vector: Floats | None, options: Options
) -> Meaning | None:
    query = search.query
    all_occur = len(search.matches.terms) == len(query.terms)
    # Stop words have no meaning to go by, so if they are all there, they are taken to the letter.
    if vector is None or (query.only_weak and all_occur and options.mode == "hybrid"):
        return None
    codes, near = cache.codes(account, search.index), None
    # A date or a speaker narrows the search as a filter does, and an index of vectors knows of neither.
    if not (query.periods or query.names):
        near = codes.nearest(account, vector, search.eligible, max(_NEAR, 3 * options.limit), options.limit)
    return Meaning(vector, codes, near)


def _candidates(search: Search, options: Options) -> Rows:
    def best(scores: Floats, pool: int) -> Rows:
        return candidates.best(search.index, scores, max(pool, 3 * options.limit), options.limit)

    if options.mode in ("hybrid", "keyword"):
        return candidates.with_neighbours(search, best(candidates.rough_scores(search), candidates.POOL))
    pools = [np.empty(0, np.intp)]
    if (meaning := search.meaning) and meaning.near is not None:
        pools.append(meaning.near)
    elif meaning:
        pool = max(_VECTOR_POOL, search.index.passages.size // _ROWS_TO_A_CANDIDATE)
        usable = search.eligible.mask & meaning.codes.embedded
        pools.append(best(np.where(usable, -meaning.codes.differing_share(meaning.vector), -np.inf), pool))
    if options.mode == "rrf":
        totals = search.matches.totals
        pools.append(best(np.where(totals > 0, totals, -np.inf), candidates.POOL))
    return candidates.distinct(*pools)


def _cosines(account: Account, search: Search, rows: Rows) -> tuple[Floats | None, Floats]:
    if not (meaning := search.meaning):
        return None, np.zeros(len(rows), np.float32)
    vectors = meaning.codes.vectors(account, rows)
    cosine = vectors @ meaning.vector
    if account.model and account.model.name != DEFAULT_MODEL:
        # Many models give unrelated texts a cosine of 0.5 or more. The weights expect about 0.
        sample = meaning.codes.sample(account, search.eligible) @ meaning.vector
        floor = float(np.clip(np.quantile(sample, 0.1), 0, 0.9)) if len(sample) > 1 else 0.0
        cosine = np.where(cosine != 0, (cosine - floor) / (1 - floor) + 1e-6, 0)
    return vectors, cosine


def _contributions(measured: Measured, options: Options) -> dict[str, Floats]:
    if options.mode == "vector":
        return {"meaning": measured.cosine}
    if options.mode == "rrf":
        ranked = {
            "words": measured.signals["words"],
            "meaning": (measured.cosine + 1) * (measured.cosine != 0),
        }
        return {name: ranking.reciprocal_ranks(values) for name, values in ranked.items()}
    return ranking.contributions(measured.signals, options.boosts)


def _each_memory_once(index: Index, rows: Rows, count: int) -> list[int]:
    """The positions in `rows` at which each of the first memories first appears."""
    first: dict[int, int] = {}
    for position, memory in enumerate(index.passages["memory"][rows].tolist()):
        first.setdefault(memory, position)
        if len(first) == count:
            break
    return list(first.values())


def _by_hit(columns: dict[str, Floats], order: Rows) -> list[dict[str, float]]:
    """Each hit's own values, without the zeros."""
    table = np.array(list(columns.values()))[:, order].T.astype(float).round(4).tolist()
    return [{name: value for name, value in zip(columns, row, strict=True) if value} for row in table]


def _current_first(hits: list[Hit], search: Search, measured: Measured, order: Rows) -> list[Hit]:
    statements = []
    for hit, position in zip(hits, order.tolist(), strict=False):
        terms = frozenset(compress(search.matches.terms, measured.terms[position].tolist()))
        cosine = float(measured.cosine[position])
        vector = measured.vectors[position] if measured.vectors is not None and cosine else None
        statements.append(currency.Statement(hit.memory, hit.passage, terms, cosine, vector))
    reordered = []
    for place, position in enumerate(currency.order(statements, search.query)):
        hit = hits[position]
        if position != place:
            gain = sum(hits[place].signals.values()) - sum(hit.signals.values())
            hit = replace(hit, score=hits[place].score, signals={**hit.signals, "currency": round(gain, 4)})
        reordered.append(hit)
    return reordered
