"""Bad input gets a one-line error that names the cause, and changes nothing."""

import math
import random

import numpy as np
import pytest

import memlode
from memlode import InvalidInput, Turn

LOOP = {}
LOOP["self"] = LOOP

FIELDS = [
    ({"content": ""}, "content is blank"),
    ({"content": " \n\u00a0"}, "content is blank"),
    ({"content": b"bytes"}, "content must be text"),
    ({"content": "a\0b"}, "NUL"),
    ({"content": "a\ud800"}, "surrogate"),
    ({"content": "a" * 10_000_001}, "limit is 10,000,000"),
    ({"summary": "a" * 2_001}, "limit is 2,000"),
    ({"type": "fact\n"}, "unknown type"),
    ({"scope": "team"}, "unknown scope"),
    ({"scope": "session"}, "needs a session"),
    ({"tier": "tepid"}, "unknown tier"),
    ({"colour": "red"}, "unknown field 'colour'"),
    *(({"importance": bad}, "from 0 to 1") for bad in (math.nan, 1.01, -1, True, "high", np.eye(2))),
    *(({"ttl": bad}, "ttl must be") for bad in (-1, math.nan, math.inf, "1h")),
    ({"ttl": 1, "expires_at": "2999-01-01"}, "not both"),
    *(({"at": bad}, "at must be a time") for bad in ("yesterday", 1_700_000_000, "0001-01-01")),
    ({"key": " "}, "key is blank"),
    ({"key": "k" * 1_025}, "limit is 1,024"),
    ({"tags": [1]}, "tags must be text"),
    ({"tags": ["\0"]}, "NUL"),
    ({"tags": [str(n) for n in range(257)]}, "limit is 256"),
    ({"metadata": [1]}, "must be a mapping"),
    ({"metadata": {1: 2}}, "key in metadata"),
    ({"metadata": {"a": [math.nan]}}, "NaN"),
    ({"metadata": {"a": {1}}}, "must be JSON"),
    ({"metadata": {"a": ["\0"]}}, "NUL"),
    ({"metadata": {"a": "\udc00"}}, "surrogate"),
    ({"metadata": {"a": ["x" * 100_000] * 3}}, "limit is 256,000"),
    ({"metadata": LOOP}, "nested"),
]
CALLS = [
    (lambda mem: mem.remember(None), "content is blank"),
    (lambda mem: mem.remember("text", similar=-1), "similar"),
    (lambda mem: mem.remember_many("one text"), "expected a list"),
    (lambda mem: mem.remember_many([{"text": "a"}]), "content is blank"),
    (lambda mem: mem.record(["hello"]), "expected a memlode.Turn"),
    (lambda mem: mem.record([Turn("user", "fine"), Turn("", "hi")]), "item 2: speaker is blank"),
    (lambda mem: mem.record([Turn("user", None)]), "needs a speaker and a text"),
    (lambda mem: mem.record([Turn("user", "hi")], key="k"), "no key"),
    (lambda mem: mem.forget_all(scope=None), "unknown scope"),
    (lambda mem: mem.forget_all(scope="session"), "needs a session"),
    (lambda mem: mem.list(type="fact"), "unknown type"),
    (lambda mem: mem.list(tags=["a"]), "unknown filter 'tags'"),
    (lambda mem: mem.list(limit=math.nan), "limit must be a whole number"),
    *((lambda mem, bad=bad: mem.list(cursor=bad), "bad cursor") for bad in ("", "é", 3, "A" * 27 + "B")),
    (lambda mem: mem.search(None), "query must be text"),
    (lambda mem: mem.search("a", since="soon"), "since must be a time"),
    (lambda mem: mem.bind(user=""), "user is blank"),
    (lambda mem: mem.bind(workspace="a\0"), "NUL"),
]


def assert_refused(mem, call, cause):
    before = mem.list(), mem.status()
    with pytest.raises(InvalidInput, match=cause) as caught:
        call(mem)
    assert len(str(caught.value).splitlines()) == 1
    assert len(str(caught.value)) < 300
    assert (mem.list(), mem.status()) == before


@pytest.mark.parametrize(("fields", "cause"), FIELDS, ids=[cause for _, cause in FIELDS])
def test_bad_fields(mem, fields, cause):
    only = mem.remember("The only memory")
    assert_refused(mem, lambda mem: mem.remember(**{"content": "text"} | fields), cause)
    assert_refused(mem, lambda mem: mem.update(only.id, **fields), cause)


@pytest.mark.parametrize(("call", "cause"), CALLS, ids=[cause for _, cause in CALLS])
def test_bad_calls(mem, call, cause):
    mem.remember("The only memory")
    assert_refused(mem, call, cause)


@pytest.mark.parametrize("location", ["", ":memory:", "mysql://ada:hunter2@db/x", "a\0"])
def test_a_location_that_is_no_store(location):
    with pytest.raises(InvalidInput, match="a store is the path of a file") as caught:
        memlode.open(location)
    assert "hunter2" not in str(caught.value)


def test_a_megabyte_is_stored_and_a_huge_query_answered(mem):
    text = "Some filler that goes on. " * 42_000 + "The needle is last."
    saved = mem.remember(text)
    assert mem.get(saved.id).content == text
    assert "needle" in mem.search("needle")[0].passage
    assert [hit.id for hit in mem.search(text)] == [saved.id]


@pytest.mark.parametrize("field", ["key", "speaker", "source", "origin", "user"])
def test_a_name_of_the_most_bytes_fits_every_database(mem, field):
    def remember(name):
        return mem.bind(user=name).remember("x") if field == "user" else mem.remember("x", **{field: name})

    longest = "".join(map(chr, random.Random(0).sample(range(0x20000, 0x2A000), 625)))  # it won't compress
    assert getattr(remember(longest), field) == longest
    with pytest.raises(memlode.InvalidInput, match="2,501 bytes"):
        remember(longest + "x")
