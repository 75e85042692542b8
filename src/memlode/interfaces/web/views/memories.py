"""Browsing memories, and reading, adding and editing one."""

from itertools import pairwise
from typing import Any

from fastapi import Response
from fastapi.responses import RedirectResponse

from memlode.features import browsing
from memlode.interfaces.web import differences
from memlode.interfaces.web.routing import get, post
from memlode.interfaces.web.views import filtering
from memlode.interfaces.web.visit import Visit, workspace_of
from memlode.model.errors import Conflict, InvalidInput, NotFound, Paused
from memlode.model.records import Memory, Saved

_PAGE = 50
_TAGS = 12
_VERSIONS = 10
_REACH = 6  # turns on each side
_PLAIN_FIELDS = ("type", "tier", "key")
_BLANK_FORM = {"type": "semantic", "tier": "warm"}


@get("/memories")
def browse(visit: Visit) -> Response:
    filters = filtering.chosen(visit)
    page = visit.mem.list(limit=_PAGE, cursor=visit["cursor"] or None, **filters, **visit.area)
    tags = browsing.recent_tags(visit.store, visit.mem.identity, visit.area, _TAGS)
    return visit.show("memories.html", page=page, tags=tags, filtered=bool(filters or visit["cursor"]))


@get("/new-memory", needs="writing")
def compose(visit: Visit) -> Response:
    return visit.show("memory_form.html", memory=None, form=_BLANK_FORM)


@post("/new-memory")
def add(visit: Visit) -> Response:
    mem, text = visit.agent_in(workspace_of(visit["home"])), visit.text("content").strip()
    texts = [line.strip() for line in text.split("\n") if line.strip()] if visit["each_line"] else [text]
    # What is left as the form had it isn't sent, so that saying a hot memory again doesn't cool it.
    typed = {name: visit[name].strip() for name in _PLAIN_FIELDS}
    fields: dict[str, Any] = {name: v for name, v in typed.items() if v not in ("", _BLANK_FORM.get(name))}
    if tags := visit.tags("tags"):
        fields["tags"] = tags
    try:
        if len(texts) > 1 and "key" in fields:
            raise InvalidInput("a key names one memory; leave it out to add several")
        saved = mem.remember_many(texts or [""], source="web", **fields)
    except (InvalidInput, Paused) as error:
        return visit.again("memory_form.html", error, memory=None, form=visit.given)
    home: dict[str, Any] = {"in": visit["home"]} if visit["in"] or visit.key.restricted else {}
    if len(saved) == 1:
        return visit.done(visit.link(saved[0], **home), _outcome(saved[0]))
    what = "redacted" if any(each.redacted for each in saved) else "added"
    return visit.done(visit.url("/memories", **home), what, len({each.id for each in saved}))


@get("/memories/{id}")
def read(visit: Visit) -> Response:
    memory = visit.mem.get(visit.request.path_params["id"])
    if memory.kind not in ("note", "turn"):  # a prompt's block doesn't say which an id is
        return RedirectResponse(visit.link(memory), 303)
    around = browsing.surroundings(visit.store, visit.key.user, [memory], _REACH).get(memory.id)
    synced = visit.mem.synced_at(memory.id)
    return visit.show("memory.html", memory=memory, around=around, synced=synced, **history(visit, memory))


@get("/memories/{id}/edit", needs="writing")
def edit(visit: Visit) -> Response:
    memory = _named(visit)
    return visit.show("memory_form.html", memory=memory, form=_form_of(memory))


@post("/memories/{id}/edit")
def save(visit: Visit) -> Response:
    memory = _named(visit)
    opened = opened_version(visit, memory)
    # Only what was changed in the form is sent, so that the rest stays exactly as it is.
    typed: dict[str, Any] = {name: visit[name].strip() or None for name in _PLAIN_FIELDS}
    typed |= {"content": visit.text("content", opened.content), "tags": visit.tags("tags", opened.tags)}
    shown = _form_of(opened) | {"content": opened.content.replace("\r\n", "\n").replace("\n", "\r\n")}
    changed = {name: value for name, value in typed.items() if visit[name] != shown[name]}
    try:
        saved = visit.mem.update(memory.id, if_version=opened.version, **changed)
    except (InvalidInput, Paused, Conflict) as error:
        form = _form_of(memory) | {name: visit[name] for name in changed}
        meanwhile = differences.between(opened, memory) if opened.version != memory.version else None
        return visit.again("memory_form.html", error, memory=memory, form=form, meanwhile=meanwhile)
    return visit.done(visit.link(saved), _outcome(saved))


@post("/memories/{id}/restore")
def restore(visit: Visit) -> Response:
    saved = visit.mem.revert(_named(visit).id, visit.number("version"))
    return visit.done(visit.link(saved), "restored" if saved.outcome == "updated" else "unchanged")


def history(visit: Visit, memory: Memory) -> dict[str, Any]:
    """The latest versions, newest first, each with how it differs from the one before."""
    count = min(max(visit.number("versions", _VERSIONS), 1), 1_000)
    versions = visit.mem.history(memory.id, limit=count + 1)
    steps = [(new, differences.between(old, new)) for old, new in pairwise(versions)]
    first = [(versions[0], None)] if len(versions) <= count else []
    return {"versions": [*first, *steps][::-1], "more_versions": not first and 5 * count}


def opened_version(visit: Visit, memory: Memory) -> Memory:
    """The version that an editor was opened on."""
    opened = visit.number("version")
    for each in visit.mem.history(memory.id, limit=max(memory.version - opened, 0) + 1):
        if each.version == opened:
            return each
    raise Conflict(f"{memory.short_id} no longer has the version that you were editing")


def _named(visit: Visit) -> Memory:
    memory = visit.mem.get(visit.request.path_params["id"])
    if memory.kind not in ("note", "turn"):
        raise NotFound(f"{memory.short_id} is not a note or a turn")
    return memory


def _form_of(memory: Memory) -> dict[str, str]:
    plain = {name: getattr(memory, name) or "" for name in ("content", *_PLAIN_FIELDS)}
    return plain | {"tags": ", ".join(memory.tags)}


def _outcome(saved: Saved) -> str:
    return "redacted" if saved.redacted else saved.outcome
