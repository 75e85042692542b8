"""The limits on a request's host, rate and size."""

import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from memlode.interfaces.server.settings import MEGABYTE, ServerSettings
from memlode.transport import RateLimited, Refused, TooLarge, is_loopback


class Rates:
    """A token bucket for each key, holding a minute's requests. Only the event loop uses it."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._buckets: dict[str, tuple[float, float]] = {}  # tokens, and when they were counted

    def take(self, key: str) -> None:
        now, per_second = time.monotonic(), self._per_minute / 60
        tokens, counted = self._buckets.get(key, (self._per_minute, now))
        tokens = min(tokens + (now - counted) * per_second, self._per_minute)
        if tokens < 1:
            wait = (1 - tokens) / per_second
            raise RateLimited(f"this key is over its limit of {self._per_minute:,} requests a minute", wait)
        self._buckets[key] = tokens - 1, now


def check_host(headers: Headers, settings: ServerSettings) -> None:
    """Keep out other sites' pages, also those whose name has been pointed at this machine."""
    host, allowed = headers.get("host", ""), {_name(f"//{each}") for each in settings.allowed_hosts}
    name = _name(f"//{host}")
    # On an open address with no names listed, there is no telling which are ours.
    if (allowed or is_loopback(settings.host)) and not (name in allowed or is_loopback(name)):
        raise HTTPException(421, "this server doesn't answer to that host name; add it with --allow-host")
    origin = headers.get("origin")
    if origin and origin.partition("://")[2].lower() != host.lower() and _name(origin) not in allowed:
        raise Refused("requests from another site's pages are refused")


def limited(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Refuse a body that is said to be too large now, and one that turns out so as it arrives."""
    size = 0

    def check(known: int) -> None:
        if known > limit:
            raise TooLarge(f"the request is over the limit of {limit / MEGABYTE:g} MB")

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        check(size)
        return message

    check(int(headers.get("content-length", 0)))  # the HTTP server has checked that it is a number
    return counting


def _name(url: str) -> str:
    try:
        return urlsplit(url).hostname or "?"
    except ValueError:
        return "?"
