"""Documents. A path goes in the query or the body, where no client or proxy will tidy it."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from memlode.features.documents import Document, DocumentType
from memlode.features.documents.verbs import Order
from memlode.interfaces.server.access import Caller
from memlode.interfaces.server.replies import Reply
from memlode.interfaces.server.shapes import Body, Passed
from memlode.model.identity import Scope

router = APIRouter(prefix="/api", tags=["documents"])


class Scoped(Body):
    scope: Passed[Scope | None] = None


class AtPath(Scoped):
    path: Passed[str]


class Text(AtPath):
    content: Passed[str]
    title: Passed[str | None] = None
    metadata: Passed[dict[str, Any] | None] = None
    if_version: Passed[int | None] = None


class Addition(AtPath):
    text: Passed[str]


class Entry(Scoped):
    text: Passed[str]
    at: Passed[datetime | None] = None


class Move(AtPath):
    to: Passed[str]


class Restore(AtPath):
    version: Passed[int | None] = None


class Diff(BaseModel):
    diff: str


@router.get("/documents", response_model=list[Document])
def list_documents(
    mem: Caller,
    folder: str = "",
    type: DocumentType | None = None,
    order: Order = "path",
    limit: int | None = None,
    deleted: bool = False,
    scope: Scope | None = None,
) -> Reply:
    """The documents in a folder and below it, or the deleted ones."""
    found = mem.docs.list(folder, type=type, order=order, limit=limit, deleted=deleted, scope=scope)
    return Reply([document.to_dict() for document in found])


@router.post("/documents/init", response_model=list[Document])
def init(mem: Caller, body: Scoped) -> Reply:
    """Write a starting template for each well-known document that is missing."""
    return Reply([document.to_dict() for document in mem.docs.init(**body.given())])


@router.post("/documents/log", response_model=Document)
def log(mem: Caller, body: Entry) -> Reply:
    """Add a timed entry to the daily log."""
    return Reply(mem.docs.log(**body.given()).to_dict())


@router.get("/document", response_model=Document)
def read(mem: Caller, path: str, version: int | None = None, scope: Scope | None = None) -> Reply:
    return Reply(mem.docs.read(path, version=version, scope=scope).to_dict())


@router.put("/document", response_model=Document)
def write(mem: Caller, body: Text) -> Reply:
    """Store the text exactly. `if_version` is the version that was read, or 0 for a new document."""
    return Reply(mem.docs.write(**body.given()).to_dict())


@router.delete("/document", response_model=Document)
def delete(mem: Caller, path: str, scope: Scope | None = None, if_version: int | None = None) -> Reply:
    """Take a document out of use, until it is restored. To erase it, forget its id."""
    return Reply(mem.docs.delete(path, scope=scope, if_version=if_version).to_dict())


@router.post("/document/append", response_model=Document)
def append(mem: Caller, body: Addition) -> Reply:
    return Reply(mem.docs.append(**body.given()).to_dict())


@router.post("/document/move", response_model=Document)
def move(mem: Caller, body: Move) -> Reply:
    return Reply(mem.docs.move(**body.given()).to_dict())


@router.post("/document/restore", response_model=Document)
def restore(mem: Caller, body: Restore) -> Reply:
    """Bring back a deleted document, or an earlier version."""
    return Reply(mem.docs.restore(**body.given()).to_dict())


@router.get("/document/history", response_model=list[Document])
def versions(mem: Caller, path: str, limit: int | None = None, scope: Scope | None = None) -> Reply:
    return Reply([document.to_dict() for document in mem.docs.history(path, limit=limit, scope=scope)])


@router.get("/document/diff", response_model=Diff)
def diff(
    mem: Caller, path: str, old: int | None = None, new: int | None = None, scope: Scope | None = None
) -> Reply:
    """By default, between the current version and the one before it."""
    return Reply({"diff": mem.docs.diff(path, old, new, scope=scope)})
