"""The keyword index alone holds a passage's terms, and still gives them all up when it is erased."""

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from stores import on_disk

import memlode
from memlode.storage import terms
from memlode.text.terms import Terms, analyse


def faults(mem):
    return {finding.check for finding in mem.doctor() if finding.state == "fault"}


def stem_otherwise(patch):
    def backwards(text):
        strong, weak = analyse(text)
        return Terms([term[::-1] for term in strong], weak)

    patch.setattr(terms, "analyse", backwards)


@pytest.mark.parametrize("others", [1, 200], ids=["edited out", "rewritten"])
def test_terms_from_another_stemmer_are_erased(path, others):
    with memlode.open(path, embedder=None) as mem:
        with pytest.MonkeyPatch.context() as patch:
            stem_otherwise(patch)
            mem.bind(workspace="w").remember_many(["4815162342", *(f"filler {n}" for n in range(others))])
        mem.remember("This one stays")
        assert b"32615184" in on_disk(path)
        mem.bind(workspace="w").forget_all(scope="workspace")
        assert b"32615184" not in on_disk(path)
        assert faults(mem) == set()


def test_terms_from_another_stemmer_are_replaced_by_an_edit_or_a_repair(url):
    with memlode.open(url, embedder=None) as mem:
        with pytest.MonkeyPatch.context() as patch:
            stem_otherwise(patch)
            edited, _ = mem.remember_many(["walrus", "narwhal"])
        mem.update(edited.id, "penguin")
        assert faults(mem) == {"passages"}
        mem.doctor(repair=True)
        assert faults(mem) == set()
        found = {word: len(mem.search(word)) for word in ("surlaw", "lahwran", "penguin", "narwhal")}
        assert found == {"surlaw": 0, "lahwran": 0, "penguin": 1, "narwhal": 1}


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")).filter(str.strip), max_size=8))
@example(["İ ẞ ǅ Ａ \x7f\x01 it's a\\b C++ 'S", "明天ABC"])
def test_the_index_holds_any_term_as_it_was_given(mem, texts):
    mem.remember_many(f"note {text}" for text in texts)
    assert faults(mem) == set()
    mem.forget_all(scope="global")
    assert faults(mem) == set()


def test_ordinary_changes_never_read_the_whole_index(path, monkeypatch):
    monkeypatch.delattr("memlode.storage.sqlite_connection.SQLiteConnection.indexed_terms")
    page = "# Keys\n\ntoken: ghp_" + "a1B2" * 9 + "\n\n" + "A line about gardening.\n" * 200
    with memlode.open(path, embedder=None, workspace="shop") as mem:
        for text in ("Short", page):
            saved = mem.remember(text, key="k", tags=["one"], summary="brief")
            mem.update(saved.id, tags=["two"], entities=["Oslo"])
            mem.update(saved.id, text + " and more", summary=None)
            mem.forget(saved.id)
            mem.docs.write("a.md", text)
            mem.docs.append("a.md", "Another line")
            mem.docs.move("a.md", "b.md")
            mem.docs.delete("b.md")
            mem.docs.restore("b.md")
            mem.forget_all(scope="workspace")
        assert faults(mem) == set()
