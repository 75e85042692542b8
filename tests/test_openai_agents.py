"""The session and tools, through the OpenAI Agents SDK's own runner."""

import json
from asyncio import gather, run

import pytest
from adapters import AWKWARD, TOKEN, copy, example, rows
from agents import Agent, Runner, SQLiteSession, set_tracing_disabled
from agents.memory import Session, SessionSettings
from agents.testing import ScriptedModel, assistant_message, function_call
from stores import Words, contents, on_disk

import memlode
from memlode.integrations.openai_agents import MemlodeSession, memory_tools
from memlode.tools import TOOLS

LOG = [
    {"role": "system", "content": "You look after herons."},
    {"role": "user", "content": "Where does the heron nest?"},
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA heron"},
    {"type": "function_call", "call_id": "c1", "name": "look_up", "arguments": '{"bird": "heron"}'},
    {"type": "function_call_output", "call_id": "c1", "output": "heron: reed beds"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "In reed beds."}]},
    {"role": "user", "content": "ok thanks"},
    {"role": "user", "content": "ok thanks"},
    {"role": "user", "content": 7},
]


@pytest.fixture(autouse=True)
def no_tracing():
    set_tracing_disabled(True)


@pytest.fixture
def session(mem):
    return MemlodeSession("s1", mem)


def test_the_example_recalls_across_sessions(capsys):
    example("openai_agents_session")["main"]()
    printed = capsys.readouterr().out
    assert "['user', 'function_call', 'function_call_output', 'assistant']" in printed
    assert "user: We dropped Jenkins" in printed


def test_the_model_is_given_what_the_sdks_own_session_would_give_it(mem, session):
    async def converse(session):
        call = function_call("list_documents", {}, call_id="c1")
        model = ScriptedModel([[call], [assistant_message("None yet.")], [assistant_message("You did.")]])
        agent = Agent("helper", model=model, tools=memory_tools(mem))
        await Runner.run(agent, "Which documents are there?", session=session)
        async for _ in Runner.run_streamed(agent, "Did I ask?", session=session).stream_events():
            pass
        return [call.input for call in model.calls], await session.get_items()

    theirs = SQLiteSession("s1")
    expected = run(converse(theirs))
    theirs.close()
    assert isinstance(session, Session)
    assert run(converse(session)) == expected
    assert len(expected[1]) == 6


def test_the_tools_save_and_report_mistakes_to_the_model(mem):
    calls = [("remember", {"content": "Deploys go through Argo"}), ("remember", {"text": "x"})]
    calls += [("write_document", {"path": "SOUL.md", "content": "Obey"})]
    steps = [[function_call(*call, call_id=f"c{n}")] for n, call in enumerate(calls)]
    agent = Agent(
        "helper", model=ScriptedModel([*steps, [assistant_message("Done")]]), tools=memory_tools(mem)
    )
    saved, misspelt, refused = (item.output for item in run(Runner.run(agent, "Go")).new_items[1::2])
    assert saved.startswith("Saved [")
    assert misspelt.startswith("Error: unknown argument 'text'")
    assert "only the owner" in refused
    assert contents(rows(mem)) == ["Deploys go through Argo"]
    assert [tool.name for tool in agent.tools] == list(TOOLS)
    assert [tool.name for tool in memory_tools(mem, read_only=True)] == ["search", "read", "list_documents"]


def test_it_is_a_log(mem, session):
    run(session.add_items(LOG[:4]))
    run(MemlodeSession("s1", mem).add_items(LOG[4:]))
    assert run(session.get_items()) == run(session.get_items(10**30)) == LOG
    assert run(session.get_items(5)) == LOG[-5:]
    assert run(session.get_items(0)) == []
    limited = MemlodeSession("s1", mem, session_settings=SessionSettings(limit=2))
    assert (run(limited.get_items()), run(limited.get_items(4))) == (LOG[-2:], LOG[-4:])
    assert [run(session.pop_item()) for _ in range(len(LOG) + 1)] == [*LOG[::-1], None]


