import gzip
import json
import re
import zipfile
from datetime import UTC, datetime

import pytest
from terminal import contents, data, error, run

import memlode
from memlode import InvalidInput, NotFound, Paused
from memlode.features.transfer import batches, import_path, json_records
from memlode.features.transfer.files import on_disk
from memlode.storage import inventory

SESSION = "7d3f1c52-90ab-4c1e-8f27-5b6a0d4e9c11"
TOKEN = "ghp" + "_" + "a1B2c3D4e5" * 3 + "f6G7h8"
TABLE = (
    "content,tags,date,importance\n"
    '"Invoices go out on the 1st, by email",billing,2026-03-25,0.9\n'
    'The café closes at six,"hours,café",2026-04-02,0.5\n'
)


@pytest.fixture
def put(tmp_path):
    def write(name, content):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".jsonl") and isinstance(content, list):
            content = "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in content)
        elif isinstance(content, list | dict):
            content = json.dumps(content, indent=1)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def bring(mem, path, **options):
    return import_path(mem.store, mem.identity, path, **options)


def counts(report):
    return report.added, report.already, report.skipped


def held(mem, *fields):
    with mem.store.read(mem.identity.user) as account:
        memories = [memory for _, memory in inventory.as_written(account)]
    if not fields:
        return memories
    rows = [tuple(getattr(memory, field) for field in fields) for memory in memories]
    return [row if len(fields) > 1 else row[0] for row in rows]


def lines_of(report, reason):
    return [place.line for why, places in report.places.items() if reason in why for place in places]


def claude(
    number, role, content, *, parent=None, cwd="/gone/shop", session=SESSION, at=None, id=None, **more
):
    return {
        "type": role,
        "uuid": f"u{number}",
        "parentUuid": f"u{number - 1 if parent is None else parent}",
        "sessionId": session,
        "cwd": str(cwd),
        "timestamp": at or f"2026-02-03T09:{number:02}:00Z",
        "message": {"role": role, "content": content, "id": id},
    } | more


def text(words):
    return [{"type": "text", "text": words}]


def test_a_claude_code_transcript(mem, put):
    typed = {"type": "queued_command", "prompt": "Also check the refunds", "commandMode": "prompt"}
    path = put(
        "t.jsonl",
        [
            {"type": "file-history-snapshot"},
            claude(1, "user", f"Why does checkout fail with {TOKEN}?"),
            claude(2, "assistant", [{"type": "tool_use", "name": "Bash", "input": {}}]),
            claude(3, "user", [{"type": "tool_result", "content": "a long log"}], cwd="/gone/shop/src"),
            claude(4, "assistant", text("The cart is empty."), id="m1"),
            claude(5, "assistant", text("Its cookie expired."), id="m1"),
            claude(6, "user", "Delete the carts table"),
            claude(7, "assistant", text("Dropped the table.")),
            claude(8, "user", "Lengthen the cookie's life", parent=5),
            claude(9, "user", "Look for cookies", isSidechain=True),
            claude(10, "user", "A skill's instructions", isMeta=True),
            claude(11, "attachment", None, attachment=typed),
        ],
    )
    path.write_text(path.read_text() + '{"type": "user", "mess')
    report = bring(mem, path)
    assert held(mem, "speaker", "content", "position") == [
        ("user", "Why does checkout fail with [REDACTED:github-token]?", 0),
        ("assistant", "The cart is empty.\n\nIts cookie expired.", 1),
        ("user", "Lengthen the cookie's life", 2),
        ("user", "Also check the refunds", 3),
    ]
    assert set(held(mem, "workspace", "session", "source")) == {("/gone/shop", SESSION, "claude-code")}
    assert held(mem, "at")[0] == datetime(2026, 2, 3, 9, 1, tzinfo=UTC)
    assert counts(report) == (4, 0, 8)
    assert (lines_of(report, "rewound"), lines_of(report, "invalid")) == ([7, 8], [13])


