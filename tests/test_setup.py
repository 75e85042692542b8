import asyncio
import json
import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters
from terminal import error, run

import memlode
from memlode.interfaces import setup
from memlode.interfaces.hooks import HOSTS
from memlode.interfaces.setup.jsonc import JsonText
from memlode.interfaces.setup.launch import is_hook_command

JSON = """\
// my settings
{
    "theme": "dark", // easy on the eyes
    "docs": "https://example.com/* é */",
    "version": 1,
    "mcpServers": {
        /* keep this one */
        "other": {"command": "other", "env": {"KEY": "not-for-the-screen"}} // mine
    },
    "hooks": {
        "SessionStart": [{"hooks": [{"type": "command", "command": "say hello"}]}],
        "sessionStart": [
            {"command": "memlode hook cursor && say hello"}
        ]
    }
}
"""
TOML = """\
# my settings
model = "o9"  # for now

[mcp_servers.other]
command = "other"
env = { KEY = "not-for-the-screen" }

# the terminal
[tui]
theme = "dark"
"""


@pytest.fixture(autouse=True)
def _hosts_are_at_home(monkeypatch):
    for name in ("CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MEMLODE_EMBEDDER", "none")


def files_of(host):
    target = setup.TARGETS[host]
    names = [target.servers_file, target.hooks.hooks_file if target.hooks else target.servers_file]
    return [target.locate(name) for name in names]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def settings_in(path):
    text = path.read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else JsonText(text).data


def server_of(host):
    return settings_in(files_of(host)[0])[setup.TARGETS[host].servers_key]["memlode"]


def handlers_of(host, event):
    entries = settings_in(files_of(host)[1])["hooks"][event]
    return entries if HOSTS[host].flat else [handler for group in entries for handler in group["hooks"]]


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["lf", "bom-crlf"]
)
@pytest.mark.parametrize("host", setup.TARGETS)
def test_setting_up_twice_and_removing_leaves_the_files_as_they_were(host, saved):
    def contents():
        return {path: path.read_bytes() for path in files_of(host)}

    for path in files_of(host):
        write(path, saved(TOML if path.suffix == ".toml" else JSON))
    before = contents()
    preview = run("setup", host, "--dry-run").stdout
    assert contents() == before
    assert all(str(path) in preview for path in before)
    assert "not-for-the-screen" not in preview

    run("setup", host)
    after = contents()
    assert server_of(host)["args"][-3:] == ["mcp", "--host", host]
    assert all(text.count(b"\r\n") in (0, text.count(b"\n")) for text in after.values())
    for name, event in HOSTS[host].events.items() if host in HOSTS else ():
        [ours] = [each for each in handlers_of(host, name) if is_hook_command(each["command"])]
        assert ours["timeout"] == event.timeout * (1_000 if host == "gemini" else 1)
    assert "already" in run("setup", host).stdout
    assert contents() == after

    run("setup", host, "--remove")
    assert contents() == before


