"""A thin client: the verbs of `Memlode`, each one request to a server. It keeps no copy and has no model."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, replace
from datetime import date, datetime
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack
from urllib.parse import quote

from memlode import config
from memlode.model import values
from memlode.model.errors import InvalidInput, NotFound
from memlode.model.fields import Fields, Filters, check_filters
from memlode.model.identity import DEFAULT, Identity, Scope
from memlode.model.records import Hit, Memory, Page, Saved, Turn
from memlode.model.values import Time
from memlode.model.wire import hit_from, memory_from
from memlode.search.options import BOOSTS, Boost, Mode
from memlode.transport import Transport, Unavailable, encoded

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from memlode.features.capture import Captured, CaptureOptions
    from memlode.features.documents import Document, DocumentType
    from memlode.features.documents.verbs import Order
    from memlode.features.status import Status

_T = TypeVar("_T")

_IN_A_QUERY = {"workspace": "in_workspace", "session": "in_session"}  # the plain names are the caller's


def connect(
    url: str,
    *,
    key: str,
    agent: str | None = None,
    workspace: str | None = None,
    session: str | None = None,
    namespace: str | None = None,
    shared: bool = False,
    timezone: str | None = None,
    allow_http: bool = False,
) -> RemoteMemlode:
    """The key's user's memory on a server. The agent and namespace default to those that the key is tied to.

    It makes one request, so that a wrong URL or key is found now.
    """
    zone, transport = config.time_zone(timezone), Transport(url, key, allow_http=allow_http)
    try:
        allowed = _read(transport, _allowed, transport.call("GET", "/api/key"))
        agent, namespace = (
            allowed.agent if agent is None else agent,
            allowed.namespace if namespace is None else namespace,
        )
        identity = Identity(allowed.user, agent, workspace, session, namespace, shared=shared)
        return RemoteMemlode(transport, identity, zone, owns_transport=True)
    except BaseException:
        transport.close()
        raise


class RemoteMemlode:
    """A server's store, as one identity sees it. `Memlode` describes the verbs."""

    def __init__(
        self, transport: Transport, identity: Identity, zone: ZoneInfo, *, owns_transport: bool = False
    ) -> None:
        self.identity = identity
        self._transport = transport
        self._zone = zone
        self._owns_transport = owns_transport

    @property
    def docs(self) -> RemoteDocuments:
        return RemoteDocuments(self)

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
    ) -> RemoteMemlode:
        if user not in (..., self.identity.user):
            raise InvalidInput("on a server the key decides the user; connect with that user's key")
        given: dict[str, Any] = {"agent": agent, "workspace": workspace, "session": session}
        given |= {"namespace": namespace, "everything": everything, "shared": shared}
        identity = replace(self.identity, **{name: v for name, v in given.items() if v is not ...})
        return RemoteMemlode(self._transport, identity, self._zone)

    def remember(
        self, content: str, *, similar: int = 0, keep_secrets: bool = False, **fields: Unpack[Fields]
    ) -> Saved:
        body = {"content": content, "similar": similar, "keep_secrets": keep_secrets, **fields}
        return self._ask(_saved, "POST", "memories", body)

    def remember_many(
        self,
        items: Iterable[str | Mapping[str, Any]],
        *,
        keep_secrets: bool = False,
        **fields: Unpack[Fields],
    ) -> builtins.list[Saved]:
        body = {"items": _each(items, _exact), "keep_secrets": keep_secrets, **fields}
        return self._ask(_many(_saved), "POST", "memories/batch", body)

    def record(
        self, turns: Iterable[Turn], *, keep_secrets: bool = False, **fields: Unpack[Fields]
    ) -> builtins.list[Saved]:
        body = {"turns": _each(turns, _said), "keep_secrets": keep_secrets, **fields}
        return self._ask(_many(_saved), "POST", "turns", body)

    def capture(self, messages: Iterable[Mapping[str, Any]], **options: Unpack[CaptureOptions]) -> Captured:
        from memlode.features.capture import Captured, Dropped

        def captured(data: Any) -> Captured:
            return Captured(map(_saved, data["kept"]), (Dropped(**each) for each in data["dropped"]))

        return self._ask(captured, "POST", "capture", {"messages": messages, **options})

    def get(self, id: str) -> Memory:
        return self._ask(_memory, "GET", _path(id))

    def update(
        self,
        id: str,
        content: str | None = None,
        *,
        if_version: int | None = None,
        keep_secrets: bool = False,
        **fields: Unpack[Fields],
    ) -> Saved:
        body = {"content": content, "if_version": if_version, "keep_secrets": keep_secrets, **fields}
        return self._ask(_saved, "PATCH", _path(id), body)

    def history(self, id: str, *, limit: int | None = None) -> builtins.list[Memory]:
        return self._ask(_many(_memory), "GET", f"{_path(id)}/history", limit=limit)

    def revert(self, id: str, version: int) -> Saved:
        return self._ask(_saved, "POST", f"{_path(id)}/revert", {"version": version})

    def forget(self, id: str) -> Memory:
        return self._ask(_memory, "DELETE", _path(id))

    def forget_all(self, *, scope: Scope) -> int:
        return self._ask(_count, "POST", "memories/forget-all", {"scope": scope})

    def list(self, *, limit: int = 50, cursor: str | None = None, **filters: Unpack[Filters]) -> Page:
        query = {_IN_A_QUERY.get(name, name): v for name, v in check_filters(filters, self._zone).items()}
        return self._ask(_page, "GET", "memories", limit=limit, cursor=cursor, **query)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        now: Time | None = None,
        min_score: float = 0.0,
        mode: Mode = "hybrid",
        boosts: Collection[Boost] = BOOSTS,
        rerank: bool = False,
        **filters: Unpack[Filters],
    ) -> builtins.list[Hit]:
        if callable(rerank):
            raise InvalidInput("a server can't call a function; use rerank=True, or reorder its hits")
        options = {"limit": limit, "min_score": min_score, "mode": mode, "boosts": boosts, "rerank": rerank}
        return self._ask(_many(_hit), "POST", "search", {"query": query, "now": now, **options, **filters})

    def context(
        self, prompt: str | None = None, *, budget: int | None = None, now: Time | None = None
    ) -> str:
        body = {"prompt": prompt, "budget": budget, "now": now}
        return self._ask(lambda data: str(data["context"]), "POST", "context", body)

    def status(self) -> Status:
        from memlode.features.status import DocumentStatus, Status

        def status(data: Any) -> Status:
            documents = tuple(DocumentStatus(**each) for each in data["documents"])
            return Status(**data | {"location": self._transport.url, "documents": documents})

        return self._ask(status, "GET", "status")

    def pause(self) -> None:
        self._ask(lambda data: data["paused"], "POST", "pause")

    def resume(self) -> None:
        self._ask(lambda data: data["paused"], "POST", "resume")

    def sweep(self) -> int:
        return self._ask(_count, "POST", "sweep")

    def flush(self) -> int:
        return self._ask(_count, "POST", "flush")

    def close(self) -> None:
        """Close the connections. On a view from `bind` it does nothing."""
        if self._owns_transport:
            self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RemoteMemlode {self._transport.url} as {self.identity}>"

    def _ask(
        self, read: Callable[[Any], _T], method: str, path: str, body: object = None, /, **query: object
    ) -> _T:
        caller = {name: value for name, value in asdict(self.identity).items() if value and name != "user"}
        caller["timezone"] = None if self._zone.key == "local" else self._zone.key  # a nameless one
        params = caller | {name: _in_a_query(value) for name, value in query.items()}
        data = self._transport.call(method, f"/api/{path}", _exact(body), params=params)
        return _read(self._transport, read, data)


