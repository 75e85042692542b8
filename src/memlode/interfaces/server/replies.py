"""JSON replies, and the one place where an error becomes one."""

import logging
import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from memlode.model import values
from memlode.model.errors import EmbeddingError, InvalidInput, MemlodeError, StoreError
from memlode.transport import ERRORS, BadKey, RateLimited, encoded

# The real messages name the server's files and hosts, so they go to its log.
STORE_TROUBLE = "the server can't use its database just now; its log has the cause"
MODEL_TROUBLE = "the server's embedding model is off or not working; its log has the cause"

log = logging.getLogger("memlode.server")


class Reply(Response):
    """JSON, encoded on the route's own thread. Returning plain data would encode it on the event loop."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return encoded(content)


def failure(
    request: Request, status: int, name: str, detail: str, headers: dict[str, str] | None = None
) -> Reply:
    body = {"error": name, "detail": detail}
    if request.scope["path"].startswith(("/v1/", "/v2/")):
        body["message"] = detail  # where some of MemoryRelay's clients look
    return Reply(body, status, headers)


def of_error(request: Request, error: MemlodeError) -> Reply:
    fitting = ((name, status) for name, (kind, status) in ERRORS.items() if isinstance(error, kind))
    name, status = next(fitting, ("unavailable", 503))
    detail, headers = str(error), {}
    if isinstance(error, BadKey):
        headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, RateLimited):
        headers["Retry-After"] = str(math.ceil(error.retry_after or 1))
    elif isinstance(error, StoreError):
        log.error("%s", error)
        detail, headers["Retry-After"] = STORE_TROUBLE, "5"
    elif isinstance(error, EmbeddingError):
        log.error("%s", error)
        detail = MODEL_TROUBLE
    return failure(request, status, name, detail, headers)


async def handle(request: Request, error: Exception) -> Reply:
    """For the errors in HANDLED."""
    if isinstance(error, RequestValidationError):
        error = InvalidInput(_unreadable(error))
    if isinstance(error, HTTPException):
        if isinstance(error.__cause__, MemlodeError):  # raised while the body was being read
            return of_error(request, error.__cause__)
        if isinstance(error.__cause__, UnicodeDecodeError):
            return of_error(request, InvalidInput("the body is not UTF-8 text"))
        if error.status_code == 404:
            return failure(request, 404, "no_route", "there is no such route; /openapi.json lists them")
        name = HTTPStatus(error.status_code).name.lower()
        return failure(request, error.status_code, name, error.detail, dict(error.headers or {}))
    assert isinstance(error, MemlodeError)
    return of_error(request, error)


HANDLED = (MemlodeError, RequestValidationError, HTTPException)


def first_fault(fault: Mapping[str, Any], *, skip: int = 1) -> str:
    """One of pydantic's complaints on one line, and without the input, which may be megabytes."""
    where = ".".join(map(str, fault["loc"][skip:] or fault["loc"]))
    return f"{values.shown(where)}: {fault['msg']}" if where else str(fault["msg"])


def _unreadable(error: RequestValidationError) -> str:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return f"the body is not valid JSON: {fault['ctx']['error']}"
    if isinstance(error.body, bytes):
        return "the body must be JSON, sent with Content-Type: application/json"
    return first_fault(fault)
