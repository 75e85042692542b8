"""For the OpenAI Agents SDK: a session that is also searchable, and the memory tools."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from memlode.client import Memlode
from memlode.core.pause import require_saving
from memlode.features.capture import wording
from memlode.features.capture.cleaning import cleaned
from memlode.features.capture.messages import read_message
from memlode.integrations import needs_extra, payloads
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.storage import bookkeeping, encoding, lookup
from memlode.storage.account import Account
from memlode.tools import Tools

with needs_extra("openai-agents"):
    from agents import FunctionTool, Tool, TResponseInputItem
    from agents.memory import SessionSettings, await_session_mutation, resolve_session_limit

SOURCE = "openai-agents"

_ALL = 2**31 - 1
_TICK = timedelta(microseconds=1)


class MemlodeSession:
    """A conversation's items, exactly and in order. What the user and the assistant say becomes turns."""

    def __init__(
        self, session_id: str, mem: Memlode, *, session_settings: SessionSettings | None = None
    ) -> None:
        self.session_id = values.name("session_id", session_id)
        self.session_settings = session_settings
        self.mem = mem.bind(session=session_id, everything=False)
        self._place = self.mem.identity.place(self.mem.identity.default_scope)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, oldest first."""
        limit = resolve_session_limit(limit, self.session_settings)
        count = _ALL if limit is None else min(values.integer("limit", limit, 0), _ALL)
        return await asyncio.to_thread(self._get, count)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Add all of the items, or none."""
        if items:
            await await_session_mutation(asyncio.to_thread(self._add, items))

    async def pop_item(self) -> TResponseInputItem | None:
        """Erase the latest item, and return it."""
        return await await_session_mutation(asyncio.to_thread(self._pop))

    async def clear_session(self) -> None:
        """Erase the items. What the agent remembered with the tools stays."""
        await await_session_mutation(asyncio.to_thread(self._clear))

    def _get(self, count: int) -> list[TResponseInputItem]:
        with self.mem.store.read(self.mem.identity.user) as account:
            return [
                payloads.unpack(account, self._place, each.metadata)
                for each in reversed(self._latest(account, count))
            ]

    def _add(self, items: list[TResponseInputItem]) -> None:
        prepared = [(payloads.pack(item), self._fields(item)) for item in items]
        with self.mem.store.write(self.mem.identity.user) as account:
            require_saving(account)
            # `at` gives the order, in every copy of the store, so it must rise whatever the clock does.
            at = max([account.now, *(encoding.moment(last.at) for last in self._latest(account, 1))])
            position = lookup.next_position(account, encoding.thread(self._place, self.session_id))
            rows = []
            for packed, fields in prepared:
                at += _TICK
                if fields["kind"] == "turn":
                    fields["position"], position = position, position + 1
                rows += payloads.part_rows(packed)
                rows.append(
                    fields | {"type": "episodic", "source": SOURCE, "at": at, "metadata": packed.metadata}
                )
            payloads.insert(account, self.mem.identity, rows)

    def _pop(self) -> TResponseInputItem | None:
        with self.mem.store.write(self.mem.identity.user) as account:
            if not (last := self._latest(account, 1)):
                return None
            item: TResponseInputItem = payloads.unpack(account, self._place, last[0].metadata)
            _erase(account, last)
        self.mem.store.database.scrub()
        return item

    def _clear(self) -> None:
        with self.mem.store.write(self.mem.identity.user) as account:
            while batch := self._latest(account, 1_000):
                _erase(account, batch)
        self.mem.store.database.scrub()

    def _latest(self, account: Account, count: int) -> list[bookkeeping.Entry]:
        depth = count
        while True:
            entries = bookkeeping.latest(account, self._place, self.session_id, SOURCE, depth)
            items = [each for each in entries if payloads.holds_value(each.metadata)]
            if len(items) >= count or len(entries) < depth:
                return items[:count]
            depth *= 2

    def _fields(self, item: Any) -> dict[str, Any]:
        """A turn if the item says something worth finding, and otherwise a payload."""
        if not isinstance(item, dict):
            raise InvalidInput(f"an item must be a dict, not {type(item).__name__}")
        if item.get("role") in ("user", "assistant"):
            with suppress(InvalidInput):  # content of a shape that is new to us is kept all the same
                said = read_message(
                    {"role": item["role"], "content": item.get("content")}, self.mem.store.zone
                )
                text = payloads.searchable(cleaned(said.text))
                if text and not wording.is_noise(text) and not wording.is_automated(text):
                    return {"kind": "turn", "speaker": said.speaker, "content": text}
        return {"kind": payloads.KIND, "content": "An item of an OpenAI Agents session"}


def memory_tools(mem: Memlode, *, read_only: bool = False, identity_files: bool = False) -> list[Tool]:
    """The tools of `memlode.tools`, for an agent's `tools`."""
    tools = Tools(mem, read_only=read_only, identity_files=identity_files, source=f"{SOURCE} tools")

    async def invoke(name: str, _context: object, arguments: str) -> str:
        text, is_error = await asyncio.to_thread(tools.call, name, arguments)
        return f"Error: {text}" if is_error else text

    return [
        FunctionTool(
            name=schema["name"],
            description=schema["description"],
            params_json_schema=schema["parameters"],
            on_invoke_tool=partial(invoke, schema["name"]),
            strict_json_schema=False,  # which would make the model fill in every optional argument
        )
        for schema in tools.schemas()
    ]


def _erase(account: Account, entries: list[bookkeeping.Entry]) -> None:
    payloads.erase(account, list(lookup.by_numbers(account, (each.number for each in entries)).values()))
