"""Which embedder this process uses, so that a store's vectors always come from one model."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from memlode.model.errors import EmbeddingError, MemlodeError
from memlode.storage import vectors
from memlode.storage.account import Model
from memlode.storage.database import Database

if TYPE_CHECKING:
    from memlode.embedding import Embedder, Vectors

log = logging.getLogger("memlode")


class Embedded(NamedTuple):
    model: Model
    vectors: Vectors


class ModelChoice:
    """A process that names an embedder moves the store to it, once. After that, like one that names
    none, it follows the store, so two processes can't keep undoing each other's work."""

    def __init__(self, database: Database, named: Embedder | None, *, enabled: bool) -> None:
        self.enabled = enabled
        self.error: str | None = None  # the latest failure, until something succeeds
        self._database = database
        self._named = named
        self._followed: Embedder | None = None
        self._leading = named is not None

    def would_switch(self, recorded: Model | None) -> bool:
        return bool(self._leading and self._named and recorded and recorded.name != self._named.name)

    def runs_here(self, recorded: Model | None) -> bool:
        """Whether the store's model is one that this process runs itself, and has not failed."""
        from memlode.embedding import OnnxEmbedder

        if not recorded or self.error or self.would_switch(recorded):
            return False
        try:
            return isinstance(self.embedder(recorded), OnnxEmbedder)
        except EmbeddingError:  # which embedding will raise again
            return False

    def embedder(self, recorded: Model | None) -> Embedder:
        from memlode import embedding

        if not self.enabled:
            raise EmbeddingError("the store was opened with no embedder")
        if self._named and (self._leading or not recorded or recorded.name == self._named.name):
            return self._named
        name = recorded.name if recorded else embedding.DEFAULT_MODEL
        if (followed := self._followed) and (not recorded or followed.name == name):
            return followed
        if not (followed := embedding.from_record(name)):
            raise EmbeddingError(
                f"the store's vectors come from {name}; "
                "open it with that embedder, or name another to re-embed"
            )
        self._followed = followed
        return followed

    def embed(self, texts: Sequence[str], recorded: Model | None, *, query: bool = False) -> Embedded:
        leading = self._leading  # as it is now: another thread may finish the move meanwhile
        embedder = self.embedder(recorded)
        found = embedder.embed(texts, query=query)
        model = Model(embedder.name, found.shape[1])
        # Only now that the model has worked: a mistyped name must not cost the store its vectors.
        if model != recorded:
            self._record(model, recorded, leading=leading)
        self._leading, self.error = False, None
        return Embedded(model, found)

    def report(self, error: MemlodeError) -> None:
        """Tell the user of a failure that the caller carries on from."""
        if str(error) != self.error:
            log.warning("%s. Nothing is lost: search goes by keywords until vectors follow.", error)
        self.error = str(error)

    def _record(self, model: Model, recorded: Model | None, *, leading: bool) -> None:
        if recorded and not leading:
            raise EmbeddingError(
                f"{model.name} gave {model.dimensions} dimensions, not {recorded.dimensions}"
            )
        if recorded:
            log.warning(
                "The model changed from %s to %s: embedding the store again.", recorded.name, model.name
            )
        with self._database.write() as sql:
            vectors.record_model(sql, model, replace=leading)
