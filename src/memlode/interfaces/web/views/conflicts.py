"""Sync's conflicts, side by side."""

from fastapi import Response

from memlode.features import conflicts
from memlode.interfaces.web import differences
from memlode.interfaces.web.routing import get, post
from memlode.interfaces.web.visit import Visit

_PAGE = 20


@get("/conflicts")
def compare(visit: Visit) -> Response:
    found = conflicts.disputes(visit.store, visit.mem.identity, _PAGE + 1)
    compared = [(each, differences.between(each.first, each.later)) for each in found[:_PAGE]]
    return visit.show("conflicts.html", disputes=compared, more=len(found) > _PAGE)


@post("/conflicts")
def settle(visit: Visit) -> Response:
    which = visit["id"], visit.number("lost"), visit["side"]
    conflicts.settle(visit.store, visit.mem.identity, *which, if_version=visit.number("version"))
    return visit.done(visit.url("/conflicts"), "settled")
