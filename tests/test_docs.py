"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import memlode

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These pages' examples need a server, a framework or a model of the reader's. Their own tests run the like.
SKETCHES = {"embeddings.md", "frameworks.md", "memoryrelay.md", "server.md", "sync.md"}
EXAMPLES = {
    page.name: examples
    for page in PAGES
    if page.name not in SKETCHES
    and (examples := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("notes.jsonl").write_text('{"text": "one"}\n')
    with memlode.open("given.db", workspace="shop", embedder=None) as mem:
        for example in EXAMPLES[page]:
            exec(example, {"memlode": memlode, "mem": mem})
    if page == "README.md":
        hit, *block = capsys.readouterr().out.splitlines()
        assert "Norway" in hit
        assert any("Argo" in line for line in block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
