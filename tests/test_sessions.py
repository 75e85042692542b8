import time
from pathlib import Path

import pytest

import memlode
from memlode.core import pause
from memlode.features import sessions
from memlode.features.capture import postponed
from memlode.features.conversation import PAUSED, Conversation

FACT = "The invoice job failed because the queue was full"
QUESTION = "invoice job queue"


def talk(mem, session="s1", *, cap=9_000, subagent=None):
    return Conversation(
        mem.store, mem.bind(session=session).identity, source="app", cap=cap, subagent=subagent
    )


def ask(conversation, prompt=QUESTION):
    offer = conversation.recall(prompt)
    conversation.prompted(prompt, offer)
    return offer.text


def test_a_key_names_one_session_that_ends_and_reopens(mem):
    first = sessions.start(mem.store, mem.identity, "chat/1", title="Billing")
    again = sessions.start(mem.store, mem.identity, "chat/1")
    assert (again.started_at, again.title, again.workspace) == (first.started_at, "Billing", "shop")
    ended = sessions.end(mem.store, mem.identity, "chat/1")
    assert ended.ended_at
    assert (
        sessions.latest(mem.store, mem.identity)
        == [sessions.end(mem.store, mem.identity, "chat/1")]
        == [ended]
    )
    assert sessions.start(mem.store, mem.identity, "chat/1").ended_at is None


@pytest.mark.parametrize("other", [{"user": "bo"}, {"agent": "a"}, {"namespace": "n"}])
def test_others_neither_see_nor_end_it(mem, other):
    sessions.start(mem.store, mem.identity, "s1")
    caller = mem.bind(**other).identity
    assert sessions.latest(mem.store, caller) == []
    with pytest.raises(memlode.NotFound):
        sessions.end(mem.store, caller, "s1")


def test_ending_expires_only_its_own_working_memory_even_when_paused(mem):
    chat = mem.bind(session="s1")
    sessions.start(mem.store, mem.identity, "s1")
    chat.remember_many([{"content": "a"}, {"content": "b", "scope": "session"}], type="working")
    chat.remember("lasting")
    mem.bind(session="s2").remember("another's", type="working")
    mem.pause()
    sessions.end(mem.store, mem.identity, "s1")
    assert sorted(m.content for m in chat.list()) == ["another's", "lasting"]
    assert mem.sweep() == 2


def test_an_idle_session_is_ended_by_the_next_call(mem, monkeypatch):
    sessions.start(mem.store, mem.identity, "s1")
    mem.bind(session="s1").remember("scratch", type="working")
    assert sessions.end_idle(mem.store, mem.identity.user) == 0
    monkeypatch.setenv("MEMLODE_SESSIONS_IDLE_MINUTES", "0")
    assert sessions.end_idle(mem.store, mem.identity.user) == 0
    monkeypatch.setenv("MEMLODE_SESSIONS_IDLE_MINUTES", "0.0001")
    time.sleep(0.01)
    sessions.start(mem.store, mem.identity, "s2")
    assert len(mem.list()) == 0


def test_old_sessions_are_dropped(mem, monkeypatch):
    monkeypatch.setattr(sessions, "KEPT", 3)
    for key in "abcde":
        sessions.start(mem.store, mem.identity, key)
        sessions.end(mem.store, mem.identity, key)
    with mem.store.read(mem.identity.user) as account:
        assert account.sql.run("SELECT id FROM sessions ORDER BY id") == [("c",), ("d",), ("e",)]


def test_nothing_is_given_twice_until_it_changes_or_is_compacted_away(mem):
    [turn] = mem.bind(session="old").capture([{"role": "assistant", "content": FACT}])
    assert FACT in ask(talk(mem))
    assert ask(talk(mem)) == ""
    assert FACT in ask(talk(mem, "s2"))
    mem.update(turn.id, f"{FACT} again")
    assert "full again" in ask(talk(mem))
    talk(mem).compacted()
    assert FACT in ask(talk(mem))


def test_what_the_briefing_showed_is_not_recalled(mem):
    mem.remember(FACT)
    mem.docs.write("MEMORY.md", "# Notes\n\nThe invoice job <b>queue</b> holds 500 items.\n")
    assert "holds 500" in ask(talk(mem, "unbriefed"))
    offer = talk(mem).briefing()
    assert FACT in offer.text
    assert "holds 500" in offer.text
    talk(mem).began(offer, afresh=True)
    assert ask(talk(mem)) == ""


