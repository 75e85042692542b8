"""Long-term memory for AI agents. Start with `memlode.open`."""

from importlib import import_module
from typing import TYPE_CHECKING

from memlode.model.errors import (
    Conflict,
    EmbeddingError,
    InvalidInput,
    MemlodeError,
    NotFound,
    Paused,
    StoreError,
)

if TYPE_CHECKING:
    from memlode.aio import AsyncMemlode, aopen
    from memlode.client import Memlode, open
    from memlode.embedding import OnnxEmbedder, OpenAIEmbedder
    from memlode.model.records import Hit, Memory, Page, Saved, Turn

__version__ = "0.1.0"
__all__ = [
    "AsyncMemlode",
    "Conflict",
    "EmbeddingError",
    "Hit",
    "InvalidInput",
    "Memlode",
    "MemlodeError",
    "Memory",
    "NotFound",
    "OnnxEmbedder",
    "OpenAIEmbedder",
    "Page",
    "Paused",
    "Saved",
    "StoreError",
    "Turn",
    "aopen",
    "open",
]


def __getattr__(name: str) -> object:
    # Imported on first use, so that a command which needs none of them doesn't pay for NumPy or asyncio.
    for home in ("model.records", "embedding", "client", "aio") if name in __all__ else ():
        if found := getattr(import_module(f"memlode.{home}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module 'memlode' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