@pytest.mark.parametrize("host", setup.TARGETS)
def test_a_new_home_gets_private_files_but_not_from_a_dry_run_or_a_removal(host, home):
    run("setup", host, "--dry-run")
    run("setup", host, "--remove")
    assert list(home.iterdir()) == []
    run("setup", host)
    assert {path.stat().st_mode & 0o777 for path in files_of(host)} == {0o600}
    run("setup", host, "--remove")
    assert not any("memlode" in path.read_text() for path in files_of(host))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ('{"a": 1,}', "not valid JSON"),
        ("{} /* open", "not valid JSON"),
        ("[]", "top level is not an object"),
        ("null", "top level is not an object"),
        ('{"hooks": []}', "hooks is not an object"),
        ('{"hooks": {"Stop": "x"}}', "hooks.Stop is not a list"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cant_be_understood_stops_every_change(home, text, cause):
    before = write(path := home / ".claude/settings.json", text).read_bytes()
    message = error("setup", "claude-code")
    assert cause in message
    assert str(path) in message
    assert path.read_bytes() == before
    assert not (home / ".claude.json").exists()


def test_other_refusals_change_nothing(home):
    assert "use one of: claude-code" in error("setup", "emacs")
    assert "password" in error(
        "setup", "gemini", "--db", "postgresql://ada:" + "s3cretPw9" + "@127.0.0.1:1/m"
    )
    run("setup", "gemini", "--db", write(home / "notes.txt", "not a store" * 99), status=1)
    assert not (home / ".gemini").exists()
    write(home / ".codex/config.toml", "model = ")
    assert "not valid TOML" in error("setup", "codex")
    write(home / ".codex/config.toml", '[mcp_servers.memlode]\nurl = "http://127.0.0.1:1/mcp"\n')
    assert "not a command" in error("setup", "codex")
    write(home / ".cursor/hooks.json", "{}").chmod(0o444)
    assert "read-only" in error("setup", "cursor")


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "o9"',
        'mcp_servers = { other = { command = "x" } }\n',
        'mcp_servers.other.command = "x"\nmodel = "o9"\n',
        '[mcp_servers]\nother = { command = "x" }\n',
        '[mcp_servers.a]\ncommand = "x"\n[tui]\nb = 1\n[mcp_servers.c]\ncommand = "y"\n',
    ],
)
def test_every_way_to_write_toml_keeps_its_meaning(home, text):
    path = write(home / ".codex/config.toml", text)
    run("setup", "codex")
    expected = tomllib.loads(text)
    expected.setdefault("mcp_servers", {})["memlode"] = server_of("codex")
    assert settings_in(path) == expected
    assert server_of("codex")["env"]["MEMLODE_EMBEDDER"] == "none"
    run("setup", "codex", "--remove")
    assert settings_in(path) == tomllib.loads(text)


def test_removing_a_toml_table_keeps_the_comments_on_the_next(home):
    text = '[mcp_servers.memlode]\ncommand = "memlode"\n\n# the terminal\n[tui]\ntheme = "dark"\n'
    path = write(home / ".codex/config.toml", text)
    run("setup", "codex")
    assert "# the terminal\n[tui]" in path.read_text()
    run("setup", "codex", "--remove")
    assert path.read_text().lstrip() == '# the terminal\n[tui]\ntheme = "dark"\n'


def test_links_and_permissions_stay(home):
    real = write(home / "dotfiles/gemini.json", "{}")
    real.chmod(0o664)
    (home / ".gemini").mkdir()
    (link := home / ".gemini/settings.json").symlink_to("../dotfiles/gemini.json")
    run("setup", "Gemini CLI")
    assert link.is_symlink()
    assert "memlode" in real.read_text()
    assert (real.stat().st_mode & 0o777, list(real.parent.iterdir())) == (0o664, [real])


def test_a_file_that_changed_since_it_was_read_is_not_overwritten(home):
    changes = setup.plan(setup.TARGETS["gemini"], {})
    path = write(home / ".gemini/settings.json", '{"new": 1}')
    with pytest.raises(memlode.Conflict):
        setup.apply(changes)
    assert (path.read_text(), list(path.parent.iterdir())) == ('{"new": 1}', [path])


