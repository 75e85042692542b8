"""The embedder and no store: the limit of a bulk load."""

from memlode import OnnxEmbedder


class Store:
    def __init__(self, folder):
        self._model = OnnxEmbedder()

    def load(self, texts):
        self._model.embed(texts)
