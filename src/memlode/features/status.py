"""The state of a store, for its user."""

from dataclasses import asdict, dataclass
from typing import Any

from memlode.core.status import Counts, counts
from memlode.core.store import Store
from memlode.model.identity import Identity


@dataclass(frozen=True, slots=True, kw_only=True)
class Status(Counts):
    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def status(store: Store, caller: Identity) -> Status:
    return Status(**asdict(counts(store, caller)))
