"""A key goes only to a server whose certificate is trusted, and is for that name."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from memlode import MemlodeError, transport

KEY = "mlk_" + "a" * 43


@contextmanager
def serving(certificate):
    """The server's URL, and the keys that it has been sent."""
    keys = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            keys.append(self.headers["Authorization"])
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}", keys
        finally:
            server.shutdown()


@pytest.fixture
def authority():
    """One that this process trusts, for the length of the test."""
    made = trustme.CA()
    made.configure_trust(transport._trusted(False))
    yield made
    transport._trusted.cache_clear()


def test_a_trusted_server_is_reached_by_one_client_after_another(authority):
    with serving(authority.issue_cert("127.0.0.1")) as (url, keys):
        for _ in range(2):
            with transport.Transport(url, KEY) as client:
                assert client.call("GET", "/") == {}
    assert keys == [f"Bearer {KEY}"] * 2


@pytest.mark.parametrize("fault", ["unknown authority", "another name"])
def test_another_server_never_sees_the_key(authority, fault):
    issuer, name = (authority, "other.example") if fault == "another name" else (trustme.CA(), "127.0.0.1")
    with (
        serving(issuer.issue_cert(name)) as (url, keys),
        transport.Transport(url, KEY) as client,
        pytest.raises(MemlodeError, match="CERTIFICATE_VERIFY_FAILED"),
    ):
        client.call("GET", "/")
    assert keys == []