def test_a_grown_transcript_adds_its_new_turns_and_revives_nothing(mem, put):
    said = [claude(n, "user", f"Fact number {n} about the shop") for n in range(1, 5)]
    bring(mem, put("t.jsonl", said[:3]))
    owner, (first, second, _) = mem.bind(everything=True), held(mem)
    owner.forget(first.id)
    owner.update(second.id, "Corrected by hand")
    assert counts(bring(mem, put("t.jsonl", said))) == (1, 3, 0)
    assert held(mem, "content") == ["Corrected by hand", *(f"Fact number {n} about the shop" for n in (3, 4))]


def test_what_hooks_captured_is_not_stored_twice(mem, url, put, tmp_path, command):
    prompt, reply = "Always deploy with Argo", "Argo is set up for deploys."
    event = {"session_id": SESSION, "cwd": str(tmp_path), "prompt": prompt, "last_assistant_message": reply}
    for name in ("UserPromptSubmit", "Stop"):
        sent = json.dumps(event | {"hook_event_name": name})
        command("hook", "claude-code", input=sent, env={"MEMLODE_DB": url, "MEMLODE_EMBEDDER": "none"})
    where = {"cwd": tmp_path, "at": datetime.now(UTC).isoformat()}
    said = [claude(1, "user", prompt, **where), claude(2, "assistant", text(reply), **where)]
    assert counts(bring(mem, put("t.jsonl", [*said, claude(3, "user", "And rollbacks?", **where)]))) == (
        1,
        2,
        0,
    )
    assert held(mem, "workspace") == [str(tmp_path)] * 3


def test_a_projects_folder(mem, put, tmp_path):
    (blog := tmp_path / "my.blog").mkdir()
    opening = claude(1, "user", "The shop sells tea")
    put(f"-gone-shop/{SESSION}.jsonl", [opening])
    put("-gone-shop/fork.jsonl", [opening | {"sessionId": "fork"}])
    put(f"-gone-shop/{SESSION}/tool-results/out.json", text("tool output"))
    put("-gone-shop/memory/MEMORY.md", "- Tea is loose leaf")
    put("-gone-api/s.jsonl", [claude(1, "user", "The API is in Go", cwd="/gone/api", session="s")])
    put(f"{re.sub('[^A-Za-z0-9]', '-', str(blog))}/memory/style.md", "Short posts")
    assert counts(bring(mem, tmp_path / "in")) == (4, 1, 1)
    assert set(held(mem, "workspace", "key", "content")) == {
        ("/gone/shop", None, "The shop sells tea"),
        ("/gone/shop", "MEMORY.md", "- Tea is loose leaf"),
        ("/gone/api", None, "The API is in Go"),
        (str(blog), "style.md", "Short posts"),
    }
    assert counts(bring(mem, tmp_path / "in/-gone-shop/memory")) == (0, 1, 0)


def test_a_codex_rollout(mem, put):
    def line(kind, **payload):
        return {"timestamp": "2026-01-05T08:00:00Z", "type": kind, "payload": payload}

    said = [
        line("session_meta", id=SESSION, cwd="/gone/api"),
        line("response_item", type="message", role="developer", content=text("Sandbox rules")),
        line("response_item", type="message", role="user", content=text("Port the parser")),
        line("event_msg", type="user_message", message="Port the parser"),
        line("response_item", type="function_call_output", output="files"),
        line("event_msg", type="agent_message", message="The parser is ported."),
        line("response_item", type="message", role="assistant", content=text("The parser is ported.")),
        line("something_new"),
    ]
    assert counts(bring(mem, put("rollout.jsonl", said))) == (2, 0, 6)
    assert held(mem, "speaker", "content", "workspace", "session") == [
        ("user", "Port the parser", "/gone/api", SESSION),
        ("assistant", "The parser is ported.", "/gone/api", SESSION),
    ]


