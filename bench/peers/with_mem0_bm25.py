"""mem0 with its optional keyword search, for its best recall.

Its BM25 is fastembed's, which would download lists of stop words. It is given Memlode's list instead.
"""

from fastembed.sparse.bm25 import Bm25

from memlode.text.english import STOP_WORDS
from peers import with_mem0


def _keywords(folder):
    return Bm25("Qdrant/bm25", str(folder), specific_model_path=str(folder), stopwords=set(STOP_WORDS))


def build(folder, records, vectors):
    with_mem0.build(folder, records, vectors, _keywords(folder))


class Store(with_mem0.Store):
    def __init__(self, folder):
        super().__init__(folder, _keywords(folder))
