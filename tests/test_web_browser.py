"""The main flows of `memlode ui` and of the team's page, in Chromium."""

import os
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import serving, until

import memlode
from memlode import Turn
from memlode.features import keys

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the browser tests need `chromium` on the PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET) as started,
    ):
        yield started


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """`memlode ui --browser`, with a browser that only writes down the link that it is given."""
    folder = tmp_path_factory.mktemp("ui")
    opened, store = folder / "opened.txt", folder / "store.db"
    (folder / "browser.py").write_text(
        f"import pathlib, sys; pathlib.Path({str(opened)!r}).write_text(sys.argv[1])"
    )
    env = {name: v for name, v in os.environ.items() if not name.startswith(("MEMLODE_", "XDG_"))}
    env |= {"HOME": str(folder), "BROWSER": f"{sys.executable} {folder / 'browser.py'} %s"}
    options = ["--browser", "--db", store, "--workspace", "shop", "--embedder", "none"]
    command = [sys.executable, "-m", "memlode", "ui", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            link = process.stdout.readline().strip()
            yield SimpleNamespace(link=link, base=link.partition("/enter")[0], store=store, opened=opened)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def mem(ui):
    with memlode.open(ui.store, workspace="shop", embedder=None) as opened:
        yield opened
        opened.resume()
        opened.forget_all(scope="workspace")


@pytest.fixture
def tab(browser):
    """It fails the test on a script's error, or on anything that the policy had to block."""
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda said: "status of 4" in said.text or problems.append(said.text))
        yield page
    assert problems == []


@pytest.fixture
def page(tab, ui, mem):
    tab.goto(ui.link)
    return tab


def click(page, name):
    """A button or a link, and wait for where it leads."""
    found = page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    )
    with page.expect_navigation():
        found.first.click()


def test_only_the_link_opens_the_page(ui, page):
    assert ui.link.startswith("http://127.0.0.1:")
    assert page.url == f"{ui.base}/"  # with the token gone from the address
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    [cookie] = page.context.cookies()
    assert len(cookie["path"]) > len("/ui") + 10
    until(lambda: ui.opened.exists() and ui.opened.read_text())
    with httpx2.Client(trust_env=False, timeout=60) as stranger:
        assert cookie["path"] not in stranger.get(httpx2.URL(ui.link).join("/"), follow_redirects=True).text
        for address in (f"{ui.base}/", f"{ui.base}/enter", f"{ui.link}x"):
            assert stranger.get(address).status_code == 401
        assert stranger.get(ui.link, headers={"Host": "elsewhere.example"}).status_code == 421
        assert [stranger.get(ui.opened.read_text()).status_code for _ in range(2)] == [303, 401]


def test_search_as_you_type_by_keyboard(page, mem):
    mem.remember("Deploys go through Argo", tags=["ops"])
    mem.docs.write("release.md", "Tag it, and it is deployed.")
    mem.bind(session="s1").record([Turn("user", "Can we deploy today?"), Turn("assistant", "After lunch.")])
    with page.expect_navigation():
        page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("deploying")
    expect(page.locator("a.text mark")).to_have_count(3)
    expect(page.locator(".hits li", has=page.locator("a.text", has_text="today"))).to_contain_text(
        "After lunch."
    )
    page.get_by_label("Tag").fill("ops")
    expect(page.locator(".hits li")).to_have_count(1)
    page.reload()
    page.locator(".why summary").click()
    expect(page.get_by_role("rowheader", name="Has your words")).to_be_visible()
    for key in ("/", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".lead")).to_have_text("Deploys go through Argo")


