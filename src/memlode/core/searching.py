"""Searching a store: the model's work first, outside any transaction, and then one consistent read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from memlode.core.companions import companions
from memlode.core.model import Embedded
from memlode.core.store import Store
from memlode.embedding import OnnxEmbedder
from memlode.model.errors import EmbeddingError, InvalidInput, StoreError
from memlode.model.identity import Identity, Place
from memlode.model.records import Hit, Memory
from memlode.search import candidates, pipeline, rerank
from memlode.search.index import Index
from memlode.search.options import Mode, Options
from memlode.search.query import Query, clipped, plain_query, read_query
from memlode.search.speakers import named_speakers
from memlode.storage.account import Account
from memlode.storage.selection import Filters

_ALIKE_IN_MEANING, _ALIKE_IN_WORDS = 0.35, 0.7  # a cosine, and a score
_WORTH_A_THREAD = 10_000  # passages; with so many, matching words takes about as long as the model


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
        query = _read(account, index, places, text, options.mode, (now or account.now).astimezone(store.zone))
        embedding = _start_model(store, account, query, options.mode)
        prepared = candidates.prepare(account, index, query, index.eligible(account, places, filters))
        if embedding and account.model:
            cache.codes(account, index)

    embedded = embedding() if embedding else None
    deeper = replace(options, limit=max(options.limit, rerank.DEPTH)) if options.rerank else options
    with store.caches.held(caller.user) as cache, store.read(caller.user) as account:
        index = cache.index(account)
        if (eligible := index.eligible(account, places, filters)) is not prepared.eligible:
            prepared = candidates.prepare(account, index, query, eligible)  # a write came between
        # All zero means that the model can't read the query.
        usable = embedded and embedded.model == account.model and embedded.vectors.any()
        vector = embedded.vectors[0] if embedded and usable else None
        hits = pipeline.find(account, cache, prepared, vector, deeper)
    if hits and callable(options.rerank):
        hits = rerank.by_function(hits, text, options.rerank)
    elif hits and options.rerank and vector is not None:
        hits = rerank.by_tokens(hits, query.topic, _local_model(store, account))
    return [hit for hit in hits[: options.limit] if hit.score >= options.min_score]


def _read(
    account: Account, index: Index, places: Sequence[Place] | None, text: str, mode: Mode, now: datetime
) -> Query:
    if mode in ("vector", "rrf"):
        return plain_query(text, account.now)
    named = index.heard(account, places, named_speakers(text, index.speakers))
    return read_query(text, now, named, index.speakers)


def _start_model(
    store: Store, account: Account, query: Query, mode: Mode
) -> Callable[[], Embedded | None] | None:
    """A function that finishes embedding the query and a small backlog; None if no meaning is called for.

    The function returns None if the search must go by keywords after all.
    """
    by_meaning = mode == "vector" or (mode != "keyword" and query.topic and store.model.enabled)
    if not by_meaning:
        return None
    embed = partial(store.model.embed, [query.topic], account.model, query=True)
    # Only beside a local model: another might be down, and the backlog would wait for it again and again.
    together = account.pending > 0 and store.model.runs_here(account.model)
    embedding = store.start(embed) if together or account.passages >= _WORTH_A_THREAD else embed

    def finish() -> Embedded | None:
        if together:
            store.backlog.before_search(account)
        try:
            embedded = embedding()
        except (EmbeddingError, StoreError) as error:  # a full disk can't record a new model
            if mode == "vector":
                raise
            store.model.report(error)
            return None
        if embedded.model != account.model:
            with store.read(account.user) as requeued:  # a new model has queued everything again
                pass
            store.backlog.before_search(requeued)
        elif not together:
            store.backlog.before_search(account)
        return embedded

    return finish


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
