"""A LangGraph store. Each item is one memory, whose metadata labels it with its namespace's prefixes."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from itertools import islice, takewhile
from typing import Any, NamedTuple

from memlode.client import Memlode
from memlode.core import searching, writing
from memlode.core.pause import require_saving
from memlode.integrations import matching, needs_extra, payloads
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.records import Hit, Memory
from memlode.search.options import Options
from memlode.storage import bookkeeping, changes, encoding, links, lookup, selection
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.storage.selection import Shelf
from memlode.text.redact import redact_value

with needs_extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
        get_text_at_path,
        validate_op_namespace,
    )

MAX_NAMESPACE = 500  # characters, with a dot between labels

Namespace = tuple[str, ...]

_ROOT = "langgraph"
_SLACK = 1.01  # an item outlives its TTL by this much, so that a run of reads costs one write
_SCAN = 500
_PLAIN_NAMES = ("text", "content", "memory", "data", "value")  # which say nothing about their text


class _Put(NamedTuple):
    fields: dict[str, Any]
    packed: payloads.Packed


class _Found(NamedTuple):
    memory: Memory
    payload: dict[str, Any]
    score: float | None = None


class MemlodeStore(BaseStore):
    """A store for `graph.compile(store=...)`.

    `fields` are the paths that a query searches, by default the whole value. The items are in a Memlode
    namespace of their own, unless `share` puts them among `mem`'s memories. `store.mem` sees them either way.
    """

    supports_ttl = True

    def __init__(
        self,
        mem: Memlode,
        *,
        fields: Iterable[str] | None = None,
        ttl: TTLConfig | None = None,
        share: bool = False,
    ) -> None:
        namespace = mem.identity.namespace if share else f"{mem.identity.namespace}/{_ROOT}"
        self.mem = mem.bind(namespace=namespace, everything=False)
        self.ttl_config = ttl
        self._fields = None if fields is None else values.names("fields", fields)
        self._place = self.mem.identity.place(self.mem.identity.default_scope)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Reads see the store as it was before the batch. Its writes are made together, or not at all."""
        results: list[Result] = []
        puts: dict[str, _Put | None] = {}
        read: list[Memory] = []
        for op in ops:
            validate_op_namespace(op)
            if isinstance(op, PutOp):
                puts[_key(op.namespace, op.key)] = None if op.value is None else self._prepared(op, op.value)
                results.append(None)
            elif isinstance(op, ListNamespacesOp):
                results.append(self._namespaces(op))
            elif isinstance(op, GetOp):
                found = self._get(_key(op.namespace, op.key))
                results.append(Item(**_item(found[0])) if found else None)
                read += [each.memory for each in found if op.refresh_ttl]
            elif isinstance(op, SearchOp):
                found = self._search(op)
                results.append([SearchItem(**_item(each), score=each.score) for each in found])
                read += [each.memory for each in found if op.refresh_ttl]
            else:
                raise InvalidInput(f"unknown operation {type(op).__name__}")
        self._refresh(read)
        self._write(puts)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _get(self, key: str | None) -> list[_Found]:
        with self.mem.store.read(self.mem.identity.user) as account:
            live = (memory for _, memory in self._held(account, [key]) if not memory.expired(account.now))
            return [_unpacked(account, memory) for memory in live if payloads.holds_value(memory.metadata)]

    def _search(self, op: SearchOp) -> list[_Found]:
        end = min(values.integer("offset", op.offset, 0) + values.integer("limit", op.limit, 0), 2**31 - 1)
        passes = matching.matcher(op.filter or {})
        if op.query and op.query.strip():
            return self._ranked(op, op.query, passes, end)[op.offset :]
        with self.mem.store.read(self.mem.identity.user) as account:
            shelves = selection.shelves(account, [self._place], {})
            # With no filter to apply, the items before the offset need not be unpacked.
            skipped = 0 if op.filter else op.offset
            memories = islice(_newest(account, shelves, _labels(account, shelves, op), end), skipped, None)
            found = (_unpacked(account, memory) for memory in memories)
            passing = (each for each in found if passes(each.payload["value"]))
            return list(islice(passing, op.offset - skipped, end - skipped))

    def _ranked(self, op: SearchOp, query: str, passes: matching.Test, count: int) -> list[_Found]:
        """The best that pass, looking further down the ranking until there are enough."""
        labels = _within(op.namespace_prefix)
        if op.filter:
            with self.mem.store.read(self.mem.identity.user) as account:
                labels = _labels(account, selection.shelves(account, [self._place], {}), op)
        filters = {"metadata": labels, "scope": self._place.scope}
        depth = count
        while depth:
            hits = searching.search(self.mem.store, self.mem.identity, query, Options(limit=depth), filters)
            found = list(
                islice((each for each in self._of_hits(hits) if passes(each.payload["value"])), count)
            )
            if len(found) == count or len(hits) < depth:
                return found
            depth *= 8
        return []

    def _of_hits(self, hits: list[Hit]) -> Iterator[_Found]:
        for hit in hits:
            if hit.memory.place != self._place:
                continue  # a search also sees what was written with no agent
            if (payload := payloads.inline(hit.memory.metadata)) is not None:
                yield _Found(hit.memory, payload, hit.score)
            else:  # read afresh, as a put may since have replaced the parts that the hit names
                yield from (each._replace(score=hit.score) for each in self._get(hit.memory.key))

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        end = values.integer("offset", op.offset, 0) + values.integer("limit", op.limit, 0)
        conditions = op.match_conditions or ()
        for condition in conditions:
            values.choice("match type", condition.match_type, ("prefix", "suffix"))
        prefix = next((each.path for each in conditions if each.match_type == "prefix"), ())
        filters = {"metadata": _within(tuple(takewhile(lambda label: label != "*", prefix)))}
        with self.mem.store.read(self.mem.identity.user) as account:
            numbers = selection.numbers(account, selection.shelves(account, [self._place], {}), filters, None)
            used = [tuple(source.split(".")[1:]) for source in bookkeeping.sources(account, numbers)]
        kept = {each[: op.max_depth] for each in used if all(_meets(each, c) for c in conditions)}
        return sorted(kept)[op.offset : end]

    def _prepared(self, op: PutOp, value: Mapping[str, Any]) -> _Put:
        if not isinstance(value, Mapping):
            raise InvalidInput(f"a value must be a mapping, not {type(value).__name__}")
        if not (op.ttl is None or (isinstance(op.ttl, int | float) and 0 <= op.ttl < 1e9)):
            raise InvalidInput(f"ttl must be a number of minutes, not {values.shown(op.ttl)}")
        value = dict(value)
        packed = payloads.pack({"namespace": op.namespace, "key": op.key, "value": value})
        metadata = packed.metadata | matching.labels_of(value) | ({} if op.ttl is None else {"ttl": op.ttl})
        for depth in range(len(op.namespace) + 1):
            metadata |= _within(op.namespace[:depth])
        text = "" if op.index is False else _text(value, self._fields if op.index is None else op.index)
        fields = {
            "kind": "note" if text else payloads.KIND,
            "content": text or "An item of a LangGraph store",
        }
        return _Put(fields | {"source": _dotted(op.namespace), "metadata": metadata}, packed)

    def _write(self, puts: dict[str, _Put | None]) -> None:
        if not puts:
            return
        with self.mem.store.write(self.mem.identity.user) as account:
            held = self._held(account, puts)
            payloads.erase(account, [each for each in held if each.memory.expired(account.now)], "expired")
            live = {each.memory.key or "": each for each in held if not each.memory.expired(account.now)}
            deleted = [stored for key, stored in live.items() if puts[key] is None]
            payloads.erase(account, deleted)
            if kept := {key: put for key, put in puts.items() if put}:
                self._put(account, kept, live)
        if deleted:
            self.mem.store.database.scrub()

    def _put(self, account: Account, puts: dict[str, _Put], live: dict[str, Stored]) -> None:
        require_saving(account)
        new, revised = [], []
        for key, (fields, packed) in puts.items():
            expiry = _expiry(fields["metadata"], account.now, _SLACK)
            fields = fields | {"key": key, "at": account.now, "expires_at": expiry}
            new += payloads.part_rows(packed, expiry)
            if key in live:
                revised.append((live[key], fields))
            else:
                new.append(fields)
        payloads.insert(account, self.mem.identity, new)
        for stored, fields in revised:
            writing.revise(account, stored, fields)
        if outdated := payloads.parts_of(account, [stored.memory for stored, _ in revised]):
            changes.erase(account, outdated, "forgotten")

    def _refresh(self, read: list[Memory]) -> None:
        if not (keys := [memory.key for memory in read if _is_due(memory, datetime.now(UTC))]):
            return
        with self.mem.store.write(self.mem.identity.user) as account:
            for stored in self._held(account, keys):
                if until := _expiry(stored.memory.metadata, account.now, _SLACK):
                    for each in (*payloads.parts_of(account, [stored.memory]), stored):
                        _prolong(account, each, until)

    def _held(self, account: Account, keys: Iterable[str | None]) -> list[Stored]:
        slots = [
            encoding.slot(self._place, kind, key, "") for key in keys for kind in ("note", payloads.KIND)
        ]
        return lookup.by_slots(account, slots)


