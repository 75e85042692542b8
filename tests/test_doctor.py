from contextlib import closing

import apsw
import pytest
from terminal import data, error, run

import memlode
from memlode import Turn
from memlode.features.doctor import doctor
from memlode.features.maintenance import embed_all, reindex

FIRST = "(SELECT min(number) FROM passages)"
LONG = "\n\n".join(f"Paragraph {n} is about gardening. " * 12 for n in range(8))


@pytest.fixture
def filled(path, model):
    with memlode.open(path, embedder=model, background=False) as mem:
        mem.remember("My dog is called Biscuit", tags=["pets"])
        long = mem.remember(LONG, key="garden", metadata={"a": 1})
        mem.update(long.id, "A new start.\n\n" + LONG)
        mem.bind(session="s").record([Turn("user", "Invoices are due on Fridays"), Turn("user", "")])
        mem.remember("🦜🦜🦜")  # which the model can't read
        mem.forget(mem.remember("forgotten").id)
        mem.bind(user="bob").remember("Bob rides a bicycle")
        embed_all(mem.store)
        yield mem


def execute(path, sql):
    with closing(apsw.Connection(str(path))) as raw:
        return raw.execute(sql).fetchall()


def faults(mem, **options):
    return {finding.check for finding in doctor(mem.store, **options) if finding.state == "fault"}


def answers(mem):
    searches = [("puppy", {"mode": "vector", "limit": 1}), ("Biscuit", {"mode": "keyword"})]
    found = [[hit.id for hit in mem.search(query, **options)] for query, options in searches]
    return found, mem.list().items, mem.list(tag="pets").items, mem.status().memories, mem.status().passages


def test_a_sound_store_has_no_fault(filled):
    assert {finding.state for finding in doctor(filled.store)} == {"ok"}


@pytest.mark.parametrize(
    ("check", "damage"),
    [
        ("keywords", "INSERT INTO postings (postings) VALUES ('delete-all')"),
        ("keywords", "INSERT INTO postings (rowid, terms) VALUES (999, 'biscuit')"),
        ("keywords", "UPDATE postings_data SET block = zeroblob(length(block)) WHERE id > 10"),
        ("keywords", "DELETE FROM postings_data WHERE id > 10"),
        ("passages", f"DELETE FROM passages WHERE number = {FIRST}"),
        ("passages", f"UPDATE passages SET checksum = checksum + 1 WHERE number = {FIRST}"),
        ("passages", f"UPDATE passages SET facts = x'00' WHERE number = {FIRST}"),
        ("passages", "UPDATE passages SET text = 'wrong' WHERE text IS NOT NULL"),
        ("passages", f"UPDATE passages SET memory = 999 WHERE number = {FIRST}"),
        ("passages", "INSERT INTO versions VALUES (0, 999, 1, '{}', 0, 0, 'left behind')"),
        ("filters", "DELETE FROM labels"),
        ("filters", "INSERT INTO labels VALUES (0, 1, 2, 3)"),
        ("filters", "DELETE FROM shelves"),
        ("filters", "UPDATE shelves SET size = size + 1 WHERE owner = 1"),
        ("filters", "UPDATE memories SET shelf = 0, short = 0"),
        ("counters", "UPDATE counters SET passages = 0"),
        ("counters", "UPDATE counters SET pending = 7"),
        ("counters", "UPDATE counters SET change = owner << 40"),
        ("vectors", f"DELETE FROM codes WHERE number = {FIRST}"),
        ("vectors", f"DELETE FROM vectors WHERE number = {FIRST}"),
        ("vectors", f"UPDATE vectors SET vector = x'01' WHERE number = {FIRST}"),
        ("vectors", f"UPDATE codes SET code = zeroblob(length(code)) WHERE number = {FIRST}"),
        ("vectors", f"INSERT INTO pending VALUES (0, {FIRST})"),
        ("vectors", "INSERT INTO pending VALUES (0, 999)"),
        ("coverage", "DELETE FROM vectors; DELETE FROM codes"),
    ],
)
def test_damage_is_found_and_repaired_under_a_running_process(filled, path, model, check, damage):
    before = answers(filled)
    execute(path, damage)
    with memlode.open(path, embedder=model, background=False) as other:
        assert check in faults(other)
        assert faults(other, repair=True) == set()
        assert {finding.state for finding in doctor(other.store)} == {"ok"}
    assert answers(filled) == before


