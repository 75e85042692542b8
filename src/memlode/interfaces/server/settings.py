"""The `[server]` table of the settings."""

from dataclasses import dataclass

from memlode.model import values
from memlode.model.errors import InvalidInput

MEGABYTE = 1_000_000
MAX_BATCH = 10_000  # memories, turns or messages in one request


@dataclass(frozen=True, slots=True, kw_only=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 8765
    workers: int = 1
    allowed_hosts: tuple[str, ...] = ()  # the names that a proxy in front is reached by
    max_body_mb: int = 64  # room for the longest memory, however its characters are escaped
    requests_per_minute: int = 120_000  # for each key, in each worker
    sweep_seconds: float = 300.0
    identity_files: bool = False  # may MCP tools change those, and HEARTBEAT.md?

    def __post_init__(self) -> None:
        for name in ("workers", "max_body_mb", "requests_per_minute"):
            values.integer(name, getattr(self, name), 1)
        if not 0 <= self.port <= 65_535:
            raise InvalidInput(f"port must be from 0 to 65535, not {self.port}")
        if not self.sweep_seconds > 0:
            raise InvalidInput(f"sweep_seconds must be above 0, not {self.sweep_seconds}")
