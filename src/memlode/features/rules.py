"""The owner's standing rules, which open every session's block.

They are a memory, so they sync and export. Their kind is one that no other verb writes or indexes, and their
agent is one that no caller acts as, so no id or scope reaches them except in the owner's view.
"""

from memlode.core import writing
from memlode.core.pause import require_saving
from memlode.core.store import Store
from memlode.model import values
from memlode.model.identity import OWNERS_AGENT, Identity
from memlode.storage import changes, encoding, lookup
from memlode.storage.account import Account
from memlode.storage.encoding import Stored
from memlode.text.redact import redact

MAX_RULES = 6_000  # characters, so that a block of the default size has room for them

_KIND = "rules"


def read(store: Store, caller: Identity) -> str:
    with store.read(caller.user) as account:
        return text_of(account, caller)


def write(store: Store, caller: Identity, text: str) -> tuple[str, ...]:
    """Replace the rules, and return the kinds of credential that were taken out. It is not for agents."""
    content, redacted = redact(values.text("the text of the rules", text, MAX_RULES))
    with store.write(caller.user) as account:
        require_saving(account)
        if stored := _find(account, caller):
            writing.revise(account, stored, {"content": content})
        elif content.strip():
            [id] = writing.new_ids(account, 1)
            fields = {"kind": _KIND, "key": _KIND, "content": content}
            changes.insert(account, [writing.new_memory(account, _owner(caller), id, fields)])
    return redacted


def text_of(account: Account, caller: Identity) -> str:
    return stored.memory.content if (stored := _find(account, caller)) else ""


def _find(account: Account, caller: Identity) -> Stored | None:
    slot = encoding.slot(_owner(caller).place("global"), _KIND, _KIND, "")
    return next(iter(lookup.by_slots(account, [slot])), None)


def _owner(caller: Identity) -> Identity:
    return Identity(user=caller.user, namespace=caller.namespace, agent=OWNERS_AGENT)
