"""Searching a store: the model's work first, outside any transaction, and then one consistent read."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from weakref import WeakKeyDictionary

from memlode.core.model import Embedded
from memlode.core.store import Store
from memlode.embedding import OnnxEmbedder
from memlode.model.errors import EmbeddingError, InvalidInput
from memlode.model.identity import Identity
from memlode.model.records import Hit, Memory
from memlode.search import pipeline, rerank
from memlode.search.options import Options
from memlode.search.query import clipped, named_speakers, plain_query, read_query
from memlode.storage.account import Account
from memlode.storage.selection import Filters

SIMILAR = 0.5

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
        speakers = dict(index.speakers)
        named = index.heard(account, places, named_speakers(text, speakers))
    if options.mode in ("vector", "rrf"):
        query = plain_query(text, account.now)
    else:
        query = read_query(text, (now or account.now).astimezone(store.zone), named, speakers)
    embedded = _embed(store, account, query.topic, options)
    deeper = replace(options, limit=max(options.limit, rerank.DEPTH)) if options.rerank else options
    with store.caches.held(caller.user) as cache, store.read(caller.user) as account:
        # All zero means that the model can't read the query.
        usable = embedded and embedded.model == account.model and embedded.vectors.any()
        vector = embedded.vectors[0] if embedded and usable else None
        hits = pipeline.find(account, cache, query, vector, places, filters, deeper)
    if hits and callable(options.rerank):
        hits = rerank.by_function(hits, text, options.rerank)
    elif hits and options.rerank and vector is not None:
        hits = rerank.by_tokens(hits, query.topic, _local_model(store, account))
    return [hit for hit in hits[: options.limit] if hit.score >= options.min_score]


def _embed(store: Store, account: Account, text: str, options: Options) -> Embedded | None:
    """The query's vector, with a small backlog embedded too; None if the search must go by keywords."""
    if options.mode != "vector" and not (text and store.model.enabled and options.mode != "keyword"):
        return None
    try:
        embedded = store.model.embed([text], account.model, query=True)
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


def similar(store: Store, caller: Identity, memory: Memory, limit: int) -> list[Hit]:
    """Other notes that say something close, of which the memory may be meant to replace one."""
    options = Options(limit=limit + 1, min_score=SIMILAR, boosts=())
    hits = _search_here(store, caller, clipped(memory.content), options, {"kind": "note"}, None)
    return [hit for hit in hits if hit.id != memory.id][:limit]