class RemoteDocuments:
    """`Documents` describes the verbs."""

    def __init__(self, mem: RemoteMemlode) -> None:
        self._ask = mem._ask

    def write(
        self,
        path: str,
        content: str,
        *,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        scope: Scope | None = None,
        if_version: int | None = None,
    ) -> Document:
        body = {"path": path, "content": content, "title": title, "metadata": metadata}
        return self._ask(_document, "PUT", "document", body | {"scope": scope, "if_version": if_version})

    def append(self, path: str, text: str, *, scope: Scope | None = None) -> Document:
        return self._ask(_document, "POST", "document/append", {"path": path, "text": text, "scope": scope})

    def log(self, text: str, *, at: Time | None = None, scope: Scope | None = None) -> Document:
        return self._ask(_document, "POST", "documents/log", {"text": text, "at": at, "scope": scope})

    def read(self, path: str, *, version: int | None = None, scope: Scope | None = None) -> Document:
        return self._ask(_document, "GET", "document", path=path, version=version, scope=scope)

    def list(
        self,
        folder: str = "",
        *,
        type: DocumentType | None = None,
        order: Order = "path",
        limit: int | None = None,
        deleted: bool = False,
        scope: Scope | None = None,
    ) -> builtins.list[Document]:
        query = {"type": type, "order": order, "limit": limit, "deleted": deleted, "scope": scope}
        return self._ask(_many(_document), "GET", "documents", folder=folder, **query)

    def move(self, path: str, to: str, *, scope: Scope | None = None) -> Document:
        return self._ask(_document, "POST", "document/move", {"path": path, "to": to, "scope": scope})

    def delete(self, path: str, *, scope: Scope | None = None, if_version: int | None = None) -> Document:
        return self._ask(_document, "DELETE", "document", path=path, scope=scope, if_version=if_version)

    def restore(self, path: str, version: int | None = None, *, scope: Scope | None = None) -> Document:
        body = {"path": path, "version": version, "scope": scope}
        return self._ask(_document, "POST", "document/restore", body)

    def history(
        self, path: str, *, limit: int | None = None, scope: Scope | None = None
    ) -> builtins.list[Document]:
        return self._ask(_many(_document), "GET", "document/history", path=path, limit=limit, scope=scope)

    def diff(
        self, path: str, old: int | None = None, new: int | None = None, *, scope: Scope | None = None
    ) -> str:
        query = {"path": path, "old": old, "new": new, "scope": scope}
        return self._ask(lambda data: str(data["diff"]), "GET", "document/diff", **query)

    def init(self, *, scope: Scope | None = None) -> builtins.list[Document]:
        return self._ask(_many(_document), "POST", "documents/init", {"scope": scope})


