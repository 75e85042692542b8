"""Automatic recall and capture, for one conversation.

What to tell the agent is worked out by reading alone, as an `Offer`, and recorded afterwards. So a store
that another process has locked still gives its memories.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

from memlode import config
from memlode.core.pause import is_paused
from memlode.core.store import Store
from memlode.features import block, briefing, recall, sessions
from memlode.features.capture import Captured, CaptureOptions, CaptureSettings, capture, postponed, wording
from memlode.features.capture.cleaning import cleaned
from memlode.features.capture.messages import storable
from memlode.model.identity import Identity
from memlode.model.records import Hit
from memlode.storage import sessions as rows
from memlode.storage.encoding import micros
from memlode.text.redact import redact

MOST_MARKS = 1_000  # for a session; what was given before the last so many lines may be given again
PAUSED = "The user has paused saving: nothing from this conversation is remembered until `memlode resume`."


@dataclass(frozen=True, slots=True)
class RecallSettings:
    enabled: bool = True
    budget: int = recall.BUDGET
    start_budget: int = briefing.BUDGET


class Offer(NamedTuple):
    """Text for the agent, and the marks by which to know later that it was given."""

    text: str = ""
    marks: tuple[int, ...] = ()


class _State(NamedTuple):
    """What a session's row holds. Marks are 32-bit hashes of lines, never their text."""

    given: Collection[int] = ()
    cleared_at: int = 0  # the agent no longer has what was said before this
    briefing_due: bool = False
    automated: bool = False  # the latest prompt came from a machine


