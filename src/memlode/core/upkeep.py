"""Work that keeps a store tidy, and that no single write waits for."""

from memlode.core.store import Store
from memlode.storage import changes, lookup

_BATCH = 5_000


def sweep(store: Store, user: str) -> int:
    """Erase the user's expired memories, a batch to a transaction so that other writers get their turn."""
    count = 0
    while True:
        with store.write(user) as account:
            batch = lookup.expired(account, _BATCH)
            changes.erase(account, batch, "expired")
        count += len(batch)
        if len(batch) < _BATCH:
            break
    # Even for none: a write may have swept one already, to make way for another.
    store.database.scrub(wait=count > 0)
    return count
