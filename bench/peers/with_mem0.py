"""mem0 with no LLM (infer=False) on its default store, a local Qdrant.

As installed it searches by vectors alone; `with_mem0_bm25` adds its keyword search. spaCy is left out:
mem0 would use it to lemmatise, where its BM25 already stems, and for entities, which need an LLM.
"""

import logging

from mem0 import Memory

from memlode import OnnxEmbedder

USER = "user"

logging.getLogger("mem0.utils.spacy_models").setLevel(logging.ERROR)


class Embedder:
    def __init__(self, known):
        self._known = known
        self._model = OnnxEmbedder()

    def embed(self, text, memory_action=None):
        if text in self._known:
            return self._known[text].tolist()
        return self._model.embed([text], query=memory_action == "search")[0].tolist()


def _open(folder, known, keywords):
    unused = {"provider": "openai", "config": {"api_key": "unused"}}  # mem0 makes these, and calls neither
    qdrant = {"path": str(folder / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
    memory = Memory.from_config(
        {
            "llm": unused,
            "embedder": unused,
            "vector_store": {"provider": "qdrant", "config": qdrant},
            "history_db_path": str(folder / "history.db"),
        }
    )
    memory.embedding_model = Embedder(known)
    memory.vector_store._bm25_encoder = keywords  # left unset, it would be downloaded
    return memory


def build(folder, records, vectors, keywords=False):
    texts = [record["text"] for record in records]
    memory = _open(folder, dict(zip(texts, vectors, strict=True)), keywords)
    memory.add([{"role": "user", "content": text} for text in texts], user_id=USER, infer=False)
    memory.vector_store.client.close()  # it locks the folder


class Store:
    def __init__(self, folder, keywords=False):
        self._memory = _open(folder, {}, keywords)

    def warm(self):
        """Opening reads everything into memory."""

    def search(self, query):
        found = self._memory.search(query, top_k=10, filters={"user_id": USER})
        return [each["memory"] for each in found["results"]]
