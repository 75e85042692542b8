"""One request to the page: who is asking, what they sent, and the ways to answer."""

import hmac
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import QueryParams

from memlode.client import Memlode
from memlode.core.pause import is_paused
from memlode.features import browsing
from memlode.features.keys import Key
from memlode.interfaces.server import replies
from memlode.interfaces.server.access import Service, acting
from memlode.interfaces.web import templating, wording
from memlode.model import values
from memlode.model.errors import EmbeddingError, InvalidInput, MemlodeError, StoreError
from memlode.model.identity import DEFAULT, Identity, Place
from memlode.model.records import Memory

COOKIE = "memlode"
WORKSPACE = "workspace:"  # starts an area that is one workspace; the others are "", "global" and "session"


@dataclass(frozen=True, slots=True)
class Local:
    """What `memlode ui` adds to the app: whom it was run as, and the secrets of its links."""

    identity: Identity
    token: str
    tickets: set[str]  # each works once


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.service: Service = request.app.state.service
        self.store = self.service.store
        self.local: Local | None = getattr(request.app.state, "local", None)
        self.secret = request.cookies.get(COOKIE, "")
        self.given = request.query_params  # joined by the form's fields, once they are read
        self.signed_in: Key | None = None
        root = request.scope.get("root_path", "")
        self.base = f"{root if request.scope['path'].startswith(root) else ''}/ui"

    def __getitem__(self, name: str) -> str:
        return self.given.get(name, "")

    def number(self, name: str, default: int | None = None) -> int:
        try:
            return int(self[name] or str(default))
        except ValueError:
            raise InvalidInput(f"{name} must be a whole number, not {values.shown(self[name])}") from None

    def text(self, name: str, like: str = "") -> str:
        """A text area's value. Browsers send every line ending as CRLF, so it gets those of the original."""
        typed = wording.with_newlines(self[name])
        if typed == wording.with_newlines(like):
            return like
        return typed.replace("\n", "\r\n") if 2 * like.count("\r\n") > like.count("\n") else typed

    def tags(self, name: str, like: Iterable[str] = ()) -> list[str]:
        """Commas part them, except inside one of the original's that is still there."""
        typed = f", {self[name].strip()},"
        whole = [tag for tag in like if "," in tag and f", {tag}," in typed]
        for tag in whole:
            typed = typed.replace(f", {tag},", ",")
        return whole + [tag.strip() for tag in typed.split(",") if tag.strip()]

    @property
    def key(self) -> Key:
        assert self.signed_in
        return self.signed_in

    @property
    def form_token(self) -> str:
        """What only our own pages can know, and so put in a form."""
        return hmac.new(self.secret.encode(errors="replace"), b"form", "sha256").hexdigest()

    @property
    def workspace(self) -> str | None:
        return workspace_of(self["in"])

    @cached_property
    def area(self) -> dict[str, Any]:
        """The filters for the part of the store that is being looked at."""
        if self.workspace:
            return {"scope": "workspace", "workspace": self.workspace}
        return {"scope": values.choice("place", self["in"], ("global", "session"))} if self["in"] else {}

    @cached_property
    def mem(self) -> Memlode:
        """All that the user has, or as much as a restricted key allows."""
        if self.key.restricted:
            return self.agent_in(self.workspace)
        return acting(self.store, self.key, everything=True)

    def agent_in(self, workspace: str | None) -> Memlode:
        """The store as an agent in that workspace has it, which is also where something new goes."""
        usual = self.local.identity if self.local else None
        asked = {name: self.given.get(name, getattr(usual, name, None)) or None for name in _CALLER}
        return acting(self.store, self.key, workspace=workspace, **asked)

    def at_home(self, memory: Memory) -> Memlode:
        """The store as seen from the place of a memory that was found through `mem`."""
        who = {name: getattr(memory, name) for name in (*_CALLER, "workspace", "session")}
        return self.mem.bind(everything=False, **who)

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The workspaces, agents and namespaces to choose from, of those that the key reaches."""
        reached = [place for place in browsing.places(self.store, self.key.user) if self._reaches(place)]
        own = self.agent_in(self.usual_workspace).identity
        found = {
            "workspace": {self.workspace, *(place.anchor for place in reached if place.scope == "workspace")},
            "agent": {place.agent for place in reached},
            "namespace": {
                DEFAULT if self.key.namespace is None else None,
                *(each.namespace for each in reached),
            },
        }
        return {name: sorted(filter(None, {getattr(own, name), *names})) for name, names in found.items()}

    @property
    def usual_workspace(self) -> str | None:
        """The project that `memlode ui` was run in."""
        return self.local.identity.workspace if self.local else None

    @cached_property
    def paused(self) -> bool:
        with self.store.read(self.key.user) as account:
            return is_paused(account)

    def url(self, path: str, /, **parameters: object) -> str:
        """A link within the page, which keeps the choice of place."""
        chosen = {name: value for name, value in (self._kept | parameters).items() if value}
        return f"{self.base}{path}{'?' if chosen else ''}{urlencode(chosen, doseq=True)}"

    def link(self, memory: Memory, **parameters: object) -> str:
        part = "memories" if memory.kind in ("note", "turn") else "documents"
        return self.url(f"/{part}/{memory.id}", **parameters)

    def here(self, **changes: object) -> str:
        """This view with some parameters changed, and without what it said of the last action."""
        path = self.request.scope["path"].removeprefix(self.base)
        return self.url(path, **{**self.request.query_params, "done": None, "n": None, **changes})

    @property
    def back(self) -> str | None:
        """The view that an action was begun in. It comes from the request, so it must be one of ours."""
        return self["back"] if self["back"].startswith(f"{self.base}/") else None

    def show(self, template: str, status: int = 200, **context: object) -> Response:
        return HTMLResponse(templating.render(template, visit=self, **context), status)

    def done(self, url: str, what: str, count: int | None = None) -> Response:
        """Go to a view that says what was done."""
        path, _, query = url.partition("?")
        said = [("done", what), *([] if count is None else [("n", count)])]
        return RedirectResponse(f"{path}?{urlencode([*parse_qsl(query), *said])}", 303)

    def explain(self, error: MemlodeError) -> tuple[int, str]:
        """An error's status and message. Those that name the server's files are only for its owner."""
        status = replies.of_error(self.request, error).status_code
        if not self.local and isinstance(error, StoreError | EmbeddingError):
            return status, replies.STORE_TROUBLE if isinstance(error, StoreError) else replies.MODEL_TROUBLE
        return status, str(error)

    def again(self, template: str, error: MemlodeError, **context: object) -> Response:
        """A form that was refused, with what was typed still in it."""
        status, problem = self.explain(error)
        return self.show(template, status, problem=problem, **context)

    async def read_form(self, limit: int | None = None) -> None:
        body = bytearray()
        async for chunk in self.request.stream():
            body += chunk
            if limit and len(body) > limit:
                return  # far more than a stranger has reason to send
        try:
            fields = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=2_000)
        except ValueError:
            raise InvalidInput("the form is not valid UTF-8, or has too many fields") from None
        self.given = QueryParams([*self.given.multi_items(), *fields])

    @cached_property
    def _kept(self) -> dict[str, object]:
        restricted = self.signed_in and self.signed_in.restricted
        return {name: self[name] for name in ("in", *(_CALLER if restricted else ()))}

    def _reaches(self, place: Place) -> bool:
        key = self.key
        return key.namespace in (None, place.namespace) and (
            not key.agent or place.agent in (None, key.agent)
        )


_CALLER = ("agent", "namespace")


def workspace_of(area: str) -> str | None:
    return area.removeprefix(WORKSPACE) if area.startswith(WORKSPACE) else None
