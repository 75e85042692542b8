"""Each feature, as each interface offers it: a function of an id and a text, which it may ignore."""

import asyncio
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal

import memlode

COMMAND = [sys.executable, "-m", "memlode"]
RUNNER = ["echo", "HEARTBEAT_OK"]
SINCE = "2000-01-01"
SYNCS = ("sync, idle", "sync, one to push", "sync, one to pull")


@dataclass(frozen=True)
class Subject:
    """One store, and the ways to it."""

    mem: memlode.Memlode
    unused: list[str]  # the ids of turns that it was built with
    machine: memlode.Memlode  # another store, logged in to this one's server
    address: str
    key: str
    folder: Path
    env: dict[str, str]


def _verbs(mem):
    """Those that the thin client has too."""
    chat = mem.bind(session="chat")
    return {
        "remember": lambda id, text: mem.remember(text),
        "get": lambda id, text: mem.get(id),
        "list": lambda id, text: mem.list(),
        "list, filtered": lambda id, text: mem.list(tag="t1", since=SINCE, limit=5),
        "list, by speaker": lambda id, text: mem.list(speaker="user"),
        "update": lambda id, text: mem.update(id, text),
        "history": lambda id, text: mem.history(id),
        "forget": lambda id, text: mem.forget(id),
        "record": lambda id, text: chat.record([memlode.Turn("user", text)]),
        "capture": lambda id, text: chat.capture([{"role": "user", "content": text}]),
        "search": lambda id, text: mem.search(text),
        "search, filtered": lambda id, text: mem.search(text, tag="t1"),
        "block for a prompt": lambda id, text: mem.context(text),
        "block for a session": lambda id, text: mem.context(),
        "document, write": lambda id, text: mem.docs.write(f"new/{id}.md", text),
        "document, append": lambda id, text: mem.docs.append("notes/1.md", text),
        "document, log": lambda id, text: mem.docs.log(text),
        "document, read": lambda id, text: mem.docs.read("notes/2.md"),
        "document, list": lambda id, text: mem.docs.list("notes"),
        "status": lambda id, text: mem.status(),
        "sweep": lambda id, text: mem.sweep(),
    }


def _local_verbs(mem, machine, folder):
    return _verbs(mem) | {
        "heartbeat, status": lambda id, text: mem.heartbeat.status(),
        "heartbeat, run": lambda id, text: mem.heartbeat.run(RUNNER, force=True),
        **dict.fromkeys(SYNCS, lambda id, text: machine.sync()),
        "import of 20": lambda id, text: mem.import_path(folder / "in.jsonl"),
        "export": lambda id, text: mem.export(folder / "out.jsonl", overwrite=True),
    }


def python(stack, subject):
    return _local_verbs(subject.mem, subject.machine, subject.folder)


def awaited(stack, subject):
    loop = stack.enter_context(asyncio.Runner()).get_loop()
    verbs = _local_verbs(*map(memlode.AsyncMemlode, (subject.mem, subject.machine)), subject.folder)
    return {
        name: lambda id, text, verb=verb: loop.run_until_complete(verb(id, text))
        for name, verb in verbs.items()
    }


def rest(stack, subject):
    """Through the thin client, where it has the verb."""
    http = httpx2.Client(
        base_url=f"{subject.address}/api",
        headers={"Authorization": f"Bearer {subject.key}"},
        params={"workspace": subject.mem.identity.workspace},
        trust_env=False,
    )
    stack.enter_context(http)
    remote = memlode.open(subject.address, key=subject.key, workspace=subject.mem.identity.workspace)
    return _verbs(stack.enter_context(remote)) | {
        "heartbeat, status": lambda id, text: http.get("/heartbeat").raise_for_status(),
        "session, start": lambda id, text: http.post("/sessions", json={"id": id}).raise_for_status(),
        "session, end": lambda id, text: http.post("/sessions/end", json={"id": id}).raise_for_status(),
        "session, list": lambda id, text: http.get("/sessions?limit=2").raise_for_status(),
    }


def over_mcp(stack, subject):
    portal = stack.enter_context(start_blocking_portal())
    server = mcp.StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=subject.env)
    client = stack.enter_context(portal.wrap_async_context_manager(mcp.Client(server)))

    def call(tool, **arguments):
        if (result := portal.call(client.call_tool, tool, arguments)).is_error:
            raise RuntimeError(result.content)

    write = partial(call, "write_document")
    return {
        "remember": lambda id, text: call("remember", content=text),
        "get": lambda id, text: call("read", ids=[id]),
        "update": lambda id, text: call("update", id=id, content=text),
        "forget": lambda id, text: call("forget", id=id),
        "search": lambda id, text: call("search", query=text),
        "search, filtered": lambda id, text: call("search", query=text, tags=["t1"]),
        "document, write": lambda id, text: write(path=f"new/{id}.md", content=text),
        "document, append": lambda id, text: write(path="notes/1.md", content=text, append=True),
        "document, read": lambda id, text: call("read", path="notes/2.md"),
        "document, list": lambda id, text: call("list_documents", folder="notes"),
    }


