"""Running the app under uvicorn, in one process or several."""

import json
import os
import socket
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

import memlode
from memlode.interfaces.server import logs, metrics
from memlode.interfaces.server.app import create_app
from memlode.interfaces.server.settings import ServerSettings
from memlode.model.errors import InvalidInput

_HANDED_DOWN = "MEMLODE_WORKER"  # the variable in which workers get their options
_KEEP_ALIVE = 75  # seconds: longer than clients and proxies keep theirs, so that they are the ones to close
_GRACE = 30  # seconds that requests in hand get to finish


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InvalidInput(f"can't listen on {host}, port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # inherited by each connection
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def configured(app: FastAPI | str, **options: Any) -> uvicorn.Config:
    """Uvicorn's own request log is off, as it quotes paths and query strings."""
    options.setdefault("log_config", logs.CONFIG)
    return uvicorn.Config(
        app,
        **options,
        access_log=False,
        server_header=False,
        ws="none",
        lifespan="on",
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=_GRACE,
    )


def serve(opening: Mapping[str, Any], settings: ServerSettings, listening: Callable[[str], object]) -> None:
    """Serve until a signal says to stop. `opening` is for `memlode.open`."""
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port))
        mem = stack.enter_context(memlode.open(**opening))  # so that a bad store is reported once, and now
        listening(url_of(listener))
        if settings.workers == 1:
            uvicorn.Server(configured(create_app(mem, settings=settings))).run([listener])
            return
        mem.close()
        os.environ[_HANDED_DOWN] = json.dumps([dict(opening), asdict(settings)])
        os.environ[metrics.FOLDER_VARIABLE] = stack.enter_context(tempfile.TemporaryDirectory())
        config = configured(
            f"{__name__}:worker", factory=True, workers=settings.workers, timeout_worker_healthcheck=60
        )
        Multiprocess(config, sockets=[listener]).run()


def worker() -> FastAPI:
    opening, settings = json.loads(os.environ[_HANDED_DOWN])
    return create_app(memlode.open(**opening), settings=ServerSettings(**settings))
