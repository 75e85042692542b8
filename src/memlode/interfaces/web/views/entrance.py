"""Signing in and out, and the files that need no sign-in."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from memlode.interfaces.server.access import public
from memlode.interfaces.web import templating
from memlode.interfaces.web.routing import get, post, router
from memlode.interfaces.web.visit import COOKIE, Visit
from memlode.model.errors import NotFound
from memlode.transport import BadKey


@router.get("/")
@public
async def root(request: Request) -> Response:
    return RedirectResponse(f"{Visit(request).base}/")


@get("", needs="nothing")
def without_slash(visit: Visit) -> Response:
    return RedirectResponse(f"{visit.base}/")


@get("/static/{name}", needs="nothing")
def static(visit: Visit) -> Response:
    if (name := visit.request.path_params["name"]) not in templating.ASSETS:
        raise NotFound("there is no such file")
    kept = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(templating.asset(name), headers=kept, media_type=templating.ASSETS[name])


@get("/enter", needs="nothing")
def enter(visit: Visit) -> Response:
    """The link that `memlode ui` prints. A team's keys last, so they are never taken from a link."""
    if not visit.local:
        raise BadKey("")
    try:
        visit.local.tickets.remove(visit["token"])
    except KeyError:
        return _admitted(visit, visit["token"])
    return _admitted(visit, visit.local.token)


@post("/sign-in", needs="nothing")
def sign_in(visit: Visit) -> Response:
    return _admitted(visit, visit["key"].strip())


@post("/sign-out", needs="key")
def sign_out(visit: Visit) -> Response:
    response = RedirectResponse(f"{visit.base}/", 303)
    response.delete_cookie(COOKIE, path=visit.base)
    return response


def lost(visit: Visit) -> Response:
    raise NotFound("there is no view at this address")


def _admitted(visit: Visit, secret: str) -> Response:
    """The cookie is the key itself, so any worker can check it, and revoking the key ends the sign-in."""
    if not visit.service.find_key(secret):
        raise BadKey("that key is unknown, or has been revoked")
    request, response = visit.request, RedirectResponse(visit.back or f"{visit.base}/", 303)
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, secret, path=visit.base, httponly=True, samesite="lax", secure=secure)
    return response
