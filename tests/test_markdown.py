import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memlode.text.chunks import SIZE, chunks
from memlode.text.markdown import first_heading, markdown_chunks, rechunk

TOKEN = "ghp_" + "a1B2c3D4" * 4


def prose(sentences, between="\n", seed=0):
    draw = random.Random(seed)
    return between.join(
        " ".join(f"W{draw.randrange(10**6)}" for _ in range(draw.randrange(5, 15))) + "."
        for _ in range(sentences)
    )


def test_chunks_follow_sections_and_carry_their_headings():
    text = "# Shop\n## Deploys\n\nThrough Argo.\n```sh\n# a comment\n```\n## Empty\n## Money\nStripe.\n"
    assert markdown_chunks(text) == [
        ("# Shop\n## Deploys\nThrough Argo.\n```sh\n# a comment\n```", 4, 7),
        ("# Shop\n## Empty", 8, 8),
        ("# Shop\n## Money\nStripe.", 10, 10),
    ]
    assert markdown_chunks("\ufeff" + text.replace("\n", "\r\n")) == markdown_chunks(text)


@pytest.mark.parametrize("between", [" ", "\n", "\n\n"])
def test_chunks_fit_overlap_and_name_their_lines(between):
    text = prose(400, between)
    found, lines = markdown_chunks(text), text.split("\n")
    assert max(len(chunk.text) for chunk in found) <= SIZE
    assert {word for chunk in found for word in chunk.text.split()} == set(text.split())
    assert all(chunk.text in "\n".join(lines[chunk.first_line - 1 : chunk.last_line]) for chunk in found)
    shared = sum(len(set(a.text.split()) & set(b.text.split())) for a, b in pairwise(found))
    assert 0.12 < shared / sum(len(chunk.text.split()) for chunk in found) < 0.17


@pytest.mark.parametrize("between", [" ", "\n", "\n\n"])
def test_an_edit_at_the_top_leaves_later_chunks_alone(between):
    text = prose(2_000, between)
    before = {chunk.text for chunk in markdown_chunks(text)}
    after = {chunk.text for chunk in markdown_chunks(prose(4, seed=1) + "\n" + text)}
    assert len(after - before) <= 6 < len(before) / 20


def test_an_append_chunks_only_the_end():
    text = prose(2_000)
    again = rechunk(text, text + "\nOne more line.")
    assert again.from_line > 1_900
    assert len(again.chunks) < 12


PIECES = ["# A\n", "## B\n", "### C", "```\n", "\n", "\r\n", " ", "- item\n", "会议" * 500, f"key {TOKEN}\n"]
PARTS = st.lists(st.sampled_from([*PIECES, *(prose(20, seed=n) + "\n" for n in range(6))]), max_size=12)


@given(PARTS, PARTS, PARTS, PARTS)
def test_chunking_again_from_a_change_equals_chunking_it_all(start, old, new, end):
    before, after = "".join(start + old + end), "".join(start + new + end)
    again = rechunk(before, after)
    kept = [chunk for chunk in markdown_chunks(before) if chunk.last_line < again.from_line]
    assert kept + again.chunks == markdown_chunks(after)
    assert all(len(chunk.text) <= SIZE and TOKEN[-12:] not in chunk.text for chunk in again.chunks)
    indexed = "\n".join(chunk.text for chunk in kept + again.chunks)
    assert all(word in indexed for word in after.split()[::7] if word.startswith("W"))


@pytest.mark.parametrize("prefix", ["", "# "])
def test_no_part_of_a_long_key_is_in_any_chunk(prefix):
    body = [f"Zm9v{n:060}" for n in range(100)]
    key = ["-----BEGIN RSA " + "PRIVATE KEY-----", *body, "-----END RSA " + "PRIVATE KEY-----"]
    found = markdown_chunks("\n".join([prose(20), *(prefix + line for line in key), "The end."]))
    assert not any("Zm9v" in chunk.text for chunk in found)
    assert found[-1].last_line == 123


@pytest.mark.parametrize("split", [chunks, markdown_chunks])
def test_text_with_no_spaces_is_chunked_whole(split):
    text = "".join(f"{n:07}" for n in range(30_000))
    found = split(text)
    assert max(len(chunk.text) for chunk in found) <= SIZE
    reached = 0
    for chunk in found:
        start = text.index(chunk.text, max(0, reached - SIZE))
        assert start <= reached
        reached = start + len(chunk.text)
    assert reached == len(text)


def test_the_first_heading_is_not_in_front_matter_or_code():
    assert first_heading("---\n# comment\na: 1\n---\n```\n# code\n```\n## Plan\n") == "Plan"
    assert first_heading("#tag") == ""
