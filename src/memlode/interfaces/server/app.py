"""Putting the app together."""

import os
import pkgutil
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from importlib import import_module

from anyio import to_thread
from fastapi import FastAPI

import memlode
from memlode import config
from memlode.client import Memlode
from memlode.features import keys
from memlode.interfaces.server import replies, routes, shapes, upkeep
from memlode.interfaces.server.access import Service
from memlode.interfaces.server.gate import Gate, rules_of
from memlode.interfaces.server.metrics import Metrics
from memlode.interfaces.server.settings import ServerSettings


def create_app(
    store: Memlode | str | os.PathLike[str] | None = None,
    *,
    settings: ServerSettings | None = None,
    find_key: Callable[[str], keys.Key | None] | None = None,
) -> FastAPI:
    """An ASGI app on an open store, or on one that it opens and closes. The store's identity plays no part.

    `find_key` says what a secret allows, in place of the store's own keys.
    """
    settings = settings or config.load(ServerSettings, "server")
    resources = ExitStack()
    mem = store if isinstance(store, Memlode) else resources.enter_context(memlode.open(store))
    service = Service(mem.store, settings, Metrics(), find_key or partial(keys.find, mem.store))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            await to_thread.run_sync(resources.enter_context, upkeep.running(service))
            yield
        finally:
            await to_thread.run_sync(resources.close)

    app = FastAPI(
        title="Memlode",
        version=memlode.__version__,
        lifespan=lifespan,
        openapi_url=None,  # a route of its own, behind the gate like the rest
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(replies.HANDLED, replies.handle),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    names = sorted(found.name for found in pkgutil.iter_modules(routes.__path__))
    modules = [import_module(f"{routes.__name__}.{name}") for name in names if not name.startswith("_")]
    for module in modules:
        app.include_router(module.router, responses={"4XX": {"model": shapes.Failure}})
    app.state.service = service
    app.state.rules = [rule for module in modules for rule in rules_of(module)]
    app.add_middleware(Gate, service=service, rules=app.state.rules)
    return app