def test_a_text_changed_from_outside_gets_new_terms_and_a_new_vector(filled, path):
    execute(path, "UPDATE memories SET content = 'The violin needs new strings' WHERE content LIKE 'My dog%'")
    assert faults(filled, repair=True) == set()
    for query, mode in (("violin", "keyword"), ("musical instrument", "vector")):
        assert filled.search(query, mode=mode)[0].content == "The violin needs new strings"


def test_reindexing_keeps_vectors_unless_asked(filled, path):
    vectors = sorted(execute(path, "SELECT vector FROM vectors"))
    execute(path, "UPDATE passages SET facts = x'00'")
    assert reindex(filled.store) == 6
    assert sorted(execute(path, "SELECT vector FROM vectors")) == vectors
    assert data("reindex", "--vectors", "--db", path)["embedded"] == len(vectors) + 1
    assert faults(filled) == set()


def test_a_model_that_does_not_work_is_a_fault_and_costs_no_vectors(filled, path, tmp_path):
    options = ("--db", path, "--embedder", tmp_path / "missing")
    assert [f["check"] for f in data("doctor", *options, status=1) if f["state"] == "fault"] == ["model"]
    assert "no model folder" in error("reindex", "--vectors", *options)
    assert filled.status().pending == 0


def test_a_damaged_index_of_the_database_is_rebuilt(filled, path):
    filled.close()
    swap = (
        "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'short)', 'at)') "
        "WHERE name = 'memories_by_id'"
    )
    execute(path, swap)
    with memlode.open(path, embedder=None) as mem:
        assert "database" in faults(mem)
        assert faults(mem, repair=True) == set()


def test_damage_to_memories_is_never_called_repaired(filled, path):
    execute(path, "UPDATE memories SET tags = '[broken' WHERE tags IS NOT NULL")
    assert "restore a backup" in run("doctor", "--repair", "--db", path, status=1).stdout


def test_a_damaged_page_is_a_fault(filled, path):
    filled.close()
    [(page,)] = execute(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'memories'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    findings = data("doctor", "--repair", "--db", path, "--embedder", "none", status=1)
    assert {finding["check"]: finding["state"] for finding in findings}["database"] == "fault"


def test_the_command_fails_until_files_are_private_again(filled, path):
    options = ("--db", path, "--embedder", "none")
    path.chmod(0o644)
    assert "doctor --repair" in run("doctor", *options, status=1).stderr
    assert "repaired" in run("doctor", "--repair", *options).stdout
    assert path.stat().st_mode & 0o777 == 0o600


def test_pending_vectors_are_only_a_note(filled):
    filled.remember("one more")
    assert [finding.check for finding in doctor(filled.store) if finding.state != "ok"] == ["backlog"]
    assert faults(filled, repair=True) == set()
    assert filled.status().pending == 0


def test_bad_settings_and_a_file_that_is_no_store_are_findings(path, tmp_path, monkeypatch):
    path.write_text("a letter, and not a database")
    assert "not a Memlode store" in data("doctor", "--db", path, status=1)[0]["detail"]
    (tmp_path / "config.toml").write_text("usr = 'ada'")
    monkeypatch.setenv("MEMLODE_CONFIG", str(tmp_path / "config.toml"))
    assert "unknown setting 'usr'" in data("doctor", status=1)[0]["detail"]


def test_why_a_hook_failed_is_shown(path, command):
    command("--db", path, "hook", "no-such-host", input="{}")
    [note] = [each for each in data("doctor", "--db", path, "--embedder", "none") if each["state"] != "ok"]
    assert note["check"] == "hooks"
    assert "no known host" in note["detail"]
