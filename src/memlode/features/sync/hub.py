"""A hub's answers, from JSON to JSON. It keeps nothing about any one machine."""

import secrets
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from memlode.core.store import Store
from memlode.features.keys import Key
from memlode.features.sync import intake, parcels, records
from memlode.features.sync.ledger import Ledger
from memlode.features.sync.records import BATCH, BATCH_BYTES, HEAVIEST, Gone, Live, Record, count, typed
from memlode.model import wire
from memlode.model.errors import InvalidInput, StoreError
from memlode.storage import history, hub, inventory, lineage, state
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.transport import Refused, TooLarge

Json = dict[str, Any]

PAGE = BATCH

_ALIAS = 1_000  # what one weighs, as if in characters
_NAME = "hub"
_RESTORED = {"restored": True}


def hello(store: Store, key: Key, request: object) -> Json:
    """Whose memories these are, so that a machine can tell if they are the ones that it has."""
    with store.write(key.user) as account:
        state.put(account, _NAME, name := state.get(account, _NAME) or secrets.token_hex(16))
        turn = Ledger.of(account).turn  # a machine that finds its own is talking to its own store
    allowed = {"user": key.user, "reach": [key.agent, key.namespace], "read_only": key.read_only}
    return {"hub": name, "turn": turn, "model": parcels.model_of(store, account) or ""} | allowed


def pull(store: Store, key: Key, request: Mapping[str, Any]) -> Json:
    """The next page of what has changed `after` a number, or else the `wanted` ids."""
    wanted = list(map(wire.id_from, _batch(request, "wanted")))
    after, more = count("after", request.get("after")), False
    with store.read(key.user) as account:
        if _is_restored(account, request):
            return _RESTORED
        rows = [] if wanted else hub.feed(account, after, PAGE + 1)
        if rows:
            full = sum(size < BATCH_BYTES for size in accumulate(row[2] for row in rows[: PAGE - 1])) + 1
            after, more = rows[:full][-1][0], len(rows) > full
            wanted = [row[1] for row in rows[:full]]
        found, memories = _records(account, key, wanted)
        vectors = parcels.pack(account, memories, typed(request, "model", str))
        model, epoch = parcels.model_of(store, account), account.epoch
    mark = request.get("mark")
    if rows or found:
        with store.write(key.user) as account:
            if account.epoch != epoch:
                raise StoreError("the store was replaced during a pull")
            mark = hub.mark(account)
    page = {"records": list(map(records.to_json, found)), "vectors": vectors}
    return {"mark": mark, "after": after, "more": more, "model": model or ""} | page


def push(store: Store, key: Key, request: Mapping[str, Any]) -> Json:
    """Take each record or say why not."""
    if key.read_only:
        raise Refused("this key can only read")
    after, parcel = count("after", request.get("after")), typed(request, "vectors", dict)
    pushed, acks = _read_push(_batch(request, "records"), key.user)
    parcels.prepare(store, key.user, parcel)
    with store.write(key.user) as account:
        if _is_restored(account, request):
            return _RESTORED
        start, caught_up = account.change, not hub.feed(account, after, 1)
        acks += intake.Intake(account, key).take(pushed)
        parcels.unpack(account, parcel, after=start)
        if caught_up and all(ack["result"] == "stored" for ack in acks):
            after = account.change  # so that it doesn't pull back what it has just pushed
        mark = hub.mark(account)
    if any(isinstance(record, Gone) or record.aliases for record in pushed):
        store.database.scrub()
    return {"mark": mark, "after": after, "acks": acks}


def _is_restored(account: Account, request: Mapping[str, Any]) -> bool:
    return request.get("mark") is not None and not hub.has_mark(account, records.mark_from(request["mark"]))


def _batch(request: Mapping[str, Any], name: str) -> list[Any]:
    if len(items := typed(request, name, list)) > BATCH:
        raise TooLarge(f"{name} has {len(items):,} entries; the limit is {BATCH}")
    return items


def _read_push(given: list[Any], user: str) -> tuple[list[Record], list[intake.Ack]]:
    if len({typed(each, "id", str) for each in given}) < len(given):
        raise InvalidInput("a push names one id twice")
    pushed, refusals, weight = [], [], 0
    for each in given:
        try:
            pushed.append(record := records.from_json(each, user, heaviest=HEAVIEST))
            weight += _ALIAS * len(record.aliases)
            weight += sum(map(records.weight, record.earlier)) if isinstance(record, Live) else 0
        except InvalidInput as error:
            refusals.append(intake.refusal(each.get("id"), error))
            weight += HEAVIEST // 2 if each.get("earlier") else 0  # as it may have been that long
        if weight > 2 * HEAVIEST:
            raise TooLarge("the histories are too long for one push")
    return pushed, refusals


def _records(account: Account, key: Key, asked: list[str]) -> tuple[list[Record], list[Stored]]:
    """What has become of these ids, as far as the key may know."""
    ids = list(dict.fromkeys(lineage.resolve(account, asked).values()))
    live, aliases = inventory.by_ids(account, ids), lineage.aliases(account, ids)
    graves = lineage.graves(account, "id", set(ids) - live.keys())
    last = {grave.id: grave for grave in sorted(graves, key=lambda grave: grave.reason == "forgotten")}
    found: list[Record] = [
        Gone(
            id=id,
            reason=reason,
            aliases=aliases[id],
            origin=origin if home or not key.restricted else None,
            home=home,
        )
        for _, _, id, origin, reason, home in last.values()
        if reason != "dropped" and intake.reads(key, home)
    ]
    memories = [live[id] for id in ids if id in live and intake.reads(key, records.home_of(live[id].memory))]
    lost = lineage.conflicts(account, [stored.number for stored in memories])
    for stored in memories:
        number, memory = stored
        earlier = list(history.steps(account, stored))
        found.append(Live(memory=memory, earlier=earlier, aliases=aliases[memory.id], conflicts=lost[number]))
    return found, memories
