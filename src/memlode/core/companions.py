"""How a layer above takes part in a store's searches."""

from collections.abc import Callable
from datetime import datetime
from weakref import WeakKeyDictionary

from memlode.core.store import Store
from memlode.model.identity import Identity
from memlode.model.records import Hit
from memlode.search.options import Options
from memlode.storage.selection import Filters

# Sync, a layer above, hears of a store's searches as they begin, and may return a function that adds hits.
Companion = Callable[
    [Store, Identity, str, Options, Filters, datetime | None], Callable[[list[Hit]], list[Hit]] | None
]
companions: WeakKeyDictionary[Store, Companion] = WeakKeyDictionary()
