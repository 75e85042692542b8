"""Adapters for agent frameworks: `langgraph`, `openai_agents` and `anthropic`. Each needs its extra."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around a framework's imports, so that a missing one names its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; run: pip install 'memlode[{extra}]'", name=error.name) from error
