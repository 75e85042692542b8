"""The Python interface: `open`, and the verbs of what it returns."""

from __future__ import annotations

import builtins
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack, overload

from memlode import config
from memlode.core import drafts, pause, reading, upkeep, writing
from memlode.core.companions import companions
from memlode.core.model import ModelChoice
from memlode.core.store import Store
from memlode.features.sync import companion, login
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.fields import Fields, Filters, check_filters
from memlode.model.identity import DEFAULT, OWNERS_AGENT, Identity, Scope
from memlode.model.records import Hit, Memory, Page, Progress, Saved, Turn
from memlode.model.values import Time
from memlode.search.options import BOOSTS, Boost, Mode, Reranker, check_options
from memlode.storage import changes, lineage, links
from memlode.storage.database import connect

if TYPE_CHECKING:
    from memlode.embedding import Embedder, EmbedderSpec
    from memlode.features.capture import Captured, CaptureOptions
    from memlode.features.doctor import Finding
    from memlode.features.documents import Documents
    from memlode.features.heartbeat import Heartbeat
    from memlode.features.status import Status
    from memlode.features.sync.rounds import Synced
    from memlode.features.sync.status import SyncStatus
    from memlode.features.transfer import ExportFormat, Imported, ImportOptions
    from memlode.remote import RemoteMemlode


class Options(TypedDict, total=False):
    """The keywords of `open`, other than `key`."""

    user: str | None
    agent: str | None
    workspace: str | None
    session: str | None
    namespace: str | None
    shared: bool
    embedder: EmbedderSpec | EllipsisType | None
    timezone: str | None
    background: bool
    allow_http: bool


@overload
def open(
    url: str | os.PathLike[str] | None = None, *, key: None = None, **options: Unpack[Options]
) -> Memlode: ...
@overload
def open(
    url: str | os.PathLike[str] | None = None, *, key: str, **options: Unpack[Options]
) -> RemoteMemlode: ...
def open(
    url: str | os.PathLike[str] | None = None,
    *,
    key: str | None = None,
    user: str | None = None,
    agent: str | None = None,
    workspace: str | None = None,
    session: str | None = None,
    namespace: str | None = None,
    shared: bool = False,
    embedder: EmbedderSpec | EllipsisType | None = ...,
    timezone: str | None = None,
    background: bool = True,
    allow_http: bool = False,
) -> Memlode | RemoteMemlode:
    """Open a store, creating it if need be. What is left out comes from the settings.

    `embedder` defaults to the store's own model; None searches by keywords only. With
    `background=False` nothing runs between calls, and a large backlog of vectors waits for `flush`.

    With a server's URL and a `key` there is no local copy, and the key decides the user.
    """
    location = config.store_location(url)
    settings = config.load(config.Settings)
    caller = Identity(
        user=settings.user if user is None else user,
        agent=settings.agent if agent is None else agent,
        workspace=settings.workspace if workspace is None else workspace,
        session=session,
        namespace=settings.namespace if namespace is None else namespace,
        shared=shared,
    )
    if key is not None or location.lower().startswith(("http://", "https://")):
        # A default is left unsaid, so that the key can decide.
        said = {
            "user": user,
            "namespace": namespace or (caller.namespace if caller.namespace != DEFAULT else None),
        }
        return _remote(
            location, key, caller, **said, timezone=timezone or settings.timezone, allow_http=allow_http
        )
    if embedder is ... and settings.embedder:
        embedder = settings.embedder
    enabled = embedder not in (None, "none")
    named = _resolved(embedder) if enabled and embedder is not None and embedder is not ... else None
    if timezone := timezone or settings.timezone:
        config.time_zone(timezone)  # so that a wrong name is refused now
    database = connect(location)
    model = ModelChoice(database, named, enabled=enabled)
    store = Store(database, model, timezone=timezone, background=background)
    if login.path(store, caller.user).exists():
        companion.of(store)
    return Memlode(store, caller, owns_store=True)


def _resolved(spec: EmbedderSpec) -> Embedder:
    from memlode.embedding import resolve

    return resolve(spec)


def _remote(
    url: str, key: str | None, caller: Identity, *, user: str | None, **options: Any
) -> RemoteMemlode:
    from memlode import remote

    if key is None:
        raise InvalidInput("a server's URL needs a key; for a local copy, use `memlode sync login URL`")
    options |= {name: getattr(caller, name) for name in ("agent", "workspace", "session", "shared")}
    mem = remote.connect(url, key=key, **options)
    if user not in (None, mem.identity.user):
        mem.close()
        raise InvalidInput(f"on a server the key decides the user, and this one is {mem.identity.user}'s")
    return mem


