"""Taking the hub's records. A machine never merges: it waits until the hub has its own edits, then copies."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

from memlode.features.sync import cache, parcels, records
from memlode.features.sync.line import Line, understanding
from memlode.features.sync.records import BATCH, Gone, Live, Record, count, typed
from memlode.model import wire
from memlode.model.errors import InvalidInput
from memlode.model.records import Memory
from memlode.storage import changes, encoding, history, inventory, lineage, links, lookup
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.transport import Unavailable


class _Arrival(NamedTuple):
    record: Live
    names: list[str]  # the ids that either end knows it by
    copies: list[Stored]  # what has those here


def pull(line: Line) -> None:
    with ThreadPoolExecutor(1, "memlode-pull") as ahead:
        reply = _ask(line)
        while True:
            # In a long pull the hub makes the next page while this one is stored.
            with understanding():
                is_long = typed(reply, "more", bool) and len(typed(reply, "records", list)) > BATCH // 2
            place = {name: reply.get(name) for name in ("mark", "after")}
            following = ahead.submit(_ask, line, **place) if is_long else None
            if not _take(line, reply, []):
                break
            cache.trim(line)
            reply = following.result() if following else _ask(line)
    with line.store.read(line.user) as account:
        wanted = links.wanted(account)
    fetch(line, wanted)


def fetch(line: Line, ids: list[str]) -> None:
    for start in range(0, len(ids), BATCH):
        wanted = ids[start : start + BATCH]
        _take(line, _ask(line, wanted=wanted), wanted)


def _ask(line: Line, **request: Any) -> dict[str, Any]:
    with line.store.read(line.user) as account:
        model = parcels.model_of(line.store, account)
    return line.ask("pull", model=model or "", **request)


def _take(line: Line, reply: dict[str, Any], wanted: list[str]) -> bool:
    """Store a page with the place that it reaches, and say whether the feed has more."""
    with understanding():
        after, more = count("after", reply.get("after")), typed(reply, "more", bool)
        mark = None if reply.get("mark") is None else records.mark_from(reply["mark"])
        found, unreadable = _read(typed(reply, "records", list), line.user)
        if more and after <= line.ledger.after:
            raise Unavailable("the hub's feed doesn't move on")
        parcels.prepare(line.store, line.user, parcel := typed(reply, "vectors", dict))
        with line.write() as (account, ledger):
            start = account.change
            links.unwant(account, wanted)
            ledger.unscrubbed |= _bury(line, account, [each for each in found if isinstance(each, Gone)])
            _adopt(line, account, [each for each in found if isinstance(each, Live)])
            links.want(account, unreadable)
            parcels.unpack(account, parcel, after=start)
            ledger.mark, ledger.after, ledger.model = mark, after, typed(reply, "model", str)
            ledger.last_pull = ledger.last_pull if more else account.now.isoformat()
    line.unreadable |= unreadable
    return more


def _read(given: list[Any], user: str) -> tuple[list[Record], dict[str, str]]:
    """The records, and why others can't be read. One bad record must not hold up the feed."""
    found, unreadable = {}, {}
    for each in given:
        id = wire.id_from(typed(each, "id", str))
        try:
            found[id] = records.from_json(each, user)
        except InvalidInput as error:
            unreadable[id] = str(error)
    return list(found.values()), unreadable


def _bury(line: Line, account: Account, ended: Sequence[Gone]) -> bool:
    """Follow these ends, and say whether the files may hold text that must go."""
    if not ended:
        return False
    told = [[each.id, *each.aliases] for each in ended]
    families = lineage.families(account, told)
    copies = inventory.by_ids(account, [name for names in families for name in names])
    linked = links.of(account, [stored.number for stored in copies.values()])
    erased: dict[changes.Reason, list[Stored]] = {}
    for record, names in zip(ended, families, strict=True):
        for stored in filter(None, (copies.pop(name, None) for name in names)):
            # An edit that the hub hasn't seen outlives anything but forgetting.
            if record.reason == "forgotten" or linked[stored.number].confirmed:
                erased.setdefault(record.reason, []).append(stored)
    for reason, memories in erased.items():
        (lineage.retire if reason == "merged" else changes.erase)(account, memories, reason)
        line.counts["deleted"] += len(memories)
    buried = {
        grave.id for grave in lineage.forgotten(account, "id", [n for names in families for n in names])
    }
    for record, names in zip(ended, families, strict=True):
        if record.reason == "forgotten":
            lineage.unite(account, record.id, names)
            if not buried.issuperset(names):
                lineage.forget(account, names, record.origin, record.home)
    final = [
        name for each, names in zip(ended, told, strict=True) if each.reason == "forgotten" for name in names
    ]
    graves = lineage.forgotten(account, "id", final)
    graves += lineage.graves(account, "number", [n for memories in erased.values() for n, _ in memories])
    heard = {name for names in told for name in names}
    links.confirm(account, list({(each.number, each.change, 0) for each in graves if each.id in heard}))
    # A copy that made way for another memory earlier, once it had expired, is still in the log.
    return bool(erased or final)


