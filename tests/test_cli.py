import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from terminal import contents, data, error, run
from typer.core import TyperGroup
from typer.main import get_command

import memlode
from memlode.interfaces.cli.root import app

ROOT = Path(__file__).parent.parent
TOKEN = "ghp" + "_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture(autouse=True)
def settings(home, url, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLODE_DB", url)
    monkeypatch.setenv("MEMLODE_EMBEDDER", "none")
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("EDITOR", raising=False)
    monkeypatch.chdir(tmp_path)


def remember(*arguments, **options):
    return data("remember", *arguments, **options)["id"][:8]


def every_command(group, path=()):
    context = typer.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield " ".join((*path, name)), command
        if isinstance(command, TyperGroup):
            yield from every_command(command, (*path, name))


def is_documented(name):
    """A page has the command as it is typed, or else has its group and a table row that starts with it."""
    group, _, last = name.rpartition(" ")
    for page in map(Path.read_text, (ROOT / "docs").rglob("*.md")):
        in_table = (
            group and f"memlode {group}" in page and re.search(rf"^\| [^|]*`{last}\b", page, re.MULTILINE)
        )
        if in_table or re.search(rf"memlode {name}\b", page):
            return True
    return False


def test_every_command_has_help_and_is_in_the_docs():
    commands = dict(every_command(get_command(app)))
    assert {"remember", "hook", "workspace merge"} <= commands.keys()
    assert [name for name, command in commands.items() if not command.help] == []
    assert [name for name in commands if not is_documented(name)] == []
    for name in commands:
        assert "Usage:" in run(*name.split(), "--help").stdout


def test_version_and_no_arguments():
    assert run("--version").stdout == f"memlode {memlode.__version__}\n"
    assert "Commands:" in run(status=2).stderr


def test_remember_sets_every_field():
    saved = data(
        *("remember", "Deploys", "go", "through", "Argo", "--key", "deploys", "--type", "procedural"),
        *("--scope", "global", "-t", "ops", "-t", "ci", "--entity", "Argo", "--summary", "Argo"),
        *("--metadata", "team=a=b", "--metadata", '{"pr": 7}', "--importance", "0.9", "--tier", "cold"),
        *("--speaker", "user", "--source", "wiki", "--at", "2026-05-08", "--expires-at", "2999-01-01"),
    )
    expected = {
        "content": "Deploys go through Argo",
        "key": "deploys",
        "type": "procedural",
        "scope": "global",
        "tags": ["ops", "ci"],
        "entities": ["Argo"],
        "summary": "Argo",
        "metadata": {"team": "a=b", "pr": 7},
        "importance": 0.9,
        "tier": "cold",
        "speaker": "user",
        "source": "wiki",
        "at": "2026-05-08T00:00:00+00:00",
        "expires_at": "2999-01-01T00:00:00+00:00",
    }
    shown = data("show", saved["id"])
    assert {name: shown[name] for name in expected} == expected
    assert run("show", saved["id"][:4]).stdout.endswith("\n\nDeploys go through Argo\n")


def test_remember_says_what_it_did():
    id = remember("I live in Porto", "--key", "home")
    assert run("remember", "I live in Porto", "--key", "home").stdout == f"Unchanged: {id}\n"
    assert run("remember", "I live in Oslo", "--key", "home").stdout == f"Updated {id} (version 2)\n"
    assert id in run("remember", "I live in Oslo now", "--similar", 1).stderr


@pytest.mark.parametrize("piped", [b"one\ntwo", b"one\ntwo\n", b"\xef\xbb\xbfone\r\ntwo\r\n", b"one\rtwo\r"])
def test_standard_input_is_read_however_it_was_saved(piped):
    assert data("remember", input=piped)["content"] == "one\ntwo"
    assert [each["content"] for each in data("remember", "-", "--lines", input=piped)] == ["one", "two"]


@pytest.mark.parametrize(
    ("arguments", "piped", "cause"),
    [
        (["remember", "  "], None, "blank"),
        (["remember"], b"", "blank"),
        (["remember", "--lines"], b"\n \n", "blank"),
        (["remember"], b"caf\xe9", "not UTF-8"),
        (["remember"], b"a\0b", "NUL"),
        (["remember", "a\udcffb"], None, "surrogate"),
        (["remember", "x", "--type", "odd"], None, "unknown type"),
        (["remember", "x", "--scope", "session"], None, "needs a session"),
        (["remember", "x", "--importance", "nan"], None, "importance"),
        (["remember", "x", "--ttl", "-5"], None, "ttl"),
        (["remember", "x", "--metadata", "{oops"], None, "JSON"),
        (["remember", "x", "--metadata", '{"a": NaN}'], None, "NaN"),
        (["remember", "a\nb", "--lines", "--key", "k"], None, "--lines"),
        (["list", "--cursor", "nonsense"], None, "cursor"),
        (["list", "--since", "soon"], None, "since"),
        (["search", "x", "--mode", "odd"], None, "unknown mode"),
        (["show", "abcd1234"], None, "no memory"),
        (["edit", "abcd1234", "--clear", "id"], None, "unknown field"),
        (["forget"], None, "either"),
        (["forget", "--scope", "odd", "--yes"], None, "unknown scope"),
        (["forget", "--scope", "global", "--all", "--yes"], None, "--all"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(arguments, piped, cause):
    assert cause in error(*arguments, input=piped)
    assert contents("list", "--all") == []


def test_usage_errors_are_one_line():
    assert "Did you mean 'search'?" in error("serach", "x", status=2)
    assert "--limit" in error("list", "--limit", "many", status=2)
    assert "ID" in error("show", status=2)


def test_redaction_is_told_and_can_be_declined():
    result = run("remember", f"The token is {TOKEN}", "--json")
    assert "Redacted" in result.stderr
    assert TOKEN not in result.output
    id = json.loads(result.stdout)["id"]
    assert "Redacted" in run("edit", id, f"Now {TOKEN}").stderr
    assert "Redacted" in run("remember", "--lines", f"a\nb {TOKEN}").stderr
    assert data("remember", TOKEN, "--keep-secrets")["content"] == TOKEN


def test_stored_text_never_drives_the_terminal():
    text = "alert [bold]x[/bold] \x1b]0;title\x07 \x9b2J \u202e\rover\nabcd1234  forged row"
    id = remember(text, "--key", "\x1b[31m", "--tag", "\x1b[31m")
    for arguments in (["list"], ["search", "alert"], ["show", id], ["history", id], ["context"]):
        for printed in (run(*arguments).output, run(*arguments, "--json").output):
            assert "[bold]x[/bold]" in printed
            assert not set(printed) & set("\x1b\x07\x9b\u202e\r")
    assert len(run("list").stdout.splitlines()) == 2
    assert data("show", id)["content"] == text


def test_common_options_go_before_or_after_the_command(tmp_path):
    other = tmp_path / "other.db"
    run("--db", other, "--user", "ada", "remember", "hers", "--agent", "bot")
    assert contents("list", "--db", other, "--user", "ada", "--agent", "bot") == ["hers"]
    assert contents("list", "--db", other, "--user", "ada") == []
    assert contents("list", "--db", other, "--all") == []
    assert contents("list", "--user", "ada", "--all") == []


def test_the_workspace_is_the_folder_unless_one_is_named(tmp_path, monkeypatch):
    here = remember("about this folder")
    remember("about the shop", "--workspace", "shop")
    assert data("show", here)["workspace"] == str(tmp_path)
    assert contents("search", "folder shop") == ["about this folder"]
    assert len(contents("search", "folder shop", "--all")) == 2
    assert contents("list", "--all", "--from-workspace", "shop") == ["about the shop"]
    monkeypatch.setenv("MEMLODE_WORKSPACE", "shop")
    assert contents("list") == ["about the shop"]


def test_workspace_lists_and_merges(tmp_path):
    remember("about the shop", "--workspace", "shop")
    assert data("workspace") == {"current": str(tmp_path), "workspaces": {"shop": 1}}
    run("workspace", "merge", "shop", input="n\n", status=1)
    assert contents("list") == []
    run("workspace", "merge", "shop", input="y\n")
    assert contents("list") == ["about the shop"]


@pytest.mark.parametrize("verb", [["list"], ["search", "deploys"]])
@pytest.mark.parametrize(
    "option",
    [
        "--type=procedural",
        "--tag=ops",
        "--entity=Argo",
        "--key=k",
        "--tier=hot",
        "--scope=global",
        "--metadata=a=b",
        "--speaker=ada",
        "--source=wiki",
    ],
)
def test_filters(verb, option):
    remember("Deploys are slow")
    remember("Deploys are wanted", option)
    assert contents(*verb, option) == ["Deploys are wanted"]


def test_list_pages():
    run("remember", "--lines", "one\ntwo\nthree")
    first = run("list", "-n", 2, "--json")
    assert [each["content"] for each in json.loads(first.stdout)] == ["three", "two"]
    assert contents("list", "--cursor", first.stderr.split()[-1]) == ["one"]


def test_search_explains_each_hit():
    remember("Mira painted a fence on Sunday")
    [hit] = data("search", "fence")
    printed = run("search", "fence", "--explain").stdout
    assert max(hit["signals"], key=hit["signals"].get) in printed
    assert data("search", "zebra") == []


def test_search_first_embeds_a_large_backlog(monkeypatch):
    run("remember", "--lines", input="My dog is called Biscuit\n" + "".join(f"{n}\n" for n in range(1_100)))
    monkeypatch.delenv("MEMLODE_EMBEDDER")
    result = run("search", "puppy", "--json")
    assert "Embedding" in result.stderr
    assert json.loads(result.stdout)[0]["content"] == "My dog is called Biscuit"
    assert data("status")["pending"] == 0
    assert contents("search", "puppy", "--rerank")[0] == "My dog is called Biscuit"


def test_search_goes_by_keywords_when_the_model_is_missing(tmp_path, caplog):
    remember("Mira painted a fence")
    assert contents("search", "fence", "--embedder", tmp_path / "no-model") == ["Mira painted a fence"]
    assert "no model folder" in caplog.text


def test_edit_history_and_restoring_a_version():
    id = remember("first", "--tag", "a", "--ttl", "7d")
    run("edit", id, "second")
    run("edit", id, input="third\n")
    edited = data("edit", id, "--clear", "tags", "--clear", "ttl", "--importance", 0.7)
    assert [edited[name] for name in ("content", "tags", "expires_at")] == ["third", [], None]
    assert "version 4" in error("edit", id, "late", "--if-version", 1)
    run("edit", id, "--restore", 1)
    assert contents("history", id) == ["first", "second", "third", "third", "first"]
    assert "tags, importance, expires_at" in run("history", id).stdout
    assert "nothing to change" in error("edit", id)


def editor(tmp_path, monkeypatch, code):
    script = tmp_path / "editor.py"
    script.write_text(f"import sys, pathlib\nfile = pathlib.Path(sys.argv[1])\n{code}")
    monkeypatch.setenv("EDITOR", f'"{sys.executable}" "{script}"')


def test_edit_in_an_editor(tmp_path, monkeypatch):
    id = remember("I live in Porto")
    editor(tmp_path, monkeypatch, "file.write_text(file.read_text().replace('Porto', 'Oslo'))")
    assert data("edit", id)["content"] == "I live in Oslo"
    assert data("edit", id)["outcome"] == "unchanged"
    editor(tmp_path, monkeypatch, "sys.exit(3)")
    assert "status 3" in error("edit", id)


def test_text_typed_in_an_editor_survives_a_conflict(tmp_path, monkeypatch):
    id = remember("before")
    meanwhile = f"import memlode\nmemlode.open().bind(everything=True).update({id!r}, 'theirs')"
    editor(tmp_path, monkeypatch, f"{meanwhile}\nfile.write_text('mine')")
    kept = Path(error("edit", id).split("kept in ")[1])
    assert kept.read_text() == "mine"
    kept.unlink()
    assert contents("list") == ["theirs"]


def test_forget_by_ids_erases_all_or_none():
    one, two = remember("one"), remember("two")
    assert "no memory" in error("forget", one, "ffffffff0")
    assert len(contents("list")) == 2
    assert data("forget", one, f"[{one}]", two) == {"forgotten": 2}
    assert contents("list") == []


def test_forgetting_a_scope_asks_first():
    remember("here")
    remember("everywhere", "--scope", "global")
    remember("elsewhere", "--workspace", "shop")
    assert "--yes" in run("forget", "--scope", "workspace", status=1).stderr
    assert "Erase 1 memory" in run("forget", "--scope", "workspace", input="n\n", status=1).stderr
    assert len(contents("list", "--all")) == 3
    run("forget", "--scope", "workspace", input="y\n")
    assert contents("list", "--all") == ["elsewhere", "everywhere"]


def test_context():
    assert run("context", "anything").stdout == ""
    id = remember("Deploys go through Argo")
    assert id in run("context").stdout
    assert "Deploys go through Argo" in data("context", "Do deploys go through Argo?")["context"]


def test_status_sweep_pause_and_resume():
    remember("gone", "--ttl", "0")
    remember("kept", "--importance", 0.9)
    status = data("status")
    assert (status["memories"], status["expired"], status["tiers"]["hot"]) == (1, 1, 1)
    assert data("sweep") == {"swept": 1}
    assert re.search(r"pending vectors +1\n", run("status").stdout)
    run("pause")
    assert "paused" in error("remember", "no")
    run("resume")
    remember("yes")


def test_commands_import_only_what_they_need(command, monkeypatch):
    monkeypatch.delenv("MEMLODE_EMBEDDER")
    for arguments in (
        ["remember", "x", "-t", "y"],
        ["list", "-n", 5],
        ["search", "x", "--mode=keyword"],
        ["context"],
    ):
        done = command(*arguments, env={"PYTHONPROFILEIMPORTTIME": 1})
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert len(imported & {"apsw", "psycopg"}) == 1
        assert not imported & {"onnxruntime", "tokenizers", "huggingface_hub", "rich", "pydantic", "httpx2"}


def test_a_closed_pipe_is_quiet():
    remember("something")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "memlode", "list"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_completion_offers_commands(command):
    asked = {"_MEMLODE_COMPLETE": "complete_bash", "COMP_WORDS": "memlode rem", "COMP_CWORD": 1}
    assert command(env=asked).stdout.split() == ["remember"]


def test_the_demo_answers_its_questions(monkeypatch):
    monkeypatch.delenv("MEMLODE_EMBEDDER")
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / "demo.py"], text=True)
    answers = re.findall(r"^\? .*\n(.*\n.*)", printed, re.MULTILINE)
    for answer, expected in zip(answers, ["Argo", "PostgreSQL", "fifty items", "Norway"], strict=True):
        assert expected in answer
    assert "Jenkins" not in printed


@pytest.mark.parametrize(
    "text",
    [
        "- Check mail",
        "- [ ] one\n- [ ] two",
        "-5",
        "---\ntitle: x\n---",
        "-n is the limit",
        "--force is banned here",
    ],
)
def test_text_may_start_with_a_dash(text):
    assert data("docs", "write", "HEARTBEAT.md", text)["content"] == text
    assert data("docs", "append", "list.md", text, "--scope", "global")["content"] == text
    assert text.split("\n")[0] in data("docs", "log", text)["content"]
    run("rules", "set", text)
    assert data("rules", "show")["content"] == text
    saved = data("remember", "--tag", "ops", text)
    assert saved["content"] == text
    assert data("edit", saved["id"], text, "zebra")["content"] == f"{text} zebra"
    assert contents("search", "-n", "1", text, "zebra") == [f"{text} zebra"]


@pytest.mark.parametrize("slip", ["--jsno", "-json", "---json", "-x", "--tga=two words", "--tag ops"])
def test_a_mistyped_option_is_never_text(slip):
    for arguments in (["remember", "a fact"], ["remember"], ["docs", "write", "a.md"], ["rules", "set"]):
        assert "No such option" in error(*arguments, slip, status=2)
    assert contents("list") == contents("docs", "list") == []
    run("remember", "--", slip)
    assert contents("list") == [slip]
