"""Vectors that travel with records, so that a text is embedded once. Each is named by its text's hash."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import Any

import numpy as np

from memlode.core.store import Store
from memlode.features.sync.records import typed
from memlode.model.errors import EmbeddingError, InvalidInput
from memlode.storage import lineage, vectors
from memlode.storage.account import Account
from memlode.storage.encoding import Stored, digest


def model_of(store: Store, account: Account) -> str | None:
    """The model whose vectors this store can use."""
    if account.model:
        return account.model.name
    return store.model.embedder(None).name if store.model.enabled else None


def pack(account: Account, memories: Iterable[Stored], model: str | None) -> dict[str, Any]:
    if not account.model or account.model.name != model:
        return {}
    contents = {number: memory.content for number, memory in memories}
    texts = {
        number: contents[memory] if text is None else text
        for number, memory, text in lineage.passage_texts(account, list(contents))
    }
    numbers, rows = vectors.fetch(account, list(texts))
    named = zip(map(texts.__getitem__, numbers.tolist()), rows, strict=True)
    return {
        "model": model,
        "by_text": {str(digest(t)): b64encode(row.tobytes()).decode() for t, row in named},
    }


def prepare(store: Store, user: str, parcel: dict[str, Any]) -> None:
    """Have a new store record its model: from the model itself, never on the other end's word."""
    if not parcel.get("by_text"):
        return
    with store.read(user) as account:
        unrecorded = not account.model and model_of(store, account) == parcel.get("model")
    try:
        if unrecorded:
            store.model.embed(["A first text shows the size of the model's vectors."], None)
    except EmbeddingError as error:
        store.model.report(error)


def unpack(account: Account, parcel: dict[str, Any], *, after: int) -> None:
    """Give vectors to the passages written after this change. The rest stay in the model's queue."""
    by_text = typed(parcel, "by_text", dict)
    if not (by_text and account.model and account.model.name == parcel.get("model")):
        return
    found = {
        number: vector
        for number, text in vectors.waiting(account, after, account.change - after).items()
        if len(vector := _decoded(by_text.get(str(digest(text)), ""))) == account.model.dimensions
    }
    if found:
        vectors.fill(
            account, list(found), np.frombuffer(b"".join(found.values()), np.int8).reshape(len(found), -1)
        )


def _decoded(text: Any) -> bytes:
    try:
        return b64decode(text, validate=True)
    except (ValueError, TypeError):
        raise InvalidInput("a vector must be base64") from None
