"""An import's account of everything that it met."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from memlode.features.transfer.items import Skip

MOST_PLACES = 1_000  # for each reason; the count goes on


@dataclass(frozen=True, slots=True)
class Skipped:
    file: str
    line: int | None  # None for the whole file
    detail: str | None = None

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        return f"{where} ({self.detail})" if self.detail else where


@dataclass(slots=True)
class Imported:
    """What an import did or, in a dry run, would do. `already` includes what has since been forgotten."""

    added: int = 0
    updated: int = 0
    already: int = 0
    reasons: Counter[str] = field(default_factory=Counter)  # why things were skipped, and how many
    places: dict[str, list[Skipped]] = field(default_factory=dict)  # the first of them, by reason
    failures: list[str] = field(default_factory=list)  # files that could not be read to their end
    formats: Counter[str] = field(default_factory=Counter)  # how many files had each
    workspaces: Counter[str] = field(default_factory=Counter)  # how many were added to each; "" is global
    redacted: Counter[str] = field(default_factory=Counter)  # the kinds of credential that were taken out
    users: list[str] = field(default_factory=list)  # who was written to

    @property
    def skipped(self) -> int:
        return self.reasons.total()

    def skip(self, file: str, skip: Skip) -> None:
        self.reasons[skip.reason] += 1
        if len(places := self.places.setdefault(skip.reason, [])) < MOST_PLACES:
            places.append(Skipped(file, skip.line or None, skip.detail))

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        plain = {name: getattr(self, name) for name in ("skipped", *self.__slots__)}
        return plain | {"places": {why: list(map(asdict, where)) for why, where in self.places.items()}}
