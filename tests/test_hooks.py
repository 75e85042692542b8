"""Hooks, as the real processes that a host starts."""

import json
import os
import subprocess
import sys

import apsw
import pytest
from embedding_server import EmbeddingServer, refusal

import memlode
from memlode.features.projects import workspace_of
from memlode.interfaces.hooks import HOSTS, failures, recent_failures

FACT = "The invoice job failed because the queue was full"


@pytest.fixture
def shop(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    return folder


@pytest.fixture
def store(path, shop, monkeypatch):
    """The hooks' store, as seen from the project. It goes by keywords unless a test says otherwise."""
    monkeypatch.setenv("MEMLODE_DB", str(path))
    monkeypatch.setenv("MEMLODE_EMBEDDER", "none")
    monkeypatch.setenv("MEMLODE_HOOKS_DEADLINE", "60")  # so that a busy machine fails no test
    with memlode.open(workspace=workspace_of(shop)) as opened:
        yield opened


@pytest.fixture
def hook(command, shop, store):
    """Sends an event, and returns the context that the host is given."""

    def send(name, *, host="claude-code", session="one", cwd=shop, env=None, **fields):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(cwd), **fields}
        if host == "cursor" or "cursor_version" in fields:
            event |= {"conversation_id": event.pop("session_id"), "workspace_roots": [event.pop("cwd")]}
        done = command("hook", host, input=json.dumps(event), env=env)
        assert done.stderr == ""
        send.answer = answer = json.loads(done.stdout or "{}")
        if specific := answer.get("hookSpecificOutput"):
            assert specific["hookEventName"] == name
            return specific["additionalContext"]
        return answer.get("additional_context", "")

    return send


def contents(store):
    return [memory.content for memory in store.list()][::-1]


def causes():
    return " | ".join(failure.cause for failure in recent_failures())


def test_a_fact_from_one_conversation_reaches_the_next_in_its_project_only(
    hook, store, model, tmp_path, monkeypatch
):
    model.embed(["Hooks never download the model."])
    monkeypatch.delenv("MEMLODE_EMBEDDER")
    assert hook("SessionStart", source="startup") == ""
    hook("UserPromptSubmit", prompt="Remember that we deploy with Argo")
    hook("UserPromptSubmit", prompt="Look into last night's alert")
    hook("Stop", last_assistant_message=FACT)
    with store.store.read(store.identity.user) as account:
        assert (account.passages, account.pending) == (3, 0)
    hook("SessionEnd", reason="other")

    question = "Why did the invoice job fail?"
    assert "we deploy with Argo" in hook("SessionStart", session="two", source="startup")
    assert FACT in hook("UserPromptSubmit", session="two", prompt=question)

    (blog := tmp_path / "blog").mkdir()
    assert hook("SessionStart", session="three", cwd=blog, source="startup") == ""
    assert hook("UserPromptSubmit", session="three", cwd=blog, prompt=question) == ""
    assert causes() == ""


@pytest.mark.parametrize("host", ["codex", "gemini", "cursor"])
def test_each_host(hook, store, host):
    names = {event.action: name for name, event in reversed(HOSTS[host].events.items())}
    store.remember("Deploys go through Argo")
    store.record([memlode.Turn("assistant", FACT)])
    store.bind(session="one").remember("Halfway through", type="working")
    assert "Argo" in hook(names["start"], host=host, source="startup")
    assert (FACT in hook(names["prompt"], host=host, prompt="invoice job queue")) == (host != "cursor")
    assert host != "cursor" or hook.answer == {"continue": True}
    field = {"codex": "last_assistant_message", "gemini": "prompt_response", "cursor": "text"}[host]
    hook(names["reply"], host=host, prompt="invoice job queue", **{field: "I doubled its size"})
    assert hook.answer == {}
    hook(names["end"], host=host)
    assert contents(store)[2:] == ["invoice job queue", "I doubled its size"]
    assert store.list().items[0].source == host
    assert causes() == ""


def test_compaction(hook, store):
    store.remember("Deploys go through Argo")
    hook("Stop", last_assistant_message=FACT)
    assert "Argo" in hook("SessionStart", source="compact")
    assert FACT in hook("UserPromptSubmit", prompt="invoice job queue")

    hook("PreCompress", host="gemini", trigger="auto")
    assert hook("BeforeAgent", host="gemini", prompt="continue") == ""
    hook("PreCompress", host="gemini", trigger="manual")
    assert "Argo" in hook("BeforeAgent", host="gemini", prompt="continue")


def test_cursor_also_running_claude_codes_hooks_doubles_nothing(hook, store):
    store.remember("Deploys go through Argo")
    assert "Argo" in hook("sessionStart", host="cursor", cursor_version="3")
    assert hook("SessionStart", cursor_version="3") == ""
    hook("beforeSubmitPrompt", host="cursor", cursor_version="3", prompt=FACT)
    hook("UserPromptSubmit", cursor_version="3", prompt=FACT)
    hook("Stop", cursor_version="3", last_assistant_message="I doubled its size")
    assert contents(store)[1:] == [FACT, "I doubled its size"]


def test_a_machines_turn_is_neither_recalled_for_nor_kept(hook, store):
    store.remember(FACT)
    assert hook("UserPromptSubmit", prompt="Check the invoice job queue", source="schedule_wakeup") == ""
    hook("Stop", last_assistant_message="The queue is empty")
    assert contents(store) == [FACT]


