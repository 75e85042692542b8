"""A slower second look at the first hits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from memlode.embedding import OnnxEmbedder
from memlode.model.errors import InvalidInput
from memlode.model.records import Hit
from memlode.search.options import Reranker

DEPTH = 20  # hits that are looked at again, if the limit is lower
_TOKEN_WEIGHT = 8.0


def by_tokens(hits: Sequence[Hit], query: str, model: OnnxEmbedder) -> list[Hit]:
    """Late interaction: add how well each token of the query is matched by some token of the passage."""
    [asked] = model.token_vectors([query], query=True)
    if not len(asked):
        return list(hits)
    matches = [
        float((tokens @ asked.T).max(axis=0).mean()) if len(tokens) else np.nan
        for tokens in model.token_vectors([hit.passage for hit in hits])
    ]
    # A passage that the model can't read neither gains nor loses.
    usual = np.nanmedian(matches) if np.isfinite(matches).any() else 0
    added = (_TOKEN_WEIGHT * np.nan_to_num(np.array(matches) - usual)).round(4).tolist()
    return _reordered(
        hits, added, [sum(hit.signals.values()) + more for hit, more in zip(hits, added, strict=True)]
    )


def by_function(hits: Sequence[Hit], query: str, reranker: Reranker) -> list[Hit]:
    """In the order of the caller's own scores."""
    answer = reranker(query, [hit.passage for hit in hits])
    try:
        scores = np.asarray(answer, float)
    except (TypeError, ValueError):
        scores = np.empty(0)
    if scores.shape != (len(hits),) or not np.isfinite(scores).all():
        raise InvalidInput(f"rerank must return one finite number for each of the {len(hits)} passages")
    return _reordered(hits, scores.tolist(), scores.tolist())


def _reordered(hits: Sequence[Hit], added: list[float], totals: list[float]) -> list[Hit]:
    # Each place keeps its score, so that scores still fall down the list.
    order = sorted(range(len(hits)), key=lambda position: -totals[position])
    return [
        replace(
            hits[position], score=place.score, signals={**hits[position].signals, "rerank": added[position]}
        )
        for place, position in zip(hits, order, strict=True)
    ]
