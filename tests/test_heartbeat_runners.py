"""The heartbeat with real commands, workers and a chat endpoint, and from the command line."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import terminal
from embedding_server import EmbeddingServer, refusal

from memlode.features.heartbeat import ChatEndpoint

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses sh and named pipes")

KEY = "made-up-" + "key-123"
WORKER = """
import sys, memlode

def runner(prompt):
    print("started", flush=True)
    return sys.stdin.readline()

with memlode.open(sys.argv[1], embedder=None) as mem:
    heartbeat = mem.heartbeat
    print("ready", flush=True)
    sys.stdin.readline()
    print(heartbeat.run(runner, timeout=60).outcome)
"""


@pytest.fixture
def beat(mem, url, monkeypatch):
    monkeypatch.setenv("MEMLODE_DB", url)
    monkeypatch.setenv("MEMLODE_EMBEDDER", "none")
    mem.docs.write("HEARTBEAT.md", "- Is the café's disk full?")
    mem.heartbeat.enable()
    return mem.heartbeat


@pytest.fixture
def server(monkeypatch):
    with EmbeddingServer() as running:  # which gives any scripted answer, a chat model's too
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield running


@pytest.fixture
def pipe(tmp_path):
    """A named pipe and a function that reads it. It gives b"" only once all who held it have ended."""
    os.mkfifo(name := tmp_path / "pipe")
    reader = os.open(name, os.O_RDONLY | os.O_NONBLOCK)
    yield name, lambda: os.read(reader, 100) if select.select([reader], [], [], 30)[0] else None
    os.close(reader)


@contextmanager
def python(*arguments):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *arguments], text=True, bufsize=1, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def configure(home, monkeypatch, **settings):
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    (home / "config.toml").write_text("\n".join(["[heartbeat]", *lines]))
    monkeypatch.setenv("MEMLODE_CONFIG", str(home / "config.toml"))


def answer(content):
    return 200, {"choices": [{"message": {"role": "assistant", "content": content}}]}, {}


def test_eight_workers_run_it_once(beat, url):
    with ExitStack() as stack:
        workers = [stack.enter_context(python("-c", WORKER, url)) for _ in range(8)]
        assert [each.stdout.readline() for each in workers] == ["ready\n"] * 8
        for each in workers:
            each.stdin.write("go\n")
        said = [each.stdout.readline() for each in workers]
        assert sorted(said) == ["busy\n"] * 7 + ["started\n"]
        assert workers[said.index("started\n")].communicate("HEARTBEAT_OK\n")[0] == "ok\n"
    assert beat.run(["false"]).outcome == "not_due"


def test_a_killed_workers_run_is_taken_over(beat, url):
    with python("-c", WORKER, url) as worker:
        worker.stdin.write("go\n")
        assert [worker.stdout.readline() for _ in range(2)] == ["ready\n", "started\n"]
    assert worker.returncode == -signal.SIGKILL
    assert beat.run(["false"]).outcome == "busy"
    done = beat.run(lambda prompt: beat.status().last_error, now=datetime.now(UTC) + timedelta(seconds=90))
    assert done.alert == "a worker stopped in the middle of a run"
    assert beat.status().consecutive_failures == 0


def test_commands_get_their_text_on_standard_input_and_no_shell(beat, tmp_path):
    told = tmp_path / "told"
    assert beat.run(["grep", "café"], deliver=["tee", str(told)]).outcome == "alert"
    assert told.read_text(encoding="utf-8") == "- Is the café's disk full?"
    assert beat.run(["echo", "$HOME; `id` *"], force=True).alert == "$HOME; `id` *"


@pytest.mark.parametrize(
    ("command", "stored", "detail"),
    [
        (
            ["sh", "-c", "echo not signed in >&2; exit 3"],
            "the runner exited with status 3",
            ": not signed in",
        ),
        (["./missing"], "the runner could not start (No such file or directory)", ": ./missing"),
        (["true"], "the runner's reply was empty", ""),
        (["head", "-c", "17000000", "/dev/zero"], "the runner printed more than 16,000,000 bytes", ""),
    ],
)
def test_a_failing_command_is_explained(beat, command, stored, detail):
    assert beat.run(command).error == stored + detail
    assert beat.status().last_error == stored


def test_a_timed_out_command_leaves_no_processes(beat, pipe):
    name, read = pipe
    # One child is an orphan, one has a session of its own, and none heeds a polite request.
    own_session = "setsid" if sys.platform == "linux" else ""
    script = f"exec >$0; trap '' TERM; (sleep 60 &); {own_session} sleep 60 & echo up; sleep 60"
    assert beat.run(["sh", "-c", script, str(name)], timeout=1).error == "the runner timed out after 1 s"
    assert [read(), read()] == [b"up\n", b""]


def test_a_stopped_watch_ends_its_runner_and_leaves_the_run_due(beat, pipe):
    name, read = pipe
    command = f"sh -c 'exec >$0; echo up; sleep 60' '{name}'"
    with python("-m", "memlode", "heartbeat", "watch", "--command", command) as watch:
        assert read() == b"up\n"
        watch.terminate()
        assert (watch.wait(30), read()) == (0, b"")
    assert beat.status().health == "due"


def test_a_chat_endpoint_from_the_settings(beat, server, home, monkeypatch):
    configure(home, monkeypatch, model="small")
    server.script += [answer("<think>" + "Hm. " * 100 + "</think>HEARTBEAT_OK"), answer("Disk full")]
    assert beat.run().outcome == "ok"
    assert beat.run(force=True).alert == "Disk full"
    sent = server.requests[0]
    assert (sent["path"], sent["model"], sent["key"]) == ("/v1/chat/completions", "small", f"Bearer {KEY}")
    assert "Is the café's disk full?" in sent["messages"][0]["content"]


def test_the_usual_key_goes_to_no_other_endpoint(beat, server):
    with EmbeddingServer() as other:
        other.script.append(answer("HEARTBEAT_OK"))
        assert beat.run(ChatEndpoint("small", base_url=other.url)).outcome == "ok"
    assert other.requests[0]["key"] is None


@pytest.mark.parametrize(
    ("scripted", "told"),
    [
        (refusal(401, f"Bad key {KEY[:10]}"), "401: the API key is missing or was refused"),
        (refusal(429, f"Slow down, {KEY}"), "Slow down, ***"),
        ((200, {"choices": []}, {}), "no message"),
        (answer(None), "reply was empty"),
    ],
)
def test_a_failing_chat_endpoint_is_explained(beat, server, scripted, told):
    server.script.append(scripted)
    error = beat.run(ChatEndpoint("small")).error
    assert told in error
    assert KEY[:10] not in error


def test_a_chat_endpoint_that_stalls_or_is_down(beat, server):
    server.stalled = True
    assert beat.run(ChatEndpoint("small"), timeout=0.3).error == "the runner timed out after 0.3 s"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = ChatEndpoint("small", base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert "can't reach" in beat.run(down, force=True).error


def test_the_command_line(beat, home, monkeypatch):
    assert terminal.data("heartbeat", "disable")["health"] == "disabled"
    assert "7,200 s" in terminal.run("heartbeat", "enable", "--interval", "2h").stdout
    assert "no runner" in terminal.error("heartbeat", "run")
    configure(home, monkeypatch, command=["echo", "Disk full"], deliver=["tee", str(home / "told")])
    assert terminal.run("heartbeat", "run").stdout == "Disk full\n"
    assert (home / "told").read_text() == "Disk full"
    assert terminal.run("heartbeat", "run").output == ""  # so cron sends no mail
    assert terminal.data("heartbeat", "run", "--force")["outcome"] == "repeat"
    assert "status 1" in terminal.error("heartbeat", "run", "--force", "--command", "false")
    assert "1 in a row; the runner exited with status 1" in terminal.run("heartbeat", "status").stdout


def test_checks_on_the_command_line(beat):
    terminal.run("heartbeat", "mark", "email")
    assert terminal.run("heartbeat", "due", "email", "calendar").stdout == "calendar\n"
    assert list(terminal.data("heartbeat", "status")["last_checks"]) == ["email"]
    terminal.run("heartbeat", "drop", "email")
    assert terminal.data("heartbeat", "due", "email") == ["email"]