def test_add_edit_restore_promote_and_forget(page, mem):
    click(page, "Add a memory")
    page.get_by_label("What to remember").fill("Ship on\nMonday")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    [note] = mem.list()
    assert (note.content, note.workspace) == ("Ship on\nMonday", "shop")
    click(page, "Edit")
    page.get_by_label("What to remember").fill("Ship on\nFriday")
    click(page, "Save")
    expect(page.locator("del, ins")).to_have_text(["Monday", "Friday"])
    click(page, "Restore version 1")
    assert mem.get(note.id).content == note.content

    mem.record([Turn("user", "one"), Turn("user", "two")])
    click(page, "Memories")
    expect(page.get_by_role("button", name="Forget…")).to_be_disabled()
    page.get_by_label("Select: two").check()
    click(page, "Promote…")
    click(page, "Promote")
    page.get_by_label("Kind").select_option("note")
    page.get_by_label("Select all 2").check()
    click(page, "Forget…")
    assert len(mem.list()) == 3
    click(page, "Forget for good")
    expect(page.get_by_text("No memory fits these filters")).to_be_visible()
    assert [each.content for each in mem.list()] == ["one"]


def test_the_editor_notices_a_change_made_elsewhere(page, mem):
    mem.docs.write("notes/plan.md", "\n# Plan\n\nSee [the rest](../more.md).\n")
    mem.docs.write("more.md", "The **rest**.")
    for name in ("Documents", "plan.md", "Edit"):
        click(page, name)
    editor = page.get_by_label("Text, in markdown")
    editor.fill(editor.input_value().replace("Plan", "Our plan"))
    mem.docs.append("notes/plan.md", "Added by the agent.\n")
    expect(page.get_by_text("has just been changed elsewhere")).to_be_visible()
    click(page, "Save")
    expect(page.get_by_text("The editor has both changes")).to_be_visible()
    assert mem.docs.read("notes/plan.md").version == 2
    click(page, "Save")
    assert (
        mem.docs.read("notes/plan.md").content
        == "\n# Our plan\n\nSee [the rest](../more.md).\nAdded by the agent.\n"
    )
    click(page, "the rest")
    expect(page.locator(".prose strong")).to_have_text("rest")


def test_preview_and_pause(page, mem):
    mem.remember("Deploys go through Argo")
    click(page, "Preview")
    page.get_by_label("Prompt").fill("how do deploys go?")
    expect(page.get_by_role("heading", name="With this prompt")).to_be_visible()
    assert page.locator("#block").text_content() == mem.context("how do deploys go?")
    click(page, "Overview")
    click(page, "Pause saving")
    assert mem.status().paused
    click(page, "Resume saving")
    assert not mem.status().paused


def test_stored_text_stays_text_and_fits_a_phone(page, mem, ui):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        remote = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/x"
        tag = f"\"'></textarea><img id=planted src={remote} onerror=alert(1)>"
        text = f"bait {tag} <script>alert(1)</script>\n\n![picture]({remote}) {'long' * 80}"
        mem.remember("earlier", key=tag)
        note = mem.remember(text, key=tag, tags=[tag], metadata={tag: tag})
        [turn, _] = mem.bind(session=tag).record([Turn(tag, text)] * 2)
        document = mem.docs.write(f"{tag}.md", text)
        page.set_viewport_size({"width": 340, "height": 700})
        for path in (
            *("/", "/search?q=bait", "/memories", "/documents", "/preview", f"/promote?id={note.id}"),
            *(f"/memories/{note.id}", f"/memories/{note.id}/edit", f"/memories/{turn.id}"),
            *(f"/documents/{document.id}{end}" for end in ("", "/edit", "/history")),
            f"/new-memory?in=workspace:{tag}",
        ):
            assert page.goto(ui.base + path).ok
            assert page.locator("#planted, main img, main script").count() == 0, path
            assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), path
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


def test_the_team_signs_in_with_a_key(tab, path):
    with serving(path) as server:
        key = server.key("ada")
        server.mem.bind(user="ada").remember("Deploys go through Argo")
        tab.goto(f"{server.url}/ui/search?q=deploys")
        tab.get_by_label("Your key").fill(key)
        click(tab, "Sign in")
        expect(tab.locator("mark")).to_have_text("Deploys")
        keys.revoke(server.mem.store, key)
        tab.get_by_role("searchbox").fill("argo")
        expect(tab.get_by_text("Your key has been revoked")).to_be_visible()
