"""A heartbeat's schedule and checks. The server never runs one."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from memlode.features.heartbeat.records import HeartbeatState
from memlode.interfaces.server.access import Caller
from memlode.interfaces.server.replies import Reply
from memlode.interfaces.server.shapes import Body, Passed

router = APIRouter(prefix="/api/heartbeat", tags=["heartbeat"])


class Interval(Body):
    interval: Passed[float | str | None] = None


class Check(Body):
    name: Passed[str]
    at: Passed[datetime | None] = None


@router.get("", response_model=HeartbeatState)
def state(mem: Caller) -> Reply:
    return Reply(mem.heartbeat.status().to_dict())


@router.post("/enable", response_model=HeartbeatState)
def enable(mem: Caller, body: Interval) -> Reply:
    """Turn it on, or change its interval: seconds, or text such as 30m."""
    return Reply(mem.heartbeat.enable(body.interval).to_dict())


@router.post("/disable", response_model=HeartbeatState)
def disable(mem: Caller) -> Reply:
    return Reply(mem.heartbeat.disable().to_dict())


@router.post("/checks", response_model=HeartbeatState)
def mark_checked(mem: Caller, body: Check) -> Reply:
    """Note that a check was done, now or at another time."""
    return Reply(mem.heartbeat.mark_checked(**body.given()).to_dict())


@router.delete("/checks", response_model=HeartbeatState)
def drop_check(mem: Caller, name: str) -> Reply:
    return Reply(mem.heartbeat.drop_check(name).to_dict())


@router.get("/checks/due", response_model=list[str])
def due_checks(
    mem: Caller, name: Annotated[list[str] | None, Query()] = None, every: str | None = None
) -> Reply:
    """The checks that were never done, and then those not done lately."""
    return Reply(mem.heartbeat.due_checks(name, every=every))
