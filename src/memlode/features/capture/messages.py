"""Reading a chat message as the OpenAI and Anthropic APIs shape it."""

from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from memlode.model import values
from memlode.model.errors import InvalidInput

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_TIMES = ("at", "time", "timestamp", "created_at")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138


class Message(NamedTuple):
    role: str
    speaker: str
    text: str
    at: datetime | None
    automated: bool


def read_message(given: object, zone: tzinfo) -> Message:
    if not isinstance(given, Mapping):
        raise InvalidInput(f"a message is a mapping with a role and content, not {type(given).__name__}")
    if given.get("role") is None and given.get("type") in (None, "message"):
        raise InvalidInput("a message needs a role")
    # OpenAI's tool calls and reasoning are items with a type and no role.
    role = values.name("role", given.get("role") or "tool").strip().lower()
    role = _ROLES.get(role, role)
    # Half an emoji or a NUL from a terminal is no reason to lose a message.
    text = storable(text_of(given.get("content")))
    return Message(role, given.get("name") or role, text, _time(given, zone), bool(given.get("automated")))


def storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "").replace("\r\n", "\n")


def text_of(content: object) -> str:
    """The words, without tool calls and results, reasoning or media."""
    if content is None or isinstance(content, str):
        return content or ""
    blocks = [content] if isinstance(content, Mapping) else content
    if not isinstance(blocks, list | tuple):
        raise InvalidInput(f"content must be text or a list of blocks, not {type(content).__name__}")
    return "\n\n".join(filter(None, map(_block_text, blocks)))


def _block_text(block: object) -> str:
    if isinstance(block, Mapping):
        block = (block.get("text") or "") if block.get("type", "text") in _TEXT_BLOCKS else ""
    if not isinstance(block, str):
        raise InvalidInput(f"a block of content must be text or a mapping, not {type(block).__name__}")
    return block


def _time(given: Mapping[str, Any], zone: tzinfo) -> datetime | None:
    for name in _TIMES:
        if (value := given.get(name)) is not None:
            if type(value) in (int, float) and 0 <= value < _MILLISECONDS_FROM * 1_000:
                return datetime.fromtimestamp(value / 1_000 if value >= _MILLISECONDS_FROM else value, UTC)
            return values.time(name, value, zone)
    return None