def _adopt(line: Line, account: Account, found: Sequence[Live]) -> None:
    families = lineage.families(account, [[record.id, *record.aliases] for record in found])
    names = [name for each in families for name in each]
    here = inventory.by_ids(account, names)
    forgotten = {grave.id for grave in lineage.forgotten(account, "id", names)}
    arrivals = [
        _Arrival(record, family, copies)
        for record, family in zip(found, families, strict=True)
        if forgotten.isdisjoint(family)
        and ((copies := [here[name] for name in family if name in here]) or not line.excludes(record.memory))
    ]
    linked = links.of(account, [stored.number for stored in here.values()])
    ready = [
        each
        for each in arrivals
        if all(linked[copy.number].confirmed or _covers(account, each, copy) for copy in each.copies)
        and (each.copies or not each.record.memory.expired(account.now))
    ]
    ready = _unblocked(account, ready)
    links.want(account, {each.record.id for each in arrivals} - {each.record.id for each in ready})
    _store(line, account, ready)


def _covers(account: Account, arrival: _Arrival, copy: Stored) -> bool:
    """Whether the hub has all of a copy that it has not confirmed, as after a restore."""
    record, ours = arrival.record, list(history.steps(account, copy))
    if (later := len(record.earlier) - len(ours)) < 0 or record.earlier[later:] != ours:
        return False
    return next(islice(history.rebuilt(record.memory, record.earlier), later, None)) == copy.memory


def _unblocked(account: Account, ready: list[_Arrival]) -> list[_Arrival]:
    """Those whose slot and origin are free here, or are about to be."""
    memories = [each.record.memory for each in ready]
    rivals = lookup.by_slots(account, [encoding.slot_of(each) for each in memories if each.kind != "turn"])
    rivals += lookup.where(account, "m.origin = ANY(?)", [each.origin for each in memories if each.origin])
    linked = links.of(account, [rival.number for rival in rivals])
    holders: dict[object, set[int]] = {}
    for number, memory in rivals:
        # The hub may have two memories with one text and no key, if an edit made them so.
        for claim in _claims(memory) if memory.key or not linked[number].version else ():
            holders.setdefault(claim, set()).add(number)
    while holders:
        moving = {copy.number for each in ready for copy in each.copies}
        free = [a for a in ready if all(holders.get(c, set()) <= moving for c in _claims(a.record.memory))]
        if len(free) == len(ready):
            break
        ready = free
    return ready


def _claims(memory: Memory) -> Iterable[object]:
    return filter(None, (memory.origin, memory.kind != "turn" and encoding.slot_of(memory)))


def _store(line: Line, account: Account, arrivals: list[_Arrival]) -> None:
    others = [copy for each in arrivals for copy in each.copies if copy.memory.id != each.record.id]
    lineage.retire(account, others, "merged")
    numbers = {copy.memory.id: copy for each in arrivals for copy in each.copies}
    new = changes.insert(account, [each.record.memory for each in arrivals if each.record.id not in numbers])
    inserted, settled = {stored.memory.id: stored for stored in new}, []
    for record, names, copies in arrivals:
        if stored := inserted.get(record.id):
            if record.earlier:
                history.add(account, stored, record.earlier)
            line.counts["updated" if copies else "added"] += 1
        else:
            stored = numbers[record.id]
            lineage.keep_conflicts(account, stored.number, record.conflicts)
            same = records.stamp(stored.memory) == records.stamp(record.memory)
            if not (same and list(history.steps(account, stored)) == record.earlier):
                history.overwrite(account, stored, record.memory, record.earlier)
                changes.rewrite(account, stored, record.memory)
                line.counts["updated"] += 1
        if record.conflicts:
            lineage.add_conflicts(account, stored.number, record.conflicts)
        lineage.unite(account, record.id, names)
        if len(names) == len({record.id, *record.aliases}):  # or else the hub must be told of the others
            settled.append((stored.number, record.memory.version))
    settled += [(copy.number, 0) for copy in others]
    linked = links.of(account, [number for number, _ in settled])
    links.confirm(account, [(number, linked[number].change, version) for number, version in settled])
