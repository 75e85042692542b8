"""How a store stands with its hub."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from memlode.core.store import Store
from memlode.features.sync import companion, exclusion, ledger
from memlode.features.sync.ledger import Ledger
from memlode.storage import lineage, links
from memlode.storage.account import Account


@dataclass(frozen=True, slots=True)
class Clash:
    """A conflict: this version of the memory, which is in its history, lost these fields to another edit."""

    id: str
    key: str | None
    version: int
    fields: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class SyncStatus:
    url: str | None
    user: str | None  # on the hub
    logged_in: bool
    read_only: bool
    last_pull: datetime | None
    last_push: datetime | None
    queued: int
    set_aside: dict[str, str]  # the ids that the hub refused, and why
    conflicts: tuple[Clash, ...]
    failures: int  # in a row
    error: str | None

    def to_dict(self) -> dict[str, Any]:
        return {name: v.isoformat() if isinstance(v, datetime) else v for name, v in asdict(self).items()}


def status(store: Store, user: str, *, dismiss: bool = False) -> SyncStatus:
    logged_in = companion.of(store).login(store, user) is not None
    with store.write(user) if dismiss else store.read(user) as account:
        notes, clashes = Ledger.of(account), lineage.unseen_conflicts(account)
        if dismiss:
            lineage.dismiss_conflicts(account)
        return SyncStatus(
            url=notes.url,
            user=notes.user,
            logged_in=logged_in,
            read_only=notes.read_only,
            last_pull=datetime.fromisoformat(notes.last_pull) if notes.last_pull else None,
            last_push=datetime.fromisoformat(notes.last_push) if notes.last_push else None,
            queued=queued(account, notes),
            set_aside=dict(links.refused(account)),
            conflicts=tuple(Clash(*row[:3], tuple(row[3].split())) for row in clashes),
            failures=notes.failures,
            error=notes.error,
        )


def summary(account: Account) -> dict[str, Any] | None:
    """The figures, which name no memory; None for a store that has never synced."""
    if not (notes := Ledger.of(account)).hub:
        return None
    counts = {"queued": queued(account, notes), "set_aside": len(links.refused(account))}
    counts |= {"conflicts": len(lineage.unseen_conflicts(account)), "failures": notes.failures}
    return {"last_pull": notes.last_pull, "last_push": notes.last_push} | counts


def queued(account: Account, notes: Ledger) -> int:
    if not notes.hub:
        return 0
    excluded = exclusion.names(exclusion.covered(ledger.settings().exclude, notes.covered))
    return links.backlog(account, notes.settled, excluded)[0]


def synced_at(account: Account, number: int) -> datetime | None:
    link = links.of(account, [number])[number]
    return link.at if link.confirmed else None
