"""One search, from an analysed query to its hits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from memlode.embedding import DEFAULT_MODEL
from memlode.model.identity import Place
from memlode.model.records import Hit
from memlode.search import candidates, currency, ranking, scoring, signals, words
from memlode.search.cache import Cache
from memlode.search.candidates import Search
from memlode.search.codes import Floats
from memlode.search.index import Index, Mask, Rows
from memlode.search.options import Options
from memlode.search.query import Query
from memlode.search.signals import Measured
from memlode.storage import lookup
from memlode.storage.account import Account
from memlode.storage.facts import KINDS
from memlode.storage.selection import Filters

_VECTOR_POOL = 300
_NEAR = 100


def find(
    account: Account,
    cache: Cache,
    query: Query,
    vector: Floats | None,
    places: Sequence[Place] | None,
    filters: Filters,
    options: Options,
) -> list[Hit]:
    search = _prepare(account, cache, query, vector, places, filters, options)
    rows = _candidates(search, options)
    if not len(rows):
        return []
    measured = signals.measure(search, rows, *_cosines(account, search, rows))
    parts = _contributions(measured, options)
    totals = np.sum(list(parts.values()), axis=0)
    ranked = np.lexsort((rows, search.index.passages["at"][rows], totals))[::-1]  # of equals, the newer leads
    chosen = _each_memory_once(search.index, rows[ranked], max(options.limit, currency.COMPARED))
    order = ranked[chosen]
    found = lookup.passages(account, search.index.passages["number"][rows[order]].tolist())
    evidence = scoring.evidence(search, measured)
    scores = scoring.falling(scoring.relevance(search, measured, evidence)[ranked], totals[ranked])[
        chosen
    ].tolist()
    explained = zip(_by_hit(parts, order), _by_hit(evidence, order), strict=True)
    hits = [
        Hit(memory=memory, passage=text, lines=lines, score=score, signals=why, evidence=how_good)
        for (memory, text, lines), score, (why, how_good) in zip(found, scores, explained, strict=True)
    ]
    if options.mode in ("hybrid", "keyword"):
        hits[: currency.COMPARED] = _current_first(hits[: currency.COMPARED], query, measured, order)
    return hits[: options.limit]


def _prepare(
    account: Account,
    cache: Cache,
    query: Query,
    vector: Floats | None,
    places: Sequence[Place] | None,
    filters: Filters,
    options: Options,
) -> Search:
    index = cache.index(account)
    eligible = index.eligible(account, places, filters)
    matches = words.match(account, index, query, eligible)
    if query.only_weak and matches.all_occur and options.mode == "hybrid":
        vector = None  # such a query has no meaning to go by, and it is there to the letter
    codes = None if vector is None else cache.codes(account)
    near = None
    # A date or a speaker narrows the search as a filter does, and an index of vectors knows of neither.
    if codes and vector is not None and not (query.periods or query.names):
        near = codes.nearest(account, vector, eligible, max(_NEAR, 3 * options.limit), options.limit)
    return Search(index, query, eligible, matches, codes, vector, _by_speaker(account, index, query), near)


def _by_speaker(account: Account, index: Index, query: Query) -> Mask | None:
    if not query.speakers:
        return None
    passages = index.passages
    said: Mask = np.logical_or.reduce([passages["speaker"] == code for code in query.speakers])
    # A note or document has no voice: it is about whoever it names, or else about the user.
    standalone = passages["kind"] != KINDS["turn"]
    for rows in index.postings(account, query.names):
        said[rows] |= standalone[rows] | (not query.topic)
    return said if query.names else said | standalone


def _candidates(search: Search, options: Options) -> Rows:
    def best(scores: Floats, pool: int) -> Rows:
        return candidates.best(search.index, scores, max(pool, 3 * options.limit), options.limit)

    if options.mode in ("hybrid", "keyword"):
        return candidates.with_neighbours(search, best(candidates.rough_scores(search), candidates.POOL))
    pools = [np.empty(0, np.intp)]
    if search.near is not None:
        pools.append(search.near)
    elif search.codes and search.vector is not None:
        usable = search.eligible & search.codes.embedded
        pools.append(
            best(np.where(usable, -search.codes.differing_share(search.vector), -np.inf), _VECTOR_POOL)
        )
    if options.mode == "rrf":
        totals = search.matches.totals(len(search.eligible))
        pools.append(best(np.where(totals > 0, totals, -np.inf), candidates.POOL))
    return candidates.distinct(*pools)


def _cosines(account: Account, search: Search, rows: Rows) -> tuple[Floats | None, Floats]:
    if not (search.codes and search.vector is not None):
        return None, np.zeros(len(rows), np.float32)
    vectors = search.codes.vectors(account, rows)
    cosine = vectors @ search.vector
    if account.model and account.model.name != DEFAULT_MODEL:
        # Many models give unrelated texts a cosine of 0.5 or more. The weights expect about 0.
        sample = search.codes.sample(account, search.eligible) @ search.vector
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


def _current_first(hits: list[Hit], query: Query, measured: Measured, order: Rows) -> list[Hit]:
    statements = []
    for hit, position in zip(hits, order.tolist(), strict=False):
        terms = frozenset(
            term for term, has in zip(query.terms, measured.terms[position].tolist(), strict=True) if has
        )
        cosine = float(measured.cosine[position])
        vector = measured.vectors[position] if measured.vectors is not None and cosine else None
        statements.append(currency.Statement(hit.memory, hit.passage, terms, cosine, vector))
    reordered = []
    for place, position in enumerate(currency.order(statements, query)):
        hit = hits[position]
        if position != place:
            gain = sum(hits[place].signals.values()) - sum(hit.signals.values())
            hit = replace(hit, score=hits[place].score, signals={**hit.signals, "currency": round(gain, 4)})
        reordered.append(hit)
    return reordered
