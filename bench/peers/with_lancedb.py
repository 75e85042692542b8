"""LanceDB: hybrid search over an HNSW and a full-text index, with an index on each filtered column."""

import lancedb
import pyarrow as pa
from lancedb.index import FTS, Bitmap, BTree, HnswSq

from memlode import OnnxEmbedder

EXACT_BELOW = 1_000  # so few vectors are scanned quickly, and an index would only cost recall
FILTERED = {"speaker": Bitmap, "tag": Bitmap, "session": BTree}


def build(folder, records, vectors):
    column = pa.FixedSizeListArray.from_arrays(vectors.astype("float32").ravel(), vectors.shape[1])
    rows = pa.Table.from_pylist(records).append_column("vector", column)
    table = lancedb.connect(folder).create_table("memories", rows)
    table.create_index("text", config=FTS())
    if len(records) >= EXACT_BELOW:
        table.create_index("vector", config=HnswSq(distance_type="dot"))  # the vectors have unit length
    for name in FILTERED.keys() & records[0].keys():
        table.create_index(name, config=FILTERED[name]())


class Store:
    def __init__(self, folder):
        self._table = lancedb.connect(folder).open_table("memories")
        self._model = OnnxEmbedder()

    def warm(self):
        for index in self._table.list_indices():
            self._table.prewarm_index(index.name)

    def search(self, query, equal=None):
        [vector] = self._model.embed([query], query=True)
        asked = self._table.search(query_type="hybrid").vector(vector).text(query).distance_type("dot")
        for column, value in (equal or {}).items():
            asked = asked.where(f"{column} = '{value}'")
        return asked.select(["text"]).limit(10).to_arrow()["text"].to_pylist()

    def add(self, text):
        self._table.add([{"text": text, "vector": self._model.embed([text])[0]}])

    add_embedded = add

    def add_and_search(self, text, query):
        self.add(text)
        return self.search(query)
