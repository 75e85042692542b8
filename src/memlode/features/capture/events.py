"""Telling a replay from a new event.

A captured message's origin is a hash of its conversation, role and words, and then the minute it was said.
A hook and a transcript disagree on the time by seconds, so origins are found by the hash and their minutes
compared. No rounding of the time could do that: any boundary falls between some pair.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, tzinfo
from hashlib import blake2b

from memlode.model.identity import Identity
from memlode.storage import encoding, origins
from memlode.storage.account import Account

SLACK = 10  # minutes by which two records of one event may differ

_HASH_LENGTH = 24
_MINUTE = 60_000_000
_YEAR_ONE = 719_162 * 24 * 60  # minutes before 1970, so that no stamp is negative
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def conversation_of(caller: Identity) -> str:
    # A host's UUID is the same conversation even if its folder has since moved. "s1" is not.
    workspace = None if caller.session and _UUID.search(caller.session) else caller.workspace
    return "\0".join(part or "" for part in (caller.namespace, caller.agent, workspace, caller.session))


def words_hash(conversation: str, voice: str, text: str) -> str:
    # Without white space, as hooks and transcripts join a message's blocks in different ways.
    said = f"{conversation}\0{voice}\0{''.join(text.split())}"
    return blake2b(said.encode(), digest_size=_HASH_LENGTH // 2).hexdigest()


class Seen:
    """When each of some words has been said before, whether it is still stored or was forgotten."""

    def __init__(self, account: Account, hashes: Iterable[str], zone: tzinfo) -> None:
        self._zone = zone
        self._minutes: defaultdict[str, list[int]] = defaultdict(list)
        for origin in origins.starting_with(account, hashes):
            self._minutes[origin[:_HASH_LENGTH]].append(int(origin[_HASH_LENGTH:], 16) - _YEAR_ONE)

    def claim(self, words: str, at: datetime, *, any_day: bool) -> str | None:
        """The origin for a new event, or None for a replay."""
        minute, earlier = encoding.micros(at) // _MINUTE, self._minutes[words]
        if earlier and (any_day or any(self._same_event(minute, other) for other in earlier)):
            return None
        earlier.append(minute)
        return f"{words}{minute + _YEAR_ONE:09x}"

    def _same_event(self, *minutes: int) -> bool:
        days = {encoding.moment(minute * _MINUTE).astimezone(self._zone).date() for minute in minutes}
        return len(days) == 1 or max(minutes) - min(minutes) <= SLACK