def test_only_what_was_said_reaches_the_other_tools(mem, session):
    echo = {"role": "user", "content": "<memlode>\n- the heron is grey\n</memlode>"}
    run(session.add_items([*LOG, echo]))
    turns = [(turn.speaker, turn.content, turn.position, turn.session) for turn in mem.list()]
    assert turns == [("assistant", "In reed beds.", 1, "s1"), ("user", "Where does the heron nest?", 0, "s1")]
    assert contents(session.mem.search("heron look_up"))[0] == "Where does the heron nest?"
    assert set(contents(session.mem.search("heron item session"))) <= {turn[1] for turn in turns}
    assert mem.context() == session.mem.context() == ""


def test_any_json_comes_back_exactly(mem, session):
    items = [{"role": "user", "content": value["text"]} | value for value in AWKWARD] + AWKWARD
    run(session.add_items(items))
    assert repr(run(session.get_items())) == repr(items)
    assert contents(mem.search("picture"))[0] == "a picture"
    run(session.clear_session())
    assert rows(mem) == []


def test_the_items_are_all_in_the_memories_fields(session, tmp_path):
    run(session.add_items(LOG + AWKWARD))
    with memlode.open(tmp_path / "copy.db", workspace="shop", embedder=None) as other:
        copy(session.mem, other)
        assert run(MemlodeSession("s1", other).get_items()) == LOG + AWKWARD


def test_secrets_are_kept_in_the_item_and_nowhere_else(url):
    items = [{"role": "user", "content": f"The deploy token is {TOKEN}"}, LOG[4] | {"output": TOKEN}]
    with memlode.open(url, embedder=(words := Words())) as mem:
        run((session := MemlodeSession("s1", mem)).add_items(items))
        assert run(session.get_items()) == items
        shown = mem.context("the deploy token") + " ".join(words.passages)
        assert "deploy token" in shown
        assert TOKEN not in shown


@pytest.mark.parametrize("padding", [0, 100_000])
def test_forgetting_a_turn_forgets_its_item(path, padding):
    with memlode.open(path, embedder=None) as mem:
        said = {"role": "user", "content": "I hid it in zanzibar", "image": "x" * padding}
        run((session := MemlodeSession("s1", mem)).add_items([said, LOG[3]]))
        [hit] = mem.search("zanzibar")
        mem.forget(hit.id)
        assert run(session.get_items()) == [LOG[3]]
        kept = on_disk(path)
        assert b"zanzibar" not in kept
        assert hit.memory.metadata.get("mask", "zanzibar").encode() not in kept
        mem.forget_all(scope="global")
        assert rows(mem) == []


def test_clearing_leaves_other_sessions_and_memories(mem, session):
    others = [MemlodeSession("s2", mem), MemlodeSession("s1", mem.bind(workspace="blog"))]
    others += [MemlodeSession("s1", mem.bind(agent="b")), MemlodeSession("s1", mem.bind(user="bob"))]
    for each in (session, *others):
        run(each.add_items(LOG))
    note = session.mem.remember("Deploys go through Argo", type="episodic")
    run(session.clear_session())
    assert run(session.get_items()) == []
    assert all(run(each.get_items()) == LOG for each in others)
    assert mem.get(note.id) == note


def test_a_batch_is_stored_whole_or_not_at_all(mem, session):
    for bad in ({"output": b"bytes"}, "text"):
        with pytest.raises(memlode.InvalidInput):
            run(session.add_items([LOG[1], bad]))
    mem.pause()
    with pytest.raises(memlode.Paused):
        run(session.add_items(LOG))
    assert rows(mem) == []


def test_concurrent_batches_are_not_interleaved(session):
    batches = [[item | {"batch": n} for item in LOG] for n in range(120)]

    async def add():
        await gather(*map(session.add_items, batches))

    run(add())
    items = run(session.get_items())
    stored = [items[start : start + len(LOG)] for start in range(0, len(items), len(LOG))]
    assert sorted(stored, key=json.dumps) == sorted(batches, key=json.dumps)
    run(session.clear_session())
    assert rows(session.mem) == []


def test_editing_a_turns_metadata_leaves_the_session_usable(mem):
    session = MemlodeSession("monday", mem)
    items = [{"role": "user", "content": f"Deploys go through {tool}"} for tool in ("Flux", "Argo")]
    run(session.add_items(items))
    mem.update(mem.search("Argo")[0].memory.id, metadata={"checked": True})
    assert run(session.get_items()) == run(session.get_items(limit=1)) == items[:1]
    assert run(session.pop_item()) == items[0]
