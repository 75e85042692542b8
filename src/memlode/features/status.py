"""The state of a store, for its user."""

from dataclasses import asdict, dataclass
from typing import Any

from memlode.core.status import Counts, counts
from memlode.core.store import Store
from memlode.model.identity import Identity
from memlode.storage import documents


@dataclass(frozen=True, slots=True)
class DocumentStatus:
    path: str
    scope: str
    chunks: int
    embedded: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Status(Counts):
    documents: tuple[DocumentStatus, ...]  # those that the caller sees, by path
    sync: dict[str, Any] | None = None  # for the whole user, once the store has synced

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def status(store: Store, caller: Identity) -> Status:
    from memlode.features.sync.status import summary  # late, as the thin client imports this module

    with store.read(caller.user) as account:
        indexed = documents.indexed(account, caller.visible_places())
        sync = summary(account)
    listed = tuple(DocumentStatus(*row) for row in indexed)
    return Status(**asdict(counts(store, caller)), documents=listed, sync=sync)
