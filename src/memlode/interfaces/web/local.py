"""`memlode ui`: the team server's app on loopback, with one key that lasts as long as the process."""

import logging
import secrets
import threading
import webbrowser
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from memlode.client import Memlode
from memlode.features import keys
from memlode.interfaces.server import ServerSettings, create_app, serving
from memlode.interfaces.web.visit import Local


def local_app(mem: Memlode) -> FastAPI:
    token, key = keys.new(mem.identity.user)
    app = create_app(
        mem,
        settings=ServerSettings(),
        find_key=lambda secret: key if keys.hashed(secret) == key.hash else None,
    )
    # A browser sends a cookie to every port of its host, but only under its path, which others can't guess.
    app.root_path = f"/{secrets.token_hex(6)}"
    app.state.local = Local(mem.identity, token, tickets=set())
    return app


def link(app: FastAPI, url: str, *, once: bool = False) -> str:
    local: Local = app.state.local
    token = secrets.token_urlsafe() if once else local.token
    if once:
        local.tickets.add(token)
    return f"{url}{app.root_path}/ui/enter?token={token}"


def serve(mem: Memlode, port: int, ready: Callable[[str], object], *, browser: bool) -> None:
    """Serve until a signal says to stop. `ready` is given the link."""
    settings = ServerSettings(port=port)
    with serving.listen(settings.host, settings.port) as listener:
        app, url = local_app(mem), serving.url_of(listener)
        server = uvicorn.Server(serving.configured(app))
        logging.getLogger("memlode").setLevel(logging.WARNING)  # a line for each request would bury the link
        ready(link(app, url))
        if browser:
            # Other users can read a browser's command line, so it gets a link that works only once.
            threading.Thread(target=webbrowser.open, args=(link(app, url, once=True),), daemon=True).start()
        server.run([listener])
