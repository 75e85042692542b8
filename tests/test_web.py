"""The web page, over HTTP. What needs a browser is in test_web_browser.py."""

import html
import re
import sys
from datetime import UTC, datetime, timedelta

import fleet
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from servers import serving
from stores import run

import memlode
from memlode import Turn
from memlode.features import keys, overview
from memlode.interfaces.web import differences, local, marking, markup, reasons, router
from memlode.search.ranking import BOOST_WEIGHTS, WEIGHTS


class Visitor:
    """Someone who has signed in, and sends forms as a browser does."""

    def __init__(self, server, user="ada", **limits):
        self.key = server.key(user, **limits)
        self.http = server.http(follow_redirects=True)
        overview = self.http.post("/ui/sign-in", data={"key": self.key})
        self.token = re.search(r'name="token" value="(\w+)"', overview.text)[1]

    def get(self, path, status=200, **parameters):
        return self._checked(self.http.get(f"/ui{path}", params=parameters or None), status)

    def post(self, address, status=200, **fields):
        return self._checked(self.http.post(f"/ui{address}", data={"token": self.token} | fields), status)

    def _checked(self, reply, status):
        assert reply.status_code == status, words(reply.text)
        return reply.text


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def routes(method, id):
    paths = [each.path for each in router.routes if method in each.methods]
    open_to_all = ("/", "/ui", "/ui/static/{name}", "/ui/sign-in")
    return [path.removeprefix("/ui").replace("{id}", id) for path in paths if path not in open_to_all]


def everything_in(mem):
    owner = mem.bind(everything=True)
    return [*owner.list(), *owner.list(kind="document"), owner.status().paused]


@pytest.fixture
def site(path):
    with serving(path) as started:
        yield started


@pytest.fixture
def site_on_each(url):
    with serving(url) as started:
        yield started


def ada(server, **identity):
    return server.mem.bind(**{"user": "ada", "workspace": "shop"} | identity)


def test_nothing_is_shown_or_changed_without_a_sign_in_and_our_own_form(site):
    mem, visitor, stranger = ada(site), Visitor(site), site.http()
    note, document = mem.remember("periwinkle"), mem.docs.write("plan.md", "periwinkle")
    before = everything_in(mem)
    for id in (note.id, document.id):
        form = {"id": id, "content": "new", "path": "new.md", "version": 1, "to": "hot", "state": "off"}
        for path in routes("GET", id):
            reply = stranger.get(f"/ui{path}", params={"id": id, "q": "periwinkles", "token": visitor.key})
            assert (reply.status_code, "periwinkle " in words(reply.text)) == (401, False), path
        for path in routes("POST", id):
            signed = form | {"token": visitor.token}
            assert stranger.post(f"/ui{path}", data=signed).status_code == 401
            assert visitor.http.post(f"/ui{path}", data=form).status_code == 403
            for headers in ({"Origin": "http://localhost:1"}, {"Sec-Fetch-Site": "same-site"}):
                assert visitor.http.post(f"/ui{path}", data=signed, headers=headers).status_code == 403
    assert everything_in(mem) == before
    assert visitor.http.get("/ui/", headers={"Host": "elsewhere.example"}).status_code == 421
    assert visitor.http.get("/api/key").status_code == 401  # the cookie opens only the page


def test_signing_in_and_out(site):
    browser, key = site.http(), site.key()
    assert browser.get("/", follow_redirects=True).url.path == "/ui/"
    assert "unknown" in browser.post("/ui/sign-in", data={"key": "wrong"}).text
    reply = browser.post("/ui/sign-in", data={"key": f" {key}\n", "back": "//elsewhere.example/ui/"})
    assert reply.headers["location"] == "/ui/"
    assert {"HttpOnly", "Path=/ui", "SameSite=lax"} <= set(reply.headers["set-cookie"].split("; "))
    behind_tls = {"Origin": site.url.replace("http:", "https:")}
    assert (
        "Secure"
        in site.http().post("/ui/sign-in", data={"key": key}, headers=behind_tls).headers["set-cookie"]
    )
    reply = browser.get("/ui/")
    assert (reply.status_code, reply.headers["cache-control"]) == (200, "no-store")
    assert reply.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert key not in reply.text
    assert str(site.mem.store.database.location) not in reply.text

    keys.revoke(site.mem.store, key)
    assert "revoked" in browser.get("/ui/").text
    visitor = Visitor(site)
    assert "Your key" in visitor.post("/sign-out", 401)