class Conversation:
    """The caller's session, or one of its subagents. No offer has more than `cap` bytes."""

    def __init__(
        self, store: Store, caller: Identity, *, source: str, cap: int, subagent: str | None = None
    ) -> None:
        self._store, self._source, self._cap, self._subagent = store, source, cap, subagent
        self._sessions = sessions.settings()
        self._recall = config.load(RecallSettings, "recall")
        policy = self._sessions.subagents if subagent else None
        self._skipped = policy == "skip" or wording.is_automated_session(caller.session)
        self._isolated = policy == "isolate"
        # A subagent starts with an empty context, so what it was given is always counted apart.
        self._key = f"{caller.session}:subagent:{subagent}" if subagent else caller.session
        self._caller = replace(caller, session=self._key) if self._isolated else caller
        self._postpone: Callable[[], None] | None = None  # while a capture is unfinished

    def briefing(self, cap: int | None = None) -> Offer:
        """For the start of a conversation, or after a compaction."""
        if self._skipped:
            return Offer()
        with self._store.read(self._caller.user) as account:
            notice = block.wrap([PAUSED]) if is_paused(account) else ""
        room = (cap or self._cap) - block.cost(notice)
        budget, text = min(self._recall.start_budget, room), ""
        while self._recall.enabled and budget > 0:
            text = briefing.briefing(self._store, self._caller, budget)
            if not (budget := _smaller(budget, text, room)):
                break
        text = "\n".join(filter(None, (text, notice)))
        return Offer(text, tuple(map(_mark, text.splitlines())))

    def recall(self, prompt: str) -> Offer:
        """What bears on a prompt, other than what the conversation already has."""
        if self._skipped or wording.is_automated(prompt):
            return Offer()
        state = self._state()
        first = self.briefing(self._cap // 2) if state.briefing_due else Offer()
        # The query may go to a hosted embedder, so it is cleaned like a memory.
        query = redact(cleaned(storable(prompt)))[0]
        if not self._recall.enabled or wording.is_noise(query):
            return first
        state = state._replace(given={*state.given, *first.marks})
        room = self._cap - len(first.text.encode()) - 1
        budget, found = min(self._recall.budget, room), recall.Recalled("", [])
        while budget > 0:
            found = recall.recall(
                self._store, self._caller, query, budget=budget, skip=lambda hit: self._old(hit, state, query)
            )
            budget = _smaller(budget, found.block, room)
        marks = (_mark(block.entry(hit.memory, hit.passage, self._store.zone)) for hit in found.hits)
        return Offer("\n".join(filter(None, (first.text, found.block))), (*first.marks, *marks))

    def began(self, offer: Offer, *, afresh: bool) -> bool:
        """Record a briefing, and say whether any of it is new. `afresh`: the agent's context is empty."""
        before = self._update(offer, clear=afresh, briefing_due=False)
        return not set(offer.marks) <= set(before.given)

    def compacted(self) -> None:
        """The agent has lost its context, at a moment when it can't be told anything."""
        self._update(Offer(), clear=True, briefing_due=True)

    def prompted(self, prompt: str, offer: Offer, *, automated: bool = False) -> Captured:
        """Capture a prompt, and record what was offered with it."""
        automated = automated or wording.is_automated(prompt)
        captured = self._capture([{"role": "user", "content": prompt, "automated": automated}])
        briefed = {"briefing_due": False} if offer.text else {}
        self._update(offer, automated=automated, **briefed)
        return captured

    def replied(self, reply: str, prompt: str | None = None) -> Captured:
        """Capture a reply, and its prompt if that has not been captured yet."""
        with self._store.read(self._caller.user) as account:
            now = account.now
        messages: list[dict[str, Any]] = [
            {"role": "user", "content": prompt},
            {"role": "assistant", "content": reply, "at": now},
        ]
        automated = self._state().automated
        captured = self._capture([each | {"automated": automated} for each in messages], undated=True)
        self._update(Offer())
        return captured

    def postpone(self) -> None:
        """If a capture has failed, or is stuck on another thread, leave its messages for a later one."""
        if postpone := self._postpone:
            postpone()

    def end(self) -> None:
        postponed.catch_up(self._store)
        if self._key:
            with self._store.write(self._caller.user) as account:
                sessions.finish(
                    account, sessions.active(account, self._caller, self._key, self._sessions.idle)
                )

    def _capture(self, messages: list[dict[str, Any]], *, undated: bool = False) -> Captured:
        settings = config.load(CaptureSettings, "capture")
        if self._skipped or not settings.enabled:
            return Captured()
        options = CaptureOptions(
            source=self._source,
            strict=settings.strict or self._isolated,
            promote=not self._subagent,  # its prompts are written by its parent
            undated=undated,
        )
        self._postpone = partial(postponed.postpone, self._store, self._caller, messages, **options)
        postponed.catch_up(self._store)  # first, so that turns stay in order
        captured = capture(self._store, self._caller, messages, **options)
        self._postpone = None
        return captured

    def _old(self, hit: Hit, state: _State, prompt: str) -> bool:
        """Whether this is no news: given or said here since the last compaction."""
        memory = hit.memory
        said = (memory.kind == "turn" or memory.origin) and memory.version == 1
        said_here = said and self._key and memory.session == self._key
        if (said_here and micros(memory.at) >= state.cleared_at) or (
            memory.kind == "turn" and memory.content == prompt
        ):
            return True
        as_lines = [_mark(line) for line in block.inert(hit.passage).splitlines() if line.strip()]
        if memory.kind == "document" and all(mark in state.given for mark in as_lines):
            return True
        texts = (hit.passage, memory.content[: self._cap])
        return any(_mark(block.entry(memory, text, self._store.zone)) in state.given for text in texts)

    def _state(self) -> _State:
        with self._store.read(self._caller.user) as account:
            session = rows.get(account, self._caller, self._key) if self._key else None
        return _State(**session.state) if session else _State()

    def _update(self, offer: Offer, *, clear: bool = False, **changes: Any) -> _State:
        """Keep the session active and add the offer's marks. Returns the state that they were added to."""
        if self._skipped or not self._key:
            return _State()
        with self._store.write(self._caller.user) as account:
            session = sessions.active(account, self._caller, self._key, self._sessions.idle)
            before = _State(**session.state)
            if clear:
                before = before._replace(given=(), cleared_at=micros(account.now))
            given = list(dict.fromkeys((*before.given, *offer.marks)))[-MOST_MARKS:]
            after = before._replace(given=given, **changes)
            rows.put(account, replace(session, source=session.source or self._source, state=after._asdict()))
        return before


def _mark(line: str) -> int:
    # Only the words count, so that a line is known whatever a block puts before it.
    return crc32(" ".join(re.findall(r"\w+", line)).encode())


def _smaller(budget: int, text: str, room: int) -> int:
    """The budget to try next, in characters, or 0 if the text fits in `room` bytes."""
    size = len(text.encode())
    return 0 if size <= room else min(budget, len(text)) * room // size - 1
