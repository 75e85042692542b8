"""A bounded store's search of its hub, which runs beside its own."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Literal

from memlode.core.store import Store
from memlode.features.sync import exclusion, ledger
from memlode.features.sync.login import Login
from memlode.model import wire
from memlode.model.errors import InvalidInput, MemlodeError
from memlode.model.identity import Identity
from memlode.model.records import Hit
from memlode.search.options import MAX_HITS, Options
from memlode.storage import inventory, lineage
from memlode.storage.selection import Filters
from memlode.text.redact import redact
from memlode.transport import Transport

log = logging.getLogger("memlode")


@dataclass(frozen=True, slots=True, kw_only=True)
class Found(Hit):
    found_in: Literal["local", "hub"]

    def to_dict(self) -> dict[str, Any]:
        return Hit.to_dict(self) | {"found_in": self.found_in}


class Question:
    def __init__(self, store: Store, caller: Identity, limit: int, *, on_silence: Callable[[], None]) -> None:
        self._store, self._caller, self._limit, self._on_silence = store, caller, limit, on_silence
        self._answer: queue.SimpleQueue[list[Hit] | MemlodeError] = queue.SimpleQueue()
        self._deadline: float | None = None

    def ask(self, login: Login, text: str, options: Options, filters: Filters, now: datetime | None) -> None:
        settings = ledger.settings()
        with self._store.read(self._caller.user) as account:
            before = ledger.Ledger.of(account).covered
        excluded = exclusion.names(exclusion.covered(settings.exclude, before))
        if exclusion.covers(excluded, self._caller.workspace):
            return  # nor may its questions leave
        body: dict[str, Any] = {"query": redact(text)[0], "now": now, "mode": options.mode, **filters}
        body |= {"min_score": options.min_score, "boosts": list(options.boosts)}
        body["limit"] = min(2 * options.limit, MAX_HITS)  # those that are here too will be left out
        self._deadline = time.monotonic() + settings.search_timeout
        arguments = login, body, settings.search_timeout
        threading.Thread(target=self._call, args=arguments, name="memlode-search", daemon=True).start()

    def merged(self, local: list[Hit]) -> list[Hit]:
        """By score, which is absolute. This store's word stands on whatever it has or has forgotten."""
        remote = self._hits()
        with self._store.read(self._caller.user) as account:
            ids = [hit.id for hit in remote]
            known = {*inventory.by_ids(account, ids), *(g.id for g in lineage.forgotten(account, "id", ids))}
        unseen = [hit for hit in remote if hit.id not in known and self._caller.sees(hit.memory.place)]
        found = [_found(hit, "local") for hit in local] + [_found(hit, "hub") for hit in unseen]
        return sorted(found, key=lambda hit: -hit.score)[: self._limit]

    def _hits(self) -> list[Hit]:
        if self._deadline is None:
            return []
        try:
            answer = self._answer.get(timeout=max(self._deadline - time.monotonic(), 0))
        except queue.Empty:
            answer = MemlodeError("it is slow")
        if isinstance(answer, list):
            return answer
        log.warning("Searched only this machine's copies, without the hub: %s", answer)
        self._on_silence()
        return []

    def _call(self, login: Login, body: dict[str, Any], timeout: float) -> None:
        caller = {name: value for name, value in asdict(self._caller).items() if value and name != "user"}
        try:
            with Transport(login.url, login.key, allow_http=login.allow_http, timeout=timeout) as transport:
                hits = transport.call("POST", "/api/search", body, params=caller)
            if not isinstance(hits, list):
                raise InvalidInput("its answer is not a list")
            self._answer.put([wire.hit_from(hit, user=self._caller.user) for hit in hits])
        except MemlodeError as error:
            self._answer.put(error)


def _found(hit: Hit, where: Literal["local", "hub"]) -> Hit:
    return Found(**{each.name: getattr(hit, each.name) for each in fields(Hit)}, found_in=where)