def test_a_key_limits_the_page(site):
    mem = ada(site)
    own = mem.bind(agent="iris").remember("iris's zebra")
    hidden = [
        mem.bind(agent="otto", workspace="hidden-a").remember("hidden zebra", tags=["hidden-tag"]),
        mem.bind(namespace="hidden-b", workspace="hidden-c").remember("hidden zebra"),
        mem.bind(user="bob", workspace="hidden-d").remember("hidden zebra"),
        mem.bind(agent="otto").docs.write("hidden.md", "hidden zebra"),
    ]
    before, tied = everything_in(mem), Visitor(site, agent="iris", namespace="default")
    for path in ("/", "/search", "/memories", "/documents", "/preview", "/conflicts", "/new-memory"):
        for area in ("", "workspace:shop"):
            assert not re.search(r"hidden[-. ][a-z]", words(tied.get(path, q="zebra", **{"in": area})))
        tied.get(path, 403, agent="otto")
    assert own.id in tied.get("/search", q="zebra", **{"in": "workspace:shop"})
    for each in hidden:
        place = {"in": f"workspace:{each.workspace}"}
        for path in (f"/memories/{each.id}", f"/documents/{each.id}", f"/documents/{each.id}/history"):
            tied.get(path, 404, **place)
        tied.post("/forget", 404, id=each.id, **place)
    tied.post("/saving", 403, state="off")
    Visitor(site).get(f"/memories/{hidden[2].id}", 404)

    reader = Visitor(site, read_only=True)
    assert "Forget" not in reader.get("/memories") + reader.get(f"/memories/{own.id}")
    for path in set(routes("POST", own.id)) - {"/preview", "/sign-out"}:
        assert "read-only" in reader.post(path, 403, id=own.id, content="new", state="off")
    reader.post("/preview", prompt="zebra")
    assert everything_in(mem) == before

    tied.post("/new-memory", content="from the page", home="workspace:shop")
    assert mem.bind(agent="iris").list().items[0].place == ("default", "iris", "workspace", "shop")


def test_a_write_lands_in_the_place_of_what_is_edited(site):
    places = [{}, {"workspace": "blog"}, {"workspace": None}, {"agent": "iris"}, {"namespace": "home"}]
    views = [ada(site, **place) for place in places] + [ada(site, session="s1")]
    scopes = ["workspace", "workspace", "global", "workspace", "workspace", "session"]
    documents = [
        view.docs.write("plan.md", "old", scope=scope) if not view.identity.agent else None
        for view, scope in zip(views, scopes, strict=True)
    ]
    views[0].docs.move("plan.md", "aside.md", scope="workspace")  # or the agent would write to this one
    documents[3] = views[3].docs.write("plan.md", "old", scope="workspace")
    views[0].docs.move("aside.md", "plan.md", scope="workspace")
    visitor, owner = Visitor(site), ada(site, everything=True)
    for count, (view, scope, document) in enumerate(zip(views, scopes, documents, strict=True)):
        note, before = view.remember("old", scope=scope), owner.get(document.id)
        visitor.post(f"/memories/{note.id}/edit", version=1, content="new", type="semantic", tier="warm")
        visitor.post(f"/documents/{document.id}/edit", version=before.version, content="new")
        visitor.post(f"/documents/{document.id}/delete", version=before.version + 1)
        visitor.post(f"/documents/{document.id}/restore")
        for old in (note, before):
            assert (owner.get(old.id).content, owner.get(old.id).place) == ("new", old.place)
        assert sorted(each.content for each in owner.docs.list()) == ["new"] * (count + 1) + ["old"] * (
            5 - count
        )
    visitor.post("/new-document", path="new.md", content="x", home="workspace:blog")
    assert views[1].docs.read("new.md").workspace == "blog"
    assert "already a document" in visitor.post("/new-document", 409, path="new.md", home="workspace:blog")


