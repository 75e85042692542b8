"""Calling a Memlode server over HTTP, and the errors that cross it. Importing this module loads httpx2."""

import ipaddress
import json
import re
import ssl
import time
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import httpx2

from memlode.model.errors import (
    Conflict,
    EmbeddingError,
    InvalidInput,
    MemlodeError,
    NotFound,
    Paused,
    StoreError,
)

TIMEOUT = 120.0  # seconds of silence; a large batch takes a while
CONNECT_TIMEOUT = 10.0

_KEY = re.compile(r"[!-~]+")
_LONGEST_DETAIL = 1_000


class Refused(MemlodeError):
    """The key doesn't allow this."""


class BadKey(Refused):
    """The key is missing, unknown or revoked."""


class TooLarge(InvalidInput):
    """The request is over the server's limit on size."""


class Unavailable(StoreError):
    """The server gave no usable answer, and a write may or may not have happened. It may pass."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # the seconds that the server asks us to wait


class RateLimited(Unavailable):
    """The key has made too many requests. This one did nothing."""


# Each error's name in a reply, and its status. The first class that fits is used.
ERRORS: dict[str, tuple[type[MemlodeError], int]] = {
    "bad_key": (BadKey, 401),
    "refused": (Refused, 403),
    "not_found": (NotFound, 404),
    "conflict": (Conflict, 409),
    "too_large": (TooLarge, 413),
    "invalid_input": (InvalidInput, 422),
    "paused": (Paused, 423),
    "embedding": (EmbeddingError, 424),
    "rate_limited": (RateLimited, 429),
    "unavailable": (StoreError, 503),
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def server_url(url: str, *, allow_http: bool = False) -> httpx2.URL:
    """The URL, if a key may be sent there. It makes no connection."""
    try:
        parsed = httpx2.URL(url.strip().rstrip("/"))
    except (httpx2.InvalidURL, ValueError):
        parsed = httpx2.URL()
    # Not quoted, as it may hold a secret.
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65_535:
        raise InvalidInput("a server's URL looks like https://memory.example.com")
    if parsed.userinfo or parsed.query or parsed.fragment:
        raise InvalidInput("a server's URL has no password or query; the key is given apart from it")
    if parsed.scheme == "http" and not (allow_http or is_loopback(parsed.host)):
        raise InvalidInput(
            f"plain HTTP would show the key to the network; use https://{parsed.netloc.decode()}, "
            "or allow it with allow_http"
        )
    return parsed


@cache
def _trusted(trust_env: bool) -> ssl.SSLContext:
    """Made once, as loading the certificates takes longer than a round of sync."""
    return httpx2.create_ssl_context(trust_env=trust_env)


class Transport:
    """One server and one key. It can be shared between threads, follows no redirect and never retries."""

    def __init__(self, url: str, key: str, *, allow_http: bool = False, timeout: float = TIMEOUT) -> None:
        base = server_url(url, allow_http=allow_http)
        if not (isinstance(key, str) and _KEY.fullmatch(key.strip())):
            raise InvalidInput("a server needs a key, as `memlode keys create` prints it")
        self.url = str(base)
        trust_env = not is_loopback(base.host)  # a proxy would take the key off this machine
        self._client = httpx2.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            follow_redirects=False,
            trust_env=trust_env,
            # Plain HTTP has no use for certificates, so its context trusts none.
            verify=_trusted(trust_env) if base.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def call(
        self, method: str, path: str, body: object = None, *, params: Mapping[str, Any] | None = None
    ) -> Any:
        """Send JSON, and return the JSON of a successful reply."""
        content = None if body is None else encoded(body)
        response = self.send(method, path, content, params=params)
        try:
            return response.json()
        except ValueError:
            raise Unavailable(f"{self.url} did not answer with JSON; is it a Memlode server?") from None

    def send(
        self,
        method: str,
        path: str,
        content: bytes | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        content_type: str = "application/json",
    ) -> httpx2.Response:
        """A successful reply, or the error that the server raised. Parameters that are None are left out."""
        if self._client.is_closed:
            raise StoreError(f"{self.url} has been closed")
        given = {name: value for name, value in (params or {}).items() if value is not None}
        headers = {} if content is None else {"Content-Type": content_type}
        try:
            response = self._client.request(method, path, content=content, params=given, headers=headers)
        except (httpx2.InvalidURL, UnicodeEncodeError):
            raise InvalidInput("a name or filter is too long for a URL, or is not valid Unicode") from None
        except httpx2.HTTPError as error:
            raise Unavailable(f"can't reach {self.url}: {str(error) or type(error).__name__}") from None
        if not response.is_success:
            raise self._error(response)
        return response

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _error(self, response: httpx2.Response) -> MemlodeError:
        try:
            reply = response.json()
            kind, detail = ERRORS[reply["error"]][0], " ".join(reply["detail"][:_LONGEST_DETAIL].split())
        except (ValueError, LookupError, TypeError, AttributeError):
            # Not the server's own words. A proxy's 404 must not pass for a memory that isn't there.
            kind = {413: TooLarge, 429: RateLimited}.get(response.status_code, StoreError)
            hint = "; redirects aren't followed, so give the final URL" if response.is_redirect else ""
            if response.status_code == 404 and self.url.endswith(("/api", "/mcp", "/v1")):
                hint = f"; give the server's own URL, {self.url.rpartition('/')[0]}"
            detail = f"{self.url} answered {response.status_code} {response.reason_phrase}{hint}"
        if issubclass(kind, StoreError):
            return (RateLimited if kind is RateLimited else Unavailable)(detail, retry_after(response))
        return kind(detail)


def encoded(value: object) -> bytes:
    """As JSON. Half a surrogate pair becomes its escape, for the reader to judge."""
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"it can't be sent as JSON: {error}") from None
    return text.encode(errors="backslashreplace")


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def retry_after(response: httpx2.Response) -> float | None:
    """The seconds that a reply asks us to wait, given as a number or a date."""
    asked = response.headers.get("retry-after", "").strip()
    try:
        seconds = float(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0)
