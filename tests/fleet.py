"""Machines and a hub in one process. Messages cross as JSON, through whatever a test puts between."""

import json
import re

import memlode
from memlode.features import keys
from memlode.features.sync import hub, rounds
from memlode.features.sync.ledger import SyncSettings
from memlode.features.sync.line import Line
from memlode.storage import history, lineage, lookup
from memlode.transport import encoded

ANSWERS = {"hello": hub.hello, "pull": hub.pull, "push": hub.push}


def answer(mem, name, request, **limits):
    key = keys.new(mem.identity.user, **limits)[1]
    return json.loads(encoded(ANSWERS[name](mem.store, key, json.loads(encoded(request)))))


def round_of(mem, call, **settings):
    return rounds.run(Line(mem.store, mem.identity.user, call, SyncSettings(**settings)), "https://hub", 1)


def sync(mem, with_hub, *, limits=None, **settings):
    return round_of(mem, lambda name, request: answer(with_hub, name, request, **limits or {}), **settings)


def opened(location, **options):
    return memlode.open(location, **{"workspace": "shop", "embedder": None, "background": False} | options)


def histories(mem):
    """Every version of every memory, the latest first."""
    with mem.store.read(mem.identity.user) as account:
        return {s.memory.id: list(history.versions(account, s)) for s in lookup.where(account, "true")}


def conflicts(mem):
    with mem.store.read(mem.identity.user) as account:
        return sorted(lineage.unseen_conflicts(account))


def words_in(versions):
    return {word for each in versions for word in re.findall(r"w\d+x\d+", each.content)}