def test_a_chatgpt_zip(mem, tmp_path):
    def node(parent, role, *parts, **more):
        message = {"author": {"role": role}, "content": {"parts": parts}, "create_time": 1767225600.5}
        return {"parent": parent, "message": message | more}

    nodes = {
        "last": node("ask", "assistant", "Repot it in spring.\ue200cite\ue202turn0\ue201"),
        "root": {"parent": "last-but-gone", "message": None},
        "hidden": node("root", "user", "My profile", metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("hidden", "user", {"asset_pointer": "file"}, "When do I repot this fig?"),
        "retried": node("ask", "assistant", "Figs can't be repotted."),
    }
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "conversations.json", json.dumps([{"id": "c1", "current_node": "last", "mapping": nodes}])
        )
        archive.writestr("message_feedback.json", json.dumps([{"content": "thumbs up"}]))
        archive.writestr("chat.html", "<html>")
    assert counts(bring(mem, path)) == (2, 0, 4)
    assert held(mem, "content", "workspace") == [
        ("When do I repot this fig?", "chatgpt"),
        ("Repot it in spring.", "chatgpt"),
    ]
    assert held(mem, "at")[0].date().isoformat() == "2026-01-01"
    assert mem.search("fig") == []


def test_message_lists_keep_their_session_as_they_grow(mem, put):
    said = [
        {"role": "system", "content": "Be kind"},
        {"role": "user", "content": "My boat is blue", "name": "Kim"},
    ]
    assert counts(bring(mem, put("chat.json", said))) == (1, 0, 1)
    grown = {"messages": [*said, {"role": "assistant", "content": text("Blue suits a boat.")}]}
    assert counts(bring(mem, put("renamed.json", grown))) == (1, 1, 1)
    assert held(mem, "speaker", "position", "workspace") == [("Kim", 0, "chats"), ("assistant", 1, "chats")]


def test_mem0_and_its_users(mem, put):
    def record(user, memory, **more):
        return {"memory": memory, "user_id": user, "created_at": "2026-05-01T10:00:00-07:00"} | more

    results = [
        record("ann", "Is vegan", categories=["food"], metadata={"app": "web"}, run_id="r1", actor_id="ann"),
        record("ann", "Is in Rome", expiration_date="2020-01-01"),
        record("bob", "Plays oboe"),
    ]
    path = put("dump.json", {"results": results})
    with pytest.raises(InvalidInput, match=r"2 users \('ann', 'bob'\)"):
        bring(mem, path)
    with pytest.raises(InvalidInput, match="no record is 'cy'"):
        bring(mem, path, from_user="cy")
    assert held(mem) == []
    assert bring(mem, path, users="keep").users == ["ann", "bob"]
    assert (held(mem), held(mem.bind(user="bob"), "content")) == ([], ["Plays oboe"])
    assert bring(mem, path, from_user="ann").reasons == {"expired": 1, "another user's": 1}
    assert held(mem, "content", "scope", "tags", "metadata", "speaker", "at") == [
        (
            "Is vegan",
            "global",
            ("food",),
            {"app": "web", "run_id": "r1"},
            "ann",
            datetime(2026, 5, 1, 17, tzinfo=UTC),
        )
    ]
    assert counts(bring(mem, path, users="merge")) == (1, 1, 1)


def test_users_are_compared_across_files(mem, put):
    put("a.csv", "text,User ID\nLikes tea,ann\n")
    with pytest.raises(InvalidInput, match="2 users"):
        bring(mem, put("b.json", {"user_id": "bob", "memories": [{"text": "Likes jam"}]}).parent)


def test_a_user_is_found_wherever_a_record_names_one(mem, put):
    records = [
        {"text": "Likes tea", "user_id": None, "username": "ann"},
        {"text": "Likes gin", "metadata": {"user_id": "bob"}},
        {"text": "Likes ale", "metadata": json.dumps({"User ID": "cy"})},
    ]
    with pytest.raises(InvalidInput, match=r"3 users \('ann', 'bob', 'cy'\)"):
        bring(mem, path := put("dump.json", records))
    bring(mem, path, from_user="bob")
    assert held(mem, "content") == ["Likes gin"]


