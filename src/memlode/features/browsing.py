"""Looking around a store, without reading more of it as it grows."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from memlode.core.store import Store
from memlode.model.identity import OWNERS_AGENT, Identity, Place
from memlode.model.records import Kind, Memory
from memlode.storage import browsing, selection
from memlode.storage.selection import Filters, Shelf

_TAG_SAMPLE = 600  # memories, shared out among the shelves
_TAG_SHELVES = 30


class Surroundings(NamedTuple):
    """The turns on each side of one, in the order in which they were said."""

    before: list[Memory]
    after: list[Memory]


class Listed(NamedTuple):
    place: Place
    path: str
    id: str


def _place_of(shelf: Shelf) -> Place:
    return Place._make((shelf.namespace, shelf.agent, shelf.scope, shelf.anchor))


def places(store: Store, user: str) -> set[Place]:
    """Everywhere that the user has something."""
    with store.read(user) as account:
        return {
            _place_of(shelf) for shelf in selection.shelves(account, None, {}) if shelf.agent != OWNERS_AGENT
        }


def surroundings(store: Store, user: str, memories: Iterable[Memory], reach: int) -> dict[str, Surroundings]:
    """For each turn among the memories, by id. A conversation has one place, so who sees a turn sees them."""
    with store.read(user) as account:
        return {
            turn.id: Surroundings(
                browsing.neighbours(account, turn, reach, later=False)[::-1],
                browsing.neighbours(account, turn, reach, later=True),
            )
            for turn in memories
            if turn.kind == "turn"
        }


def recent_tags(store: Store, caller: Identity, filters: Filters, limit: int) -> list[str]:
    """The commonest tags among the newest memories."""
    with store.read(caller.user) as account:
        shelves = selection.shelves(account, caller.visible_places(), filters)
        shelves = [shelf for shelf in shelves if shelf.kind in ("note", "turn")]
        largest = sorted(shelves, key=lambda shelf: (shelf.kind != "note", -shelf.size))[:_TAG_SHELVES]
        tags = [
            tag.casefold()
            for shelf in largest
            for tag in browsing.latest_tags(account, shelf, _TAG_SAMPLE // len(largest))
        ]
    return [tag for tag, _ in Counter(tags).most_common(limit)]


def documents(store: Store, caller: Identity, filters: Filters, kind: Kind = "document") -> list[Listed]:
    """The documents without their text, in no order."""
    with store.read(caller.user) as account:
        shelves = selection.shelves(account, caller.visible_places(), {**filters, "kind": kind})
        found = browsing.paths(account, shelves)
    homes = {shelf: _place_of(shelf) for shelf in shelves}
    return [Listed(homes[shelf], path, id) for shelf, path, id in found]