def test_the_project_is_where_the_host_started(hook, store, shop):
    (inner := shop / "docs").mkdir()
    hook("Stop", cwd=inner, env={"CLAUDE_PROJECT_DIR": shop}, last_assistant_message=FACT)
    assert contents(store) == [FACT]


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [
        ([], "{}", "no known host"),
        (["--old-flag"], "{}", "no known host"),
        (["claude-code"], "", "JSON object"),
        (["claude-code"], '{"prompt": "zebrawood}', "JSON object"),
        (["claude-code"], "[{}]", "JSON object"),
        (["claude-code"], '{"prompt": "zebrawood"}', "hook_event_name is not"),
        (["gemini"], '{"hook_event_name": "Stop"}', "hook_event_name is not"),
    ],
)
def test_a_bad_call_is_logged_and_lets_the_prompt_through(command, store, arguments, given, cause):
    assert command("hook", *arguments, input=given).stdout == ""
    assert cause in causes()
    assert "zebrawood" not in failures.log_file().read_text()


def test_a_corrupt_store_or_bad_settings(hook, tmp_path):
    (broken := tmp_path / "broken").write_text("neither a store nor TOML" * 50)
    hook("beforeSubmitPrompt", host="cursor", prompt=FACT, env={"MEMLODE_DB": broken})
    assert hook.answer == {"continue": True}
    assert "not a Memlode store" in causes()
    hook("UserPromptSubmit", prompt=FACT, env={"MEMLODE_CONFIG": broken})
    assert "not valid TOML" in causes()


def test_a_locked_store_still_gives_its_memories(hook, store, path):
    store.remember(FACT)
    holder = apsw.Connection(str(path))
    holder.execute("BEGIN IMMEDIATE")
    assert FACT in hook("SessionStart", source="startup", env={"MEMLODE_HOOKS_DEADLINE": 3})
    holder.close()
    assert "gave up after 3 s, while writing to the store" in causes()


def test_what_is_said_while_the_store_is_locked_is_stored_by_a_later_hook(hook, store, path, home):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    holder = apsw.Connection(str(path))
    holder.execute("BEGIN IMMEDIATE")
    hurried = {"MEMLODE_HOOKS_DEADLINE": 4}
    hook("UserPromptSubmit", prompt=f"Try the key {token}<private> of zebrawood</private>", env=hurried)
    hook("Stop", last_assistant_message=FACT, env=hurried)
    holder.close()
    waiting = list(home.rglob("*.json"))
    assert [file.stat().st_mode & 0o777 for file in waiting] == [0o600, 0o600]
    assert not any(word in file.read_text() for file in waiting for word in (token, "zebrawood"))
    assert "gave up saving" in causes()

    hook("UserPromptSubmit", session="two", prompt="Book the van")
    assert [(each.session, each.speaker, each.content[:11]) for each in store.list()][::-1] == [
        ("one", "user", "Try the key"),
        ("one", "assistant", FACT[:11]),
        ("two", "user", "Book the va"),
    ]
    assert list(home.rglob("*.json")) == []


@pytest.mark.parametrize("whole", [True, False])
def test_standard_input_left_open(store, shop, whole):
    event = json.dumps({"hook_event_name": "Stop", "cwd": str(shop), "last_assistant_message": FACT})
    environment = os.environ | ({} if whole else {"MEMLODE_HOOKS_DEADLINE": "0.3"})
    arguments = [sys.executable, "-m", "memlode", "hook", "codex"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(arguments, **pipes, env=environment, start_new_session=True) as process:
        os.write(process.stdin.fileno(), b"\xef\xbb\xbf" + event.encode()[: None if whole else 20])
        assert process.wait(timeout=30) == 0
    assert contents(store) == ([FACT] if whole else [])
    assert whole or "waiting for the event" in causes()
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)  # nothing is left in its group


def test_a_missing_model_is_not_downloaded(hook, store, tmp_path):
    store.remember(FACT)
    with EmbeddingServer() as hub:
        env = {"MEMLODE_EMBEDDER": "", "HF_HUB_CACHE": tmp_path / "empty", "HF_ENDPOINT": hub.url}
        assert FACT in hook("UserPromptSubmit", prompt="invoice job queue", env=env)
    assert hub.requests == []
    assert "not downloaded" in causes()


def test_a_slow_or_failing_embedder_loses_no_prompt_and_learns_no_secret(hook, store):
    store.remember(FACT)
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    with EmbeddingServer() as server:
        env = {"MEMLODE_EMBEDDER": "openai:small", "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "k"}
        server.script.append(refusal(400, "Can't embed zebrawood"))
        hook("UserPromptSubmit", prompt=f"zebrawood {token} <private>diagnosis</private>", env=env)
        server.stalled = True
        hook("UserPromptSubmit", prompt="Book the van", env=env | {"MEMLODE_HOOKS_DEADLINE": 5})
    assert contents(store)[-1] == "Book the van"
    assert "gave up recalling" in causes()
    assert "answered 400" in causes()
    assert "zebrawood" not in causes()
    assert "zebrawood" in str(server.requests)
    assert not any(word in str(server.requests) for word in (token, "diagnosis"))


def test_the_log_is_private_and_bounded():
    for number in range(1_000):
        failures.record("codex", "Stop", f"{number} " + "x" * 1_000)
    files = list(failures.log_file().parent.iterdir())
    assert sum(file.stat().st_size for file in files) < 2.1 * failures.LARGEST
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert [failure.cause[:3] for failure in recent_failures(limit=2)] == ["999", "998"]