class Memlode:
    """A store, as one identity sees it. It can be shared between threads."""

    def __init__(self, store: Store, identity: Identity, *, owns_store: bool = False) -> None:
        if identity.agent == OWNERS_AGENT:
            raise InvalidInput(f"the agent name {OWNERS_AGENT!r} is reserved")
        self.store = store  # for Memlode's own interfaces; not part of the public API
        self.identity = identity
        self._owns_store = owns_store

    @property
    def docs(self) -> Documents:
        from memlode.features.documents import Documents

        return Documents(self.store, self.identity)

    @property
    def heartbeat(self) -> Heartbeat:
        from memlode.features.heartbeat import Heartbeat

        return Heartbeat(self.store, self.identity)

    def bind(
        self,
        *,
        user: str | EllipsisType = ...,
        agent: str | EllipsisType | None = ...,
        workspace: str | EllipsisType | None = ...,
        session: str | EllipsisType | None = ...,
        namespace: str | EllipsisType = ...,
        everything: bool | EllipsisType = ...,
        shared: bool | EllipsisType = ...,
    ) -> Memlode:
        """A cheap view with another identity.

        `everything=True` sees all that the user has. `shared=True`, for a group chat, sees nothing personal.
        """
        given: dict[str, Any] = {"user": user, "agent": agent, "workspace": workspace, "session": session}
        given |= {"namespace": namespace, "everything": everything, "shared": shared}
        return Memlode(self.store, replace(self.identity, **{k: v for k, v in given.items() if v is not ...}))

    def remember(
        self, content: str, *, similar: int = 0, keep_secrets: bool = False, **fields: Unpack[Fields]
    ) -> Saved:
        """Store a memory, or update the one with the same key or text.

        `similar` is how many lookalikes to name in the result, which costs a search.
        """
        values.integer("similar", similar, 0)
        [saved] = self.remember_many([{"content": content, **fields}], keep_secrets=keep_secrets)
        if not similar:
            return saved
        from memlode.core import searching

        return replace(saved, similar=tuple(searching.similar(self.store, self.identity, saved, similar)))

    def remember_many(
        self,
        items: Iterable[str | Mapping[str, Any]],
        *,
        keep_secrets: bool = False,
        **fields: Unpack[Fields],
    ) -> builtins.list[Saved]:
        """Remember all of the texts or records, or none. `fields` apply where a record doesn't say."""
        checked = drafts.notes(items, fields, self.store.zone, keep_secrets=keep_secrets)
        with self.store.write(self.identity.user) as account:
            return writing.remember(account, self.identity, checked)

    def record(
        self, turns: Iterable[Turn], *, keep_secrets: bool = False, **fields: Unpack[Fields]
    ) -> builtins.list[Saved]:
        """Add every turn to the session, verbatim and in order. `fields` apply to all of them."""
        checked = drafts.turns(turns, fields, self.store.zone, keep_secrets=keep_secrets)
        with self.store.write(self.identity.user) as account:
            return writing.record(account, self.identity, checked)

    def capture(self, messages: Iterable[Mapping[str, Any]], **options: Unpack[CaptureOptions]) -> Captured:
        """Keep what is worth keeping of a conversation's messages, and say why the rest was dropped."""
        from memlode.features.capture import capture

        return capture(self.store, self.identity, messages, **options)

    def get(self, id: str) -> Memory:
        """The memory with this id, or with an id that starts with these four or more digits."""
        self._recover(id)
        with self.store.read(self.identity.user) as account:
            return reading.find(account, self.identity, id).memory

    def update(
        self,
        id: str,
        content: str | None = None,
        *,
        if_version: int | None = None,
        keep_secrets: bool = False,
        **fields: Unpack[Fields],
    ) -> Saved:
        """Change the given fields, keeping the earlier version. None clears a field."""
        given = {**fields} if content is None else {"content": content, **fields}
        draft = drafts.edit(given, self.store.zone, keep_secrets=keep_secrets)
        self._recover(id)
        with self.store.write(self.identity.user) as account:
            return writing.update(account, self.identity, id, draft, if_version)

    def history(self, id: str, *, limit: int | None = None) -> builtins.list[Memory]:
        """The versions, oldest first and ending with the current one. A limit keeps the latest."""
        self._recover(id)
        with self.store.read(self.identity.user) as account:
            return reading.versions(account, self.identity, id, limit)

    def revert(self, id: str, version: int) -> Saved:
        """Restore an earlier version, as a new one."""
        self._recover(id)
        with self.store.write(self.identity.user) as account:
            return writing.revert(account, self.identity, id, version)

    def forget(self, id: str) -> Memory:
        """Erase a memory or document and its history for good, and return what it was."""
        self._recover(id)
        with self.store.write(self.identity.user) as account:
            stored = reading.find(account, self.identity, id)
            changes.erase(account, [stored], "forgotten")
        self.store.database.scrub()
        return stored.memory

    def forget_all(self, *, scope: Scope) -> int:
        """Erase everything in the caller's own place of this scope, and return how many."""
        with self.store.write(self.identity.user) as account:
            count = writing.forget_all(account, self.identity, scope)
            place = self.identity.place(scope)
            if dropped := links.dropped_from(account, place):  # only the hub has these
                lineage.forget(account, dropped, None, lineage.Home(place.namespace, place.agent))
        self.store.database.scrub()
        return count + len(dropped)

    def list(
        self, *, limit: int = reading.DEFAULT_PAGE, cursor: str | None = None, **filters: Unpack[Filters]
    ) -> Page:
        """A page of memories, newest first. The limit is clamped to 1–1,000."""
        checked = check_filters(filters, self.store.zone)
        with self.store.read(self.identity.user) as account:
            return reading.page(account, self.identity, checked, limit, cursor)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        now: Time | None = None,
        min_score: float = 0.0,
        mode: Mode = "hybrid",
        boosts: Collection[Boost] = BOOSTS,
        rerank: bool | Reranker = False,
        **filters: Unpack[Filters],
    ) -> builtins.list[Hit]:
        """The best matches, best first. `now` anchors times like "last week"."""
        from memlode.core import searching

        options = check_options(limit=limit, min_score=min_score, mode=mode, boosts=boosts, rerank=rerank)
        checked = check_filters(filters, self.store.zone)
        return searching.search(self.store, self.identity, query, options, checked, self._moment(now))

    def context(
        self, prompt: str | None = None, *, budget: int | None = None, now: Time | None = None
    ) -> str:
        """A block for a model's prompt, of at most `budget` characters; empty if there is nothing to say.

        With no prompt it is for the start of a session. With one, it holds only what bears on it.
        """
        from memlode.features import briefing, recall

        if budget is None:
            budget = briefing.BUDGET if prompt is None else recall.BUDGET
        values.integer("budget", budget, 0)
        if prompt is None:
            return briefing.briefing(self.store, self.identity, budget, self._moment(now))
        return recall.recall(self.store, self.identity, prompt, budget=budget, now=self._moment(now)).block

    def status(self) -> Status:
        from memlode.features.status import status

        return status(self.store, self.identity)

    def pause(self) -> None:
        """Stop all saving for this user, in every process, until `resume`."""
        with self.store.write(self.identity.user) as account:
            pause.set_paused(account, True)

    def resume(self) -> None:
        with self.store.write(self.identity.user) as account:
            pause.set_paused(account, False)

    def sweep(self) -> int:
        """Erase the user's expired memories, and return how many."""
        return upkeep.sweep(self.store, self.identity.user)

    def flush(self, *, progress: Progress | None = None) -> int:
        """Embed every pending passage, and return how many. With no embedder it does nothing."""
        return self.store.backlog.flush(self.identity.user, progress) if self.store.model.enabled else 0

    def import_path(self, path: str | os.PathLike[str], **options: Unpack[ImportOptions]) -> Imported:
        """Import a file, folder or zip, and account for all that is in it."""
        from memlode.features.transfer import import_path

        return import_path(self.store, self.identity, path, **options)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: ExportFormat | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> int:
        """Write all that the user has to a private file, and return how many memories that is."""
        from memlode.features.transfer import export_file

        return export_file(
            self.store, self.identity, path, format=format, overwrite=overwrite, progress=progress
        )

    def backup(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Copy the whole store to one private file. It is safe while others write."""
        from memlode.features.backup import backup

        return backup(self.store, path, overwrite=overwrite)

    def doctor(self, *, repair: bool = False) -> builtins.list[Finding]:
        """Check the store, and with `repair` rebuild what is derived from the memories."""
        from memlode.features.doctor import doctor

        return doctor(self.store, repair=repair)

    def sync(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        allow_http: bool = False,
        mix: bool = False,
        retry: bool = False,
    ) -> Synced:
        """One round with a hub, for all of the user's memories. It defaults to the hub that is logged in to.

        A key that is given is kept until the store is closed. `mix` agrees to another hub or user than
        before, and `retry` sends again what the hub refused.
        """
        from memlode.features.sync import verbs

        given = verbs.login_for(self.store, self.identity.user, url, key, allow_http=allow_http)
        verb = verbs.sync if key is None else verbs.sync_with
        return verb(self.store, self.identity.user, given, mix=mix, retry=retry)

    def start_sync(self) -> None:
        """Sync in the background, from when a hub is known until `stop_sync` or `close`."""
        from memlode.features.sync import loop

        loop.start(self.store, self.identity.user)

    def stop_sync(self) -> None:
        companion.of(self.store).stop(self.identity.user)

    def sync_status(self, *, dismiss: bool = False) -> SyncStatus:
        """How the user's memories stand with the hub. With `dismiss`, these conflicts aren't listed again."""
        from memlode.features.sync.status import status

        return status(self.store, self.identity.user, dismiss=dismiss)

    def synced_at(self, id: str) -> datetime | None:
        """When the memory, as it is now, went to the hub or came from it; None if it hasn't."""
        from memlode.features.sync.status import synced_at

        self._recover(id)
        with self.store.read(self.identity.user) as account:
            return synced_at(account, reading.find(account, self.identity, id).number)

    def close(self) -> None:
        """Close the store. On a view from `bind` it does nothing."""
        if self._owns_store:
            companion.of(self.store).stop()
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Memlode {self.store.database.location} as {self.identity}>"

    def _recover(self, id: str) -> None:
        if self.store in companions:
            companion.of(self.store).recover(self.store, self.identity, id)

    def _moment(self, now: Time | None) -> datetime | None:
        return None if now is None else values.time("now", now, self.store.zone)
