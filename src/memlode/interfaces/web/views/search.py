"""Search, with why each hit is where it is."""

from datetime import datetime
from functools import partial

from fastapi import Response

from memlode.features import browsing
from memlode.interfaces.web import marking, reasons
from memlode.interfaces.web.routing import get
from memlode.interfaces.web.views import filtering
from memlode.interfaces.web.visit import Visit

_HITS = 15
_MOST_HITS = 200


@get("/search")
def search(visit: Visit) -> Response:
    query, filters = visit["q"], filtering.chosen(visit)
    limit = min(max(visit.number("limit", _HITS), 1), _MOST_HITS)
    hits = visit.mem.search(query, limit=limit, **filters, **visit.area)
    return visit.show(
        "search.html",
        hits=[(hit, reasons.explained(hit)) for hit in hits],
        around=browsing.surroundings(visit.store, visit.key.user, [hit.memory for hit in hits], 1),
        marked=partial(marking.marked, terms=marking.terms_of(query, datetime.now(visit.store.zone))),
        filtered=bool(filters or visit.area),
        more=len(hits) == limit < _MOST_HITS and 3 * limit,
    )
