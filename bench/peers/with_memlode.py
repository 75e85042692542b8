"""Memlode, with its defaults."""

import atexit

import memlode


def build(folder, records, vectors):
    import corpus

    corpus.build(folder / "memory.db", records, vectors)


class Store:
    def __init__(self, folder):
        self._mem = memlode.open(folder / "memory.db")
        atexit.register(self._mem.close)

    def warm(self):
        """There is nothing to ask for: the first search fills the caches."""

    def search(self, query, options=None):
        return [hit.content for hit in self._mem.search(query, **options or {})[:10]]

    def add(self, text):
        """It returns once the text is on disk. The next search embeds it before looking."""
        self._mem.remember(text)

    def add_embedded(self, text):
        self._mem.remember(text)
        self._mem.flush()

    def add_and_search(self, text, query):
        self.add(text)
        return self.search(query)

    def load(self, texts):
        self._mem.remember_many(texts)
        self._mem.flush()
