"""The tree of documents, and reading and editing one. Each goes by its id, as places share paths."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field

from fastapi import Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from memlode.features import browsing
from memlode.features.browsing import Listed
from memlode.features.documents import steers
from memlode.interfaces.web import differences, markup, wording
from memlode.interfaces.web.routing import get, post
from memlode.interfaces.web.views.memories import history, opened_version
from memlode.interfaces.web.visit import Visit, workspace_of
from memlode.model import values
from memlode.model.errors import Conflict, InvalidInput, NotFound, Paused
from memlode.model.identity import Place
from memlode.model.records import Memory
from memlode.text.merge import merge

_FEW = 40  # documents; a tree of no more is shown with its folders open
_DEEPEST = 12  # folders; the rest of a deeper path is shown as part of the file's name


@dataclass(slots=True)
class Folder:
    folders: dict[str, "Folder"] = field(default_factory=dict)
    files: list[tuple[str, str]] = field(default_factory=list)  # names and ids
    open: bool = False


@get("/documents")
def browse(visit: Visit) -> Response:
    deleted = browsing.documents(visit.store, visit.mem.identity, visit.area, "deleted")
    return visit.show(
        "documents.html", trees=_trees(visit), deleted=sorted(deleted, key=lambda each: each.path)
    )


@get("/new-document", needs="writing")
def compose(visit: Visit) -> Response:
    return visit.show("document_form.html", memory=None, content="")


@post("/new-document")
def add(visit: Visit) -> Response:
    mem, path, content = visit.agent_in(workspace_of(visit["home"])), visit["path"], visit.text("content")
    try:
        written = mem.docs.write(path, content, scope=mem.identity.default_scope, if_version=0)
    except Conflict:
        taken = Conflict(f"there is already a document at {values.shown(path)}; choose another path")
        return visit.again("document_form.html", taken, memory=None, content=content)
    except (InvalidInput, Paused) as error:
        return visit.again("document_form.html", error, memory=None, content=content)
    home = {"in": visit["home"]} if visit["in"] or visit.key.restricted else {}
    return visit.done(visit.url(f"/documents/{written.id}", **home), "written")


@get("/documents/{id}")
def read(visit: Visit) -> Response:
    memory = _named(visit)
    body = markup.rendered(memory.content, lambda path: visit.url(f"/documents/{memory.id}/link", to=path))
    context = {"memory": memory, "body": body, "steers": steers(memory.key or "")}
    return visit.show("document.html", 200, trees=_trees(visit, memory.id), **context)


@get("/documents/{id}/history")
def versions(visit: Visit) -> Response:
    memory = _named(visit)
    return visit.show("document_history.html", memory=memory, **history(visit, memory))


@get("/documents/{id}/link")
def follow(visit: Visit) -> Response:
    memory = _named(visit)
    path = posixpath.join(posixpath.dirname(memory.key or ""), visit["to"])
    return RedirectResponse(visit.url(f"/documents/{visit.at_home(memory).docs.read(path).id}"), 303)


@get("/documents/{id}/version")
def version(visit: Visit) -> Response:
    """What an open editor asks, to notice a change made elsewhere."""
    return PlainTextResponse(str(_named(visit).version))


@get("/documents/{id}/edit", needs="writing")
def edit(visit: Visit) -> Response:
    memory = _named(visit)
    return visit.show("document_form.html", memory=memory, content=memory.content)


@post("/documents/{id}/edit")
def save(visit: Visit) -> Response:
    memory = _named(visit)
    opened = opened_version(visit, memory)
    content = visit.text("content", opened.content)
    try:
        if memory.kind == "deleted":
            raise Conflict("it has been deleted meanwhile; restore it in another tab, and save again")
        if opened.content != memory.content:
            return _merged(visit, opened, memory, content)
        docs = visit.at_home(memory).docs
        docs.write(memory.key or "", content, scope=memory.scope, if_version=memory.version)
    except (InvalidInput, Paused, Conflict) as error:
        return visit.again("document_form.html", error, memory=opened, content=content)
    return visit.done(visit.link(memory), "unchanged" if content == memory.content else "written")


@post("/documents/{id}/delete")
def delete(visit: Visit) -> Response:
    memory = _named(visit)
    if memory.kind == "document":
        docs = visit.at_home(memory).docs
        docs.delete(memory.key or "", scope=memory.scope, if_version=visit.number("version"))
    return visit.done(visit.link(memory), "deleted")


@post("/documents/{id}/restore")
def restore(visit: Visit) -> Response:
    memory = _named(visit)
    wanted = None if memory.kind == "deleted" else visit.number("version")
    visit.at_home(memory).docs.restore(memory.key or "", wanted, scope=memory.scope)
    return visit.done(visit.link(memory), "restored")


def _merged(visit: Visit, opened: Memory, latest: Memory, typed: str) -> Response:
    """The editor again, with both changes in it. Nothing is saved until they have been looked at."""
    both = merge(opened.content, typed, latest.content, labels=("yours", "made elsewhere"))
    meanwhile = differences.between(opened, latest)
    context = {"memory": latest, "content": both.text, "meanwhile": meanwhile, "clashes": both.conflicts}
    return visit.show("document_form.html", 409, **context)


def _named(visit: Visit) -> Memory:
    memory = visit.mem.get(visit.request.path_params["id"])
    if memory.kind not in ("document", "deleted"):
        raise NotFound(f"{memory.short_id} is not a document")
    return memory


def _trees(visit: Visit, current: str | None = None) -> list[tuple[Place, Folder]]:
    listed = browsing.documents(visit.store, visit.mem.identity, visit.area)
    roots = _folded(listed, all_open=len(listed) <= _FEW, current=current)
    return sorted(roots.items(), key=lambda each: (each[0].scope != "global", wording.place_name(each[0])))


def _folded(listed: Iterable[Listed], *, all_open: bool, current: str | None) -> dict[Place, Folder]:
    roots: dict[Place, Folder] = {}
    for place, path, id in sorted(listed, key=lambda each: each.path.casefold()):
        *names, file = path.split("/", _DEEPEST)
        folder = roots.get(place) or roots.setdefault(place, Folder())
        for name in names:
            folder = folder.folders.get(name) or folder.folders.setdefault(name, Folder())
            folder.open |= all_open or id == current
        folder.files.append((file, id))
    return roots
