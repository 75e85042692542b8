"""The web page, at /ui."""

from memlode.interfaces.web import router

__all__ = ["router"]
