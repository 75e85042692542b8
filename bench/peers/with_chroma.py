"""Chroma's local store and its HNSW index. It searches by vectors alone: hybrid search is for its cloud."""

import uuid

import chromadb

from memlode import OnnxEmbedder


def _client(folder):
    return chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))


def build(folder, records, vectors):
    client = _client(folder)
    collection = client.create_collection(
        "memories", embedding_function=None, configuration={"hnsw": {"space": "ip"}}
    )
    size = client.get_max_batch_size()
    for start in range(0, len(records), size):
        texts = [record["text"] for record in records[start : start + size]]
        ids = [str(start + offset) for offset in range(len(texts))]
        collection.add(ids, vectors[start : start + size].astype("float32"), documents=texts)


class Store:
    def __init__(self, folder):
        self._collection = _client(folder).get_collection("memories", embedding_function=None)
        self._model = OnnxEmbedder()

    def warm(self):
        """The first search loads the index."""

    def search(self, query):
        vectors = self._model.embed([query], query=True)
        return self._collection.query(vectors, n_results=10, include=["documents"])["documents"][0]

    def add(self, text):
        self._collection.add([uuid.uuid4().hex], self._model.embed([text]), documents=[text])

    add_embedded = add
