import pytest
from hypothesis import given
from hypothesis import strategies as st

from memlode.text.merge import merge, unified_diff


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"),
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"),
        ("a\n", "a\nx\n", "a\ny\n", "a\nx\ny\n"),
        ("a", "a\nx", "a\ny", "a\nx\ny"),
        ("", "# Day\nx\n", "# Day\ny\n", "# Day\nx\ny\n"),
        ("a\n", "a\nx\ny\n", "a\ny\n", "a\nx\ny\n"),
        ("a\nb\n", "a\nB\n", "a\nb\nc\n", "a\nB\nc\n"),
        ("a\nb\n", "x\na\nb\n", "A\nb\n", "x\nA\nb\n"),
        ("a\nb\nc\n", "a\nc\n", "a\nb\nc\nd\n", "a\nc\nd\n"),
        ("a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"),
        ("a\nb\n", "\ufeffa\r\nb\r\n", "a\nB\n", "\ufeffa\r\nB\r\n"),
        ("a\nb\n", "A\nb\n", "a\r\nb\r\n", "A\r\nb\r\n"),
        (None, "a\nb\n", "b\nc\n", "a\nb\nc\n"),
    ],
)
def test_edits_that_do_not_clash_are_all_taken(base, ours, theirs, merged):
    assert merge(base, ours, theirs) == (merged, 0)


@pytest.mark.parametrize("base", ["a\nb\nc\n", None])
def test_a_true_conflict_keeps_both_texts(base):
    merged = merge(base, "a\nx\nc\n", "a\ny\nc\n", labels=("here", "there"))
    assert merged == ("a\n<<<<<<< here\nx\n=======\ny\n>>>>>>> there\nc\n", 1)


def test_an_edit_survives_a_deletion():
    assert merge("a\nb\n", "a\n", "a\nB\n") == ("a\n<<<<<<< ours\n=======\nB\n>>>>>>> theirs\n", 1)


def test_long_texts_with_many_edits():
    def text(*changed):
        return "".join(f"line {n}{'!' * (n % 4 in changed)}\n" for n in range(20_000))

    assert merge(text(), text(0), text(2)) == (text(0, 2), 0)


EDITS = st.lists(st.sampled_from(["keep", "keep", "drop", "change", "add"]), min_size=8, max_size=8)


@given(EDITS, EDITS)
def test_no_new_line_is_lost_or_doubled_and_none_that_both_kept(one, other):
    def edited(edits, side):
        forms = {"keep": "{n}\n", "drop": "", "change": "{side}{n}\n", "add": "{n}\n{side}{n}\n"}
        return "".join(forms[edit].format(n=n, side=side) for n, edit in enumerate(edits))

    base, ours, theirs = edited(["keep"] * 8, ""), edited(one, "x"), edited(other, "y")
    merged = merge(base, ours, theirs).text.split("\n")
    old, sides = set(base.split()), (set(ours.split()), set(theirs.split()))
    assert all(merged.count(line) == 1 for line in (sides[0] | sides[1]) - old)
    assert sides[0] & sides[1] <= set(merged)
    assert not (old - sides[0] - sides[1]) & set(merged)


def test_a_diff_says_when_a_last_line_has_no_ending():
    assert unified_diff("a\n", "b", "1", "2").endswith("-a\n+b\n\\ No newline at end of file\n")
