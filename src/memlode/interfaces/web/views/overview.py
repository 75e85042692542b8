"""The overview: how much is remembered, whether all is well, and the pause switch."""

from fastapi import Response
from fastapi.responses import RedirectResponse

from memlode.core.status import counts
from memlode.features import conflicts, overview
from memlode.features.heartbeat.verbs import heartbeats_of
from memlode.interfaces.server.access import require_unrestricted
from memlode.interfaces.web.routing import get, post
from memlode.interfaces.web.visit import Visit
from memlode.model import values


@get("/")
def home(visit: Visit) -> Response:
    store, caller = visit.store, visit.mem.identity
    step = values.choice("step", visit["step"], overview.STEPS) if visit["step"] else None
    beats = [visit.mem.heartbeat.status()] if visit.key.restricted else heartbeats_of(store, caller.user)
    return visit.show(
        "overview.html",
        totals=overview.totals(store, caller, visit.area),
        timeline=overview.timeline(store, caller, visit.area, step),
        steps=overview.STEPS,
        whole=None if visit.key.restricted else counts(store, caller),  # these cover other places too
        sync=visit.mem.sync_status() if visit.local else None,
        conflicts=conflicts.count(store, caller),
        beats=[beat for beat in beats if beat.health != "disabled"],
    )


@post("/saving")
def switch(visit: Visit) -> Response:
    require_unrestricted(visit.key, "pause or resume saving")
    if values.choice("state", visit["state"], ("on", "off")) == "off":
        visit.mem.pause()
        return RedirectResponse(visit.url("/"), 303)
    visit.mem.resume()
    return visit.done(visit.url("/"), "resumed")
