"""Loading a local model in the background, so that no tool is held up by a download."""

import threading
from weakref import WeakKeyDictionary, WeakSet

from memlode.client import Memlode
from memlode.core.model import ModelChoice
from memlode.embedding import OnnxEmbedder
from memlode.model.errors import EmbeddingError

_loaded: WeakSet[OnnxEmbedder] = WeakSet()
_loading: WeakKeyDictionary[OnnxEmbedder, threading.Thread] = WeakKeyDictionary()


def local_model(mem: Memlode) -> OnnxEmbedder | None:
    """The store's model, if it is one that runs in this process."""
    with mem.store.read(mem.identity.user) as account:
        recorded = account.model
    try:
        embedder = mem.store.model.embedder(recorded)
    except EmbeddingError:
        return None  # a search reports it
    return embedder if isinstance(embedder, OnnxEmbedder) else None


def model_loaded(mem: Memlode, *, wait: float = 0.0) -> bool:
    """Whether a local model is ready within `wait` seconds. If it isn't, it goes on loading."""
    if not (embedder := local_model(mem)):
        return False
    if embedder not in _loaded:
        thread = _loading.get(embedder)
        if not (thread and thread.is_alive()):
            # No daemon: one that is inside the model's native code aborts the interpreter's exit.
            thread = threading.Thread(target=_load, args=(embedder, mem.store.model), daemon=False)
            thread.start()
            _loading[embedder] = thread
        thread.join(wait)
    return embedder in _loaded


def _load(embedder: OnnxEmbedder, choice: ModelChoice) -> None:
    try:
        embedder.embed(["Ready?"], query=True)
        _loaded.add(embedder)
    except EmbeddingError as error:
        choice.report(error)
