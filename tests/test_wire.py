import json

import pytest

from memlode import InvalidInput, Turn
from memlode.features import rules
from memlode.model.wire import hit_from, memory_from
from memlode.storage import lookup


def sent(record):
    return json.loads(json.dumps(record.to_dict()))


def test_every_kind_comes_back_equal(mem):
    fields = {"tags": ["ops"], "metadata": {"n": [1.5]}, "entities": ["Argo"], "summary": "How", "ttl": 60}
    mem.remember("Deploys go through Argo", key="deploys", importance=0.9, **fields)
    mem.bind(session="s1", agent="bot").record([Turn("user", "")], scope="session")
    mem.docs.write("plan.md", "")
    mem.docs.write("old.md", "# Old")
    mem.docs.delete("old.md")
    rules.write(mem.store, mem.identity, "Be brief.")
    with mem.store.read("default") as account:
        memories = [memory for _, memory in lookup.where(account, "true")]
    assert {memory.kind for memory in memories} == {"note", "turn", "document", "deleted", "rules"}
    assert [memory_from(sent(memory), user="default") for memory in memories] == memories


def test_the_user_is_the_callers(mem):
    assert memory_from(sent(mem.remember("A fact")) | {"user": "root"}, user="ada").user == "ada"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": "1234"}, "UUID"),
        ({"id": None}, "needs id"),
        ({"content": " "}, "blank"),
        ({"content": "a\0"}, "NUL"),
        ({"ttl": 5}, "no field 'ttl'"),
        ({"kind": "poem"}, "unknown kind"),
        ({"kind": "document"}, "needs a key"),
        ({"kind": "turn", "type": "episodic", "position": 0}, "a speaker"),
        ({"position": 3}, "only a turn"),
        ({"workspace": None}, "needs a workspace"),
        ({"agent": ""}, "blank"),
        ({"version": 0}, "at least 1"),
        ({"version": 2**63}, "too large"),
        ({"importance": 2}, "from 0 to 1"),
        ({"created_at": "soon"}, "created_at"),
        ({"metadata": [1]}, "mapping"),
    ],
)
def test_bad_fields_are_refused(mem, change, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory_from(sent(mem.remember("A fact")) | change, user="default")


def test_hits(mem):
    mem.remember("Deploys go through Argo")
    mem.docs.write("ops.md", "# Ops\n\nArgo deploys at noon.\n\n# Lunch\n\nSoup.")
    hits = mem.search("argo deploys")
    assert len(hits) == 2
    assert [sent(hit_from(sent(hit), user="default")) for hit in hits] == list(map(sent, hits))
    for change in ({"lines": [2, 1]}, {"score": 7}, {"signals": {"a": float("nan")}}, {"passage": None}):
        with pytest.raises(InvalidInput):
            hit_from(sent(hits[0]) | change, user="default")
