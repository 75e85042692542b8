"""Matching, modes and filters."""

import time
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import memlode
from memlode.search.candidates import top
from memlode.text.terms import MAX_TERM, analyse

OTHERS = ["Lunch is at noon", "The garden needs rain", "Backups run nightly", "Bring a coat"]
CHINESE = ["明天下午的会议改到三点", "我喜欢喝绿茶", "周末去爬山", "他在学习钢琴"]
JAPANESE = ["歯医者の予約は金曜日です", "猫が好きです", "来週は雨の予報です", "約束を忘れた"]


@pytest.fixture(params=["words", "model"])
def either(request, path, model):
    with memlode.open(path, embedder=model if request.param == "model" else None) as mem:
        yield mem


def found(mem, query, **options):
    return [hit.content for hit in mem.search(query, **options)]


def hashed(texts):
    """A stand-in for a model whose vectors all point much the same way, as many do."""
    vectors = np.full((len(texts), 96), 0.3)
    for row, text in zip(vectors, texts, strict=True):
        for word in text.lower().split():
            row[zlib.crc32(word.encode()) % 96] += 1
    return vectors


def test_no_query_is_syntax(either):
    holders = {
        "don't": "We don't deploy on Fridays",
        "a/b": "The a/b test ended",
        "us-east-1": "The bucket is in us-east-1",
        "C++": "The engine is written in C++",
        "NOT": "That column is NOT nullable",
        "@x": "Ping @x about it",
        '"': 'The sign reads "closed',
        "it is what it is": "Well, it is what it is",
        "col:* OR (x": "Try col:* OR (x there",
        "🚀": "Launch day 🚀",
    }
    either.remember_many([*OTHERS, *holders.values(), "The driver is written in C", "The east wing is shut"])
    assert {query: found(either, query)[0] for query in holders} == holders


def test_stop_words_and_punctuation_to_the_letter_lead(either):
    holders = {
        "to be or not to be": "To be or not to be, that is the question",
        "it is what it is": "Well, it is what it is, said the long-winded plumber",
        "The Who": "We saw The Who in Leeds last summer",
        "?!": "Seriously?! That broke production again",
        "=>": "Use a => b for the mapping here",
    }
    shuffled = ["or not be to", "what is it", "who ate the whole", "ok! fine?", "x >= y"]
    either.remember_many([*holders.values(), *shuffled])
    assert {query: found(either, query, limit=1)[0] for query in holders} == holders


@pytest.mark.parametrize(
    ("query", "memory"),
    [
        ("When did Mira paint the fence?", "Mira painted a fence on Sunday"),
        ("user id", "Call getUserById first"),
        ("retry", "See src/retry_policy.py"),
        ("retry_policy.py", "See src/retry_policy.py"),
        ("cafe zurich", "Met at a Café in Zürich"),
        ("what did she buy", "She bought boots"),
        ("книга", "Я читаю книги"),
        ("किताब", "यह किताब अच्छी है"),
        ("ＡＢＣ", "abc news"),
    ],
)
def test_words_are_found_in_other_forms(mem, query, memory):
    mem.remember_many([*OTHERS, memory, "कातिब"])
    assert found(mem, query) == [memory]


def test_scripts_without_spaces(either):
    either.remember_many(CHINESE + JAPANESE + OTHERS)
    assert found(either, "会议")[0] == CHINESE[0]
    assert found(either, "予約")[0] == JAPANESE[0]


def test_text_that_the_model_cannot_read_matches_nothing_by_meaning(hybrid):
    hybrid.remember_many([*CHINESE, "Я читаю книги", "🚀🚀", *OTHERS])
    assert found(hybrid, "погода завтра") == []
    assert set(found(hybrid, "tea", mode="vector")) == set(OTHERS)


def test_tags_keys_summaries_and_entities_are_words(mem):
    saved = mem.remember("one", tags=["ops"], key="deploys", summary="shipping", entities=["Argo"])
    for word in ("ops", "deploy", "shipping", "argo"):
        assert [hit.id for hit in mem.search(word)] == [saved.id]
    mem.update(saved.id, tags=["infra"])
    assert (found(mem, "ops"), found(mem, "infra")) == ([], ["one"])


def test_modes(hybrid):
    hybrid.remember_many([*OTHERS, "My automobile is red", "Car park code 4471"])
    assert found(hybrid, "car", mode="keyword") == ["Car park code 4471"]
    assert found(hybrid, "what colour is my car", mode="vector")[0] == "My automobile is red"
    [best, *_] = hybrid.search("car park", mode="rrf")
    assert best.signals == {"words": round(1 / 61, 4), "meaning": round(1 / 61, 4)}


def test_vector_mode_needs_an_embedder(mem):
    mem.remember("one")
    with pytest.raises(memlode.EmbeddingError, match="no embedder"):
        mem.search("one", mode="vector")


def test_a_model_with_high_cosines_for_everything_still_tells_apart(url):
    with memlode.open(url, embedder=hashed) as mem:
        mem.remember_many([*OTHERS, "zebra crossing ahead"])
        assert mem.search("zebra crossing")[0].score > 0.9
        assert mem.context("quantum chromodynamics") == ""


def test_filters_apply_before_the_limit(url):
    with memlode.open(url, embedder=hashed) as mem:
        mem.remember_many(f"tea kettle {number}" for number in range(600))
        rare = mem.remember("the only coffee", tags=["rare"], type="procedural", at="2020-01-01")
        for filters in ({"tag": "rare"}, {"type": "procedural"}, {"until": "2021-01-01"}):
            assert [hit.id for hit in mem.search("tea kettle", **filters)] == [rare.id]
        assert len(mem.search("tea", limit=500)) == 500