def _dotted(namespace: Namespace) -> str:
    values.text("the namespace", ".".join(namespace), MAX_NAMESPACE)
    return ".".join((_ROOT, *namespace))


def _within(prefix: Namespace) -> dict[str, bool]:
    return {f"in {_dotted(prefix)}": True}


def _key(namespace: Namespace, key: str) -> str:
    """A hash, as LangGraph's keys are any text. A memory's key is searchable, and digits make one term."""
    address = f"{_dotted(namespace)}\0{key}".encode(errors="surrogatepass")
    return str(int.from_bytes(blake2b(address, digest_size=16).digest()))


def _labels(account: Account, shelves: list[Shelf], op: SearchOp) -> dict[str, bool]:
    """What the database selects by: the prefix, and the filter's equalities if all items have labels."""
    within, equalities = _within(op.namespace_prefix), matching.labels_for(op.filter or {})
    unlabelled = {"metadata": {matching.UNLABELLED: True} | within}
    if equalities and selection.numbers(account, shelves, unlabelled, None):
        return within
    return within | equalities


def _newest(account: Account, shelves: list[Shelf], labels: dict[str, bool], size: int) -> Iterator[Memory]:
    below = None
    while page := selection.page(account, shelves, {"metadata": labels}, limit=size, below=below):
        yield from (memory for _, memory in page)
        if len(page) < size:
            return
        size, below = _SCAN, (encoding.micros(page[-1].memory.at), page[-1].number)


