"""What an agent would be given, worked out by the code that the hooks run."""

import re

from fastapi import Response

from memlode import config
from memlode.features.conversation import Conversation, RecallSettings
from memlode.interfaces.hooks import HOSTS
from memlode.interfaces.web.routing import get, post
from memlode.interfaces.web.visit import Visit

_ID = re.compile(r"(?<=^- \[)([0-9a-f]{8})(?=\])", re.MULTILINE)


@get("/preview")
@post("/preview", needs="key")  # a prompt can be too long for an address
def preview(visit: Visit) -> Response:
    prompt = visit.text("prompt").strip()
    agent = visit.agent_in(visit.workspace if visit["in"] else visit.usual_workspace).identity
    cap = min(host.cap for host in HOSTS.values())
    talk = Conversation(visit.store, agent, source="web", cap=cap)
    settings = config.load(RecallSettings, "recall")
    block = (talk.recall(prompt) if prompt else talk.briefing()).text
    return visit.show(
        "preview.html",
        prompt=prompt,
        agent=agent,
        block=block,
        pieces=_ID.split(block),
        budget=min(settings.budget if prompt else settings.start_budget, cap),
        enabled=settings.enabled,
    )
