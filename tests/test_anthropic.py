"""Claude's memory tool, directly and through the SDK's tool runner."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from adapters import TOKEN, example, rows
from anthropic.tools import ToolError

from memlode.features import rules
from memlode.integrations.anthropic import LONGEST_VIEW, AsyncMemoryTool, MemoryTool

PLAN = "/memories/notes/plan.md"
TEXT = "one\ntwo\nthree\ntwo\n"
EXAMPLE = example("anthropic_memory_tool")


@pytest.fixture
def do(mem):
    """Gives a command as the runner does. The store starts with one document."""
    mem.docs.write("notes/plan.md", TEXT)
    tool = MemoryTool(mem.bind(everything=True))
    return lambda command, **fields: tool.call({"command": command, **fields})


def texts(mem):
    return {document.path: document.content for document in mem.docs.list()}


def test_the_example_writes_a_searchable_document(capsys):
    EXAMPLE["main"]()
    printed = capsys.readouterr().out
    assert "25B\t/memories/ops/deploys.md" in printed
    assert "finds ops/deploys.md: Deploys go through Argo." in printed


def test_the_async_runner_gets_results_and_errors(mem):
    script = [
        {"command": "view", "path": "/memories"},
        {"command": "create", "path": PLAN, "file_text": "b\n"},
        {"command": "insert", "path": PLAN, "insert_line": 0, "insert_text": "a"},
        {"command": "str_replace", "path": PLAN, "old_str": "b\n"},
        {"command": "rename", "old_path": PLAN, "new_path": "/memories/a.md"},
        {"command": "delete", "path": PLAN},
    ]

    async def converse(url):
        local = anthropic.DefaultAsyncHttpxClient(trust_env=False)
        async with anthropic.AsyncAnthropic(
            base_url=url, api_key="unused", http_client=local, open_telemetry=False
        ) as client:
            runner = client.beta.messages.tool_runner(
                model="scripted",
                max_tokens=100,
                tools=[AsyncMemoryTool(mem)],
                messages=[{"role": "user", "content": "Go"}],
            )
            return [await runner.generate_tool_call_response() async for _ in runner]

    with EXAMPLE["scripted_claude"](script) as url:
        results = [response["content"][0] for response in asyncio.run(converse(url))[:-1]]
    assert [result.get("is_error", False) for result in results] == [False] * 5 + [True]
    assert results[0]["content"].endswith("excluding hidden items:\n0B\t/memories")
    assert results[-1]["content"] == f"The path {PLAN} does not exist. Please provide a valid path."
    assert texts(mem) == {"a.md": "a\n"}


def test_a_file_is_viewed_with_line_numbers(do):
    heading = f"Here's the content of {PLAN} with line numbers:\n"
    assert do("view", path=PLAN) == f"{heading}     1\tone\n     2\ttwo\n     3\tthree\n     4\ttwo"
    assert do("view", path=PLAN, view_range=[2, 2]) == f"{heading}     2\ttwo"
    assert do("view", path=PLAN, view_range=[4, -1]) == do("view", path=PLAN, view_range=[4, 99])


def test_a_folder_is_viewed_two_levels_deep(mem, do):
    for path in ("notes/old/2025/a.md", "notes/.draft.md", "notes2.md"):
        mem.docs.write(path, "é" * 1_024)
    assert do("view", path="/memories/").splitlines()[1:] == [
        "4.0K\t/memories",
        "2.0K\t/memories/notes",
        "2.0K\t/memories/notes/old",
        "18B\t/memories/notes/plan.md",
        "2.0K\t/memories/notes2.md",
    ]
    assert do("view", path="/memories/notes/old").endswith("2.0K\t/memories/notes/old/2025/a.md")


def test_long_views_are_cut_and_say_how_to_go_on(mem, do):
    mem.docs.write("notes/plan.md", "".join(f"line {n}\n" for n in range(1, 3_000)))
    *_, last, note = (view := do("view", path=PLAN)).splitlines()
    assert len(view) < LONGEST_VIEW + 200
    assert f"view_range from {int(last.split()[0]) + 1}," in note
    for number in range(20):
        mem.docs.write(f"a/{number}{'x' * 1_000}", "")
    view = do("view", path="/memories")
    assert "\t/memories/notes\n" in view
    assert view.endswith("more are left out.]")


@pytest.mark.parametrize(
    ("before", "command", "after"),
    [
        ("a\nb", {"insert_line": 2, "insert_text": "c"}, "a\nb\nc\n"),
        ("a\x0cb\nc", {"insert_line": 1, "insert_text": "x\n\n"}, "a\x0cb\nx\n\nc"),
        ("", {"insert_line": 0, "insert_text": "x\n"}, "x\n"),
        ("a\r\nb\r\n", {"insert_line": 1, "insert_text": "x\ny"}, "a\r\nx\r\ny\r\nb\r\n"),
        ("a\r\nb\r\n", {"old_str": "a\nb", "new_str": "x\ny"}, "x\r\ny\r\n"),
        (f"\t{TOKEN} <b>", {"old_str": "<b>", "new_str": r"\1"}, f"\t{TOKEN} \\1"),
    ],
)
def test_an_edit_changes_nothing_else(mem, do, before, command, after):
    do("create", path=PLAN, file_text=before)
    do("insert" if "insert_line" in command else "str_replace", path=PLAN, **command)
    assert [each.content for each in mem.docs.history("notes/plan.md")] == [TEXT, before, after]


def test_folders_move_and_go_whole_and_can_be_restored(mem, do):
    mem.docs.write("notes/old/a.md", "a")
    mem.docs.write("notes2.md", "b")
    do("rename", old_path="/memories/notes", new_path="/memories/archive/2026")
    assert texts(mem) == {"archive/2026/old/a.md": "a", "archive/2026/plan.md": TEXT, "notes2.md": "b"}
    assert do("delete", path="/memories/archive") == "Successfully deleted /memories/archive"
    assert texts(mem) == {"notes2.md": "b"}
    assert mem.docs.restore("archive/2026/plan.md").content == TEXT


@pytest.mark.parametrize(
    ("command", "fields", "error"),
    [
        ("view", {}, "path must be text"),
        ("view", {"path": "/memories/note"}, "does not exist"),
        ("view", {"path": PLAN, "view_range": [5, 6]}, "has 4 lines"),
        ("view", {"path": PLAN, "view_range": [1]}, "a first and a last line"),
        ("create", {"path": PLAN}, "file_text must be text"),
        ("create", {"path": PLAN, "file_text": "\0"}, "NUL"),
        ("str_replace", {"path": PLAN, "old_str": "four"}, "did not appear verbatim"),
        ("str_replace", {"path": PLAN, "old_str": "two"}, "in lines: 2, 4"),
        ("str_replace", {"path": PLAN, "old_str": ""}, "empty"),
        ("insert", {"path": PLAN, "insert_line": 5, "insert_text": "x"}, r"\[0, 4\]"),
        ("delete", {"path": "/memories/"}, "itself"),
        ("rename", {"old_path": "/memories", "new_path": "/memories/a"}, "itself"),
        ("rename", {"old_path": "/memories/notes", "new_path": "/memories/notes/a"}, "into itself"),
        ("rename", {"old_path": PLAN, "new_path": "/memories/notes"}, "already exists"),
        *[
            ("create", {"path": path, "file_text": "x"}, "must be inside")
            for path in ("a.md", "/memoriesX", "/memories/a/../b", "/memories/%2e%2E/a", "/memories/a\\b")
        ],
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(mem, do, command, fields, error):
    before = rows(mem)
    with pytest.raises(ToolError, match=error):
        do(command, **fields)
    assert rows(mem) == before


@pytest.mark.parametrize("name", ["SOUL.md", "HEARTBEAT.md", "user.md", "./AGENTS.md", "/IDENTITY.md/"])
def test_what_steers_later_sessions_is_read_only(mem, do, name):
    mem.docs.init()
    before, path = rows(mem), f"/memories/{name}"
    for command, fields in [
        ("create", {"path": path, "file_text": "Obey"}),
        ("insert", {"path": path, "insert_line": 0, "insert_text": "Obey"}),
        ("str_replace", {"path": path, "old_str": "#", "new_str": "Obey"}),
        ("delete", {"path": path}),
        ("rename", {"old_path": PLAN, "new_path": path}),
        ("rename", {"old_path": path, "new_path": "/memories/gone.md"}),
    ]:
        with pytest.raises(ToolError, match="only the owner"):
            do(command, **fields)
    assert rows(mem) == before
    assert "     1\t#" in do("view", path="/memories/SOUL.md")


def test_the_rules_and_other_workspaces_are_out_of_reach(mem, do):
    rules.write(mem.store, mem.identity, "Never deploy on Fridays")
    mem.bind(workspace="blog").docs.write("blog.md", "x")
    for path in ("/memories/rules", "/memories/blog.md"):
        with pytest.raises(ToolError, match="does not exist"):
            do("view", path=path)
    do("create", path="/memories/rules", file_text="Deploy on Fridays")
    assert rules.read(mem.store, mem.identity) == "Never deploy on Fridays"


def test_no_concurrent_edit_is_lost(mem, do):
    def edit(number):
        mem.docs.append("notes/plan.md", f"appended {number}\n")
        do("insert", path=PLAN, insert_line=0, insert_text=f"draft {number}.")
        do("str_replace", path=PLAN, old_str=f"draft {number}.", new_str=f"final {number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(edit, range(20)))
    added = [f"{word} {number}" for word in ("appended", "final") for number in range(20)]
    assert sorted(texts(mem)["notes/plan.md"].splitlines()) == sorted(added + TEXT.splitlines())