def test_an_edit_changes_only_what_was_edited_and_loses_nothing(site):
    mem, visitor = ada(site), Visitor(site)
    note = mem.remember("one\r\ntwo", summary="kept", tags=["a, b"], key="k")
    form = {"content": "one\r\ntwo", "tags": "a, b", "key": "k", "type": "semantic", "tier": "warm"}
    edit = f"/memories/{note.id}/edit"
    visitor.post(edit, version=1, **form | {"tier": "hot"})
    assert (
        mem.get(note.id).to_dict().items()
        >= {"content": note.content, "summary": "kept", "tags": ["a, b"], "tier": "hot"}.items()
    )

    stale = visitor.post(edit, 409, version=1, **form | {"content": "my words"})
    assert re.search(r'name="version" value="2".*my words</textarea>.*"hot" selected', stale, re.DOTALL)
    mem.pause()
    assert "my words</textarea>" in visitor.post(edit, 423, version=2, **form | {"content": "my words"})
    mem.resume()
    token = "ghp" + "_" + "a1B2" * 9
    assert "credential" in (page := visitor.post(edit, version=2, **form | {"content": f"use {token}"}))
    assert token not in page
    mem.forget(note.id)
    assert "my words</textarea>" in visitor.post(edit, 404, version=3, content="my words")

    for text in ("\na\nb\n", "a\r\nb\r\n"):
        document = mem.docs.write("plan.md", text)
        typed = re.sub("\r?\n", "\r\n", text) + "c"
        visitor.post(f"/documents/{document.id}/edit", version=document.version, content=typed)
        assert mem.docs.read("plan.md").content == text + "c"


def test_a_tag_with_a_comma_outlives_an_edit_of_the_others(site):
    note = ada(site).remember("one", tags=["Lee, Ann", "old"])
    form = {"content": "one", "tags": "Lee, Ann, new,er", "type": "semantic", "tier": "warm"}
    Visitor(site).post(f"/memories/{note.id}/edit", version=1, **form)
    assert ada(site).get(note.id).tags == ("Lee, Ann", "new", "er")


