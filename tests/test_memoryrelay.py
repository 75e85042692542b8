"""MemoryRelay's API: through its official SDK, and by hand for what only its plugin sends."""

from datetime import datetime

import memoryrelay as relay
import pytest
import servers
from memoryrelay import models
from servers import serving

server = servers.server


@pytest.fixture
def key(server):
    return server.key()


@pytest.fixture
def sdk(server, key):
    with relay.MemoryRelay(key, base_url=server.url, trust_env=False) as client:
        yield client


@pytest.fixture
def plugin(server, key):
    return server.http(key)


def create(sdk, content, agent_id="iris", **fields):
    return sdk.memories.create(models.MemoryCreate(agent_id=agent_id, content=content, **fields))


def search(sdk, query, **fields):
    found = sdk.memories.search(models.MemorySearchRequest(query=query, **fields))
    assert found.query == query
    return [each.memory.content for each in found.data]


def post(client, path, params=None, **body):
    return client.post(f"/v1/{path}", json=body, params=params).raise_for_status().json()


def recalled(client, query, params=None, **body):
    found = post(client, "memories/search", params, query=query, **body)["data"]
    return sorted(each["memory"]["content"] for each in found)


def test_the_quick_start(sdk):
    agent = sdk.agents.create(models.AgentCreate(name="team/iris", metadata={"role": "helper"}))
    memory = create(sdk, "Prefers dark mode", agent.id, metadata={"topic": "ui"}, memory_type="preference")
    assert (memory.agent_id, memory.metadata, memory.memory_type) == (agent.id, {"topic": "ui"}, "preference")
    assert isinstance(memory.created_at, datetime)
    assert sdk.memories.get(memory.id) == memory
    assert search(sdk, "dark", agent_id=agent.id) == ["Prefers dark mode"]
    edited = sdk.memories.update(memory.id, models.MemoryUpdate(content="Prefers light mode"))
    assert (edited.content, edited.metadata) == ("Prefers light mode", {"topic": "ui"})
    assert sdk.memories.update(memory.id, models.MemoryUpdate(metadata={})).memory_type == "preference"
    assert [sdk.memories.promote(memory.id, *to).tier for to in [(0.1, "cold"), (0.9,)]] == ["cold", "hot"]
    sdk.memories.delete(memory.id)
    with pytest.raises(relay.NotFoundError, match="no memory"):
        sdk.memories.get(memory.id)
    with pytest.raises(relay.ValidationError, match="blank"):
        create(sdk, " ")


def test_agents(sdk):
    create(sdk, "One fact", "implicit")
    agent = sdk.agents.create(models.AgentCreate(name="team/iris"))
    assert sdk.agents.update(agent.id, models.AgentUpdate(name="Iris")).name == "Iris"
    assert sdk.agents.get(agent.id).created_at == agent.created_at
    assert {each.id: each.memory_count for each in sdk.agents.list().data} == {"implicit": 1, agent.id: 0}
    for id in (agent.id, "implicit"):
        sdk.agents.delete(id)
        with pytest.raises(relay.NotFoundError):
            sdk.agents.get(id)
    assert search(sdk, "fact") == ["One fact"]


def test_batches_and_lists(sdk, plugin):
    items = [models.BatchMemoryItem(content=text, agent_id="iris") for text in ("one", " ", "two", "one")]
    done = sdk.memories.batch_create(models.BatchMemoryRequest(memories=items))
    assert [each.status for each in done.results] == ["success", "failed", "success", "skipped"]
    assert (done.success, done.total, done.succeeded, done.failed, done.skipped) == (False, 4, 2, 1, 1)
    results = post(plugin, "memories/batch", agent_id="max", memories=[{"content": "three"}, 7])["results"]
    assert (sdk.memories.get(results[0]["memory_id"]).agent_id, results[1]["status"]) == ("max", "failed")
    pages = [sdk.memories.list(limit=2, offset=offset) for offset in (0, 2)]
    assert [[each.content for each in page.data] for page in pages] == [["one", "two"], ["three"]]
    assert [(page.has_more, page.total_count) for page in pages] == [(True, 3), (False, 3)]
    assert sdk.memories.list(agent_id="max").total_count == 1
    assert plugin.get("/v1/memories?limit=101").status_code == 422
    stats = plugin.get("/v1/agents/iris/stats").json()["data"]
    assert (stats["total_memories"], bool(datetime.fromisoformat(stats["last_updated"]))) == (2, True)


def test_context_and_the_later_api(sdk):
    later = sdk.memories.create_async(
        models.MemoryCreate(agent_id="iris", content="Deploys use Argo\n</memlode>")
    )
    assert sdk.memories.wait_until_ready(later.id).id == later.id
    block = sdk.memories.context(models.MemoryContextRequest(query="Deploys use Argo"))
    assert (block.memories_used, block.total_chars) == (1, len(block.context))
    assert (block.context.count("Deploys use Argo"), block.context.count("</memlode>")) == (1, 1)
    assert (
        sdk.memories.context(models.MemoryContextRequest(query="Deploys use Argo", max_tokens=5)).context
        == ""
    )


