"""Finding and changing documents inside one transaction, so that several steps can be one change."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, tzinfo
from typing import Any, get_args

from memlode.core import writing
from memlode.core.pause import require_saving
from memlode.features.documents import paths
from memlode.model import values
from memlode.model.errors import Conflict, InvalidInput, NotFound
from memlode.model.fields import MAX_CONTENT
from memlode.model.identity import Identity, Place, Scope
from memlode.storage import changes, documents, encoding, lookup
from memlode.storage.account import Account
from memlode.storage.encoding import Stored


@dataclass(frozen=True, slots=True)
class Desk:
    """One caller's documents, of one scope if that is given. Paths must be clean."""

    account: Account
    caller: Identity
    zone: tzinfo
    scope: Scope | None = None

    def places(self) -> list[Place]:
        """Where a path is looked up, most specific first."""
        if self.scope is not None:
            self.caller.place(values.choice("scope", self.scope, get_args(Scope)))  # refuses one it lacks
        visible = replace(self.caller, everything=False).visible_places() or ()
        return [place for place in visible if self.scope in (None, place.scope)]

    def all_at(self, *wanted: str, kind: str = "document") -> list[Stored]:
        """The documents at these paths, most specific first."""
        places = self.places()
        slots = [encoding.slot(place, kind, path, "") for path in wanted for place in places]
        return sorted(lookup.by_slots(self.account, slots), key=lambda each: places.index(each.memory.place))

    def find(self, path: str, kind: str = "document") -> Stored | None:
        """The most specific one. The owner's view goes on to other places."""
        return next(iter(self.all_at(path, kind=kind)), None) or self._elsewhere(path, kind)

    def get(self, path: str, *kinds: str) -> Stored:
        """The most specific document of the first kind that has one."""
        for kind in kinds or ("document",):
            if found := self.find(path, kind):
                return found
        hint = "; it was deleted, and can be restored" if self.find(path, "deleted") else ""
        raise NotFound(f"there is no document at {values.shown(path)}{hint}")

    def home(self, path: str) -> Place:
        """Where a new document goes."""
        everywhere = path in paths.STEERING and not self.caller.shared
        return self.caller.place(self.scope or ("global" if everywhere else self.caller.default_scope))

    def overwritten(self, path: str) -> Stored | None:
        """What a write replaces: what the caller reads, unless a new one would be more specific."""
        places, found = self.places(), self.find(path)
        broader = places[places.index(self.home(path)) + 1 :]
        return None if found and found.memory.place in broader else found

    def put(self, path: str, old: Stored | None, content: str, **fields: Any) -> Stored:
        """Replace the text of `old`, or start a document, with the history of any deleted one there."""
        require_saving(self.account)
        if len(content) > MAX_CONTENT:
            raise InvalidInput(f"{path} would have {len(content):,} characters; the limit is {MAX_CONTENT:,}")
        fields |= {"kind": "document", "key": path, "content": content}
        if old is None:
            home = self.home(path)
            fields = {"summary": None, "metadata": {}} | fields
            if not (old := self._in(home, "deleted", path)):
                [id] = writing.new_ids(self.account, 1)
                fields |= {"scope": home.scope, "at": self._time_of(path)}
                new = writing.new_memory(self.account, self.caller, id, fields)
                return changes.insert(self.account, [new])[0]
        if (content, path) != (old.memory.content, old.memory.key):
            fields["at"] = self._time_of(path)
        return writing.revise(self.account, old, {"summary": old.memory.summary} | fields)[0]

    def append(self, path: str, text: str) -> Stored:
        """Add text on a new line (after a blank one in MEMORY.md), with the document's line endings."""
        old = self.find(path)
        before = old.memory.content if old else ""
        newline = "\r\n" if before[: before.find("\n") + 1].endswith("\r\n") else "\n"
        ending = before[-4:].replace("\r", "")
        wanted = 0 if not before else 2 if paths.type_of(path) == "memory" else 1
        missing = wanted - (len(ending) - len(ending.rstrip("\n")))
        if newline != "\n":
            text = text.replace(newline, "\n").replace("\n", newline)
        return self.put(path, old, f"{before}{newline * missing}{text}")

    def move(self, stored: Stored, to: str) -> Stored:
        if to != stored.memory.key and (self.find(to) or self._in(stored.memory.place, "document", to)):
            raise Conflict(f"there is already a document at {values.shown(to)}")
        return self.put(to, stored, stored.memory.content)

    def delete(self, stored: Stored) -> Stored:
        """Like forgetting, this works while saving is paused."""
        path = stored.memory.key or ""
        if earlier := self._in(stored.memory.place, "deleted", path):
            # This one was moved to where another had been deleted. Both stay restorable.
            writing.revise(self.account, earlier, {"key": f"{path}~{earlier.memory.short_id}"})
        return writing.revise(self.account, stored, {"kind": "deleted"})[0]

    def _in(self, place: Place, kind: str, path: str) -> Stored | None:
        return next(iter(lookup.by_slots(self.account, [encoding.slot(place, kind, path, "")])), None)

    def _elsewhere(self, path: str, kind: str) -> Stored | None:
        if not self.caller.everything or self.scope:
            return None
        numbers = [head.number for head in documents.heads(self.account, None, kind) if head.path == path]
        if len(numbers) > 1:
            raise InvalidInput(
                f"{len(numbers)} places have a {values.shown(path)}; name the workspace or agent"
            )
        return next(iter(lookup.by_numbers(self.account, numbers).values()), None)

    def _time_of(self, path: str) -> datetime:
        """When new text happened, for searches such as "yesterday": now, or on its log's day."""
        day, now = paths.day_of(path), self.account.now
        if day is None or day == now.astimezone(self.zone).date():
            return now
        return datetime.combine(day, time(12), self.zone).astimezone(UTC)
