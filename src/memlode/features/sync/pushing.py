"""Sending the queue. A change leaves it only when the hub has answered to that very change."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, NamedTuple

from memlode.features.sync import parcels, records
from memlode.features.sync.line import Line, understanding
from memlode.features.sync.records import BATCH, BATCH_BYTES, HEAVIEST, Gone, Live, Record, count, typed
from memlode.model import values, wire
from memlode.storage import history, inventory, lineage, links, lookup
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.storage.links import Link
from memlode.transport import TooLarge, Unavailable

_PASSES = 100  # what is left after so many waits for the next round
_RESULTS = ("stored", "merged", "held", "unknown", "refused")


class _Item(NamedTuple):
    number: int
    link: Link
    record: Record
    whole: bool = True  # not just the first part of a long history


class Pushing:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._again: list[int] = []
        self._held: dict[int, str] = {}  # and the id that has each one's slot on the hub
        self._joining: set[int] = set()
        self._unanswered = 0

    def run(self) -> None:
        line = self._line
        with line.store.read(line.user) as account:
            queue = links.queue(account, line.ledger.settled, line.excluded)
        for _ in range(_PASSES):
            if not queue:
                break
            self._again, self._held = [], {}
            for items in self._batches(queue):
                self._send(items)
            queue = self._again + self._unblocking(stuck=len(self._held) == len(queue))
        if self._unanswered:
            raise Unavailable(
                f"the hub did not confirm {self._unanswered:,} of the changes; they stay queued"
            )

    def _unblocking(self, *, stuck: bool) -> list[int]:
        """Each held one, after any change of ours that may free its slot. With none, it joins the holder."""
        if not self._held:
            return []
        line, order = self._line, []
        with line.store.read(line.user) as account:
            queued = set(links.queue(account, line.ledger.settled, line.excluded))
            families = lineage.families(account, [[holder] for holder in self._held.values()])
            for number, names in zip(self._held, families, strict=True):
                ours = [stored.number for stored in inventory.by_ids(account, names).values()]
                ours += [grave.number for grave in lineage.graves(account, "id", names)]
                first = [each for each in ours if each in queued and each != number]
                if stuck or not first:  # those that wait for each other go together, and pass
                    self._joining.add(number)
                order += [*first, number]
        return [number for number in dict.fromkeys(order) if number not in self._again]

    def _batches(self, queue: list[int]) -> Iterator[list[_Item]]:
        start = 0
        while numbers := queue[start : start + BATCH]:
            with self._line.store.read(self._line.user) as account:
                linked = links.of(account, numbers)
                sizes = accumulate(linked[number].size if number in linked else 0 for number in numbers)
                numbers = numbers[: sum(size < BATCH_BYTES for size in sizes) + 1]
                items, used = self._items(account, numbers, linked)
            start += used
            yield items

    def _items(
        self, account: Account, numbers: list[int], linked: dict[int, Link]
    ) -> tuple[list[_Item], int]:
        """As many as fit in a push, and how many numbers that took."""
        live = lookup.by_numbers(account, numbers)
        graves = {
            grave.number: grave for grave in lineage.graves(account, "number", set(numbers) - live.keys())
        }
        aliases = lineage.aliases(account, [m.id for _, m in live.values()] + [g.id for g in graves.values()])
        ended = lineage.forgotten(account, "origin", [m.origin for _, m in live.values() if m.origin])
        first_ended = {grave.origin: grave.change for grave in reversed(ended)}
        items: dict[str, _Item] = {}
        weight = 0
        for used, number in enumerate(numbers):
            link, stored, grave = linked.get(number), live.get(number), graves.get(number)
            id = stored.memory.id if stored else grave.id if grave else ""
            if id in items or weight > BATCH_BYTES:
                return list(items.values()), used
            if link and stored and not self._line.excludes(stored.memory):
                again = first_ended.get(stored.memory.origin, number) < number
                items[id] = item = self._edit(account, stored, link, aliases=aliases[id], again=again)
                weight += (
                    sum(map(records.weight, item.record.earlier)) if isinstance(item.record, Live) else 0
                )
            elif link and grave:
                # An origin is a hash of the words, and a tombstone can't tell if they were excluded.
                private = self._line.excluded and not link.version
                origin, home = (None if private else grave.origin), grave.home
                gone = Gone(
                    id=id,
                    reason=grave.reason,
                    aliases=aliases[id],
                    origin=origin,
                    home=home,
                    version=link.version,
                )
                items[id] = _Item(number, link, gone)
        return list(items.values()), len(numbers)

    def _edit(self, account: Account, stored: Stored, link: Link, **flags: Any) -> _Item:
        earlier = list(history.steps(account, stored, link.version))
        light = sum(total <= HEAVIEST for total in accumulate(map(records.weight, reversed(earlier))))
        left = len(earlier) - light
        memory = next(islice(history.rebuilt(stored.memory, earlier), left, None))
        lost = lineage.conflicts(account, [stored.number])[stored.number] if memory.version > 1 else {}
        flags |= {"based": link.version > 0, "joins": stored.number in self._joining}
        record = Live(memory=memory, earlier=earlier[left:], conflicts=lost, **flags)
        return _Item(stored.number, link, record, whole=not left)

    def _send(self, items: list[_Item]) -> None:
        line = self._line
        # Only the hub's sweep counts: this clock may be wrong, so what it swept is asked for again.
        swept = [
            item
            for item in items
            if isinstance(item.record, Gone) and item.record.reason in ("expired", "dropped")
        ]
        sent = [
            item
            for item in items
            if isinstance(item.record, Live) or item.record.reason in ("forgotten", "merged")
        ]
        try:
            reply = self._ask(sent) if sent else None
        except TooLarge as error:
            self._halve(items, error)
            return
        with understanding(), line.write() as (account, ledger):
            acks = {item.record.id: {"result": "merged"} for item in swept}
            if reply is not None:
                acks |= {typed(ack, "id", str): ack for ack in typed(reply, "acks", list)}
                ledger.mark, ledger.after = (
                    records.mark_from(reply.get("mark")),
                    count("after", reply.get("after")),
                )
                ledger.last_push = account.now.isoformat()
            taken = [item for item in items if self._settle(account, item, acks.get(item.record.id))]
            links.confirm(
                account, [(item.number, item.link.change * item.whole, _version(item)) for item in taken]
            )
        line.counts["pushed"] += sum(item.whole for item in taken) - len(swept)

    def _ask(self, items: list[_Item]) -> dict[str, Any]:
        line = self._line
        with line.store.read(line.user) as account:
            current = links.of(account, [item.number for item in items]) if account.model else {}
            # A passage that is a whole memory keeps no text, so its vector is of the text as it is now.
            unedited = [
                Stored(number, record.memory)
                for number, link, record, whole in items
                if isinstance(record, Live) and whole and current.get(number) == link
            ]
            vectors = parcels.pack(account, unedited, line.ledger.model)
        return line.ask("push", records=[records.to_json(item.record) for item in items], vectors=vectors)

    def _halve(self, items: list[_Item], error: TooLarge) -> None:
        if half := len(items) // 2:
            self._send(items[:half])
            self._send(items[half:])
            return
        with self._line.write() as (account, _):
            self._settle(account, items[0], {"result": "refused", "problem": str(error)})

    def _settle(self, account: Account, item: _Item, ack: dict[str, Any] | None) -> bool:
        """Act on the hub's answer, and say whether it has the change."""
        if ack is None:
            self._unanswered += 1
            return False
        result = values.choice("result", ack.get("result"), _RESULTS)
        if result == "held":
            self._held[item.number] = wire.id_from(ack.get("holder"))
        elif result == "unknown":
            links.confirm(account, [(item.number, 0, 0)])
            self._again.append(item.number)
        elif result == "refused":
            self._line.counts["failed"] += 1
            if (
                links.of(account, [item.number]).get(item.number) == item.link
            ):  # or it may quote forgotten text
                problem = values.text("problem", typed(ack, "problem", str)[:300], 300)
                links.set_aside(account, item.number, item.link, problem or "the hub gave no reason")
        else:
            links.want(account, [item.record.id] * (result == "merged"))
            self._again += [item.number] * (not item.whole)
            return True
        return False


def _version(item: _Item) -> int:
    return item.record.memory.version if isinstance(item.record, Live) else 0