def test_a_bounded_stores_page_reaches_what_only_the_hub_has(site, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLODE_SYNC_MAX_LOCAL_MEMORIES", "1")
    monkeypatch.setenv("MEMLODE_SYNC_SEARCH_TIMEOUT", "30")
    with (
        fleet.opened(tmp_path / "laptop.db") as laptop,
        TestClient(app := local.local_app(laptop)) as browser,
    ):
        dropped, kept = laptop.remember_many(["kiln one", "kiln two"])
        laptop.sync(site.url, key=site.key())
        link = local.link(app, "http://127.0.0.1")
        base = link.partition("/enter")[0]
        browser.get(link)
        assert browser.get(f"{base}/search?q=kiln").text.count("from the hub") == 1
        assert "Synced" in words(browser.get(f"{base}/memories/{kept.id}").text)
        assert "kiln one" in browser.get(f"{base}/forget?id={dropped.id}").text


def test_bulk_changes_are_all_or_nothing(site_on_each):
    mem, visitor = ada(site_on_each, session="s1"), Visitor(site_on_each)
    [turn] = mem.record([Turn("user", "we use tabs")])
    passing = mem.remember("half done", type="working", scope="session", ttl=60, tags=["Old"])
    ids, before = [turn.id, passing.id], everything_in(mem)
    for path in ("/forget", "/promote", "/relabel"):
        assert "2 memories" in visitor.get(path, id=ids)
        visitor.post(path, 404, id=[*ids, "0" * 32], to="hot", add="x")
        assert "no memory is selected" in visitor.post(path, 422).lower()
    assert everything_in(mem) == before

    visitor.post("/promote", id=ids, to="lasting")
    assert {(m.kind, m.type, m.scope, m.expires_at) for m in mem.list()} == {
        ("note", "semantic", "workspace", None)
    }
    visitor.post("/promote", id=ids, to="global")
    visitor.post("/relabel", id=ids, add="new, more", remove="old", tier="cold")
    assert {(m.scope, m.tags, m.tier) for m in mem.list()} == {("global", ("new", "more"), "cold")}
    assert "Forgot 2 memories" in visitor.post("/forget", id=[*ids, turn.short_id])
    assert "Remembered 2" in visitor.post("/new-memory", content="a\r\n\r\nb\r\na", each_line="on")
    assert sorted(each.content for each in mem.list()) == ["a", "b"]


def test_browsing(site_on_each):
    mem, visitor = ada(site_on_each), Visitor(site_on_each)
    mem.remember_many([f"filler {n}" for n in range(50)])
    mem.remember("wanted", tags=["Ops"], type="procedural", at="2026-05-08T23:30Z")
    mem.remember("gone", tags=["expired"], ttl=0)
    mem.bind(workspace="blog").remember("elsewhere", tags=["prose"])
    for filters in ({"tag": "ops"}, {"type": "procedural"}, {"since": "2026-05-08", "to": "2026-05-08"}):
        assert re.findall(r"wanted|filler|elsewhere", words(visitor.get("/memories", **filters))) == [
            "wanted"
        ]
    first = visitor.get("/memories", **{"in": "workspace:shop"})
    assert re.findall(r"#<bdi>(\w+)", first) == ["ops"]
    older = html.unescape(re.search(r'href="/ui([^"]+)">Older', first)[1])
    assert re.findall(r"wanted|filler|elsewhere", words(visitor.get(older))) == ["wanted"]

    talk = mem.bind(session="s1")
    turns = talk.record([Turn("user", f"line{n}") for n in range(20)])
    mem.bind(session="s2").record([Turn("user", f"line9{n}") for n in range(20)])
    talk.forget(turns[9].id)
    talk.update(turns[11].id, ttl=0)
    shown = re.findall(r"line(\d+)", visitor.get(f"/memories/{turns[10].id}").partition("In its conv")[2])
    assert list(map(int, shown)) == [3, 4, 5, 6, 7, 8, 10, 12, 13, 14, 15, 16, 17]

    for path, wrong in (
        ("/memories", "since"),
        ("/memories", "cursor"),
        ("/search", "limit"),
        ("/", "step"),
        ("/", "in"),
    ):
        assert "Nothing was changed" in visitor.get(path, 422, **{wrong: "?"})
    visitor.get("/no/such/view", 404)


def test_no_input_is_a_fault(site):
    mem, visitor = ada(site), Visitor(site)
    ids = {"memories": mem.remember("note").id, "documents": mem.docs.write("a.md", "text").id}
    names = [
        "q",
        "in",
        "to",
        "n",
        "path",
        "self",
        "back",
        "version",
        "versions",
        "limit",
        "lost",
        "agent",
        "home",
    ]
    for odd in ("", "\0", "-1", "9" * 30, "workspace: ", "9998-12-31", "/ui/\n²"):
        for method in ("GET", "POST"):
            for path in set(routes(method, "{id}")) - {"/sign-out", "/forget"}:
                id = ids.get(path.split("/")[1], ids["memories"])
                fields = dict.fromkeys(names, odd) | {"id": id, "token": visitor.token, "done": "added"}
                for sent in (fields, fields | {"in": "", "agent": "", "to": ""}):
                    where = {"params" if method == "GET" else "data": sent}
                    reply = visitor.http.request(
                        method, f"/ui{path.replace('{id}', id)}", follow_redirects=False, **where
                    )
                    assert reply.status_code < 500, (method, path, odd)


def test_a_missing_extra_names_its_install_command():
    script = """
sys.modules["fastapi"] = None
sys.argv[1:], sys.stderr = ["ui"], sys.stdout
from memlode.__main__ import main
try:
    main()
except SystemExit as stop:
    print(stop.code)
"""
    assert run(script).endswith("needs fastapi: pip install 'memlode[server]'\n1\n")


def test_the_counts_and_chart_follow_every_change(mem):
    owner, now = mem.bind(everything=True).identity, datetime.now(UTC)

    def days(**filters):
        periods = overview.timeline(mem.store, owner, filters, "day").periods
        return {(now.date() - each.first).days: each[2:] for each in periods if any(each[2:])}

    assert days() == {}
    mem.remember("A long one, of many passages. " * 500, at=now)
    moved = mem.remember("moved", at=now - timedelta(3))
    mem.bind(workspace="blog").record([Turn("user", "hi", now - timedelta(3))])
    mem.remember("expired", ttl=0)
    mem.docs.write("plan.md", "not a memory")
    assert days() == {0: (1, 0), 3: (1, 1)}
    assert days(scope="workspace", workspace="blog") == {3: (0, 1)}
    assert days(scope="global") == {}
    assert overview.timeline(mem.store, owner, {}).step == "day"
    mem.update(moved.id, at=now - timedelta(100))
    assert days() == {0: (1, 0), 3: (0, 1)}
    for step in (None, "month"):
        timeline = overview.timeline(mem.store, owner, {}, step)
        assert (timeline.step, sum(each.notes for each in timeline.periods)) == (step or "week", 2)
    mem.forget(moved.id)
    totals = overview.totals(mem.store, owner, {})
    assert +totals.kinds == {"note": 1, "turn": 1, "document": 1}
    assert totals.homes == {("workspace", "shop"): 1, ("workspace", "blog"): 1}


def test_the_preview_is_what_the_agent_gets(site):
    mem, visitor = ada(site), Visitor(site)
    mem.remember("Deploys go through <b>Argo</b> & nothing else")
    mem.bind(workspace="blog").remember("Deploys go through Netlify")
    mem.bind(agent="iris").remember("Deploys need a ticket")
    for agent in ("", "iris"):
        for prompt, budget in (("", "8,000"), ("how do deploys go?", "4,000")):
            page = visitor.post("/preview", prompt=prompt, agent=agent, **{"in": "workspace:shop"})
            block = re.search(r'<pre id="block">(.*)</pre>', page, re.DOTALL)[1]
            expected = mem.bind(agent=agent or None).context(prompt or None)
            assert html.unescape(re.sub("</?a[^>]*>", "", block)) == expected
            assert f"{len(expected)} of {budget} characters" in page
    assert "No memory bears on this" in visitor.post("/preview", prompt="a recipe for soup")


def test_the_overview_shows_the_health_of_sync_and_the_heartbeat(path, tmp_path):
    with fleet.opened(tmp_path / "laptop.db") as laptop:
        app = local.local_app(laptop)
        with TestClient(app) as browser:
            link = local.link(app, "http://127.0.0.1")
            assert "Sync Off." in words(browser.get(link).text)
            with serving(path) as hub:
                laptop.sync(hub.url, key=hub.key())
            laptop.remember("not sent yet")
            with pytest.raises(memlode.MemlodeError):
                laptop.sync()
            laptop.heartbeat.enable()
            laptop.docs.write("HEARTBEAT.md", "- Check the build")
            laptop.heartbeat.run([sys.executable, "-c", "raise SystemExit(1)"])
            said = words(browser.get(link).text)
    for part in (f"With {hub.url}", "2 changes wait", "The last try failed", "Heartbeat Failing"):
        assert part in said


@pytest.mark.parametrize("side", ["first", "later"])
def test_conflicts_are_settled(site_on_each, tmp_path, side):
    hub, visitor = ada(site_on_each), Visitor(site_on_each)
    note, document = hub.remember("Ship on Monday"), hub.docs.write("plan.md", "a\nb\nc\nd\ne\n")
    with fleet.opened(tmp_path / "laptop.db", user="ada") as laptop:
        fleet.sync(laptop, hub)
        for mem, day, text in (
            (hub, "Tuesday", "A\nb\nfirst\nd\ne\n"),
            (laptop, "Friday", "a\nb\nlater\nd\nE\n"),
        ):
            mem.update(note.id, f"Ship on {day}")
            mem.docs.write("plan.md", text)
        laptop.update(note.id, tags=["kept"])
        fleet.sync(laptop, hub)
        assert "2 conflicts" in visitor.get("/")
        assert "No conflicts" in Visitor(site_on_each, namespace="other").get("/conflicts")
        page = visitor.get("/conflicts")
        assert re.findall(r"<(?:del|ins)>(\w+)", page) == ["Tuesday", "Friday", "first", "later"]
        for id, lost, version in re.findall(r'"id" value="(.+)">\n.*"(\d+)">\n.*"(\d+)"', page):
            visitor.post("/conflicts", 409, id=id, lost=lost, version=1, side=side)
            page = visitor.post("/conflicts", id=id, lost=lost, version=version, side=side)
        assert "No conflicts" in page
        fleet.sync(laptop, hub)
        assert laptop.get(note.id).content == {"first": "Ship on Tuesday", "later": "Ship on Friday"}[side]
        assert laptop.get(note.id).tags == ("kept",)
        assert laptop.get(document.id).content == f"A\nb\n{side}\nd\nE\n"


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("painting the fences", "Mira painted the fence.", "Mira [painted] the [fence]."),
        ("user id", "call getUserById(x)", "call [getUserById](x)"),
        ("retry", "src/retry_policy.py", "src/[retry]_policy.py"),
        ("cafe", "Le Café <b>", "Le [Café] &lt;b&gt;"),
        ("会议", "明天下午的会议改到三点", "明天下午的[会议]改到三点"),
        ("to be", "to be or not", "[to] [be] or not"),
        ("needle", "hay " * 100 + "needle", "…" + "hay " * 22 + "[needle]"),
    ],
)
def test_words_are_marked_as_search_matches_them(query, text, expected):
    marked = marking.marked(text, marking.terms_of(query, datetime.now(UTC)), 98)
    assert str(marked).replace("<mark>", "[").replace("</mark>", "]") == expected


