"""The filters that searching and browsing share."""

from datetime import timedelta
from typing import Any

from memlode.interfaces.web.visit import Visit
from memlode.model import values


def chosen(visit: Visit) -> dict[str, Any]:
    """Those that are set, other than the place. The form's last day counts too."""
    filters: dict[str, Any] = {name: visit[name].strip() for name in ("kind", "type", "tier", "tag", "since")}
    if filters["kind"]:
        values.choice("kind", filters["kind"], ("note", "turn", "document"))
    if visit["to"]:
        zone = visit.store.zone
        filters["until"] = values.time("the last day", visit["to"], zone).astimezone(zone) + timedelta(1)
    return {name: value for name, value in filters.items() if value}
