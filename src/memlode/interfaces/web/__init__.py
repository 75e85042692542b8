"""The web page: HTML made on the server, with one style sheet and one script. It needs the `server` extra."""

from memlode.interfaces.web import views
from memlode.interfaces.web.routing import router

__all__ = ["router", "views"]
