"""What every request passes before a route sees it or its body is read, and the record made of it."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

from anyio import to_thread
from fastapi import Request
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memlode.features.keys import Key
from memlode.interfaces.server import limits, logs, replies
from memlode.interfaces.server.access import Service
from memlode.interfaces.server.settings import MEGABYTE
from memlode.model.errors import MemlodeError
from memlode.transport import BadKey, Refused

log = logging.getLogger("memlode.server")


class Rule(NamedTuple):
    """How one method of one route is guarded. Logs and metrics name the template, never the path."""

    method: str = "-"
    template: str = "-"
    pattern: re.Pattern[str] = re.compile("")
    public: bool = False
    any_host: bool = False
    reads: bool = False
    max_body: int = 0  # if larger than the setting


_UNKNOWN = Rule()


def rules_of(module: ModuleType) -> Iterator[Rule]:
    for route in iter_route_contexts(module.router.routes):
        marks, path = getattr(route.endpoint, "__dict__", {}), route.path or ""
        for method in sorted(route.methods or ()):
            yield Rule(
                method,
                path,
                compile_path(path)[0],
                public="public" in marks,
                any_host="any_host" in marks,
                reads="reads" in marks or method in ("GET", "HEAD"),
                max_body=getattr(module, "MAX_BODY", 0),
            )


class Gate:
    def __init__(self, app: ASGIApp, service: Service, rules: Sequence[Rule]) -> None:
        self._app = app
        self._service = service
        self._rules = rules
        self._rates = limits.Rates(service.settings.requests_per_minute)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, rule, began, status = Request(scope), self._rule(scope), time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await self._app(scope, await self._admit(request, rule, receive), noting)
        except (MemlodeError, HTTPException) as error:
            await (await replies.handle(request, error))(scope, receive, noting)
        except Exception as error:  # noqa: BLE001 - logged here, as the HTTP server would quote its text
            log.error("%s %s failed: %s", rule.method, rule.template, logs.without_text(error))
            if not status:
                fault = replies.failure(request, 500, "fault", "a fault in the server; its log has more")
                await fault(scope, receive, noting)
        finally:
            self._record(request, rule, status, time.perf_counter() - began)

    def _rule(self, scope: Scope) -> Rule:
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        return next((r for r in self._rules if r.method == method and r.pattern.match(path)), _UNKNOWN)

    async def _admit(self, request: Request, rule: Rule, receive: Receive) -> Receive:
        settings = self._service.settings
        if not rule.any_host:
            limits.check_host(request.headers, settings)
        if not rule.public:
            request.state.key = key = await self._key(request)
            self._rates.take(key.hash)
            if key.read_only and not rule.reads and request.method not in ("GET", "HEAD"):
                raise Refused("this key is read-only")
        return limits.limited(receive, request.headers, max(rule.max_body, settings.max_body_mb * MEGABYTE))

    async def _key(self, request: Request) -> Key:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        secret = (bearer if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")).strip()
        if not secret:
            raise BadKey("send a key, as `Authorization: Bearer KEY`; `memlode keys create USER` makes one")
        if not (key := await to_thread.run_sync(self._service.find_key, secret)):
            raise BadKey("the key is unknown, or has been revoked")
        return key

    def _record(self, request: Request, rule: Rule, status: int, seconds: float) -> None:
        metrics, key = self._service.metrics, getattr(request.state, "key", None)
        metrics.requests.labels(rule.method, rule.template, status).inc()
        metrics.seconds.labels(rule.method, rule.template).observe(seconds)
        level = logging.DEBUG if rule.any_host and status == 200 else logging.INFO  # probes never stop
        who = key.id if key else "-"
        log.log(level, "%s %s %d %.1fms key=%s", rule.method, rule.template, status, seconds * 1000, who)