@pytest.mark.parametrize(
    ("host", "variable", "files"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", {".claude.json", "settings.json"}),
        ("codex", "CODEX_HOME", {"config.toml", "hooks.json"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini"}),
    ],
)
def test_a_hosts_folder_can_be_moved(tmp_path, monkeypatch, host, variable, files):
    monkeypatch.setenv(variable, str(tmp_path))
    run("setup", host)
    assert {path.name for path in tmp_path.iterdir()} == files


def test_an_old_installation_is_replaced_and_the_users_additions_stay(home):
    old = {"type": "command", "command": "'/old place/memlode' hook claude", "timeout": 30}
    theirs = {"type": "command", "command": "/bin/not-memlode hook claude"}
    hooks = {"Stop": [{"hooks": [old, theirs]}, {"hooks": [old]}], "PreCompact": [{"hooks": [old]}]}
    path = write(home / ".claude/settings.json", json.dumps({"hooks": hooks}))
    entry = {"command": "memlode", "alwaysLoad": True, "env": {"MEMLODE_DB": "/old.db", "MINE": "1"}}
    write(home / ".claude.json", json.dumps({"mcpServers": {"memlode": entry}}))
    run("setup", "claude-code")
    server, (ours, other) = server_of("claude-code"), handlers_of("claude-code", "Stop")
    assert (server["command"], server["alwaysLoad"], server["env"]["MINE"]) == (sys.executable, True, "1")
    assert "MEMLODE_DB" not in server["env"]
    assert (sys.executable in ours["command"], ours["timeout"], other) == (True, 30, theirs)
    run("setup", "claude-code", "--remove")
    assert settings_in(path) == {"hooks": {"Stop": [{"hooks": [theirs]}]}}


def test_the_registered_commands_work_with_a_bare_path_and_awkward_folders(home, tmp_path, monkeypatch):
    monkeypatch.delenv("MEMLODE_EMBEDDER")
    venv.create(installed := tmp_path / "Ada's tools", symlinks=True)
    [packages] = installed.glob("lib/*/site-packages")
    write(packages / "shared.pth", f"{sysconfig.get_path('purelib')}\n{Path(memlode.__file__).parents[1]}\n")
    arguments = ["-m", "memlode", "setup", "claude-code", "--db", "my $tore.db"]
    done = subprocess.run(
        [installed / "bin/python", *arguments], cwd=tmp_path, input=b"", capture_output=True
    )
    assert b"is ready" in done.stdout, done.stderr

    project = write(tmp_path / "a project/memlode.py", "raise SystemExit(2)").parent
    bare = {"HOME": str(home), "PATH": os.devnull}
    server = server_of("claude-code")
    assert server["command"] == str(installed / "bin/python")

    async def remember():
        launched = {"command": server["command"], "args": server["args"], "env": bare | server["env"]}
        async with Client(StdioServerParameters(**launched, cwd=project)) as session:
            await session.call_tool("remember", {"content": "Deploys go through Argo"})

    asyncio.run(remember())
    [hook] = handlers_of("claude-code", "UserPromptSubmit")
    assert is_hook_command(hook["command"])
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project)}
    sent = json.dumps(event | {"prompt": "What do deploys go through?"}).encode()
    done = subprocess.run(hook["command"], shell=True, cwd=project, env=bare, input=sent, capture_output=True)
    assert (done.returncode, b"Argo" in done.stdout) == (0, True)
    assert (tmp_path / "my $tore.db").exists()
    assert list(home.rglob("*.db")) == []


def test_a_model_that_cant_be_fetched_is_reported_and_the_rest_is_done(tmp_path):
    assert "keywords" in run("setup", "cursor", "--embedder", tmp_path / "gone").stderr
    assert server_of("cursor")["env"]["CURSOR_PROJECT_DIR"] == "${workspaceFolder}"


GAPS = st.sampled_from(["", " ", "\n", "\n  ", ' // note, "}\n', "/* note ] */"])
PLAIN = st.sampled_from([1, None, "// x", '\\"/*', [], {"a": [1]}])


@given(st.dictionaries(st.sampled_from("abc"), PLAIN), st.sampled_from("abcd"), PLAIN, st.data())
def test_an_edit_to_json_changes_one_member_and_keeps_every_comment(members, name, value, data):
    def spaced(*tokens):
        return "".join(data.draw(GAPS) + token for token in tokens) + data.draw(GAPS)

    pairs = [spaced(f'"{key}": {json.dumps(each)}') for key, each in members.items()]
    text = spaced("{", ",".join(pairs), "}")
    edited, shortened = JsonText(text), JsonText(text)
    edited.put([name], value)
    shortened.remove([name])
    assert edited.data == members | {name: value}
    assert shortened.data == {key: each for key, each in members.items() if key != name}
    assert edited.text.count("note") == shortened.text.count("note") == text.count("note")


def test_mixed_line_endings_come_back_as_they_were(home):
    path = write(home / ".gemini/settings.json", text := b'{\n  "theme": "dark"\r\n}\n')
    run("setup", "gemini")
    run("setup", "gemini", "--remove")
    assert path.read_bytes() == text
