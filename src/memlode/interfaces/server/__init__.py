"""The team server: REST at /api, MCP at /mcp, and MemoryRelay's API at /v1. It needs the `server` extra."""

from memlode.interfaces.server.app import create_app
from memlode.interfaces.server.settings import ServerSettings

__all__ = ["ServerSettings", "create_app"]