@pytest.mark.parametrize(
    "saved",
    [
        [{"content": "", "text": "I use Arch at work"}],
        [{"uuid": "c1", "chat_messages": [{"sender": "human", "content": [], "text": "I use Arch at work"}]}],
        [[{"role": "user", "content": "I use Arch at work"}]],
        {"content": "I use Arch at work", "items": [{"text": "a laptop"}], "data": [1]},
    ],
)
def test_text_is_found_beside_empty_fields_and_lists(mem, put, saved):
    assert counts(bring(mem, put("saved.json", saved))) == (1, 0, 0)
    assert held(mem, "content") == ["I use Arch at work"]


def test_text_after_a_list_of_records_is_kept_too(mem, put):
    bring(mem, put("saved.json", {"items": [{"text": "Likes tea"}], "content": "Likes gin"}))
    assert held(mem, "content") == ["Likes tea", "Likes gin"]


def test_a_repeat_with_other_details_is_named(mem, put):
    rows = ["2026-01-05,Ann,sport", "2026-01-05,Ann,sport", "2026-02-07,Ann,sport", "2026-01-05,Bob,sport"]
    path = put("diary.csv", "text,date,person,tags\n" + "".join(f"Went swimming,{row}\n" for row in rows))
    for expected in ((1, 1, 2), (0, 2, 2)):
        assert counts(report := bring(mem, path)) == expected
        assert lines_of(report, "the text of another memory") == [4, 5]


def test_a_compressed_file_is_called_that(mem, put):
    with pytest.raises(InvalidInput, match="compressed; unpack it"):
        bring(mem, put("all.jsonl.gz", gzip.compress(b'{"content": "Likes tea"}')))


def test_a_knowledge_graph(mem, put):
    graph = [
        {"type": "entity", "name": "Mira", "entityType": "person", "observations": ["Paints", "Runs"]},
        {"type": "entity", "name": "Kiln", "entityType": "studio", "observations": []},
        {"type": "relation", "from": "Mira", "to": "Kiln", "relationType": "works_at"},
    ]
    too_long = {"name": "a" * 2_000, "observations": ["One", "Two"]}
    assert counts(bring(mem, put("memory.jsonl", [*graph, too_long]))) == (4, 0, 1)
    assert held(mem, "content") == ["Mira: Paints", "Mira: Runs", "Kiln: studio", "Mira works at Kiln"]
    assert len(mem.list(entity="Mira")) == 3


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        f"```csv\n{TABLE}Total,,,1.4\n```\n",
        TABLE.replace("2026-03-25", "46106").replace("0.9", "０．９"),
        "Memory,,,\n\n" + TABLE.replace("\n", "\n,,,\n"),
        TABLE.replace("content,tags,date", " Content , TAGS,Created At"),
        "sep=;\nText;Tags;Date;Importance\nInvoices go out on the 1st, by email;billing;25.03.2026;0,9\n"
        "The café closes at six;hours, café;02.04.2026;50%",
        TABLE.replace("2026-03-25", "3/25/26 12:00 AM").replace("2026-04-02", "4/2/26"),
        TABLE.replace("2026-03-25", '"March 25th, 2026"').replace("2026-04-02", "2-Apr-26"),
        TABLE.replace("2026-03-25", "2026/3/25 0:00:00 UTC").replace("2026-04-02", "1775088000"),
    ],
)
def test_tables_as_people_save_them(mem, put, saved):
    bring(mem, put("notes.csv", saved))
    assert held(mem, "content", "tags", "at", "importance", "metadata", "workspace") == [
        (
            "Invoices go out on the 1st, by email",
            ("billing",),
            datetime(2026, 3, 25, tzinfo=UTC),
            0.9,
            {},
            "shop",
        ),
        ("The café closes at six", ("hours", "café"), datetime(2026, 4, 2, tzinfo=UTC), 0.5, {}, "shop"),
    ]


