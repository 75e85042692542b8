"""Loading a local model in the background, so that no tool is held up by a download."""

from memlode.client import Memlode
from memlode.embedding import OnnxEmbedder
from memlode.model.errors import EmbeddingError


def model_loaded(mem: Memlode, *, wait: float = 0.0) -> bool | None:
    """Whether the store's model is ready within `wait` seconds, or None if it doesn't run in this process."""
    with mem.store.read(mem.identity.user) as account:
        recorded = account.model
    try:
        embedder = mem.store.model.embedder(recorded)
    except EmbeddingError:
        return None  # a search reports it
    return embedder.ready(wait, report=mem.store.model.report) if isinstance(embedder, OnnxEmbedder) else None