def _path(id: object) -> str:
    digits = values.text("id", str(id), values.MAX_NAME)
    if "/" in digits or not digits.strip("."):  # it would name another route
        raise NotFound(f"no memory has the id {values.shown(id)}")
    return f"memories/{quote(digits, safe='')}"


def _in_a_query(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return encoded(value).decode() if isinstance(value, Mapping) else value


def _exact(record: object) -> object:
    """Refuse metadata that JSON would quietly change, such as a date or a number as a key."""
    if isinstance(record, Mapping) and record.get("metadata") is not None:
        values.metadata("metadata", record["metadata"])
    return record


def _said(turn: object) -> object:
    if not isinstance(turn, Turn):
        raise InvalidInput(f"expected a memlode.Turn, not {type(turn).__name__}")
    return _exact({"speaker": turn.speaker, "text": turn.text, "at": turn.at, "metadata": turn.metadata})


def _each(items: object, convert: Callable[[object], object]) -> object:
    """What is not a list goes as it is, for the server to refuse."""
    if isinstance(items, Iterable) and not isinstance(items, str | bytes | Mapping):
        return list(map(convert, items))
    return items


def _read(transport: Transport, read: Callable[[Any], _T], data: object) -> _T:
    try:
        return read(data)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Unavailable(
            f"can't read the answer of {transport.url}; is it the same release? ({error})"
        ) from None


def _many(read: Callable[[Any], _T]) -> Callable[[Any], list[_T]]:
    def each(data: Any) -> list[_T]:
        if not isinstance(data, list):  # so that {} can't pass for an empty list
            raise TypeError("it is not a list")
        return list(map(read, data))

    return each


def _allowed(data: Any) -> Identity:
    return Identity(user=data["user"], agent=data["agent"], namespace=data["namespace"] or DEFAULT)


def _memory(data: Any) -> Memory:
    return memory_from(data, user=data["user"])


def _hit(data: Any) -> Hit:
    return hit_from(data, user=data["user"])


def _saved(data: Any) -> Saved:
    outcome, redacted, similar = data.pop("outcome"), data.pop("redacted"), data.pop("similar")
    return replace(Saved.of(_memory(data), outcome, tuple(redacted)), similar=tuple(map(_hit, similar)))


def _page(data: Any) -> Page:
    return Page(list(map(_memory, data["items"])), data["next_cursor"])


def _count(data: Any) -> int:
    return int(data["count"])


def _document(data: Any) -> Document:
    from memlode.features.documents import Document

    return Document(
        **data | {name: datetime.fromisoformat(data[name]) for name in ("created_at", "updated_at")}
    )