def test_what_was_just_said_is_recalled_only_after_a_compaction(mem):
    mem.remember("Deploys go through Argo")
    talk(mem).replied(FACT)
    assert ask(talk(mem)) == ""
    talk(mem).compacted()
    given = ask(talk(mem))
    assert FACT in given
    assert "Argo" in given
    assert ask(talk(mem)) == ""


@pytest.mark.parametrize(
    "prompt", ["ok thanks", "[cron:1] invoice job queue", f"<private>{QUESTION}</private>"]
)
def test_trivial_and_automated_prompts_recall_nothing(mem, prompt):
    mem.remember_many([FACT, "ok thanks", "[cron:1] invoice job queue"])
    assert ask(talk(mem), prompt) == ""


def test_each_switch_works_alone(mem, monkeypatch):
    mem.remember(FACT)
    monkeypatch.setenv("MEMLODE_CAPTURE_ENABLED", "off")
    assert FACT in ask(talk(mem))
    assert len(mem.list()) == 1
    monkeypatch.setenv("MEMLODE_CAPTURE_ENABLED", "on")
    monkeypatch.setenv("MEMLODE_RECALL_ENABLED", "off")
    assert ask(talk(mem, "s2")) == talk(mem, "s2").briefing().text == ""
    assert len(mem.list()) == 2


@pytest.mark.parametrize(
    ("policy", "sees", "kept"),
    [
        ("inherit", (True, True), [("turn", "workspace", "s1")]),
        ("isolate", (True, False), [("turn", "session", "s1:subagent:x")]),
        ("skip", (False, False), []),
    ],
)
def test_subagents(mem, monkeypatch, policy, sees, kept):
    monkeypatch.setenv("MEMLODE_SESSIONS_SUBAGENTS", policy)
    mem.remember(FACT)
    mem.bind(session="s1").remember("The invoice job queue is being drained", scope="session")
    ask(talk(mem))
    child = talk(mem, subagent="x")
    offer = child.recall(QUESTION)
    assert (FACT in offer.text, "drained" in offer.text) == sees
    assert [(m.kind, m.scope, m.session) for m in child.prompted("Always use tabs", offer)] == kept


def test_offers_fit_the_cap_in_bytes_and_tell_of_a_pause(mem):
    mem.remember_many([f"会议 {n} " + "明天下午的会议改到三点" * 20 for n in range(40)])
    mem.pause()
    start = talk(mem, cap=3_000).briefing().text
    talk(mem).compacted()
    both = ask(talk(mem, cap=3_000), "会议改到三点")
    assert PAUSED in start
    assert 1_500 < len(start.encode()) <= 3_000
    assert 1_500 < len(both.encode()) <= 3_000


def test_forgetting_leaves_no_text_in_session_state(mem, url):
    [kept] = talk(mem).prompted("Remember that the safe is behind the zebrawood panel", talk(mem).briefing())
    assert "zebrawood" in ask(talk(mem, "s2"), "safe zebrawood")
    talk(mem, "s3").began(talk(mem, "s3").briefing(), afresh=True)
    for memory in mem.list():
        mem.forget(memory.id)
    assert kept.kind == "note"
    assert not any(b"zebrawood" in path.read_bytes() for path in Path(url).parent.glob("store.db*"))


def test_an_unedited_template_is_not_recalled(mem):
    mem.docs.init()
    assert ask(talk(mem), "time zone preferences") == ""
    mem.docs.append("USER.md", "Her time zone is Europe/Oslo")
    assert "Oslo" in ask(talk(mem, "s2"), "time zone preferences")


def test_nothing_is_set_aside_that_would_not_be_stored(mem, home):
    said = [{"role": "user", "content": "Project Bluebird ships in May"}]
    postponed.postpone(mem.store, mem.identity, said, blocklist=["bluebird"])
    with mem.store.write(mem.identity.user) as account:
        pause.set_paused(account, True)
    postponed.postpone(mem.store, mem.identity, said)
    assert list(home.rglob("*.json")) == []


@pytest.mark.parametrize("field", ["title", "source"])
def test_a_title_or_source_may_be_long_but_not_blank(mem, field):
    long = "会" * 1_024
    assert getattr(sessions.start(mem.store, mem.identity, "s1", **{field: long}), field) == long
    with pytest.raises(memlode.InvalidInput, match=f"{field} is blank"):
        sessions.start(mem.store, mem.identity, "s2", **{field: " "})
