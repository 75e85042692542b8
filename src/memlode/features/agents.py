"""Descriptions of a user's agents. An agent needs none: it exists once it has a memory."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.identity import OWNERS_AGENT
from memlode.storage import encoding, selection, state
from memlode.storage.account import Account
from memlode.text.redact import redact_value

MOST = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    id: str  # the `agent` of its memories
    name: str
    description: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    created_at: str
    updated_at: str
    memory_count: int = 0


def every(account: Account, namespace: str | None) -> dict[str, Agent]:
    """Those known in one namespace, or with None in any."""
    counts: Counter[str] = Counter()
    for shelf in selection.without_expired(account, selection.shelves(account, None, {})):
        if shelf.agent and shelf.kind in ("note", "turn") and namespace in (None, shelf.namespace):
            counts[shelf.agent] += shelf.size
    now = account.now.isoformat()
    found = {id: Agent(id=id, name=id, created_at=now, updated_at=now) for id in +counts}
    described = _described(account, namespace)
    found |= {id: Agent(**fields) for id, fields in described.items() if fields}
    listed = (id for id in sorted(found) if described.get(id, True))
    return {id: replace(found[id], memory_count=counts[id]) for id in listed}


def get(account: Account, namespace: str | None, id: str) -> Agent:
    if not (agent := every(account, namespace).get(id)):
        raise NotFound(f"there is no agent {values.shown(id)}")
    return agent


def describe(account: Account, namespace: str | None, id: str, changes: Mapping[str, Any]) -> Agent:
    """Set an agent's name, description or metadata, adding it if need be."""
    if values.name("agent", id) == OWNERS_AGENT:
        raise InvalidInput(f"the agent name {OWNERS_AGENT!r} is reserved")
    described, now = _described(account, namespace), account.now.isoformat()
    if id not in described and len(described) >= MOST:
        raise InvalidInput(f"there are already {MOST:,} agents")
    before = described.get(id) or asdict(Agent(id=id, name=id, created_at=now, updated_at=now))
    described[id] = before | redact_value(values.metadata("an agent", changes))[0] | {"updated_at": now}
    state.put(account, _entry(namespace), described)
    return get(account, namespace, id)


def remove(account: Account, namespace: str | None, id: str) -> Agent:
    """Take an agent off the list, until it is described again. Its memories stay."""
    agent, described = get(account, namespace, id), _described(account, namespace)
    described[id] = None
    if not agent.memory_count:  # so nothing would list it again
        del described[id]
    state.put(account, _entry(namespace), described)
    return agent


def _described(account: Account, namespace: str | None) -> dict[str, Any]:
    return state.get(account, _entry(namespace)) or {}


def _entry(namespace: str | None) -> str:
    return f"agents {encoding.digest(namespace)}"
