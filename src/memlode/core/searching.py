"""Searching a store: the model's work first, outside any transaction, and then one consistent read."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from memlode.core.model import Embedded
from memlode.core.store import Store
from memlode.embedding import OnnxEmbedder
from memlode.model.errors import EmbeddingError, InvalidInput
from memlode.model.identity import Identity
from memlode.model.records import Hit, Memory
from memlode.search import candidates, pipeline, rerank
from memlode.search.options import Mode, Options
from memlode.search.query import clipped, plain_query, read_query
from memlode.search.speakers import named_speakers
from memlode.storage.account import Account
from memlode.storage.selection import Filters

_ALIKE_IN_MEANING, _ALIKE_IN_WORDS = 0.35, 0.7  # a cosine, and a score
_WORTH_A_THREAD = 10_000  # passages; with so many, matching words takes about as long as the model

# Sync, a layer above, hears of a store's searches as they begin, and may return a function that adds hits.
Companion = Callable[
    [Store, Identity, str, Options, Filters, datetime | None], Callable[[list[Hit]], list[Hit]] | None
]
companions: WeakKeyDictionary[Store, Companion] = WeakKeyDictionary()


def search(
    store: Store, caller: Identity, text: str, options: Options, filters: Filters, now: datetime | None = None
) -> list[Hit]:
    if not isinstance(text, str):
        raise InvalidInput(f"the query must be text, not {type(text).__name__}")
    text, companion = clipped(text), companions.get(store)
    widen = companion(store, caller, text, options, filters, now) if companion and text.strip() else None
    hits = _search_here(store, caller, text, options, filters, now)
    return widen(hits) if widen else hits


def _search_here(
    store: Store, caller: Identity, text: str, options: Options, filters: Filters, now: datetime | None
) -> list[Hit]:
    places = caller.visible_places()
    with store.caches.held(caller.user) as cache, store.read(caller.user) as account:
        if not (account.passages and text.strip()):
            return []
        index = cache.index(account)
        if options.mode in ("vector", "rrf"):
            query = plain_query(text, account.now)
        else:
            named = index.heard(account, places, named_speakers(text, index.speakers))
            query = read_query(text, (now or account.now).astimezone(store.zone), named, index.speakers)
        by_meaning = options.mode == "vector" or (
            options.mode != "keyword" and query.topic and store.model.enabled
        )
        embed = partial(store.model.embed, [query.topic], account.model, query=True)
        aside = by_meaning and index.passages.size >= _WORTH_A_THREAD
        embedding = store.start(embed) if aside else embed
        prepared = candidates.prepare(account, index, query, index.eligible(account, places, filters))
        if by_meaning and account.model:
            cache.codes(account)

    if aside and account.pending and store.model.settled(account.model):
        store.backlog.before_search(account)  # beside the query, and not after it
    embedded = _with_backlog(store, account, embedding, options) if by_meaning else None
    deeper = replace(options, limit=max(options.limit, rerank.DEPTH)) if options.rerank else options
    with store.caches.held(caller.user) as cache, store.read(caller.user) as account:
        index = cache.index(account)
        eligible = index.eligible(account, places, filters)
        if index is not prepared.index or not np.array_equal(
            eligible, prepared.eligible
        ):  # a write came between
            prepared = candidates.prepare(account, index, query, eligible)
        # All zero means that the model can't read the query.
        usable = embedded and embedded.model == account.model and embedded.vectors.any()
        vector = embedded.vectors[0] if embedded and usable else None
        hits = pipeline.find(account, cache, prepared, vector, deeper)
    if hits and callable(options.rerank):
        hits = rerank.by_function(hits, text, options.rerank)
    elif hits and options.rerank and vector is not None:
        hits = rerank.by_tokens(hits, query.topic, _local_model(store, account))
    return [hit for hit in hits[: options.limit] if hit.score >= options.min_score]


def _with_backlog(
    store: Store, account: Account, embedding: Callable[[], Embedded], options: Options
) -> Embedded | None:
    """The query's vector, with a small backlog embedded too; None if the search must go by keywords."""
    try:
        embedded = embedding()
    except EmbeddingError as error:
        if options.mode == "vector":
            raise
        store.model.report(error)
        return None
    if embedded.model != account.model:
        with store.read(account.user) as account:  # a new model has queued everything again
            pass
    store.backlog.before_search(account)
    return embedded


def _local_model(store: Store, account: Account) -> OnnxEmbedder:
    embedder = store.model.embedder(account.model)
    if not isinstance(embedder, OnnxEmbedder):
        raise InvalidInput(
            f"rerank=True needs a local ONNX model, not {embedder.name}; pass a function instead"
        )
    return embedder


def similar(store: Store, caller: Identity, memory: Memory, limit: int, mode: Mode = "hybrid") -> list[Hit]:
    """Other notes that say something close, of which the memory may be meant to replace one."""
    options = Options(limit=limit + 1, mode=mode, boosts=())
    hits = _search_here(store, caller, clipped(memory.content), options, {"kind": "note"}, None)
    return [hit for hit in hits if hit.id != memory.id and _alike(hit)][:limit]


def _alike(hit: Hit) -> bool:
    cosine = hit.evidence.get("cosine")
    return hit.score >= _ALIKE_IN_WORDS if cosine is None else cosine >= _ALIKE_IN_MEANING
