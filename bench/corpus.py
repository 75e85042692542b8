"""Texts for timing, their vectors, and Memlode stores made of them.

The data is a `*.json.gz` file of {"texts": [...], "queries": [...]}. Embedding it takes minutes, so
its vectors are computed once and kept in a NumPy file.
"""

import gzip
import json
from datetime import UTC, datetime, timedelta
from itertools import groupby

import numpy as np

import memlode

SESSION = 20  # turns
TAGS = 10
_BATCH = 10_000
_START = datetime(2024, 1, 1, tzinfo=UTC)


def read(path):
    """The texts and the queries."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        data = json.load(file)
    return data["texts"], data["queries"]


def vectors(texts, cache):
    """The default model's vectors as float16. The cache may go on with those of later texts."""
    if not cache.exists():
        np.save(cache, memlode.OnnxEmbedder().embed(texts).astype(np.float16))
    found = np.load(cache)[: len(texts)]
    ends = memlode.OnnxEmbedder().embed([texts[0], texts[-1]])
    if len(found) < len(texts) or (found[[0, -1]] * ends).sum(axis=1).min() < 0.99:
        raise SystemExit(f"{cache} does not hold these texts' vectors: name another file")
    return found


def pairs(texts, known, count):
    """Random pairs of texts, joined. A pair's vector is not the model's, but the normalised sum of two."""
    drawn = np.random.default_rng(0).choice(len(texts) ** 2, count, replace=False)
    first, second = np.divmod(drawn, len(texts))
    known, summed = known.astype(np.float32), np.empty((count, known.shape[1]), np.float16)
    for start in range(0, count, _BATCH):
        part = slice(start, start + _BATCH)
        block = known[first[part]] + known[second[part]]
        summed[part] = block / np.linalg.norm(block, axis=1, keepdims=True).clip(1e-9)
    return [f"{texts[a]} {texts[b]}" for a, b in zip(first.tolist(), second.tolist(), strict=True)], summed


def pages(texts, queries):
    """Each query at the end of a page of other text, about 3,000 characters."""
    random = np.random.default_rng(1)
    return [" ".join([*(texts[i] for i in random.choice(len(texts), 22)), query]) for query in queries]


def as_notes(texts):
    return [{"text": text} for text in texts]


def as_turns(texts):
    """Sessions in which two speakers alternate. Each session has one of the tags."""
    return [
        {
            "text": text,
            "speaker": ("user", "assistant")[number % 2],
            "session": f"s{number // SESSION}",
            "tag": f"t{number // SESSION % TAGS}",
        }
        for number, text in enumerate(texts)
    ]


class KnownVectors(memlode.OnnxEmbedder):
    """The default model under its own name, which looks up the passages whose vectors are known."""

    def __init__(self, texts, known):
        super().__init__()
        self._rows = {text: row for row, text in enumerate(texts)}
        self._known = known

    def embed(self, texts, *, query=False):
        rows = np.array([-1 if query else self._rows.get(text, -1) for text in texts], np.intp)
        found = self._known[rows].astype(np.float32)
        if len(new := np.flatnonzero(rows < 0)):  # such as the chunks of a long text
            found[new] = super().embed([texts[index] for index in new], query=query)
        return found


def build(path, records, known):
    """Make a store, through the public API, of records from `as_notes` or `as_turns` and their vectors."""
    texts = [record["text"] for record in records]
    with memlode.open(path, embedder=KnownVectors(texts, known), background=False) as mem:
        if "session" in records[0]:
            _record(mem, records)
        else:
            for start in range(0, len(texts), _BATCH):
                mem.remember_many(texts[start : start + _BATCH])
        mem.flush()


def _record(mem, records):
    sessions = groupby(records, lambda record: (record["session"], record["tag"]))
    for number, ((session, tag), turns) in enumerate(sessions):
        at = _START + timedelta(hours=3 * number)
        said = [memlode.Turn(turn["speaker"], turn["text"], at) for turn in turns]
        mem.bind(session=session).record(said, tags=[tag])
