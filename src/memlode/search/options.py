"""How a caller can shape a search."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from memlode.model import values
from memlode.model.errors import InvalidInput

Mode = Literal["hybrid", "keyword", "vector", "rrf"]
Boost = Literal["importance", "tier", "freshness"]
Reranker = Callable[[str, list[str]], Sequence[float]]  # scores passages for a query; higher is better

BOOSTS: tuple[Boost, ...] = ("importance", "tier", "freshness")
MAX_HITS = 1_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    limit: int = 10
    min_score: float = 0.0
    mode: Mode = "hybrid"
    boosts: Collection[Boost] = BOOSTS
    rerank: bool | Reranker = False


def check_options(
    *, limit: object, min_score: object, mode: object, boosts: object, rerank: object
) -> Options:
    if not (rerank is None or isinstance(rerank, bool) or callable(rerank)):
        raise InvalidInput(f"rerank must be True, False or a function, not {values.shown(rerank)}")
    return Options(
        limit=min(max(values.integer("limit", limit), 1), MAX_HITS),
        min_score=values.fraction("min_score", min_score or 0),
        mode=values.choice("mode", mode, get_args(Mode)),
        boosts=BOOSTS
        if boosts is BOOSTS
        else [values.choice("boost", b, BOOSTS) for b in values.names("boosts", boosts or ())],
        rerank=rerank or False,
    )
