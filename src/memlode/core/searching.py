"""Searching a store: the model's work first, outside any transaction, and then one consistent read."""

from datetime import datetime

from memlode.core.model import Embedded
from memlode.core.store import Store
from memlode.model.errors import EmbeddingError, InvalidInput
from memlode.model.identity import Identity
from memlode.model.records import Hit, Memory
from memlode.search import pipeline
from memlode.search.options import Options
from memlode.search.query import read_query
from memlode.storage.selection import Filters

SIMILAR = 0.4


def search(
    store: Store,
    caller: Identity,
    text: str,
    options: Options,
    filters: Filters,
    now: datetime | None = None,
) -> list[Hit]:
    if not isinstance(text, str):
        raise InvalidInput(f"the query must be text, not {type(text).__name__}")
    with store.read(caller.user) as account:
        if not (account.passages and text.strip()):
            return []
    query = read_query(text, (now or account.now).astimezone(store.zone))
    embedded: Embedded | None = None
    if options.mode == "vector" or (options.mode != "keyword" and store.model.enabled):
        try:
            embedded = store.model.embed([query.text], account.model, query=True)
        except EmbeddingError as error:
            if options.mode == "vector":
                raise
            store.model.report(error)
        else:
            if embedded.model != account.model:
                with store.read(caller.user) as account:
                    pass
            store.backlog.before_search(account)
    with store.caches.held(caller.user) as cache, store.read(caller.user) as account:
        usable = embedded and embedded.model == account.model and embedded.vectors.any()
        vector = embedded.vectors[0] if embedded and usable else None
        hits = pipeline.find(account, cache, query, vector, caller.visible_places(), filters, options.limit)
    return [hit for hit in hits if hit.score >= options.min_score]


def similar(store: Store, caller: Identity, memory: Memory, limit: int) -> list[Hit]:
    """Other notes that say something close, of which the memory may be meant to replace one."""
    options = Options(limit=limit + 1, min_score=SIMILAR, boosts=())
    hits = search(store, caller, memory.content, options, {"kind": "note"})
    return [hit for hit in hits if hit.id != memory.id][:limit]