def test_an_ambiguous_date_is_asked_about(mem, put):
    path = put("notes.csv", "text,date\nOne,2026-01-01\nTwo,01/02/2026\n")
    with pytest.raises(InvalidInput, match=r"line 3.*01/02/2026.*--date-order"):
        bring(mem, path)
    assert held(mem) == []
    bring(mem, path, date_order="dmy")
    assert held(mem, "at")[1].month == 2


def test_bad_rows_are_named_and_odd_fields_are_kept(mem, put):
    table = 'text,date,type,importance\n"Two\nlines",,fact,7\nLate,soon\n,2026-01-01\nA,,,,extra\n"Torn'
    report = bring(mem, put("notes.csv", table))
    assert held(mem, "content", "metadata") == [("Two\nlines", {"type": "fact", "importance": "7"})]
    assert (lines_of(report, "invalid"), lines_of(report, "no content")) == ([4, 6, 7], [5])


def test_huge_cells_and_repeated_columns_are_kept_or_named(mem, put):
    digits = "1" * 200_000 + "x"
    report = bring(mem, put("notes.csv", f"text,importance,date,a,a\nOne,{digits},,b,c\nTwo,,{digits}\n"))
    assert held(mem, "metadata") == [{"importance": digits, "a": "b", "column 5": "c"}]
    assert "not '111" in report.places["invalid"][0].detail


@pytest.mark.parametrize("chunk", [1, 7, 1 << 20])
def test_json_is_read_in_pieces_with_its_line_numbers(mem, put, monkeypatch, chunk):
    monkeypatch.setattr(json_records, "_CHUNK", chunk)
    saved = (
        '\ufeff{"count": 12345.5,\r\n"Memories": [\n{"Text": "One \\ud83d"},\n\n'
        '123456,\n{"text": "Two"},\n{"te'
    )
    report = bring(mem, put("notes.json", saved))
    assert held(mem, "content") == ["One ?", "Two"]
    assert lines_of(report, "invalid") == [5]
    assert report.failures == ["notes.json: line 7: not valid JSON: Unterminated string"]


def test_importing_again_undoes_no_edit_or_forgetting(mem, put):
    mine = mem.remember("Held before", tags=["mine"])
    records = [{"text": "Edited"}, {"text": "Forgotten"}, {"text": "Held before", "tags": "theirs"}]
    path = put("notes.jsonl", [*records, {"text": "Porto", "key": "city"}, {"text": "Oslo", "key": "city"}])
    report = bring(mem, path)
    assert (counts(report), report.updated, mem.get(mine.id)) == ((3, 0, 1), 1, mine)
    _, edited, forgotten, _ = held(mem)
    mem.update(edited.id, "By hand")
    mem.forget(forgotten.id)
    mem.forget(mine.id)
    before = held(mem)
    assert counts(bring(mem, path)) == (0, 5, 0)
    assert held(mem) == before


