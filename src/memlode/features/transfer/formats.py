"""Telling a file's format, and reading it as that."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from memlode.features.transfer import columns, csv_records, json_records, loose, markdown, native, transcripts
from memlode.features.transfer.files import File
from memlode.features.transfer.items import Item, Skip
from memlode.features.transfer.json_records import Record
from memlode.features.transfer.options import Format
from memlode.model.errors import InvalidInput

_SAMPLE = 50  # records
_TABLES = (".csv", ".tsv")
_DATA = (".json", ".jsonl", ".ndjson", *_TABLES)
_PACKED = (b"\x1f\x8b", b"\xfd7zXZ", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd")  # gzip, xz, 7-Zip and Zstandard
_ROLES = ("user", "assistant", "system", "developer", "tool", "human", "ai", "model")
_CODEX = ("session_meta", "response_item", "event_msg", "turn_context")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# The first that fits any of a file's first records is its format.
_SIGNS: dict[Format, Callable[[Mapping[str, Any]], object]] = {
    "memlode": lambda data: data.get("format") == "memlode" or {"id", "namespace", "origin"} <= data.keys(),
    "claude-code": lambda data: (
        not data.keys().isdisjoint(("parentUuid", "leafUuid"))
        or data.get("type") in ("queue-operation", "file-history-snapshot")
        or (data.get("type") in ("user", "assistant") and isinstance(data.get("message"), dict))
    ),
    "codex": lambda data: ("payload" in data and data.get("type") in _CODEX) or "record_type" in data,
    "chatgpt": lambda data: isinstance(data.get("mapping"), dict),
    "mcp": lambda data: "entityType" in data or "relationType" in data,
    "mem0": lambda data: "memory" in data and {"hash", "user_id", "agent_id", "run_id"} & data.keys(),
    "messages": lambda data: str(columns.field_of(data, "role")).strip().lower() in _ROLES,
}
_HOSTS: dict[Format, Callable[[File], Iterator[Item]]] = {
    "memlode": native.read,
    "claude-code": transcripts.claude_code,
    "codex": transcripts.codex,
    "chatgpt": transcripts.chatgpt,
}
_UNKNOWN = "no record has a content, text or memory field, and it is no other format that Memlode knows"


def recognise(file: File) -> Format:
    if file.suffix in markdown.SUFFIXES:
        return "markdown"
    head = json_records.head_of(file)
    if not head:
        raise InvalidInput("it is empty")
    if head.startswith(_PACKED):
        raise InvalidInput("it is compressed; unpack it first, as only a zip is read as it is")
    if head.count(0) > len(head) // 8:
        raise InvalidInput("it is not UTF-8 text; save it as UTF-8")
    is_table, has_text, problem = _is_table(file, None), False, None
    try:
        for record in islice(loose.flattened(_raw(file, None)), _SAMPLE):
            if isinstance(record, Skip):
                problem = problem or (record.detail and f"line {record.line}: {record.detail}")
                continue
            found = next((name for name, fits in _SIGNS.items() if fits(record.data)), None)
            if found and (found in ("mem0", "messages") or not is_table):
                return found
            has_text = has_text or "content" in columns.meanings(tuple(record.data))
    except InvalidInput:
        if not has_text:  # else it is met again, once what comes before it is imported
            raise
    if not (has_text or is_table):
        raise InvalidInput(problem or _UNKNOWN)
    return "csv" if is_table else "jsonl" if json_records.has_lines(file) else "json"


def passed_over(files: Sequence[File], chosen: Format | None) -> Iterator[tuple[File, str | None]]:
    """Each file of a folder, and why it is not to be imported if it only comes along with what is."""
    names = {str(file.name) for file in files}
    is_chatgpt = "chat.html" in names or {"user.json", "conversations.json"} <= names
    is_workspace = not names.isdisjoint(("SOUL.md", "IDENTITY.md", "AGENTS.md"))
    suffixes: tuple[str, ...] = _DATA if chosen else (*_DATA, *markdown.SUFFIXES)
    if chosen == "markdown" or (is_workspace and not chosen):
        suffixes = markdown.SUFFIXES
    for file in files:
        folders = file.name.parts[:-1]
        if file.suffix not in suffixes:
            yield file, "not a kind of file to import"
        elif is_chatgpt and not file.name.name.startswith("conversations"):
            yield file, "comes with ChatGPT's conversations"
        elif any(map(_UUID.fullmatch, folders)) and {"subagents", "tool-results"} & set(folders):
            yield file, "a subagent's conversation or a tool's output"
        else:
            yield file, None


def records(file: File, format: Format) -> Iterator[Record | Skip]:
    """The plain records of a format that may name users and spell dates in its own way; else none."""
    if format == "memlode":
        return native.headers(file)
    return iter(()) if format in (*_HOSTS, "markdown") else loose.flattened(_raw(file, format))


def read(file: File, format: Format, clock: loose.Clock, transcripts: Sequence[File]) -> Iterator[Item]:
    if format in _HOSTS:
        return _HOSTS[format](file)
    if format == "markdown":
        return markdown.document(file, transcripts)
    if format == "messages":
        return loose.messages(records(file, format), clock)
    return loose.memories(records(file, format), clock, personal=format in ("mem0", "mcp"))


def _raw(file: File, format: Format | None) -> Iterator[Record | Skip]:
    return csv_records.rows(file) if _is_table(file, format) else json_records.records(file)


def _is_table(file: File, format: Format | None) -> bool:
    if format in ("csv", "json", "jsonl") or file.suffix in _DATA:
        return format == "csv" or (file.suffix in _TABLES and format not in ("json", "jsonl"))
    return not json_records.head_of(file).startswith((b"{", b"["))
