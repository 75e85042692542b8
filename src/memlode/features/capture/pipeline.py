"""Capture's stages. Messages are sifted first, and what is left is stored in one transaction."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from memlode import config
from memlode.core import drafts, pause, writing
from memlode.core.drafts import Draft
from memlode.core.store import Store
from memlode.features.capture import events, wording
from memlode.features.capture.cleaning import GAP, cleaned
from memlode.features.capture.messages import Message, read_message
from memlode.features.capture.standing import is_standing
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.fields import MAX_CONTENT
from memlode.model.identity import Identity
from memlode.model.records import Saved
from memlode.storage import encoding, lookup, origins
from memlode.storage.account import Account
from memlode.text.redact import redact

LONGEST_TURN = 20_000  # characters; of a longer message, the start and the end are kept

Reason = Literal[
    "automated", "tool", "stripped", "noise", "blocked", "duplicate", "no session", "paused", "invalid"
]

_redacted_name = lru_cache(maxsize=64)(redact)  # a conversation has few speakers


@dataclass(frozen=True, slots=True)
class CaptureSettings:
    enabled: bool = True  # for hooks: a call to `capture` is already a decision
    strict: bool = False
    blocklist: tuple[str, ...] = ()


class CaptureOptions(TypedDict, total=False):
    """Keywords of `capture`. docs/capture.md describes them."""

    source: str | None
    strict: bool
    blocklist: Iterable[str]
    imported: bool
    promote: bool
    undated: bool
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Dropped:
    """A message that was not stored, by its index among those given. It holds none of the text."""

    index: int
    reason: Reason
    detail: str | None = None  # what was wrong with an invalid one


class Captured(list[Saved]):
    """The memories that were kept, in the messages' order. `dropped` accounts for the other messages."""

    def __init__(self, kept: Iterable[Saved] = (), dropped: Iterable[Dropped] = ()) -> None:
        super().__init__(kept)
        self.dropped = sorted(dropped, key=lambda each: each.index)

    def __repr__(self) -> str:
        return f"Captured({super().__repr__()}, dropped={self.dropped})"


class _Rules(NamedTuple):
    zone: tzinfo
    source: str | None
    strict: bool
    blocklist: list[re.Pattern[str]]
    imported: bool
    promote: bool
    undated: bool


class _Candidate(NamedTuple):
    draft: Draft
    words: str  # the hash
    lasting: bool


@dataclass(slots=True)
class _Sifted:
    caller: Identity
    candidates: dict[int, _Candidate] = field(default_factory=dict)
    dropped: list[Dropped] = field(default_factory=list)
    prompts: int = 0


class _Rehearsal(Exception):
    """Undoes a dry run's transaction."""


def capture(
    store: Store, caller: Identity, messages: Iterable[Mapping[str, Any]], **options: Unpack[CaptureOptions]
) -> Captured:
    return capture_many(store, [(caller, messages)], **options)[0]


def capture_many(
    store: Store,
    conversations: Iterable[tuple[Identity, Iterable[Mapping[str, Any]]]],
    **options: Unpack[CaptureOptions],
) -> list[Captured]:
    """Capture several of one user's conversations, or parts of them, in one transaction."""
    rules = _rules(options, store.zone)
    sifted = [_sift(caller, messages, rules) for caller, messages in conversations]
    if len({each.caller.user for each in sifted}) > 1:
        raise InvalidInput("conversations that are captured together must be one user's")
    hashes = [candidate.words for each in sifted for candidate in each.candidates.values()]
    if not hashes:
        return [Captured([], each.dropped) for each in sifted]
    try:
        with store.write(sifted[0].caller.user) as account:
            seen = events.Seen(account, hashes, rules.zone)
            captured = _store(account, sifted, seen, rules)
            if options.get("dry_run"):
                raise _Rehearsal
    except _Rehearsal:
        pass
    return captured


def screened(
    store: Store, caller: Identity, messages: Iterable[Mapping[str, Any]], **options: Unpack[CaptureOptions]
) -> dict[int, str]:
    """The text that would be left of each message worth keeping, by its index. It needs no transaction."""
    sifted = _sift(caller, messages, _rules(options, store.zone))
    return {index: each.draft.fields["content"] for index, each in sifted.candidates.items()}


def _rules(options: CaptureOptions, zone: tzinfo) -> _Rules:
    for name in options:
        values.choice("option", name, CaptureOptions.__annotations__)
    settings = config.load(CaptureSettings, "capture")
    imported = options.get("imported", False)
    source = options.get("source")
    return _Rules(
        zone=zone,
        source=None if source is None else redact(values.name("source", source))[0],
        strict=options.get("strict", settings.strict and not imported),
        blocklist=[
            *map(_pattern, (*settings.blocklist, *values.names("blocklist", options.get("blocklist", ()))))
        ],
        imported=imported,
        promote=options.get("promote", not imported),
        undated=options.get("undated", imported),
    )


