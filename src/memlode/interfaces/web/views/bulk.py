"""Promoting, relabelling and forgetting one memory or many. A GET asks for confirmation, and a POST acts."""

from typing import Any, get_args

from fastapi import Response

from memlode.features import curation
from memlode.interfaces.web.routing import get, post
from memlode.interfaces.web.visit import Visit
from memlode.model.errors import InvalidInput
from memlode.model.records import Memory


@get("/forget", needs="writing")
def ask_to_forget(visit: Visit) -> Response:
    return visit.show("forget.html", memories=_chosen(visit))


@post("/forget")
def forget(visit: Visit) -> Response:
    if any(memory.kind not in ("note", "turn") for memory in _chosen(visit)):
        url, what = visit.url("/documents"), "erased"
    else:
        url, what = visit.back or visit.url("/memories"), "forgotten"
    return visit.done(url, what, curation.forget_each(visit.store, visit.mem.identity, _ids(visit)))


@get("/promote", needs="writing")
def ask_to_promote(visit: Visit) -> Response:
    memories = _chosen(visit)
    gaining = {
        to: sum(bool(curation.promotion(memory, to)) for memory in memories)
        for to in get_args(curation.Promotion)
    }
    return visit.show("promote.html", memories=memories, gaining=gaining)


@post("/promote")
def promote(visit: Visit) -> Response:
    count = curation.promote(visit.store, visit.mem.identity, _ids(visit), visit["to"])
    return _finished(visit, "promoted", count)


@get("/relabel", needs="writing")
def ask_to_relabel(visit: Visit) -> Response:
    return visit.show("relabel.html", memories=_chosen(visit))


@post("/relabel")
def relabel(visit: Visit) -> Response:
    fields: dict[str, Any] = {name: visit[name] for name in ("type", "tier") if visit[name]}
    fields |= {"add": visit.tags("add"), "remove": visit.tags("remove")}
    return _finished(
        visit, "changed", curation.relabel(visit.store, visit.mem.identity, _ids(visit), **fields)
    )


def _ids(visit: Visit) -> list[str]:
    if not (ids := visit.given.getlist("id")):
        raise InvalidInput("no memory is selected; go back and tick some")
    return [visit.mem.get(id).id for id in ids]  # which brings back what a bounded store has dropped


def _chosen(visit: Visit) -> list[Memory]:
    return curation.find_all(visit.store, visit.mem.identity, _ids(visit))


def _finished(visit: Visit, what: str, count: int) -> Response:
    return visit.done(visit.back or visit.url("/memories"), what if count else "unchanged", count)
