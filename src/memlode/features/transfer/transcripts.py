"""Readers for the conversations of Claude Code, Codex and ChatGPT. Any of these formats may change."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from memlode.features.capture.messages import text_of
from memlode.features.transfer import items
from memlode.features.transfer.files import File
from memlode.features.transfer.items import Home, Item, Said, Skip
from memlode.features.transfer.json_records import Record, records
from memlode.model.errors import InvalidInput

_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|【\\d+[:†][^【】]*】")
_CODEX_EVENTS = {"user_message": "user", "agent_message": "assistant"}
_FROM_CLAUDE_CODE = ("isMeta", "isCompactSummary", "isApiErrorMessage")


def claude_code(file: File) -> Iterator[Item]:
    abandoned, folder = _rewound(file), ""
    held: list[Said] = []  # a reply is written a block to a line, and hooks get it whole
    held_id = None
    for record in records(file):
        if isinstance(record, Skip):
            yield record
            continue
        line, data = record
        folder = folder or _text(data, "cwd")  # later ones follow the agent around
        if abandoned and not abandoned.isdisjoint((_text(data, "uuid"), _text(data, "parentUuid"))):
            abandoned.add(_text(data, "uuid") or "none")
            yield Skip(line, items.ABANDONED)
        elif isinstance(message := _claude_message(record), Skip):
            yield message
        else:
            id = _text(_part(data, "message"), "id")
            if held and not (id and id == held_id):
                yield _joined(held)
                held = []
            session, home = _text(data, "sessionId") or file.name.stem, _home(folder, "claude-code")
            held.append(Said(line, message, session, home, id=_text(data, "uuid")))
            held_id = id
    if held:
        yield _joined(held)


def _joined(parts: list[Said]) -> Said:
    content = "\n\n".join(part.message["content"] for part in parts)
    return parts[-1]._replace(line=parts[0].line, message={**parts[-1].message, "content": content})


def _rewound(file: File) -> set[str]:
    """The prompts that a later prompt has taken the place of. The transcript keeps both."""
    latest: dict[str, str] = {}
    replaced = set()
    for record in records(file, holding=b'"user"'):
        if isinstance(record, Record) and record.data.get("type") == "user":
            parent, own = _text(record.data, "parentUuid"), _text(record.data, "uuid")
            if parent and own and not isinstance(_claude_message(record), Skip):
                if latest.get(parent, own) != own:
                    replaced.add(latest[parent])
                latest[parent] = own
    return replaced


def _claude_message(record: Record) -> dict[str, Any] | Skip:
    line, data = record
    role, attachment = data.get("type"), _part(data, "attachment")
    content = _part(data, "message").get("content")
    if attachment.get("type") == "queued_command" and attachment.get("commandMode") in (None, "prompt"):
        role, content = "user", attachment.get("prompt")  # typed while the agent was working
    if role not in ("user", "assistant"):
        return Skip(line, items.BOOKKEEPING, _text(data, "type")[:40] or None)
    if data.get("isSidechain"):
        return Skip(line, items.SUBAGENT)
    if any(map(data.get, _FROM_CLAUDE_CODE)) or _part(data, "message").get("model") == "<synthetic>":
        return Skip(line, items.INJECTED)
    if content is None:
        return Skip(line, items.INVALID, "a message with no content")
    blocks = content if isinstance(content, list) else ()
    if "toolUseResult" in data or any(_text(block, "type") == "tool_result" for block in blocks):
        return Skip(line, items.TOOL)
    return _message(line, role, content, data.get("timestamp"))


def codex(file: File) -> Iterator[Item]:
    session, folder, is_subagent = file.name.stem, "", False
    last = None
    for record in records(file):
        if isinstance(record, Skip):
            yield record
            continue
        line, data = record
        payload = _part(data, "payload") or data  # early versions had no envelope
        if not folder and (data.get("type") == "session_meta" or line == 1):
            session = _text(payload, "id") if "role" not in payload and "id" in payload else session
            is_subagent = "subagent" in _part(payload, "source")
        folder = folder or _text(payload, "cwd")
        message = Skip(line, items.SUBAGENT) if is_subagent else _codex_message(record, payload)
        if isinstance(message, Skip):
            yield message
            continue
        said = (message["role"], message["content"].strip())
        if said == last:
            yield Skip(line, "a second record of one message")
        else:
            yield Said(line, message, session, _home(folder, "codex"))
        last = said


def _codex_message(record: Record, payload: Mapping[str, Any]) -> dict[str, Any] | Skip:
    line, data = record
    kind = _text(payload, "type") or _text(data, "type")
    if role := _CODEX_EVENTS.get(kind) or (kind in ("message", "") and _text(payload, "role")):
        content = payload.get("content") or payload.get("message")
        return _message(line, role, content, data.get("timestamp") or data.get("created_at"))
    if any(word in kind for word in ("call", "tool", "function", "exec")):
        return Skip(line, items.TOOL)
    return Skip(line, items.BOOKKEEPING, kind[:40] or None)


def chatgpt(file: File) -> Iterator[Item]:
    for record in records(file):
        if isinstance(record, Skip):
            yield record
        elif not (nodes := _part(record.data, "mapping")):
            yield Skip(record.line, items.BOOKKEEPING, "no mapping of messages")
        else:
            yield from _chatgpt_conversation(record, nodes)


def _chatgpt_conversation(record: Record, nodes: Mapping[str, Any]) -> Iterator[Item]:
    line, data = record
    session = _text(data, "conversation_id") or _text(data, "id") or f"chatgpt-{data.get('create_time')}"
    at = data.get("create_time")
    shown: dict[str, None] = {}
    node = _text(data, "current_node")
    node = node if node in nodes else next(reversed(list(nodes)))
    while node in nodes and node not in shown:
        shown[node] = None
        node = _text(nodes[node], "parent")
    for node in reversed(shown):
        if given := _part(nodes[node], "message"):
            at = given.get("create_time") or at
            found = _chatgpt_message(line, given, at)
            yield found if isinstance(found, Skip) else Said(line, found, session, _home("", "chatgpt"))
    for node in nodes:
        if node not in shown and _part(nodes[node], "message"):
            yield Skip(line, items.ABANDONED)


def _chatgpt_message(line: int, given: Mapping[str, Any], at: object) -> dict[str, Any] | Skip:
    role, parts = _text(_part(given, "author"), "role"), _part(given, "content").get("parts")
    if role == "system" or _part(given, "metadata").get("is_visually_hidden_from_conversation"):
        return Skip(line, items.INJECTED)
    if role == "tool" or given.get("recipient") not in (None, "all") or not isinstance(parts, list):
        return Skip(line, items.TOOL)
    # A part is text, a picture, or what was said aloud with its transcription.
    texts = [_CITATION.sub("", part) if isinstance(part, str) else _text(part, "text") for part in parts]
    return _message(line, role, texts, at)


def _message(line: int, role: object, content: object, at: object) -> dict[str, Any] | Skip:
    try:
        text = text_of(content)
    except InvalidInput as error:
        return Skip(line, items.INVALID, str(error))
    return {"role": role, "content": text, "at": at} if text else Skip(line, items.NO_WORDS)


def _home(folder: str, host: str) -> Home:
    return Home(folder=folder) if folder else Home(workspace=host)


def _part(data: object, name: str) -> Mapping[str, Any]:
    return value if isinstance(data, dict) and isinstance(value := data.get(name), dict) else {}


def _text(data: object, name: str) -> str:
    return value if isinstance(data, dict) and isinstance(value := data.get(name), str) else ""