def _pattern(entry: str) -> re.Pattern[str]:
    """A phrase as it is written, or a regular expression between slashes."""
    words = values.name("an entry of blocklist", entry).split()
    is_pattern = len(entry) > 2 and entry[0] == entry[-1] == "/"
    try:
        return re.compile(entry[1:-1] if is_pattern else r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    except re.error as error:
        raise InvalidInput(f"blocklist has a bad pattern, {values.shown(entry)}: {error}") from None


def _sift(caller: Identity, messages: object, rules: _Rules) -> _Sifted:
    if not isinstance(messages, Iterable) or isinstance(messages, str | bytes | Mapping):
        raise InvalidInput(f"expected a list of messages, not {type(messages).__name__}")
    sifted, conversation = _Sifted(caller), events.conversation_of(caller)
    scheduled = answering_machine = wording.is_automated_session(caller.session)
    for index, given in enumerate(messages):
        try:
            message = read_message(given, rules.zone)
            automated = scheduled or message.automated or wording.is_automated(message.text)
            if message.role == "user" and message.text:
                answering_machine = automated  # the replies to a machine's prompt go with it
                sifted.prompts += 1
            found = (
                "automated"
                if automated or answering_machine
                else _screen(message, caller, conversation, rules)
            )
        except InvalidInput as error:
            if not rules.imported:
                raise InvalidInput(f"message {index + 1}: {error}") from None
            sifted.dropped.append(Dropped(index, "invalid", str(error)))
            continue
        if isinstance(found, _Candidate):
            sifted.candidates[index] = found
        else:
            sifted.dropped.append(Dropped(index, found))
    return sifted


def _screen(message: Message, caller: Identity, conversation: str, rules: _Rules) -> _Candidate | Reason:
    if message.role == "system":
        return "automated"
    if message.role == "tool":
        return "tool"
    if not (text := cleaned(message.text)):
        return "stripped"
    if wording.is_noise(text):
        return "noise"
    if any(pattern.search(text) for pattern in rules.blocklist):
        return "blocked"
    draft = drafts.edit({"content": text[:MAX_CONTENT]}, rules.zone)
    speaker, kinds = _redacted_name(values.name("speaker", message.speaker))
    if kinds:
        draft = Draft(draft.fields, tuple(dict.fromkeys(draft.redacted + kinds)))
    draft.fields.update(speaker=speaker, source=rules.source)
    if message.at:
        draft.fields["at"] = message.at
    # Cut and hashed only once redacted: a cut could hide a credential, and a hash could be guessed.
    text = draft.fields["content"] = _shortened(draft.fields["content"])
    lasting = rules.promote and message.role == "user" and not caller.shared and is_standing(text)
    if not lasting and (rules.strict or caller.shared):
        if not caller.session:
            return "no session"
        draft.fields["scope"] = "session"
    return _Candidate(draft, events.words_hash(conversation, draft.fields["speaker"], text), lasting)


def _shortened(text: str) -> str:
    half = LONGEST_TURN // 2
    return text if len(text) <= LONGEST_TURN else f"{text[:half]} {GAP} {text[-half:]}"


def _store(account: Account, sifted: list[_Sifted], seen: events.Seen, rules: _Rules) -> list[Captured]:
    if pause.is_paused(account):
        return [_captured(each, {}, "paused") for each in sifted]
    claimed = [_claim(account, each, seen, rules) for each in sifted]
    said = [
        (each.caller, draft)
        for each, (_, turns) in zip(sifted, claimed, strict=True)
        for draft in turns.values()
    ]
    recorded = iter(writing.record_many(account, said))
    return [
        _captured(each, kept | {index: next(recorded) for index in turns}, "duplicate")
        for each, (kept, turns) in zip(sifted, claimed, strict=True)
    ]


def _claim(
    account: Account, sifted: _Sifted, seen: events.Seen, rules: _Rules
) -> tuple[dict[int, Saved], dict[int, Draft]]:
    """Of the messages that are new, by index: the lasting ones, now remembered, and the turns to record."""
    # One exchange has just happened. A longer list is a history, which may be passed again tomorrow.
    undated = rules.undated or sifted.prompts > 1
    kept: dict[int, Saved] = {}
    turns: dict[int, Draft] = {}
    for index, (draft, words, lasting) in sifted.candidates.items():
        at = draft.fields.get("at")
        if not (origin := seen.claim(words, at or account.now, any_day=undated and not at)):
            continue
        draft.fields["origin"] = origin
        if not lasting:
            turns[index] = draft
        elif _is_remembered(account, sifted.caller, draft.fields["content"]):
            origins.add_repeat(account, origin)
        else:
            [kept[index]] = writing.remember(account, sifted.caller, [draft])
    return kept, turns


def _captured(sifted: _Sifted, kept: dict[int, Saved], otherwise: Reason) -> Captured:
    rest = [Dropped(index, otherwise) for index in sifted.candidates if index not in kept]
    return Captured((kept[index] for index in sorted(kept)), sifted.dropped + rest)


def _is_remembered(account: Account, caller: Identity, text: str) -> bool:
    places = replace(caller, session=None, everything=False).visible_places() or ()
    held = lookup.by_slots(account, [encoding.slot(place, "note", None, text) for place in places])
    return any(not memory.expired(account.now) for _, memory in held)