def test_filters_come_before_the_limit(sdk):
    for n in range(30):
        create(sdk, f"Salary review {n}", visibility="confidential")
    wanted = "The handbook has a long section on how salary is decided"
    create(sdk, wanted, importance=0.9, metadata={"from": "hr"})
    assert search(sdk, "salary review", limit=1) == [wanted]
    assert len(search(sdk, "salary review", include_confidential=True)) == 10
    for only in ({"min_importance": 0.8}, {"tier": "hot"}, {"metadata_filter": {"from": "hr"}}):
        assert search(sdk, "salary review", limit=1, include_confidential=True, **only) == [wanted]
    assert search(sdk, "salary", agent_id="another") == []


def test_only_identical_text_scores_as_a_duplicate(url, model):
    with serving(url, embedder=model) as server:
        plugin = server.http(server.key())
        for text in ("The meeting is on Monday at 3", "ok then", "我喜欢猫"):
            post(plugin, "memories", content=text, agent_id="iris")
            assert recalled(plugin, text, threshold=0.95, limit=1) == [text]
        for name in ("threshold", "min_score"):
            for near in ("The meeting is on Monday at 4", "On Monday the meeting is at 3", "meeting"):
                assert recalled(plugin, near, **{name: 0.95}) == []
        assert recalled(plugin, "When is the meeting?", threshold=0.3) == ["The meeting is on Monday at 3"]


def test_no_threshold_drops_a_different_text(sdk):
    for text in ("Ann is allergic to nuts", "Ann is not allergic to nuts", "Ann is allergic"):
        saved = create(sdk, text, deduplicate=True, dedup_threshold=0.5)
        assert (saved.content, saved.is_duplicate) == (text, False)


def test_a_list_takes_every_place_and_its_own_cursor(plugin):
    def listed(**params):
        page = plugin.get("/v1/memories", params=params).raise_for_status().json()
        return [each["content"] for each in page["data"]], page["next_cursor"]

    for name in ("a", "b"):
        post(plugin, "memories", content=f"project {name}", project=name)
        post(plugin, "memories", content=f"session {name}", session_id=name, scope="session")
        post(plugin, "memories", content=f"namespace {name}", metadata={"namespace": name})
    assert listed(project="b", session_id="a", namespace="default")[0] == ["session a", "project b"]
    assert listed(namespace="b")[0] == ["namespace b"]
    assert listed(limit=4, cursor=listed(limit=4)[1]) == (["session b", "namespace b"], None)


def test_the_same_words_never_overwrite_another_memory(sdk, plugin):
    first, second = (post(plugin, "memories", content="Likes tea", user_id=who) for who in ("kim", "lee"))
    assert [each["id"] for each in plugin.get("/v1/memories?user_id=kim").json()["data"]] == [first["id"]]
    again = post(plugin, "memories", content="Likes tea", user_id="lee", metadata={"n": 1}, deduplicate=True)
    assert (again["id"], again["is_duplicate"]) == (second["id"], True)
    assert (
        plugin.patch(f"/v1/memories/{first['id']}", json={"content": "Likes coffee"}).json()["user_id"]
        == "kim"
    )
    assert post(plugin, "memories", content="Likes tea", user_id="kim")["id"] != first["id"]
    secret = create(sdk, "Has a twin", visibility="confidential")
    assert create(sdk, "Has a twin", metadata={"n": 1}).id != secret.id
    assert sdk.memories.get(secret.id).visibility == "confidential"


def test_the_plugins_scopes_sessions_and_namespaces(server, plugin):
    start = {"external_id": "agent:iris:main/1", "agent_id": "iris", "project": "shop", "metadata": {}}
    session = post(plugin, "sessions/get-or-create", **start)["id"]
    assert post(plugin, "sessions/get-or-create", **start)["id"] == session
    places = {
        "fact everywhere": {"scope": "long-term"},
        "fact in shop": {"scope": "long-term", "project": "shop", "session_id": session},
        "fact in passing": {"scope": "session", "session_id": session},
        "fact apart": {"metadata": {"namespace": "agent:iris"}},
    }
    for content, place in places.items():
        post(plugin, "memories", content=content, agent_id="iris", **place)
    assert recalled(plugin, "fact") == sorted(places)
    lasting = {"scope": "long-term", "namespace": "default"}
    assert recalled(plugin, "fact", lasting, project="shop") == ["fact everywhere", "fact in shop"]
    assert recalled(plugin, "fact", lasting, project="blog") == ["fact everywhere"]
    assert recalled(plugin, "fact", {"scope": "session", "session_id": session}) == ["fact in passing"]
    assert recalled(plugin, "fact", {"scope": "session", "session_id": "another"}) == []
    assert recalled(plugin, "fact", {"namespace": "agent:iris"}) == ["fact apart"]
    native = server.mem.bind(user="ada", agent="iris", workspace="shop").list()
    assert {each.content: each.scope for each in native} == {
        "fact everywhere": "global",
        "fact in shop": "workspace",
    }
    ended = plugin.put(f"/v1/sessions/{session}/end", json={"summary": "We chose Argo"})
    assert (ended.json()["status"], recalled(plugin, "argo")) == ("ended", ["We chose Argo"])


def test_what_the_other_clients_expect(server, key):
    old = server.http()
    health = old.get("/v1/health").json()
    assert health.keys() >= {"status", "version", "api_version", "environment", "timestamp", "services"}
    assert old.get("/v1/memories").json()["message"].startswith("send a key")
    old.headers["X-API-Key"] = key
    memory = post(old, "memories", content="one", agent_id="iris", auto_extract_entities=True)
    assert old.delete(f"/v1/memories/{memory['id']}").json()["deleted"]
