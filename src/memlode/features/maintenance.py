"""Rebuilding all that a store derives from its memories, while other processes go on using it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

from memlode.core.store import Store
from memlode.model import values
from memlode.model.identity import Identity, Scope
from memlode.model.records import Progress
from memlode.storage import account as accounts
from memlode.storage import audit, links, postgres_audit, selection, sqlite_audit
from memlode.storage.account import Account
from memlode.storage.sqlite import SQLite

_MOST_ROUNDS = 20  # of mending passages, each of which may read and rewrite the whole keyword index


def users(store: Store) -> list[str]:
    with store.database.read() as sql:
        return accounts.users(sql)


def count_in_scope(store: Store, caller: Identity, scope: Scope) -> int:
    """How many memories and documents `forget_all` would erase."""
    place = caller.place(values.choice("scope", scope, get_args(Scope)))
    with store.read(caller.user) as account:
        shelves = selection.without_expired(account, selection.shelves(account, [place], {}))
        return sum(shelf.size for shelf in shelves) + len(links.dropped_from(account, place))


def reindex(store: Store, *, vectors: bool = False, progress: Progress | None = None) -> int:
    """Bring every user's index in line with their memories, and return how many memories there are.

    A vector is kept where its text is the same, unless `vectors` is set. New ones wait for `embed_all`.
    """
    if vectors:
        try_model(store, ["A model that doesn't work must not cost the store its vectors."])
    if isinstance(store.database, SQLite):
        sqlite_audit.rebuild_postings(store.database)  # first: deleting a passage relies on them
    else:
        postgres_audit.rebuild_postings(store.database)
    with store.database.read() as sql:
        done, total = 0, audit.memory_count(sql)
    for user in users(store):
        with _mending(store, user) as account:
            audit.recount(account)
            audit.drop_orphans(account)
            audit.refile(account)
            audit.requeue(account, everything=vectors)
            audit.recount(account)
            batches = audit.memory_numbers(account)
        stale: list[int] = []
        for batch in batches:
            # Looking is most of the work, and it keeps no writer waiting.
            with store.read(user) as account:
                stale += [stored.number for stored in audit.misindexed(account, batch)]
            if stale and (len(stale) >= total // _MOST_ROUNDS or batch is batches[-1]):
                with _mending(store, user) as account:
                    audit.rederive(account, stale)
                stale = []
            done += len(batch)
            if progress:
                progress(done, max(done, total))
    store.database.scrub()
    return done


def embed_all(store: Store, *, progress: Progress | None = None) -> int:
    """Embed every user's pending passages, and return how many."""
    done = 0

    def report(part: int, total: int) -> None:
        if progress:
            progress(done + part, done + total)

    for user in users(store) if store.model.enabled else ():
        done += store.backlog.flush(user, report)
    return done


def try_model(store: Store, texts: list[str]) -> tuple[str, int]:
    """The model's name and how many of the texts it can read. The store is not moved to that model."""
    with store.read(Identity().user) as account:
        recorded = account.model
    embedder = store.model.embedder(recorded)
    return embedder.name, int(embedder.embed(texts).any(axis=1).sum())


@contextmanager
def _mending(store: Store, user: str) -> Iterator[Account]:
    with accounts.writing(store.database, user) as account:
        yield account
        audit.renew_epoch(account.sql)