def web_page(stack, subject):
    """The server's time for a view or a form, with no browser."""
    server = subprocess.Popen(
        [*COMMAND, "ui", "--no-browser"], env=subject.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    stack.enter_context(server)
    stack.callback(server.terminate)
    link = server.stdout.readline().decode().strip()
    http = stack.enter_context(httpx2.Client(base_url=link.partition("/enter")[0], trust_env=False))
    token = re.search(r'name="token" value="(.+?)"', http.get(link, follow_redirects=True).text)[1]
    home = f"workspace:{subject.mem.identity.workspace}"
    document, [turn] = subject.mem.docs.read("notes/2.md"), subject.mem.list(kind="turn", limit=1)
    last_year = str(date.today() - timedelta(365))  # noqa: DTZ011

    def get(path, **query):
        http.get(path, params=query).raise_for_status()

    def post(path, /, **form):
        if not (reply := http.post(path, data={"token": token, "home": home, **form})).is_redirect:
            raise RuntimeError(reply.text)

    return {
        "remember": lambda id, text: post("/new-memory", content=text),
        "get": lambda id, text: get(f"/memories/{id}"),
        "list": lambda id, text: get("/memories"),
        "list, filtered": lambda id, text: get("/memories", kind="turn", **{"in": home}),
        "update": lambda id, text: post(
            f"/memories/{id}/edit", content=text, version=1, type="episodic", tier="warm"
        ),
        "forget": lambda id, text: post("/forget", id=id),
        "search": lambda id, text: get("/search", q=text),
        "search, filtered": lambda id, text: get("/search", q=text, tag="t1"),
        "block for a prompt": lambda id, text: get("/preview", prompt=text),
        "block for a session": lambda id, text: get("/preview"),
        "document, write": lambda id, text: post("/new-document", path=f"new/{id}.md", content=text),
        "document, read": lambda id, text: get(f"/documents/{document.id}"),
        "document, list": lambda id, text: get("/documents"),
        "overview, with its chart": lambda id, text: get("/"),
        "list, a year back": lambda id, text: get("/memories", to=last_year),
        "list, no match": lambda id, text: get("/memories", tag="t1", kind="turn"),
        "a turn in its conversation": lambda id, text: get(f"/memories/{turn.id}"),
        "conflicts": lambda id, text: get("/conflicts"),
    }


def _run(subject, *words, given=None):
    done = subprocess.run(
        [*COMMAND, *words], input=given, env=subject.env, cwd=subject.folder, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)


def command(stack, subject):
    run = partial(_run, subject)
    return {
        "remember": lambda id, text: run("remember", text),
        "get": lambda id, text: run("show", id),
        "list": lambda id, text: run("list"),
        "list, filtered": lambda id, text: run("list", "--tag", "t1", "--since", SINCE, "--limit", "5"),
        "update": lambda id, text: run("edit", id, text),
        "history": lambda id, text: run("history", id),
        "forget": lambda id, text: run("forget", id),
        "search": lambda id, text: run("search", text),
        "search, filtered": lambda id, text: run("search", text, "--tag", "t1"),
        "block for a prompt": lambda id, text: run("context", text),
        "block for a session": lambda id, text: run("context"),
        "document, write": lambda id, text: run("docs", "write", f"new/{id}.md", text),
        "document, append": lambda id, text: run("docs", "append", "notes/1.md", text),
        "document, log": lambda id, text: run("docs", "log", text),
        "document, read": lambda id, text: run("docs", "read", "notes/2.md"),
        "document, list": lambda id, text: run("docs", "list", "notes"),
        "status": lambda id, text: run("status"),
        "sweep": lambda id, text: run("sweep"),
        "heartbeat, status": lambda id, text: run("heartbeat", "status"),
        "heartbeat, run": lambda id, text: run("heartbeat", "run", "--force", "--command", " ".join(RUNNER)),
        **dict.fromkeys(SYNCS, lambda id, text: run("sync", "--db", subject.machine.store.database.location)),
        "import of 20": lambda id, text: run("import", "in.jsonl", "--no-embed"),
        "export": lambda id, text: run("export", "out.jsonl", "--overwrite"),
    }


def hook(stack, subject):
    def send(event, session, **fields):
        given = json.dumps({"hook_event_name": event, "session_id": session, **fields})
        _run(subject, "hook", "claude-code", given=given)
        if (log := Path(subject.env["XDG_DATA_HOME"], "memlode", "hooks.log")).exists():
            raise RuntimeError(log.read_text())  # a hook's status is always 0

    return {
        "capture": lambda id, text: send("Stop", id, last_assistant_message=text),
        "block for a prompt": lambda id, text: send("UserPromptSubmit", id, prompt=text),
        "block for a session": lambda id, text: send("SessionStart", id, source="startup"),
        "session, end": lambda id, text: send("SessionEnd", id),
    }


IN_A_RUNNING_PROCESS = {"Python": python, "async": awaited, "REST": rest, "MCP": over_mcp, "web": web_page}
IN_A_NEW_PROCESS = {"command": command, "hook": hook}
