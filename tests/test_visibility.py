"""Who sees what: one rule, for every verb."""

import pytest
from stores import contents

from memlode import InvalidInput, NotFound, Turn

WRITER = {"user": "ada", "agent": "coder", "workspace": "shop", "session": "s1", "namespace": "work"}


@pytest.fixture
def ada(mem):
    return mem.bind(**WRITER)


@pytest.mark.parametrize(
    ("reader", "scopes"),
    [
        ({}, {"global", "workspace", "session"}),
        ({"session": "s2"}, {"global", "workspace"}),
        ({"workspace": "lab"}, {"global", "session"}),
        ({"workspace": None, "session": None}, {"global"}),
        ({"workspace": "s1", "session": "shop"}, {"global"}),
        ({"shared": True}, {"session"}),
        ({"agent": "reviewer"}, set()),
        ({"agent": None}, set()),
        ({"namespace": "home"}, set()),
        ({"user": "Ada"}, set()),
        ({"user": "bob", "everything": True}, set()),
        ({"namespace": "home", "agent": None, "everything": True}, {"global", "workspace", "session"}),
    ],
)
def test_every_verb_follows_the_rule(ada, reader, scopes):
    saved = [ada.remember(f"apple {scope}", scope=scope) for scope in ("global", "workspace", "session")]
    view = ada.bind(**reader)
    assert {memory.scope for memory in view.list()} == scopes
    assert {hit.memory.scope for hit in view.search("apple")} == scopes
    assert {each.scope for each in saved if each.content in view.context()} == scopes
    assert view.status().memories == len(scopes)
    verbs = [
        view.get,
        view.history,
        lambda id: view.update(id, "x"),
        lambda id: view.revert(id, 1),
        view.forget,
    ]
    for memory in saved:
        for verb in verbs:
            if memory.scope in scopes:
                verb(memory.id)
            else:
                with pytest.raises(NotFound):
                    verb(memory.id)
    assert ada.list().items[::-1] == [each for each in saved if each.scope not in scopes]


def test_every_agent_sees_what_was_written_with_none(ada):
    saved = ada.bind(agent=None).remember("For all tools")
    assert ada.get(saved.id) == saved


def test_the_default_scope_is_the_workspace_if_there_is_one(ada):
    assert ada.remember("one").scope == "workspace"
    assert ada.bind(workspace=None).remember("one").scope == "global"
    with pytest.raises(InvalidInput, match="needs a workspace"):
        ada.bind(workspace=None).remember("one", scope="workspace")


def test_a_turns_session_does_not_limit_who_sees_it(ada):
    ada.record([Turn("user", "open")])
    ada.record([Turn("user", "closed")], scope="session")
    assert contents(ada.bind(session="s2").list()) == ["open"]


def test_a_new_scope_is_the_editors(ada):
    saved = ada.remember("moves", scope="global")
    assert ada.bind(workspace="lab").update(saved.id, scope="workspace").workspace == "lab"
    assert ada.list().items == []


def test_a_shared_audience_cannot_write_outside_its_session(ada):
    group = ada.bind(shared=True)
    saved = group.remember("said in the group")
    for scope in ("global", "workspace"):
        with pytest.raises(InvalidInput, match="shared audience"):
            group.remember("planted", scope=scope)
        with pytest.raises(InvalidInput, match="shared audience"):
            group.update(saved.id, scope=scope)
    assert ada.bind(session="s2").list().items == []


@pytest.mark.parametrize(
    "other", [{"user": "bob"}, {"agent": None}, {"workspace": "lab"}, {"namespace": "home"}]
)
def test_keys_and_forget_all_keep_to_one_place(ada, other):
    theirs = ada.bind(**other).remember("apple", key="fruit")
    wider = ada.remember("apple", key="fruit", scope="global")
    ada.remember_many([{"content": "pear", "key": "fruit"}, {"content": "expired", "ttl": 0}])
    ada.record([Turn("user", "apple")])
    assert (ada.forget_all(scope="workspace"), ada.forget_all(scope="workspace")) == (2, 0)
    assert ada.get(wider.id) == wider
    assert ada.bind(**other).get(theirs.id) == theirs
    assert theirs.id in [hit.id for hit in ada.bind(**other).search("apple")]


def test_a_sweep_keeps_to_its_user(ada):
    ada.remember("expired", ttl=0)
    assert (ada.bind(user="bob").sweep(), ada.sweep()) == (0, 1)
