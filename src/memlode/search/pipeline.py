"""One search, from an analysed query to its hits."""

from collections.abc import Sequence

import numpy as np

from memlode.model.identity import Place
from memlode.model.records import Hit
from memlode.search.cache import Cache
from memlode.search.codes import Floats
from memlode.search.query import Query
from memlode.storage import lookup
from memlode.storage.account import Account
from memlode.storage.selection import Filters


def find(
    account: Account,
    cache: Cache,
    query: Query,
    vector: Floats | None,
    places: Sequence[Place] | None,
    filters: Filters,
    limit: int,
) -> list[Hit]:
    index = cache.index(account)
    eligible = index.eligible(account, places, filters)
    total = max(1, int(eligible.sum()))
    words, most = np.zeros(len(eligible)), 1e-9
    for rows in index.postings(account, query.terms):
        rows = rows[eligible[rows]]
        idf = np.log(1 + (total - len(rows) + 0.5) / (len(rows) + 0.5))
        words[rows] += idf
        most += idf
    rows = np.flatnonzero(words)
    rows = np.sort(rows[np.argsort(-words[rows])[: 200 + limit]])
    cosine = np.zeros(len(rows))
    if vector is not None:
        codes = cache.codes(account)
        distances = codes.distances(vector, eligible)
        near = np.argsort(distances)[: 200 + limit]
        rows = np.union1d(rows, near[distances[near] < 0xFFFF])
        cosine = codes.vectors(account, rows) @ vector
    score = np.clip(0.4 * words[rows] / most + 0.6 * cosine, 0, 1)
    order = np.argsort(-score, kind="stable")
    order = order[np.sort(np.unique(index.passages["memory"][rows[order]], return_index=True)[1])][:limit]
    found = lookup.passages(account, index.passages["number"][rows[order]].tolist())
    return [
        Hit(memory=m, passage=text, lines=lines, score=float(score[i]), signals={})
        for (m, text, lines), i in zip(found, order, strict=True)
    ]
