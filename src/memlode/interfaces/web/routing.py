"""What every request to the page passes: sign-in, the checks on a write, and the headers of the reply.

The server's gate has checked Host, Origin and size. It looks for a key in a header, which a browser doesn't
send, so these routes are `public` to it, and the key in the cookie is checked here.
"""

import hmac
from collections.abc import Callable
from functools import partial
from typing import Literal

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from memlode.interfaces.server.access import public
from memlode.interfaces.server.limits import Rates
from memlode.interfaces.web import wording
from memlode.interfaces.web.visit import Visit
from memlode.model.errors import MemlodeError
from memlode.transport import BadKey, Refused

View = Callable[[Visit], Response]
Need = Literal["nothing", "key", "writing"]

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",  # or what is forgotten would stay in the browser's cache
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_SIGNED_OUT_BODY = 1_000_000  # bytes

router = APIRouter(include_in_schema=False)


def get(path: str, needs: Need = "key") -> Callable[[View], View]:
    return partial(_add, "GET", path, needs)


def post(path: str, needs: Need = "writing") -> Callable[[View], View]:
    return partial(_add, "POST", path, needs)


def _add(method: str, path: str, needs: Need, view: View) -> View:
    @public
    async def endpoint(request: Request) -> Response:
        visit = Visit(request)
        try:
            await _admit(visit, needs)
            response = await to_thread.run_sync(view, visit)
        except MemlodeError as error:
            response = await to_thread.run_sync(_failed, visit, error)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    router.add_api_route(f"/ui{path}", endpoint, methods=[method], name=view.__name__)
    return view


async def _admit(visit: Visit, needs: Need) -> None:
    request, state = visit.request, visit.request.app.state
    if needs != "nothing" and visit.secret:
        visit.signed_in = request.state.key = await to_thread.run_sync(visit.service.find_key, visit.secret)
    if request.method == "POST":
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise Refused("requests from another site's pages are refused")
        await visit.read_form(None if visit.signed_in else _SIGNED_OUT_BODY)
    if needs == "nothing":
        return
    if not visit.signed_in:
        raise BadKey("your key has been revoked" if visit.secret else "")
    if not hasattr(state, "page_rates"):
        state.page_rates = Rates(visit.service.settings.requests_per_minute)
    state.page_rates.take(visit.key.hash)
    if request.method == "POST" and not hmac.compare_digest(
        visit["token"].encode(), visit.form_token.encode()
    ):
        raise Refused("this form is from an earlier sign-in, or from another site; open it again")
    if needs == "writing" and visit.key.read_only:
        raise Refused("this key is read-only")


def _failed(visit: Visit, error: MemlodeError) -> Response:
    status, problem = visit.explain(error)
    if isinstance(error, BadKey):
        return visit.show("sign_in.html", status, problem=problem)
    heading, advice = wording.FAILURES.get(status, wording.FAILURES[503])
    return visit.show("error.html", status, heading=heading, cause=problem, advice=advice)
