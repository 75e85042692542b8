"""One module for each part of the page. Importing one adds its routes."""

from memlode.interfaces.web.routing import get
from memlode.interfaces.web.views import (
    bulk,
    conflicts,
    documents,
    entrance,
    memories,
    overview,
    preview,
    search,
)

__all__ = ["bulk", "conflicts", "documents", "entrance", "memories", "overview", "preview", "search"]

get("/{anything:path}")(entrance.lost)  # last, as the first route that matches answers
