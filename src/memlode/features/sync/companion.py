"""What a process keeps for a store that syncs. Every hook imports this, so the rest loads late."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from memlode.core import reading
from memlode.core.companions import companions
from memlode.core.store import Store
from memlode.features.sync import login
from memlode.features.sync.login import Login
from memlode.model.errors import NotFound
from memlode.model.identity import Identity
from memlode.model.records import Hit
from memlode.search.options import Options
from memlode.storage.selection import Filters

if TYPE_CHECKING:
    from memlode.features.sync.loop import Loop

_REST = 30.0  # seconds for which searches leave a slow or absent hub alone


class Companion:
    def __init__(self) -> None:
        self.logins: dict[str, Login] = {}  # by user: those that were given and not saved
        self.loops: dict[str, Loop] = {}
        self._away_until = 0.0

    def login(self, store: Store, user: str) -> Login | None:
        return self.logins.get(user) or login.load(store, user)

    def __call__(
        self,
        store: Store,
        caller: Identity,
        text: str,
        options: Options,
        filters: Filters,
        now: datetime | None,
    ) -> Callable[[list[Hit]], list[Hit]] | None:
        """Hear of a search. A store that has dropped copies asks the hub too."""
        from memlode.features.sync.ledger import Ledger

        if loop := self.loops.get(caller.user):
            loop.refresh()
        with store.read(caller.user) as account:
            ledger = Ledger.of(account)
        if not ledger.partial:
            return None
        from memlode.features.sync.asking import Question

        question = Question(store, caller, options.limit, on_silence=self._rest)
        known = self.login(store, caller.user)
        if known and known.contact == ledger.contact and time.monotonic() >= self._away_until:
            question.ask(known, text, options, filters, now)
        return question.merged

    def recover(self, store: Store, caller: Identity, id: str) -> None:
        """Bring back the copy of a memory that is about to be used by its id, if it was dropped."""
        from memlode.features.sync.ledger import Ledger

        with store.read(caller.user) as account:
            try:
                if not Ledger.of(account).partial or reading.find(account, caller, id):
                    return
            except NotFound:
                pass
        from memlode.features.sync.verbs import recover

        recover(store, caller.user, id)

    def stop(self, user: str | None = None) -> None:
        """Stop this user's loop, or all of them."""
        for name in list(self.loops) if user is None else [user]:
            if loop := self.loops.pop(name, None):
                loop.stop()

    def _rest(self) -> None:
        self._away_until = time.monotonic() + _REST


def of(store: Store) -> Companion:
    found = companions.setdefault(store, Companion())
    assert isinstance(found, Companion)
    return found
