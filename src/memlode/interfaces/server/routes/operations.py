"""Health, readiness, metrics and the API's description."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from memlode.interfaces.server.access import CallersKey, Shared, any_host, public
from memlode.interfaces.server.replies import Reply
from memlode.model.identity import DEFAULT

router = APIRouter(tags=["operations"])


@router.get("/health")
@router.get("/api/health")
@public
@any_host
async def health() -> Reply:
    """The process is alive."""
    return Reply({"status": "ok"})


@router.get("/health/ready")
@public
@any_host
def ready(service: Shared) -> Reply:
    """The database answers; if not, the status is 503. The model needn't: search then goes by keywords."""
    with service.store.read(DEFAULT):
        return Reply({"status": "ok"})


@router.get("/metrics", response_class=Response)
def metrics(service: Shared, _: CallersKey) -> Response:
    """For Prometheus."""
    return Response(service.metrics.exposed(), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/key")
async def own_key(key: CallersKey) -> Reply:
    """Whose key this is, and what it allows."""
    return Reply(key.to_dict())


@router.get("/openapi.json", include_in_schema=False)
@router.get("/api/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Reply:
    return Reply(request.app.openapi())
