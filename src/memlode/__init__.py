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
    from memlode.features.documents import Document
    from memlode.features.heartbeat import ChatEndpoint
    from memlode.model.records import Hit, Memory, Page, Saved, Turn

__version__ = "0.1.0"
__all__ = [
    "AsyncMemlode",
    "ChatEndpoint",
    "Conflict",
    "Document",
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
_HOMES = {
    "aio": ("AsyncMemlode", "aopen"),
    "client": ("Memlode", "open"),
    "embedding": ("OnnxEmbedder", "OpenAIEmbedder"),
    "features.documents": ("Document",),
    "features.heartbeat": ("ChatEndpoint",),
    "model.records": ("Hit", "Memory", "Page", "Saved", "Turn"),
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that a command which needs none of them doesn't pay for NumPy or asyncio.
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = found = getattr(import_module(f"memlode.{home}"), name)
            return found
    raise AttributeError(f"module 'memlode' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