def test_a_dry_run_counts_and_an_interrupted_import_resumes(mem, put, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ITEMS", 150)
    path = put("notes.jsonl", [{"text": f"Fact {n % 450}"} for n in range(500)])
    assert (counts(bring(mem, path, dry_run=True)), held(mem)) == ((450, 50, 0), [])

    def interrupt(done, total):
        assert 0 < done < total == path.stat().st_size
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bring(mem, path, progress=interrupt)
    assert counts(bring(mem, path)) == (300, 200, 0)
    assert held(mem, "content") == [f"Fact {n}" for n in range(450)]


def test_a_markdown_workspace(mem, put, tmp_path):
    mem.docs.write("mine.md", "Written here")
    for name in ("SOUL.md", "memory/2026-03-01.md", "mine.md", "edited.md", "gone.md", ".git/notes.md"):
        root = put(name, f"\ufeff# {name}\r\n") and tmp_path / "in"
    put("data.json", [{"text": "Not a memory"}])
    put("latin.md", b"caf\xe9")
    (root / "link.md").symlink_to(root / "SOUL.md")
    report = bring(mem, root)
    assert (counts(report), report.failures) == (
        (4, 0, 3),
        ["latin.md: it is not UTF-8 text; save it as UTF-8"],
    )
    assert (mem.docs.read("SOUL.md").scope, mem.docs.read("SOUL.md").content) == ("global", "# SOUL.md\n")
    mem.docs.append("edited.md", "By hand")
    mem.forget(mem.docs.read("gone.md").id)
    assert counts(bring(mem, root)) == (0, 4, 3)
    for name in ("memory/2026-03-01.md", "edited.md", "gone.md"):
        put(name, "Changed on disk")
    assert bring(mem, root).updated == 1
    assert {each.path: each.content for each in mem.docs.list(scope="workspace")} == {
        "memory/2026-03-01.md": "Changed on disk",
        "edited.md": "# edited.md\nBy hand",
        "mine.md": "Written here",
    }


def test_archives_that_expand_too_far_or_point_outside(mem, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "big.zip", "w") as archive:
        archive.writestr("notes.csv", TABLE)
        archive.infolist()[0].file_size = 2**31 - 2
    with pytest.raises(InvalidInput, match="would expand to"):
        bring(mem, path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("../out.md", "Outside")
        archive.writestr("notes.csv", TABLE)
    assert counts(bring(mem, path)) == (2, 0, 1)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InvalidInput, match="not a whole zip"):
        bring(mem, path)


def test_a_record_over_the_limit_is_passed_over(put):
    path = put("notes.jsonl", [{"text": "x" * 300}, {"text": "short"}])
    skip, record = json_records.records(on_disk(path, path.parent), limit=100)
    assert ("over the limit" in skip.detail, record) == (True, (2, {"text": "short"}))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "name,age\nAnn,3\n", "no header row"),
        ("a.csv", TABLE.encode("utf-16"), "not UTF-8"),
        ("a.csv", TABLE.encode("cp1252"), "not UTF-8"),
        ("a.json", "", "empty"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", "[\n{'text': 1}]", "line 2: not valid JSON"),
        ("a.jsonl", [{"name": "Ann"}], "content, text or memory"),
    ],
    ids=range(7),
)
def test_files_that_cannot_be_read(mem, put, name, content, cause):
    with pytest.raises(InvalidInput, match=f"{name}: .*{cause}"):
        bring(mem, put(name, content))


def test_refusals(mem, put):
    path = put("notes.csv", TABLE)
    with pytest.raises(NotFound):
        bring(mem, path.with_name("none.csv"))
    with pytest.raises(InvalidInput, match="unknown format"):
        bring(mem, path, format="xml")
    mem.pause()
    with pytest.raises(Paused):
        bring(mem, path)


def test_the_command(url, put, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMLODE_DB", url)
    monkeypatch.setenv("MEMLODE_EMBEDDER", "none")
    monkeypatch.chdir(tmp_path)
    path = put("notes.csv", TABLE + "Late,,soon\n")
    assert data("import", path, "--dry-run")["places"]["invalid"][0]["line"] == 4
    assert contents("list") == []
    printed = run("import", path).stdout
    assert "2 added, 0 already there, 1 skipped" in printed
    assert "notes.csv:4" in printed
    assert len(contents("list")) == 2
    assert data("import", "-", "--workspace", "other", input=TABLE)["workspaces"] == {"other": 2}
    assert "no file or folder" in error("import", "missing.json")


def test_the_command_embeds_unless_told_not_to(url, put, model):
    run("import", put("a.csv", "text\nTea is loose leaf\n"), "--db", url, "--no-embed")
    with memlode.open(url, embedder=model, background=False) as mem:
        assert mem.flush() == 1
        run("import", put("b.csv", "text\nThe boat is blue\n"), "--db", url)
        assert mem.flush() == 0
