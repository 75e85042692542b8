"""Real servers on loopback. Take the fixture with `server = servers.server`, or start one with `serving`."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
import uvicorn

import memlode
from memlode.features import keys
from memlode.interfaces.server import ServerSettings, create_app
from memlode.interfaces.server.serving import configured, listen, url_of


class Server:
    """`mem` is the server's store, opened directly. `app` or `process` is what serves it."""

    def __init__(self, url, mem, stack, *, app=None, process=None, log=None):
        self.url, self.mem, self.app, self.process, self.log = url, mem, app, process, log
        self._stack = stack

    def key(self, user="ada", **limits):
        return keys.create(self.mem.store, user, **limits)[0]

    def http(self, key=None, **options):
        """A client, closed with the server."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        client = httpx2.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60, **options)
        return self._stack.enter_context(client)


@contextmanager
def serving(url, *, embedder=None, port=0, **settings):
    """A server on a thread of this process."""
    with ExitStack() as stack:
        mem = stack.enter_context(memlode.open(url, embedder=embedder))
        listener = stack.enter_context(listen("127.0.0.1", port))
        app = create_app(mem, settings=ServerSettings(**settings))
        running = uvicorn.Server(configured(app, log_config=None))
        thread = threading.Thread(target=running.run, args=([listener],))
        address = url_of(listener)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, running, "should_exit", True)
        until(lambda: running.started or not thread.is_alive())
        assert running.started
        yield Server(address, mem, stack, app=app)


@contextmanager
def serving_process(url, log, *arguments, env=None):
    """`memlode serve`, with its output in the file `log`."""
    with ExitStack() as stack:
        mem = stack.enter_context(memlode.open(url, embedder=None))
        process = subprocess.Popen(
            [sys.executable, "-m", "memlode", "serve", "--port", "0", *map(str, arguments)],
            env=os.environ | {"MEMLODE_DB": str(url), "MEMLODE_EMBEDDER": "none"} | (env or {}),
            stdout=stack.enter_context(log.open("w")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(process.wait, 60)
        stack.callback(process.terminate)
        until(lambda: "Serving at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        address = re.search(r"http://[\d.]+:\d+", log.read_text())[0]
        server = Server(address, mem, stack, process=process, log=log)
        server.http().get("/health").raise_for_status()  # waits in the socket's queue until it is up
        yield server


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@pytest.fixture
def server(url):
    """A server that searches by keywords only."""
    with serving(url) as started:
        yield started


def call_tool(client, name, arguments, **place):
    """An MCP tool's result. With no sessions, there need be no handshake."""
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    reply = client.post("/mcp", params=place, json=call, headers={"Accept": "application/json"})
    return reply.raise_for_status().json()["result"]
