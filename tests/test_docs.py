"""The manual's examples run, and its links lead somewhere."""

import ast
import asyncio
import re
import shlex
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import agents
import anthropic
import pytest
from adapters import example
from agents.testing import ScriptedModel, assistant_message
from embedding_server import EmbeddingServer, word_vector
from langgraph.graph import StateGraph
from servers import serving

import memlode

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.name: examples
    for page in PAGES
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


def on_a_server(stack):
    server = stack.enter_context(serving("server.db"))
    addresses = dict.fromkeys(("https://memory.example.com", "http://127.0.0.1:8765"), server.url)
    return {"KEY": server.key()}, addresses


def with_models(stack):
    model = SimpleNamespace(encode=lambda texts: list(map(word_vector, texts)))
    return {"model": model}, {"http://localhost:11434/v1": stack.enter_context(EmbeddingServer()).url}


def in_frameworks(stack):
    claude = stack.enter_context(example("anthropic_memory_tool")["scripted_claude"]([]))
    local = anthropic.DefaultHttpxClient(trust_env=False)
    client = anthropic.Anthropic(base_url=claude, api_key="unused", http_client=local, open_telemetry=False)
    agents.set_tracing_disabled(True)
    names = {
        "builder": StateGraph(dict).add_node("rest", lambda state: state).set_entry_point("rest"),
        "Agent": partial(agents.Agent, model=ScriptedModel([[assistant_message("Noted.")]])),
        "Runner": agents.Runner,
        "client": stack.enter_context(client),
        "messages": [{"role": "user", "content": "Hello"}],
        "conversation": [],
        "model": lambda messages, schemas: {"tool": "search", "arguments": {"query": "deploys"}},
    }
    return names, {"model=model": 'model="scripted"'}


# What the reader brings to a page's examples: some names, and addresses to put for the page's.
BROUGHT = {
    "server.md": on_a_server,
    "memoryrelay.md": on_a_server,
    "embeddings.md": with_models,
    "frameworks.md": in_frameworks,
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    Path("notes.jsonl").write_text('{"text": "one"}\n')
    with memlode.open("given.db", workspace="shop", embedder=None) as mem, ExitStack() as stack:
        names, replaced = BROUGHT[page](stack) if page in BROUGHT else ({}, {})
        for source in EXAMPLES[page]:
            for old, new in replaced.items():
                source = source.replace(old, new)
            made = {"memlode": memlode, "mem": mem, **names}
            if waiting := eval(compile(source, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), made):
                asyncio.run(waiting)
            if page == "embeddings.md":
                with made["memory"] as memory:
                    memory.remember("tea")
                    assert memory.search("tea", mode="vector")
            if page == "memoryrelay.md":
                made["client"].close()
    if page == "README.md":
        hit, *block = capsys.readouterr().out.splitlines()
        assert "Norway" in hit
        assert any("Argo" in line for line in block)


def test_the_readmes_commands_run(command):
    lines = re.findall(r"^memlode ((?:remember|search) [^#\n]*)", PAGES[0].read_text("utf-8"), re.MULTILINE)
    *_, found = (command(*shlex.split(line)).stdout for line in lines)
    assert "Argo" in found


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
