"""One round: make sure of the hub, push, pull, and tidy up."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from memlode.features.sync import cache, pulling
from memlode.features.sync.ledger import Ledger
from memlode.features.sync.line import HubRestored, Line, understanding
from memlode.features.sync.pushing import Pushing
from memlode.features.sync.records import typed
from memlode.model import values
from memlode.model.errors import Conflict, InvalidInput, MemlodeError
from memlode.storage import links
from memlode.storage.account import Account
from memlode.transport import BadKey, Unavailable


class OtherHub(Conflict):
    """The store has synced with another hub or as another user, and going on would mix the two."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Synced:
    """What a round did. The first three are changes to this store."""

    added: int = 0
    updated: int = 0
    deleted: int = 0
    pushed: int = 0
    failed: int = 0  # refused by the hub and set aside, or sent by it and unreadable
    dropped: int = 0  # copies that a bounded store let go

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def greet(line: Line, url: str, contact: int, *, mix: bool = False, afresh: bool = False) -> None:
    """Learn whose memories the hub has. Nothing is sent to it or taken from it before this."""
    reply, known = line.call("hello", {}), line.ledger
    with understanding():
        hub, user = (values.name(name, typed(reply, name, str)) for name in ("hub", "user"))
        reach, read_only = repr(typed(reply, "reach", list)), typed(reply, "read_only", bool)
        model = typed(reply, "model", str)
    if reply.get("turn") == known.turn:  # a bound would then drop the only copies
        raise InvalidInput(f"the hub at {url} serves this very store, so there is nothing to sync")
    # A backup may be older than the hub's name, but then the same key still works at the same address.
    if known.hub and hub != known.hub and contact != known.contact and not mix:
        raise OtherHub(
            f"this store syncs as {values.shown(known.user)} with {known.url}, and the key is for another "
            f"hub or user ({values.shown(user)} at {url}); use another store, or mix the two with --mix"
        )
    with line.write() as (account, ledger):
        if afresh or (hub, reach) != (ledger.hub, ledger.reach):
            links.clear(account)
            ledger.mark, ledger.after = None, 0
        retry(account, ledger)
        ledger.url, ledger.contact, ledger.hub, ledger.user = url, contact, hub, user
        ledger.reach, ledger.read_only, ledger.model = reach, read_only, model


def retry(account: Account, ledger: Ledger) -> None:
    """Put what was set aside back in the queue."""
    links.retry_refused(account)
    ledger.settled = 0


def run(line: Line, url: str, contact: int, *, mix: bool = False) -> Synced:
    """If one direction fails the other still goes ahead, and the error is raised at the end."""
    errors: list[MemlodeError] = []
    try:
        if line.ledger.contact != contact:
            greet(line, url, contact, mix=mix)
        try:
            errors = _exchange(line)
        except HubRestored:
            # Offer it everything. It skips the versions that it has, and merges the rest.
            greet(line, url, contact, afresh=True)
            errors = _exchange(line)
        if not errors:  # or the hub may no longer have what it confirmed
            cache.trim(line)
    except MemlodeError as error:
        errors.append(error)
    _finish(line, errors[0] if errors else None)
    if errors:
        raise errors[0]
    line.counts["failed"] += len(line.unreadable)
    return Synced(**line.counts)


def _exchange(line: Line) -> list[MemlodeError]:
    _reshape(line)
    legs: list[Callable[[Line], None]] = [_push, pulling.pull]
    errors: list[MemlodeError] = []
    for leg in legs[line.ledger.read_only :]:
        try:
            leg(line)
        except MemlodeError as error:
            if isinstance(error, HubRestored | BadKey) or (
                isinstance(error, Unavailable) and error.retry_after
            ):
                raise
            errors.append(error)
    return errors


def _push(line: Line) -> None:
    Pushing(line).run()


def _reshape(line: Line) -> None:
    """With other limits on what is kept, look again at what was passed over."""
    chosen = line.settings
    hours = chosen.tier_lifetimes and (chosen.hot_hours, chosen.warm_hours, chosen.cold_hours)
    if line.ledger.shape != (shape := repr((chosen.exclude, chosen.max_local_memories, hours))):
        with line.write() as (_, ledger):
            ledger.shape, ledger.after, ledger.settled = shape, 0, 0


def _finish(line: Line, error: MemlodeError | None) -> None:
    if line.ledger.unscrubbed:
        line.store.database.scrub()
    with line.write() as (account, ledger):
        ledger.unscrubbed = False
        ledger.settled = links.backlog(account, ledger.settled, line.excluded)[1]
        ledger.partial &= bool(line.settings.bounded or error)
        ledger.failures, ledger.error = (ledger.failures + 1, str(error)) if error else (0, None)
        if line.unreadable and not error:
            ledger.error = (
                f"can't read the hub's record {min(line.unreadable)}; is Memlode older here than there?"
            )