def test_a_large_store_gives_the_same_hits_with_its_query_embedded_aside(path, monkeypatch):
    def written_meanwhile(texts):
        if texts == ["late kettle"]:
            mem.remember("the late kettle")
        return hashed(texts)

    with memlode.open(path, embedder=written_meanwhile, background=False) as mem:
        mem.remember_many(f"tea kettle {number}" for number in range(300))
        expected = mem.search("kettle 7")
        monkeypatch.setattr("memlode.core.searching._WORTH_A_THREAD", 1)
        assert mem.search("kettle 7") == expected
        assert "the late kettle" in found(mem, "late kettle")


def test_a_long_memory_is_read_to_its_end_and_appears_once(hybrid):
    long = hybrid.remember(
        "The committee met and talked at length. " * 80 + "\n" + "My dog is a beagle. " * 9
    )
    hybrid.remember_many(OTHERS)
    hits = hybrid.search("what breed is the puppy?")
    assert [hit.id for hit in hits].count(long.id) == 1
    assert (hits[0].content, hits[0].lines[1]) == (long.content, 2)
    assert "beagle" in hits[0].passage


def test_one_huge_memory_does_not_crowd_out_the_rest(mem):
    mem.remember("\n\n".join(f"walrus {number} " + "a " * 400 for number in range(400)))
    mem.remember_many(
        f"a walrus swam past with many other long words in tow, {number}" for number in range(5)
    )
    assert len(mem.search("walrus")) == 6


def test_huge_blank_and_broken_queries(either):
    either.remember_many([*OTHERS, "The needle is here"])
    assert (
        found(either, " ".join(f"w{number}" for number in range(200_000)) + " needle")[0]
        == "The needle is here"
    )
    assert found(either, "needle\0 \ud800")[0] == "The needle is here"
    assert found(either, " \n") == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mode": "fuzzy"}, "unknown mode"),
        ({"min_score": float("nan")}, "min_score"),
        ({"limit": "ten"}, "limit"),
        ({"boosts": ["luck"]}, "unknown boost"),
        ({"now": "soon"}, "now must be a time"),
        ({"colour": "red"}, "unknown filter"),
        ({"rerank": "yes"}, "rerank"),
    ],
)
def test_bad_options(mem, options, cause):
    with pytest.raises(memlode.InvalidInput, match=cause):
        mem.search("tea", **options)


def test_remember_names_similar_memories(hybrid):
    rival, *_ = hybrid.remember_many(["Deploys go through Argo", *OTHERS])
    assert [hit.id for hit in hybrid.remember("Deploys go through Flux", similar=3).similar] == [rival.id]
    assert hybrid.remember("I am allergic to peanuts", similar=3).similar == ()


@given(st.text())
def test_any_text_gives_terms_that_every_index_can_hold(text):
    for term in (each for terms in analyse(text) for each in terms):
        assert 0 < len(term) <= MAX_TERM
        assert term.split() == [term]
        assert "\0" not in term or not text.isprintable()


@given(st.integers(0, 2**32), st.integers(1, 20_000), st.integers(1, 200), st.floats(0, 1))
def test_top_is_what_a_full_sort_gives(seed, size, count, excluded):
    draw = np.random.default_rng(seed)
    scores = draw.integers(0, 500, size).astype(np.float32)
    scores[draw.random(size) < excluded] = -np.inf
    expected = [row for row in np.argsort(scores, kind="stable")[::-1] if np.isfinite(scores[row])]
    assert top(scores, count).tolist() == expected[:count]


def test_a_memory_that_expires_between_two_searches_is_gone_with_no_write(mem):
    mem.remember("The walrus stays")
    brief = mem.remember("The walrus leaves", ttl=1)
    assert len(mem.search("walrus")) == 2
    time.sleep(max(0, brief.expires_at.timestamp() - time.time()) + 0.01)
    assert found(mem, "walrus") == ["The walrus stays"]


def test_filters_that_alternate_are_each_obeyed(mem):
    mem.remember("old walrus", at="2020-01-01", tags=["a"])
    new = mem.remember("new walrus", tags=["a"], metadata={"seen": 1})
    for _ in range(2):
        assert found(mem, "walrus", tag="a", until="2021-01-01") == ["old walrus"]
        assert found(mem, "walrus", tag="a", since="2021-01-01") == ["new walrus"]
        assert found(mem, "walrus", metadata={"seen": 1}) == ["new walrus"]
    mem.update(new.id, metadata={"seen": 2})  # which gives it no new passage
    assert found(mem, "walrus", metadata={"seen": 1}) == []


def test_a_failing_embedder_is_tried_once_though_a_backlog_waits(path):
    def embedder(texts):
        if down is not None:
            down.append(texts)
            raise OSError("no answer")
        return hashed(texts)

    down = None
    with memlode.open(path, embedder=embedder) as mem:
        mem.remember("the first walrus")
        mem.flush()
        mem.remember_many(["another walrus", "a third walrus"])
        down = []
        assert len(mem.search("walrus")) == 3
    assert down == [["walrus"]]


@pytest.mark.parametrize("during", [False, True], ids=["before the search", "while it embeds"])
def test_forgetting_most_of_a_store_leaves_the_rest_findable(path, during):
    def embedder(texts):
        if texts == ["which walrus"] and during:
            doomed.forget_all(scope="workspace")
        return hashed(texts)

    with memlode.open(path, embedder=embedder, background=False) as mem:
        doomed = mem.bind(workspace="w")
        doomed.remember_many(f"kettle {number}" for number in range(2_500))
        mem.remember("The walrus stays")
        mem.flush()
        assert found(doomed, "walrus")[0] == "The walrus stays"
        if not during:
            doomed.forget_all(scope="workspace")
        for _ in range(2):  # the cache is rebuilt around now, without its dead rows
            assert found(doomed, "which walrus") == ["The walrus stays"]