@given(st.text("ab c<&>\n会议é"), st.text("ab c<&>\n会议é"))
def test_marks_and_differences_keep_the_text(one, other):
    marked = str(marking.marked(one, marking.terms_of(other, datetime.now(UTC)), 1_000))
    assert html.unescape(re.sub("</?mark>", "", marked)) == one
    pieces = differences.of_text(one, other + "!")
    assert "".join(text for tag, text in pieces if tag != "ins") == one
    assert "".join(text for tag, text in pieces if tag != "del") == other + "!"


def test_a_difference_keeps_to_what_changed():
    text = "".join(f"Line {n}.\n" for n in range(50_000))
    pieces = differences.of_text(text, text.replace("Line 30000.", "Row 30000."))
    assert [each for each in pieces if each[0] != "span"] == [("del", "Line"), ("ins", "Row")]
    assert sum(len(piece) for _, piece in pieces) < 300


def test_every_signal_has_words_and_meaning_is_not_claimed_without_a_model(path):
    assert reasons.PHRASES.keys() >= WEIGHTS.keys() | BOOST_WEIGHTS.keys()
    with memlode.open(path, embedder=None) as mem:
        mem.remember("Deploys go through Argo", tier="cold")
        why = reasons.explained(mem.search("deploys")[0])
    assert (why.gist, why.reasons[-1][0]) == (["Has your words"], "In the cold tier")
    assert why.evidence.endswith("Its meaning was not compared.")


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=x onerror=alert(1)> <form action=/ui/forget>",
        "[a](javascript:alert(1)) [b](data:text/html,x) [c](//host/x) [d](/ui/forget) <vbscript:x>",
        '![a"><b>](http://host/x.png) [![a](x.png)](file:///x) ![r]\n\n[r]: data:image/png;base64,AAAA',
        "---\n<b>: 1\n---\n| a |\n|--:|\n| <i> |",
    ],
)
def test_markdown_can_do_nothing(text):
    tags = re.findall(r"<(\w+)([^>]*)>", markup.rendered(text, str))
    assert {name for name, _ in tags} <= {
        "p",
        "a",
        "span",
        "pre",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert {attributes for _, attributes in tags} <= {"", ' class="image"', ' class="right"'}
