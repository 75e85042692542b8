import time
from email.utils import formatdate

import numpy as np
import pytest
from embedding_server import EmbeddingServer, refusal, word_vector

from memlode.embedding import OpenAIEmbedder, from_record, resolve
from memlode.model.errors import EmbeddingError, InvalidInput

KEY = "sk-" + "made" + "up" * 10
SOON = {"retry-after-ms": "1"}


@pytest.fixture(autouse=True)
def no_endpoint_configured(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


@pytest.fixture
def server():
    with EmbeddingServer() as running:
        yield running


@pytest.fixture
def embedder(server):
    return OpenAIEmbedder("small", base_url=server.url, api_key=KEY, batch_size=4)


def expected(texts):
    rows = np.array([word_vector(text) for text in texts])
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_batches_come_back_in_order_and_normalised(server, embedder):
    texts = [f"note number {n}" for n in range(10)]
    assert np.allclose(embedder.embed(texts), expected(texts))
    assert [len(request["input"]) for request in server.requests] == [4, 4, 2]
    first = server.requests[0]
    assert (first["path"], first["key"], first["model"]) == ("/v1/embeddings", f"Bearer {KEY}", "small")
    assert "dimensions" not in first


def test_blank_texts_get_zero_rows(server, embedder):
    assert embedder.embed([" "]).tolist() == [[0] * 32]
    assert embedder.embed(["", "tea"]).any(axis=1).tolist() == [False, True]
    assert server.requests[-1]["input"] == ["tea"]


def test_a_batch_that_is_too_large_is_split(server, embedder):
    server.most_texts = 1
    texts = ["one", "two", "three", "four", "five"]
    assert np.allclose(embedder.embed(texts), expected(texts))


def test_a_text_that_is_too_long_is_embedded_whole(server, embedder):
    server.most_characters = 200
    text = "tea " * 128 + "jam " * 128
    assert np.allclose(embedder.embed([text]), expected([text]))


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503])
def test_passing_errors_are_retried_twice(server, embedder, status):
    server.script = [refusal(status, headers=SOON)] * 5
    with pytest.raises(EmbeddingError, match=f"answered {status}"):
        embedder.embed(["tea"])
    assert len(server.requests) == 3
    assert embedder.embed(["tea"]).any()


def test_retry_after_is_waited_for(server, embedder):
    server.script = [refusal(429, headers={"Retry-After": "1"})]
    started = time.monotonic()
    assert embedder.embed(["tea"]).any()
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize(
    "answer",
    [
        refusal(400, "No such option."),
        refusal(401, f"Wrong key {KEY[:8]}..."),
        refusal(403, f"The key {KEY}\nmay not."),
        refusal(429, "insufficient_quota"),
        refusal(429, headers={"Retry-After": "600"}),
        refusal(429, headers={"Retry-After": formatdate(time.time() + 86400, usegmt=True)}),
        refusal(500, headers={"x-should-retry": "false"}),
        (200, "a home page", {}),
        (200, {"data": []}, {}),
        (200, {"data": [{"index": 1, "embedding": [1]}]}, {}),
        (200, {"data": [{"index": 0, "embedding": [float("nan")]}]}, {}),
    ],
)
def test_a_permanent_error_is_one_line_without_the_key_and_is_not_retried(server, embedder, answer):
    server.script = [answer]
    with pytest.raises(EmbeddingError) as caught:
        embedder.embed(["tea"])
    assert len(server.requests) == 1
    assert KEY[:8] not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_change_of_size_is_refused(server, embedder):
    embedder.embed(["tea"])
    server.script = [(200, {"data": [{"index": 0, "embedding": [1, 2]}]}, {})]
    with pytest.raises(EmbeddingError, match="2 dimensions, not 32"):
        embedder.embed(["tea"])


def test_a_query_gives_up_and_the_next_does_not_wait(server):
    server.stalled = True
    embedder = OpenAIEmbedder("small", base_url=server.url, query_timeout=0.5)
    for _ in range(3):
        with pytest.raises(EmbeddingError, match="Timeout"):
            embedder.embed(["tea"], query=True)
    assert len(server.requests) == 1


def test_a_long_query_keeps_its_head_and_tail(server, embedder):
    embedder.embed(["first " + "filler " * 10_000 + "last"], query=True)
    [sent] = server.requests[0]["input"]
    assert (sent[:5], sent[-4:], len(sent)) == ("first", "last", 2001)


def test_the_environment_configures_a_spec_and_its_record(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    name = resolve("openai:team/small:v2#8").name
    assert from_record(name).embed(["tea"]).shape == (1, 8)
    assert (server.requests[0]["model"], server.requests[0]["key"]) == ("team/small:v2", f"Bearer {KEY}")


def test_a_record_never_chooses_the_host(embedder, monkeypatch):
    assert from_record(embedder.name) is None
    with EmbeddingServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert from_record(embedder.name) is None


def test_the_environments_key_goes_to_no_other_host(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    OpenAIEmbedder("small", base_url=server.url).embed(["tea"])
    assert server.requests[0]["key"] is None


def test_the_name_holds_no_password(server):
    embedder = OpenAIEmbedder("small", base_url=server.url.replace("//", f"//me:{KEY}@") + f"?key={KEY}")
    assert embedder.name == f"openai:small@127.0.0.1:{server.server_port}"
    embedder.embed(["tea"])
    assert server.requests[0]["path"] == f"/v1/embeddings?key={KEY}"
    assert server.requests[0]["key"].startswith("Basic ")


@pytest.mark.parametrize(
    "options", [{"base_url": "localhost:1"}, {"api_key": "a\nb"}, {"batch_size": 0}, {"dimensions": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InvalidInput):
        OpenAIEmbedder("small", **options)
