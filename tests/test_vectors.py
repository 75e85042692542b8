"""Writes never wait for a model, and the vectors of two models never meet."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from stores import Words, contents, release, started

import memlode
from memlode import EmbeddingError

TEXTS = ["apples grow on trees", "boats float on water", "candles burn at night"]


class Flaky(Words):
    """Fails on any text with this word in it."""

    refuses = "boats"

    def embed(self, texts, *, query=False):
        if self.refuses and any(self.refuses in text for text in texts):
            raise ConnectionError("out of order")
        return super().embed(texts, query=query)


def assert_found_by_vector(mem, texts=TEXTS):
    for text in texts:
        assert contents(mem.search(text, mode="vector", limit=1)) == [text]


def test_vectors_follow_the_write_and_make_no_version(url):
    words = Words()
    with memlode.open(url, embedder=words) as mem:
        saved = mem.remember_many(TEXTS)
        assert (words.passages, mem.status().pending) == ([], 3)
    with memlode.open(url, embedder=words) as mem:
        assert_found_by_vector(mem)
        assert (words.passages, mem.status().pending, mem.get(saved[0].id)) == (TEXTS, 0, saved[0])


def test_an_edit_embeds_only_new_text(url):
    words = Words()
    paragraphs = [f"Paragraph {n} " + "goes on and on. " * 50 for n in range(5)]
    with memlode.open(url, embedder=words) as mem:
        saved = mem.remember("\n\n".join(paragraphs))
        assert mem.flush() == 5
        mem.update(saved.id, tags=["new"], importance=1)
        assert mem.flush() == 0
        mem.update(saved.id, "\n\n".join([*paragraphs[:4], paragraphs[4].replace("goes", "runs")]))
        assert mem.flush() == 1


def test_a_large_backlog_is_embedded_in_the_background(url):
    with memlode.open(url, embedder=Words()) as mem:
        mem.remember_many(map(str, range(300)))
        deadline = time.monotonic() + 60
        while mem.status().pending:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_flush_does_not_chase_a_writer_that_never_stops(url):
    with memlode.open(url, embedder=Words()) as mem:
        mem.remember_many(TEXTS)
        assert mem.flush(progress=lambda done, _: done < 9 and mem.remember(f"after {done}")) <= 4


def test_a_stuck_model_holds_up_no_write(url):
    entered, freed = threading.Event(), threading.Event()

    def stuck(texts):
        entered.set()
        assert freed.wait(60)
        return Words().embed(texts)

    with memlode.open(url, embedder=stuck) as mem:
        first, second, *_ = mem.remember_many(map(str, range(100)))
        assert entered.wait(60)
        mem.forget(first.id)
        mem.update(second.id, TEXTS[0])
        assert contents(mem.search("apples", mode="keyword")) == TEXTS[:1]
        freed.set()
        mem.flush()
        assert_found_by_vector(mem, TEXTS[:1])
        assert (mem.status().pending, mem.status().passages) == (0, 99)


def test_a_text_that_fails_is_found_by_keyword_and_holds_up_no_other(url, caplog):
    flaky = Flaky()
    with memlode.open(url, embedder=flaky) as mem:
        mem.remember_many(TEXTS)
        for text in TEXTS:
            assert contents(mem.search(text, limit=1)) == [text]
        assert "out of order" in caplog.text
        with pytest.raises(EmbeddingError, match="out of order"):
            mem.flush()
        assert mem.status().pending == 1
        flaky.refuses = None
        assert mem.flush() == 1
        assert_found_by_vector(mem)
        assert mem.status().embedding_error is None


def test_a_model_that_is_down_costs_the_store_nothing(url):
    with memlode.open(url, embedder=Words()) as mem:
        mem.remember_many(TEXTS)
        mem.flush()
    down = Flaky("down")
    down.refuses = " "
    with memlode.open(url, embedder=down) as mem:
        assert contents(mem.search("floating boats")) == [TEXTS[1]]
        with pytest.raises(EmbeddingError):
            mem.flush()
        status = mem.status()
    assert (status.model, status.pending) == ("custom:words", 0)
    assert "out of order" in status.embedding_error


@pytest.mark.parametrize("size", [64, 100])
def test_another_model_embeds_every_users_memories_again(url, size):
    with memlode.open(url, embedder=Words()) as mem:
        for view in (mem, mem.bind(user="bob")):
            view.remember_many(TEXTS[:2])
            view.flush()
    other, steps = Words("other", size), []
    with memlode.open(url, embedder=other) as mem:
        mem.remember(TEXTS[2])
        assert mem.flush(progress=lambda *step: steps.append(step)) == 3
        assert (steps[-1], other.passages[-3:], mem.status().model) == ((3, 3), TEXTS, "custom:other")
        assert_found_by_vector(mem)
        assert_found_by_vector(mem.bind(user="bob"), TEXTS[:2])


def test_threads_can_all_meet_a_new_model_at_once(url):
    with memlode.open(url, embedder=Words()) as mem:
        mem.remember_many(TEXTS)
        mem.flush()
    together = threading.Barrier(len(TEXTS))

    class Meeting(Words):
        def embed(self, texts, *, query=False):
            if query:
                together.wait(60)
            return super().embed(texts, query=query)

    with memlode.open(url, embedder=Meeting("other")) as mem, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda text: assert_found_by_vector(mem, [text]), TEXTS))


def test_a_process_with_an_older_model_goes_by_keyword_and_leaves_the_store_alone(url):
    script = """
with memlode.open(arguments[0], embedder=Words("other")) as mem:
    input("ready\\n")
    mem.flush()
"""
    with memlode.open(url, embedder=Words()) as mem, started(script, url) as other:
        mem.remember_many(TEXTS[:2])
        assert_found_by_vector(mem, TEXTS[:2])
        release([other])
        assert "embedding the store again" in other.communicate(timeout=120)[1]
        mem.remember(TEXTS[2])
        assert contents(mem.search("candles")) == [TEXTS[2]]
        with pytest.raises(EmbeddingError, match="come from custom:other"):
            mem.search("candles", mode="vector")
        assert (mem.status().model, mem.status().pending) == ("custom:other", 1)


def test_a_process_follows_the_stores_model_there_and_back(url, model):
    with memlode.open(url, embedder=Words()) as follower:
        follower.remember_many(TEXTS)
        follower.flush()
        for embedder in (model, Words()):
            with memlode.open(url, embedder=embedder) as leader:
                leader.flush()
            assert_found_by_vector(follower)


def test_no_credential_reaches_the_embedder(url):
    words, token = Words(), "ghp" + "_" + "Zq81xKv0" * 5
    with memlode.open(url, embedder=words) as mem:
        mem.remember(f"Push with {token}")
        mem.flush()
    assert words.passages == ["Push with [REDACTED:github-token]"]
