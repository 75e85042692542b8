"""Keeping a store within its bounds. Only what the hub has confirmed is dropped, and the hub isn't told."""

from datetime import timedelta

from memlode.features.sync.line import Line
from memlode.model.records import Tier
from memlode.storage import lineage, links, lookup

_BATCH = 2_000


def trim(line: Line) -> None:
    chosen = line.settings
    hours: dict[Tier, float] = {"hot": chosen.hot_hours, "warm": chosen.warm_hours, "cold": chosen.cold_hours}
    while chosen.bounded:
        with line.write() as (account, ledger):
            cutoffs = {tier: account.now - timedelta(hours=each) for tier, each in hours.items()}
            numbers = links.outlived(account, cutoffs, _BATCH) if chosen.tier_lifetimes else []
            if chosen.max_local_memories and not numbers:
                numbers = links.surplus(account, chosen.max_local_memories, _BATCH)
            if not numbers:
                return
            lineage.retire(account, lookup.by_numbers(account, numbers).values(), "dropped")
            ledger.partial = ledger.unscrubbed = True
        line.counts["dropped"] += len(numbers)
