"""One round's line to the hub and to its own store."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from memlode.core.store import Store
from memlode.features.sync import exclusion
from memlode.features.sync.ledger import Ledger, SyncSettings
from memlode.model.errors import Conflict, InvalidInput
from memlode.model.records import Memory
from memlode.storage.account import Account
from memlode.transport import Unavailable

Call = Callable[[str, dict[str, Any]], Any]  # one of the hub's answers, by name


class HubRestored(Unavailable):
    """The hub no longer has all that it told this machine."""


class Line:
    def __init__(self, store: Store, user: str, call: Call, settings: SyncSettings) -> None:
        self.store, self.user, self.settings = store, user, settings
        self.counts: Counter[str] = Counter()
        self.unreadable: dict[str, str] = {}  # the hub's records that this release can't read, and why
        self.call = call
        with store.read(user) as account:
            before = Ledger.of(account).covered
        covered = exclusion.covered(settings.exclude, before)  # it reads folders, so not in a write
        self.excluded = exclusion.names(covered)
        with store.write(user) as account:
            self.ledger, self._epoch = Ledger.of(account), account.epoch
            self.ledger.turn, self.ledger.covered = secrets.token_hex(8), covered
            self.ledger.save(account)

    def excludes(self, memory: Memory) -> bool:
        return memory.scope != "global" and exclusion.covers(self.excluded, memory.workspace)

    def ask(self, name: str, **request: Any) -> dict[str, Any]:
        reply = self.call(name, {"mark": self.ledger.mark, "after": self.ledger.after} | request)
        if not isinstance(reply, dict):
            raise Unavailable("the hub's reply is not an object; is it a Memlode server?")
        if reply.get("restored") is True:
            raise HubRestored("the hub keeps saying that it was restored")
        return reply

    @contextmanager
    def write(self) -> Iterator[tuple[Account, Ledger]]:
        """A transaction that saves the ledger too. A round that was overtaken may not write."""
        with self.store.write(self.user) as account:
            ledger = Ledger.of(account)
            if (ledger.turn, account.epoch) != (self.ledger.turn, self._epoch):
                raise Conflict("the store was restored, rebuilt or synced by another process; sync again")
            yield account, ledger
            ledger.save(account)
        self.ledger = ledger


@contextmanager
def understanding() -> Iterator[None]:
    """For reading a reply: a fault in it is the hub's, not the caller's."""
    try:
        yield
    except InvalidInput as error:
        raise Unavailable(f"the hub's reply makes no sense ({error}); is it a Memlode server?") from None
