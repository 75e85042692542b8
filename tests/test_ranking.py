"""What the ranker understands, on the real model."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import memlode
from memlode import Turn

DATA = Path(__file__).parent / "data"
NOW = datetime(2026, 6, 12, 15, tzinfo=UTC)  # a Friday
NOTES = dict(line.split("\t") for line in (DATA / "notes.tsv").read_text("utf-8").splitlines())


def record_conversations(mem):
    questions, day, said = {}, None, None
    for line in (DATA / "conversations.txt").read_text("utf-8").splitlines():
        if line.startswith("@"):
            day = line[2:]
        elif line.startswith("?"):
            questions[line[2:]] = said
        elif not line.startswith("#"):
            speaker, said = line.split(": ", 1)
            mem.bind(session=day).record([Turn(speaker, said, at=f"{day}T12:00")])
    return questions


@pytest.fixture(scope="module")
def filled(tmp_path_factory, model):
    """Conversations and notes in one store, and the questions about the conversations."""
    with memlode.open(tmp_path_factory.mktemp("ranking") / "store.db", embedder=model, timezone="UTC") as mem:
        questions = record_conversations(mem)
        mem.remember_many(list(NOTES), at="2026-01-01")
        yield mem, questions


@pytest.fixture
def fresh(path, model):
    with memlode.open(path, embedder=model, timezone="UTC") as mem:
        yield mem


def found(mem, query, **options):
    return [hit.content for hit in mem.search(query, **{"now": NOW} | options)]


def share_within(mem, questions, count, **options):
    return sum(answer in found(mem, asked, **options)[:count] for asked, answer in questions.items()) / len(
        questions
    )


def test_quality_on_conversations_beats_rank_fusion(filled):
    mem, questions = filled
    assert share_within(mem, questions, 3) >= 0.85
    assert share_within(mem, questions, 3) > share_within(mem, questions, 3, mode="rrf")


def test_quality_on_notes_among_turns(filled):
    questions = {question: note for note, question in NOTES.items()}
    assert share_within(filled[0], questions, 1) >= 0.7
    assert share_within(filled[0], questions, 5) >= 0.9


def test_the_speaker_that_the_query_names_leads(fresh):
    fresh.bind(session="s").record([Turn("Ana Ruiz", "I adopted a cat."), Turn("Ben", "I adopted a rabbit.")])
    assert found(fresh, "What did Ana adopt?")[0] == "I adopted a cat."
    assert found(fresh, "what is ben's pet")[0] == "I adopted a rabbit."
    assert found(fresh, "What did Ruiz say?") == ["I adopted a cat.", "I adopted a rabbit."]


PETS = {"Will": "cat", "May": "rabbit", "Mark": "parrot", "Dr. Chen": "goat", "Dr. Patel": "snake"}
PETS |= {"José Ruiz": "turtle", "Ana Ruiz": "pony", "Speaker 1": "hen", "Speaker 2": "duck", "राहुल": "cow"}


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_names_of_every_sort(fresh, mode):
    for name, pet in PETS.items():
        fresh.bind(session=name).record([Turn(name, f"I adopted a {pet}.")])
    for name in PETS:
        for query in (
            f"What did {name} adopt?",
            f"what did {name.lower()} adopt",
            f"Pets that {name} adopted",
        ):
            assert fresh.search(query, mode=mode)[0].memory.speaker == name, query
    assert fresh.search("what did jose adopt", mode=mode)[0].memory.speaker == "José Ruiz"


def test_a_name_that_is_no_word_counts_however_it_is_typed(mem):
    mem.bind(session="s").record(
        [Turn("Priya", "Gardens inspire me."), Turn("Tom", "Priya, cars inspire me.")]
    )
    [best, _] = mem.search("what inspires priya")
    assert (best.memory.speaker, "named" in best.evidence) == ("Priya", True)


def test_a_name_in_text_without_spaces(mem):
    said = {"王小明": "我养了一只猫", "李华": "我养了一只狗", "Alice": "我养了一只鸟", "张伟": "我养了一只鱼"}
    mem.bind(session="s").record([Turn(*each) for each in said.items()])
    for called, name in {"王小明": "王小明", "小明": "王小明", "李华": "李华", "Alice": "Alice"}.items():
        assert found(mem, f"请问{called}养了什么")[0] == said[name]


def test_a_word_that_is_spelled_like_a_speaker_is_a_word(fresh):
    speakers = ["Will", "May", "Mark", "Bill", "meeting", "Support Team"]
    fresh.remember_many({"content": f"Buy {n} pears", "speaker": name} for n, name in enumerate(speakers))
    for prompt in (
        "Will it rain?",
        "May I use the printer?",
        "Mark the function as deprecated",
        "please mark this function as deprecated",
        "we should support dark mode",
        "dark mode support is broken",
        "how do I run a good meeting",
        "when is the bill due",
    ):
        assert fresh.context(prompt) == "", prompt
    fresh.remember_many(["The meeting room is upstairs", "The boiler room is downstairs"])
    assert found(fresh, "meeting room", mode="keyword")[0] == "The meeting room is upstairs"


def test_what_someone_else_said_about_them_still_counts(fresh):
    fresh.bind(session="a").record([Turn("Ana", "Ben works at the shipyard now.")])
    fresh.bind(session="b").record([Turn("Ben", "Lovely weather on Sunday."), Turn("Ben", "See you at 8.")])
    assert found(fresh, "Where does Ben work?")[0] == "Ben works at the shipyard now."


def test_a_speaker_in_another_workspace_is_only_a_word(fresh):
    fresh.bind(workspace="other", session="s").record([Turn("Mercury", "hello")])
    fresh.remember_many(["Mercury is the smallest planet", "Jupiter is the largest planet"])
    [best, _] = fresh.search("Mercury planet")
    assert best.content.startswith("Mercury")
    assert "named" not in best.evidence


def test_an_answer_is_found_by_its_question(filled):
    [hit] = [
        each for each in filled[0].search("What did Tomas name her?", limit=3) if "Pickle" in each.content
    ]
    assert "words" not in hit.signals
    assert hit.signals["nearby words"] > 0


def test_neighbours_follow_forgetting_and_later_turns(mem):
    chat = mem.bind(session="s")
    _, aside = chat.record([Turn("Ana", "Which ferry do you take?"), Turn("Ben", "Hang on.")])
    mem.bind(session="other").record([Turn("Ben", "Unrelated.")])
    assert set(found(mem, "ferry")) == {"Which ferry do you take?", "Hang on."}
    mem.forget(aside.id)
    chat.record([Turn("Ben", "The early one.")])
    assert set(found(mem, "ferry")) == {"Which ferry do you take?", "The early one."}


@pytest.mark.parametrize(
    ("query", "day"),
    [
        ("What did we discuss on Tuesday?", "2026-06-09"),
        ("yesterday", "2026-06-11"),
        ("what did we talk about two weeks ago", "2026-05-29"),
        ("What happened last March?", "2026-03-10"),
        ("notes from 3 January 2026", "2026-01-03"),
    ],
)
@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_a_date_is_enough(fresh, query, day, mode):
    days = ["2026-01-03", "2026-03-10", "2026-05-29", "2026-06-08", "2026-06-09", "2026-06-11"]
    for each, subject in zip(
        days, ["kites", "taxes", "paint", "discussing yesterday", "ferries", "soup"], strict=True
    ):
        fresh.bind(session=each).record([Turn("user", f"Something about {subject}.", at=f"{each}T10:00")])
    assert fresh.search(query, now=NOW, mode=mode)[0].memory.session == day


def test_a_date_alone_is_relevant_only_if_something_happened_then(fresh):
    fresh.remember("Planted the beans", at="2026-06-09T10:00")
    assert "beans" in fresh.context("What did we discuss on Tuesday?", now=NOW)
    assert fresh.context("What did we discuss on Thursday?", now=NOW) == ""


def test_what_was_discussed_on_a_day_is_not_the_next_days_news(mem):
    mem.bind(session="a").record([Turn("Ana", text, at="2026-06-09T10:00") for text in ("hi", "soup", "bye")])
    mem.bind(session="b").record([Turn("Ana", "I met Ben yesterday", at="2026-06-10T10:00")])
    assert set(found(mem, "What did we discuss on Tuesday?")) == {"hi", "soup", "bye"}
    assert "I met Ben yesterday" in found(mem, "What happened on Tuesday?")


def test_days_are_the_users(path):
    with memlode.open(path, embedder=None, timezone="Pacific/Auckland") as mem:
        mem.remember("Thursday morning there", at="2026-06-10T20:00Z")
        mem.remember("Friday morning there", at="2026-06-11T20:00Z")
        assert found(mem, "yesterday", now="2026-06-12T05:00Z")[0] == "Thursday morning there"


def test_a_date_can_be_what_a_memory_says(fresh):
    fresh.remember_many(["The review is on Monday", "The review is on Tuesday", "The review is on Thursday"])
    assert found(fresh, "the review on Tuesday", now=None)[0] == "The review is on Tuesday"


@pytest.mark.parametrize(
    ("older", "newer", "query"),
    [
        ("I live in Porto", "I moved to Oslo", "where do I live"),
        ("I live in Oslo", "I live in Porto", "where do I live"),
        ("My favourite colour is blue", "My favourite colour is green", "what is my favourite colour?"),
        ("Standup is at 9:30", "Standup moved to 10", "when is standup"),
        ("I work at Acme", "I started a new job at Globex", "where do I work"),
    ],
)
@pytest.mark.parametrize("gap", [timedelta(seconds=1), timedelta(days=400)])
def test_the_newer_of_two_rivals_leads(fresh, older, newer, query, gap):
    fresh.remember(newer, at=NOW)
    fresh.remember(older, at=NOW - gap)
    fresh.remember_many(["I switched to decaf", "I moved the meeting to Friday"], at=NOW + gap)
    hits = fresh.search(query, now=NOW + gap)
    assert [hit.content for hit in hits[:2]] == [newer, older]
    assert hits[0].score >= hits[1].score
    assert found(fresh, query, limit=1) == [newer]


def test_the_older_leads_when_the_query_asks_for_it(fresh):
    fresh.remember("I live in Porto", at="2024-01-01")
    fresh.remember("I live in Oslo", at="2026-01-01")
    assert found(fresh, "where did I live before?")[0] == "I live in Porto"
    assert found(fresh, "where did I live in 2024?")[0] == "I live in Porto"


@pytest.mark.parametrize(
    ("query", "older", "newer"),
    [
        ("what is used to deploy", "Argo is used to deploy", "Flux is used to deploy"),
        ("what is the initial delay", "The initial delay is 5 seconds", "The initial delay is 9 seconds"),
    ],
)
def test_words_that_only_look_like_the_past(fresh, query, older, newer):
    fresh.remember(older, at="2024-01-01")
    fresh.remember(newer, at="2025-01-01")
    assert found(fresh, query)[0] == newer


def test_another_persons_change_replaces_nothing(fresh):
    fresh.remember("I live in Porto", at="2024-01-01")
    fresh.remember_many(["My brother moved to Lisbon", "Ben moved to Lisbon"], at="2026-01-01")
    assert found(fresh, "where do I live")[0] == "I live in Porto"


def test_a_newer_memory_about_something_else_does_not_lead(fresh):
    fresh.remember("The staging database is on port 5433", at="2024-01-01")
    fresh.remember("The production database changed to port 5432", at="2026-06-01")
    assert "staging" in found(fresh, "staging database port")[0]


@pytest.mark.parametrize(
    ("boost", "lifted", "plain"),
    [
        ("importance", {"importance": 0.79}, {}),
        ("tier", {"tier": "hot"}, {}),
        ("freshness", {"at": NOW}, {"at": NOW - timedelta(days=300)}),
    ],
)
def test_each_boost_can_be_switched_off(mem, boost, lifted, plain):
    mem.remember("kettle alpha", **{"at": NOW} | lifted)
    mem.remember("kettle gamma", **{"at": NOW} | plain)
    on, off = (mem.search("kettle", now=NOW, boosts=boosts) for boosts in ([boost], []))
    assert on[0].content == "kettle alpha"
    assert sum(on[0].signals.values()) > sum(on[1].signals.values())
    assert off[0].signals == off[1].signals


def test_no_boost_lifts_an_irrelevant_memory(fresh):
    fresh.remember("I am allergic to peanuts", importance=0, tier="cold", at="2019-01-01")
    fresh.remember_many(["Lunch is at noon", "Avoid the lift on Mondays"], importance=1, at=NOW)
    assert found(fresh, "what food am I allergic to?")[0] == "I am allergic to peanuts"


def test_a_document_passage_beats_turns_when_it_is_the_answer(fresh):
    record_conversations(fresh)
    fresh.docs.write(
        "ops/runbook.md", "# Runbook\n\n## Certificates\n\nRenew TLS certificates with certbot.\n"
    )
    assert fresh.search("how do I renew the https certificate?")[0].path == "ops/runbook.md"


def test_scores_are_absolute_and_fall(filled):
    mem, questions = filled
    assert mem.search("I am allergic to peanuts")[0].score > 0.95
    assert mem.search("What is the boiling point of nitrogen?")[0].score < 0.5
    for question in questions:
        scores = [hit.score for hit in mem.search(question, limit=30)]
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1
    assert [hit.content for hit in mem.search("peanut allergy", min_score=0.6)] == [
        "I am allergic to peanuts."
    ]


def test_reranking_by_tokens_explains_itself(filled):
    mem, questions = filled
    assert share_within(mem, questions, 3, rerank=True) >= share_within(mem, questions, 3) - 0.07
    hits = mem.search("What cuisine does Tomas like to make?", rerank=True, limit=5)
    assert len(hits) == 5
    assert len({hit.signals["rerank"] for hit in hits}) > 1
    totals = [sum(hit.signals.values()) for hit in hits]
    assert totals == sorted(totals, reverse=True)


def test_reranking_by_a_function(mem):
    mem.remember_many([f"tea {'x' * length}" for length in range(1, 15)])
    hits = mem.search("tea", limit=2, rerank=lambda query, passages: [-len(each) for each in passages])
    assert [hit.content for hit in hits] == ["tea x", "tea xx"]
    with pytest.raises(memlode.InvalidInput, match="one finite number for each"):
        mem.search("tea", rerank=lambda query, passages: [1.0])
