"""What a route is given: the request's key, and the store as that key's caller sees it.

A route needs a key, and unless it is a GET, a key that may write. `public` and `reads` make exceptions.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from fastapi import Depends, Query, Request, Security
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from memlode.client import Memlode
from memlode.core.store import Store
from memlode.features.keys import Key
from memlode.interfaces.server.metrics import Metrics
from memlode.interfaces.server.settings import ServerSettings
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.identity import DEFAULT, Identity
from memlode.transport import Refused

_ZONES = available_timezones()  # listed now, as it reads a folder
_PLACE = ("agent", "workspace", "session", "namespace")
_BEARER = Security(HTTPBearer(auto_error=False))  # only for OpenAPI: the gate has already checked the key

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Service:
    """What all requests to one app share."""

    store: Store
    settings: ServerSettings
    metrics: Metrics
    find_key: Callable[[str], Key | None]  # called on a worker thread


def public(endpoint: _Endpoint) -> _Endpoint:
    """Mark a route that needs no key. It must reveal nothing that is stored."""
    endpoint.__dict__["public"] = True
    return endpoint


def any_host(endpoint: _Endpoint) -> _Endpoint:
    """Mark a route that answers whatever name it is reached by, as a load balancer needs."""
    endpoint.__dict__["any_host"] = True
    return endpoint


def reads(endpoint: _Endpoint) -> _Endpoint:
    """Mark a route that a read-only key may call, although it is not a GET."""
    endpoint.__dict__["reads"] = True
    return endpoint


def acting(store: Store, key: Key, **asked: Any) -> Memlode:
    """The store as the key's user, with the rest of the identity as asked, if the key allows it."""
    for field in ("agent", "namespace"):
        tied = getattr(key, field)
        if tied is not None and asked.get(field) not in (None, tied):
            raise Refused(f"this key is only for the {field} {values.shown(tied)}")
        if asked.get(field) is None:
            asked[field] = tied or (DEFAULT if field == "namespace" else None)
    if asked.get("everything"):
        require_unrestricted(key, "see everything")
    return Memlode(store, Identity(user=key.user, **asked))


def require_unrestricted(key: Key, action: str) -> None:
    if key.restricted:
        raise Refused(f"a key that is tied to an agent or a namespace can't {action}")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _key(request: Request, _: Annotated[object, _BEARER]) -> Key:
    key: Key = request.state.key
    return key


Shared = Annotated[Service, Depends(_service)]
CallersKey = Annotated[Key, Depends(_key)]


async def _caller(
    request: Request,
    _: Annotated[object, _BEARER],
    agent: Annotated[str | None, Query(description="Act as this agent.")] = None,
    workspace: Annotated[str | None, Query(description="Act in this workspace.")] = None,
    session: Annotated[str | None, Query(description="Act in this session.")] = None,
    namespace: Annotated[str | None, Query(description="Act in this namespace.")] = None,
    shared: Annotated[bool, Query(description="For a group chat: see nothing personal.")] = False,
    everything: Annotated[bool, Query(description="See all that the user has, in any place.")] = False,
    timezone: Annotated[str | None, Query(description="For days, and times with no offset.")] = None,
) -> Memlode:
    # A misspelt workspace would otherwise mean the global scope.
    known = _parameters(request.scope["route"])
    for name in request.query_params:
        values.choice("parameter", name, known)
        if name in _PLACE and len(set(request.query_params.getlist(name))) > 1:
            raise InvalidInput(f"{name} is given twice")
    store = (await _service(request)).store
    store = store if timezone is None else _in_zone(store, timezone)
    place = dict(zip(_PLACE, (agent, workspace, session, namespace), strict=True))
    return acting(store, request.state.key, **place, shared=shared, everything=everything)


def _parameters(route: APIRoute) -> list[str]:
    """Kept with the endpoint's other marks, as FastAPI is slow to list them."""
    marks = route.endpoint.__dict__
    if "parameters" not in marks:
        marks["parameters"] = [each.alias for each in get_flat_params(route.dependant)]
    return list(marks["parameters"])


def _in_zone(store: Store, name: str) -> Store:
    """The same database and caches, with the caller's calendar."""
    if name not in _ZONES:
        raise InvalidInput(f"unknown time zone {values.shown(name)}; use a name like Europe/Oslo")
    view = copy(store)
    view.zone = ZoneInfo(name)
    return view


async def _owner(service: Shared, key: CallersKey) -> Memlode:
    return acting(service.store, key, everything=True)


Caller = Annotated[Memlode, Depends(_caller)]  # the identity that the query string asks for
Owner = Annotated[Memlode, Depends(_owner)]  # all that the user has; a restricted key is refused