def _unpacked(account: Account, memory: Memory, score: float | None = None) -> _Found:
    return _Found(memory, payloads.unpack(account, memory.place, memory.metadata), score)


def _item(found: _Found) -> dict[str, Any]:
    times = {"created_at": found.memory.created_at, "updated_at": found.memory.at}
    return found.payload | times


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(condition.path[::step], namespace[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(wanted in ("*", label) for wanted, label in pairs)


def _expiry(metadata: Mapping[str, Any], now: datetime, slack: float = 1.0) -> datetime | None:
    return now + timedelta(minutes=metadata["ttl"] * slack) if "ttl" in metadata else None


def _prolong(account: Account, stored: Stored, until: datetime) -> None:
    """In place, so that reads don't grow a history. But a version that a hub has must stay as it is."""
    link = links.of(account, [stored.number]).get(stored.number)
    if link and link.version == stored.memory.version:
        writing.revise(account, stored, {"expires_at": until})
    else:
        changes.rewrite(account, stored, replace(stored.memory, expires_at=until))


def _is_due(memory: Memory, now: datetime) -> bool:
    promised = _expiry(memory.metadata, now)
    return bool(promised and memory.expires_at and memory.expires_at < promised)


def _text(value: dict[str, Any], paths: Sequence[str] | None) -> str:
    """What a query searches. The value is redacted whole, as a field's name may give a credential away."""
    try:
        safe, _ = redact_value(value)
        whole = paths is None or "$" in paths
        lines = (
            list(_lines(safe, "")) if whole else [t for p in paths or () for t in get_text_at_path(safe, p)]
        )
    except RecursionError:
        raise InvalidInput("the value is nested too deeply to search; put it with index=False") from None
    return payloads.searchable("\n".join(lines))


def _lines(value: object, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for field, each in value.items():
            yield from _lines(each, "" if field in _PLAIN_NAMES else f"{field}: ")
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _lines(each, name)
    elif value not in (None, ""):
        yield f"{name}{value}"
