"""A hub taking one push, inside one transaction. Taking it again changes nothing."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any

from memlode.features.keys import Key
from memlode.features.sync import merging
from memlode.features.sync.merging import Outcome
from memlode.features.sync.records import Gone, Live, Record, home_of, related, stamp
from memlode.model.errors import InvalidInput
from memlode.model.identity import OWNERS_AGENT
from memlode.model.records import Memory
from memlode.storage import changes, encoding, history, hub, inventory, lineage, lookup, origins
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.storage.lineage import Home

Ack = dict[str, Any]

_OUT_OF_REACH = "the key doesn't allow this change"


def reads(key: Key, home: Home | None) -> bool:
    if home is None:  # an id that this hub has only heard of
        return True
    own = key.agent is None or home.agent in (None, key.agent, OWNERS_AGENT)
    return own and key.namespace in (None, home.namespace)


def refusal(id: object, error: InvalidInput) -> Ack:
    return {"id": id, "result": "refused", "problem": str(error)}


class Intake:
    """Each record gets one of these results:

    stored    the hub now has just what the machine has
    merged    the hub has it all, in a form that the machine must pull
    held      another memory has its slot; nothing was done
    unknown   the hub doesn't have the version that it builds on; nothing was done
    refused   it will never be taken
    """

    def __init__(self, account: Account, key: Key) -> None:
        self._account, self._key = account, key
        self._taken: set[object] = set()  # ids, origins and slots that are in use, of those that matter here
        self._joining: list[int] = []

    def take(self, pushed: Sequence[Record]) -> list[Ack]:
        self._survey(pushed)
        acks: list[Ack] = []
        fresh: list[Memory] = []  # most are new and meet nothing, and go in together
        for record in pushed:
            if isinstance(record, Live) and self._is_fresh(record):
                fresh.append(record.memory)
                self._note(record.memory)
                continue
            acks += self._insert(fresh)
            fresh = []
            try:
                ack = self._live(record) if isinstance(record, Live) else self._gone(record)
            except InvalidInput as error:
                ack = refusal(record.id, error)
            acks.append({"id": record.id} | ack)
            self._taken.update(record.aliases)
        acks += self._insert(fresh)
        # Only now, so that memories which swap their keys have all moved.
        for number in self._joining:
            for stored in lookup.by_numbers(self._account, [number]).values():
                if holder := self._holder(stored.memory):
                    self._absorb(holder, stored)
        return acks

    def _survey(self, pushed: Sequence[Record]) -> None:
        account, ids = self._account, [record.id for record in pushed]
        memories = [record.memory for record in pushed if isinstance(record, Live)]
        self._taken |= inventory.by_ids(account, ids).keys() | inventory.erased(account, ids)
        self._taken |= {id for id, now in lineage.resolve(account, ids).items() if id != now}
        self._taken |= lookup.known_origins(account, [each.origin for each in memories if each.origin])
        self._taken |= {record.origin for record in pushed if isinstance(record, Gone) and record.origin}
        slots = [encoding.slot_of(each) for each in memories if each.kind != "turn"]
        self._taken |= {encoding.slot_of(holder) for _, holder in lookup.by_slots(account, slots)}

    def _is_fresh(self, record: Live) -> bool:
        memory = record.memory
        plain = not (record.earlier or record.aliases or record.based) and self._may_start(memory)
        return plain and self._taken.isdisjoint((memory.id, memory.origin, encoding.slot_of(memory)))

    def _note(self, memory: Memory) -> None:
        self._taken.update(filter(None, (memory.origin, memory.kind != "turn" and encoding.slot_of(memory))))

    def _insert(self, memories: list[Memory]) -> list[Ack]:
        if not memories:
            return []
        ends: dict[int, int] = {}
        acks: list[Ack] = []
        added = changes.insert(self._account, [self._in_turn(memory, ends) for memory in memories])
        for memory, (number, placed) in zip(memories, added, strict=True):
            if placed is not memory:
                hub.add_receipts(self._account, number, [stamp(memory)])
            acks.append({"id": memory.id, "result": "stored" if placed is memory else "merged"})
        return acks

    def _gone(self, record: Gone) -> Ack:
        account = self._account
        names, found, graves = self._family(record)
        if record.reason != "forgotten":
            unchanged = [
                each for each in found if (each.memory.id, each.memory.version) == (record.id, record.version)
            ]
            self._require_writable([home_of(memory) for _, memory in unchanged])
            lineage.retire(account, unchanged, "merged")
            return {"result": "merged"}
        if self._key.restricted and not record.home:
            record = replace(record, origin=None)  # it would count in every namespace
        if record.origin and not (found or graves or lineage.forgotten(account, "origin", [record.origin])):
            # The same item may have been captured elsewhere under another id.
            found = [each for each in self._with_origin(record.origin) if home_of(each.memory) == record.home]
            [names] = lineage.families(account, [[*names, *(memory.id for _, memory in found)]])
        self._require_writable([home_of(memory) for _, memory in found] + [record.home])
        self._forget(names, record.origin, record.home or next((home_of(m) for _, m in found), None))
        return {"result": "stored" if set(names) == {record.id, *record.aliases} else "merged"}

    def _live(self, record: Live) -> Ack:
        account, memory = self._account, record.memory
        names, found, graves = self._family(record)
        if not (reads(self._key, home_of(memory)) and all(related(memory, other) for _, other in found)):
            raise InvalidInput(_OUT_OF_REACH)
        if not found and not record.based and memory.origin:
            found = [twin for twin in self._with_origin(memory.origin) if related(memory, twin.memory)]
            if found:
                [names] = lineage.families(account, [[found[0].memory.id, *names]])
            elif not record.again:
                ended = lineage.forgotten(account, "origin", [memory.origin])
                graves += [grave for grave in ended if grave.home in (None, home_of(memory))]
        if any(grave.reason == "forgotten" for grave in graves):
            self._require_writable([home_of(other) for _, other in found])
            self._forget(names, None, home_of(memory))
            return {"result": "merged"}
        target = found[0] if found else None
        for other in found[1:]:  # they were one already, before this hub was restored
            self._require_writable([home_of(memory)])
            target = self._absorb(target or other, other)
            self._joining.append(target.number)
        return self._revise(record, target, names)

    def _revise(self, record: Live, target: Stored | None, names: list[str]) -> Ack:
        versions = list(history.rebuilt(record.memory, record.earlier))[::-1]
        known = self._known(target, versions) if target else 0
        if record.based and not known:
            return {"result": "unknown"}
        if not (target or self._may_start(record.memory)):
            raise InvalidInput(_OUT_OF_REACH)
        new = versions[known:]
        if target and not new and set(names) == set(self._names(target)):
            return self._taken_as(record, target, names)
        self._require_writable([home_of(record.memory)])
        outcome = self._outcome(target, versions[known - 1] if known else None, new)
        last = outcome.added[-1] if outcome.added else None
        moves = last and not (target and encoding.slot_of(target.memory) == encoding.slot_of(last))
        holder = self._holder(last) if last and moves else None
        if holder and not record.joins:
            return {"result": "held", "holder": holder.memory.id}
        stored = self._write(target, outcome, new)
        lineage.unite(self._account, stored.memory.id, names)
        # A restored hub gets back the conflicts that it found, as far as their versions keep their numbers.
        kept = record.conflicts.keys() & {
            one.version for one, two in zip(new, outcome.added, strict=False) if one == two
        }
        lineage.add_conflicts(self._account, stored.number, {each: record.conflicts[each] for each in kept})
        if holder:
            self._joining.append(stored.number)
        return self._taken_as(record, stored, names)

    def _taken_as(self, record: Live, stored: Stored, names: list[str]) -> Ack:
        same = (
            stamp(stored.memory) == stamp(record.memory)
            and set(names) == {record.id, *record.aliases}
            and lineage.conflicts(self._account, [stored.number])[stored.number] == record.conflicts
        )
        return {"result": "stored" if same and stored.number not in self._joining else "merged"}

    def _outcome(self, target: Stored | None, base: Memory | None, new: list[Memory]) -> Outcome:
        if not (target and new):
            return Outcome(new, ())
        if base:
            return merging.extend(target.memory, base, new)
        texts = (each.content for each in history.versions(self._account, target))
        return merging.join(target.memory, texts, new)

    def _names(self, *memories: Stored) -> list[str]:
        return lineage.families(self._account, [[memory.id for _, memory in memories]])[0]

    def _known(self, target: Stored, versions: list[Memory]) -> int:
        """How many of the first versions the hub has."""
        stamps, numbered = list(map(stamp, versions)), {each.version for each in versions}
        own = history.rebuilt(target.memory, history.steps(self._account, target, versions[0].version))
        held = {stamp(each) for each in own if each.version in numbered}
        held |= hub.receipts(self._account, target.number, stamps)
        return sum(1 for _ in takewhile(held.__contains__, stamps))

    def _write(self, target: Stored | None, outcome: Outcome, arrived: list[Memory]) -> Stored:
        account, added = self._account, list(outcome.added)
        if added:
            added[-1] = self._fitted(added[-1], target and target.memory)
        line = [target.memory, *added] if target else added
        # It is rewritten even with nothing added, so that the feed tells of its new alias.
        stored = (
            changes.rewrite(account, target, line[-1]) if target else changes.insert(account, line[-1:])[0]
        )
        history.add(account, stored, [history.step(*pair) for pair in pairwise(line)][::-1])
        hub.add_receipts(account, stored.number, set(map(stamp, arrived)) - set(map(stamp, added)))
        if target and outcome.lost:
            lineage.add_conflicts(account, stored.number, {target.memory.version: outcome.lost})
        if arrived and (origin := arrived[-1].origin) and origin != stored.memory.origin:
            origins.add_repeat(account, origin)
        self._note(stored.memory)
        return stored

    def _absorb(self, holder: Stored, other: Stored) -> Stored:
        account = self._account
        versions = list(history.versions(account, other))[::-1]
        hub.add_receipts(account, holder.number, hub.all_receipts(account, other.number))
        lineage.retire(account, [other], "merged")
        lineage.unite(account, holder.memory.id, self._names(holder, other))
        return self._write(holder, self._outcome(holder, None, versions), versions)

    def _forget(self, names: list[str], origin: str | None, home: Home | None) -> None:
        lineage.forget(self._account, names, origin, home)
        lineage.unite(self._account, names[0], names)

    def _fitted(self, memory: Memory, before: Memory | None) -> Memory:
        """The memory with an origin that no other has, and at the end of its session if it is new there."""
        origin = before.origin if before else None
        if memory.origin and memory.origin != origin and self._with_origin(memory.origin):
            memory = replace(memory, origin=origin)
        if before and encoding.thread_of(before) == encoding.thread_of(memory):
            return replace(memory, position=before.position)
        return self._in_turn(memory, {})

    def _in_turn(self, memory: Memory, ends: dict[int, int]) -> Memory:
        if (thread := encoding.thread_of(memory)) is None:
            return memory
        position = max(ends.get(thread) or lookup.next_position(self._account, thread), memory.position or 0)
        ends[thread] = position + 1
        return memory if position == memory.position else replace(memory, position=position)

    def _holder(self, memory: Memory) -> Stored | None:
        """Another memory in this one's slot. One that has expired is swept now, to make way."""
        slots = [] if memory.kind == "turn" else [encoding.slot_of(memory)]
        for other in lookup.by_slots(self._account, slots):
            if other.memory.id != memory.id:
                if not other.memory.expired(self._account.now):
                    return other
                changes.erase(self._account, [other], "expired")
        return None

    def _with_origin(self, origin: str) -> list[Stored]:
        return lookup.where(self._account, "m.origin = ?", origin)[:1]

    def _family(self, record: Record) -> tuple[list[str], list[Stored], list[lineage.Grave]]:
        """All of a record's ids, and the memories and tombstones that have them."""
        [names] = lineage.families(self._account, [[record.id, *record.aliases]])
        live, graves = inventory.by_ids(self._account, names), lineage.graves(self._account, "id", names)
        homes = [home_of(memory) for _, memory in live.values()] + [grave.home for grave in graves]
        if not all(reads(self._key, home) for home in homes):
            raise InvalidInput(_OUT_OF_REACH)
        return names, [live[name] for name in names if name in live], graves

    def _may_start(self, memory: Memory) -> bool:
        return self._may_write(home_of(memory)) and self._key.agent in (None, memory.agent)

    def _may_write(self, home: Home | None) -> bool:
        return reads(self._key, home) and not (self._key.restricted and home and home.agent == OWNERS_AGENT)

    def _require_writable(self, homes: Sequence[Home | None]) -> None:
        if not all(map(self._may_write, homes)):
            raise InvalidInput(_OUT_OF_REACH)
