"""From a host's event to the calls on its conversation."""

import logging
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memlode import client
from memlode.features.conversation import Conversation, Offer
from memlode.features.projects import enter_project
from memlode.interfaces.hooks import failures
from memlode.interfaces.hooks.hosts import Host

if TYPE_CHECKING:
    from memlode.interfaces.hooks.process import Run

EMBEDDED_FIRST = 16  # the backlog that a prompt waits for; a larger one is left to the other events
EMBEDDING_TIME = {"reply": 0.25, "end": 1.0}  # seconds, at moments when the user isn't waiting for an answer

_TYPED = (None, "user", "sdk")  # the sources of a prompt that a person wrote
_EMPTY_CONTEXT = ("startup", "clear", "compact")
_RECALL_SHARE = 0.6
_CAPTURE_SHARE = 0.75


def act(run: "Run", host: Host, name: str, event: Mapping[str, Any]) -> None:
    known = host.events[name]
    if known.trigger and event.get("trigger") != known.trigger:
        return
    logging.getLogger("memlode").addHandler(_Warnings(run))
    run.doing = "opening the store, which may be locked"
    session = _text(event, "conversation_id") or _text(event, "session_id") or None
    with client.open(session=session, background=False) as opened:
        mem = enter_project(opened, _project(host, event), patience=1.0)
        mem.store.backlog.small = EMBEDDED_FIRST
        subagent = _text(event, "agent_id") or None
        talk = Conversation(mem.store, mem.identity, source=host.name, cap=host.cap, subagent=subagent)
        run.doing = "writing to the store, which may be locked"
        match known.action:
            case "start":
                _start(run, host, name, event, talk)
            case "prompt":
                _prompt(run, host, name, event, talk)
            case "reply":
                reply = partial(talk.replied, _text(event, host.reply_field), _text(event, "prompt"))
                _capture(run, talk, reply)
            case "compact":
                talk.compacted()
            case "end":
                talk.end()
                mem.sweep()
        if mem.store.model.enabled and (seconds := EMBEDDING_TIME.get(known.action)):
            embed = partial(mem.store.backlog.flush, mem.identity.user, seconds=seconds)
            run.within(seconds + run.time_left / 2, "embedding", embed)


def _start(run: "Run", host: Host, name: str, event: Mapping[str, Any], talk: Conversation) -> None:
    offer = talk.briefing()
    run.answer = host.answer(name, offer.text)
    is_new = talk.began(offer, afresh=not host.flat and event.get("source") in _EMPTY_CONTEXT)
    if host.flat and not is_new:
        run.answer = host.answer(name, "")  # Cursor has run this hook under its other name


def _prompt(run: "Run", host: Host, name: str, event: Mapping[str, Any], talk: Conversation) -> None:
    prompt, automated = _text(event, "prompt"), event.get("source") not in _TYPED
    offer = Offer()
    if host.events[name].injects and not automated:
        # Only a share of the time, so that however slow recall is, the prompt is still captured.
        offer = run.within(_RECALL_SHARE * run.time_left, "recalling", partial(talk.recall, prompt)) or offer
    run.answer = host.answer(name, offer.text)
    _capture(run, talk, partial(talk.prompted, prompt, offer, automated=automated))


def _capture(run: "Run", talk: Conversation, capture: Callable[[], object]) -> None:
    """Capture, leaving the time to set the message aside if the store won't take it."""
    if run.within(_CAPTURE_SHARE * run.time_left, "saving", capture) is None:
        talk.postpone()
        run.finish()  # now, as anything more would wait for the store too


def _project(host: Host, event: Mapping[str, Any]) -> str | Path:
    """The folder that the conversation was started in. The event's `cwd` follows the agent around."""
    roots = event.get("workspace_roots")
    if isinstance(roots, list) and roots and isinstance(roots[0], str):
        return roots[0]
    project, here = os.environ.get(host.project_variable or ""), _text(event, "cwd")
    return project if project and Path(here or project).is_relative_to(project) else here or Path.cwd()


def _text(event: Mapping[str, Any], field: str) -> str:
    return value if isinstance(value := event.get(field), str) else ""


class _Warnings(logging.Handler):
    """Logs the failures that the library carries on from."""

    def __init__(self, run: "Run") -> None:
        super().__init__(logging.WARNING)
        self._run = run

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, Exception):
                self._run.fail(failures.cause_of(argument))
