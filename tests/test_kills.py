"""SIGKILL at random moments. Whatever was acknowledged stays, the step in hand is never half done, and
`doctor` is clean.

A victim prints a line as each step begins and ends. A kill counts only if it fell between the two, and
a test goes on until it has had its number of those. `-rP` shows what each of them interrupted.
"""

import json
import random
import shutil
import signal
import time
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pytest
from fleet import histories, opened
from servers import serving, serving_process
from stores import LONG, Words, assert_sound, contents, everything, faults, on_disk, started

from memlode.features.backup import restore
from memlode.storage import migrations

pytestmark = pytest.mark.parametrize("seed", range(13 if LONG else 1))

PRELUDE = """
import contextlib, itertools, json, time

@contextlib.contextmanager
def step(name):
    os.write(1, f"{json.dumps(['began', name, None])}\\n".encode())
    start = time.perf_counter()
    yield
    os.write(1, f"{json.dumps(['ended', name, time.perf_counter() - start])}\\n".encode())
"""


class Life(NamedTuple):
    done: list  # the steps that were acknowledged
    doing: list  # the one that was interrupted, if any


class Killer:
    def __init__(self, seed):
        self.chance, self.landed, self._durations = random.Random(seed), 0, []

    def lives(self, url, *, costly=False):
        """Numbers, until enough kills have landed. Where a kill costs more, fewer are asked for."""
        wanted = (3 if costly or "://" in str(url) else 10) if LONG else 1
        for life in count():
            assert life < 10 * wanted + 20, "the kills keep missing"
            if self.landed == wanted:
                return
            yield life

    def kill(self, script, *arguments, first=None):
        """Kill the script within one of its first steps, and just before it any `first` process."""
        spared = self.chance.randrange(0 if self._durations else 1, 3)
        with started(PRELUDE + script, *arguments) as process:
            lines = [process.stdout.readline() for _ in range(2 * spared + 1)]
            assert lines[-1], process.stderr.read()
            self._durations += [json.loads(line)[2] for line in lines[1::2]]
            time.sleep(self.chance.uniform(0, 1.5 * median(self._durations)))
            assert process.poll() is None, process.stderr.read()
            if first:
                first.kill()
            process.kill()
            assert first or process.wait() == -signal.SIGKILL, process.stderr.read()
            names = [json.loads(line)[1] for line in [*lines, *process.stdout]]
        life = Life(names[1::2], names[-1:] * (len(names) % 2))
        self.landed += len(life.doing)
        print(f"killed in {life.doing[0]}" if life.doing else "missed")
        return life


@pytest.fixture
def killer(seed):
    return Killer(seed)


def assert_healthy(mem):
    assert faults(mem) == []
    if "://" not in (location := mem.store.database.location):
        assert_sound(location)


def reopened(url, **options):
    mem = opened(url, **options)
    with mem.store.write("default"):  # a server may still be finishing the victim's last commit
        return mem


def words(mem):
    """For each memory, the words of each of its versions."""
    return sorted([each.content.split() for each in versions] for versions in histories(mem).values())


def planned(chance, life, model):
    """Writes, each with the store as it must then be: every key's versions, the latest first."""
    for n in range(300):
        verb = chance.choice(["remember", "remember_many", "update", "forget", "append", "record"])
        key = chance.choice([key for key in model if key.startswith("k")] or [None])
        texts = [f"w{life}x{n}x{part}x{chance.getrandbits(40)}" for part in range(8)]
        texts[0] += " and more" * chance.choice([0, 0, 400])  # several passages
        if verb == "forget" and key:
            yield [verb, key], (model := {k: versions for k, versions in model.items() if k != key})
            continue
        if verb == "append":
            change = {"log.md": texts[1]}
            written = {"log.md": [*model.get("log.md", [[]])[0], texts[1]]}
        else:
            if verb == "record":
                keys = [f"turn {life} {n} {part}" for part in range(3)]
            elif verb == "update" and key:
                keys = [key]
            else:
                keys = [f"k{k}" for k in chance.sample(range(30), 1 if verb == "remember" else 8)]
                verb = "remember"
            change = dict(zip(keys, texts, strict=False))
            written = {key: text.split() for key, text in change.items()}
        yield [verb, change], (model := model | {k: [v, *model.get(k, [])] for k, v in written.items()})


def test_writing(url, tmp_path, killer):
    script = """
mem = memlode.open(arguments[0], workspace="shop", session="s", embedder=None)
held = lambda key: mem.list(key=key).items[0].id
verbs = {
    "remember": lambda change: mem.remember_many({"key": k, "content": v} for k, v in change.items()),
    "update": lambda change: [mem.update(held(key), text) for key, text in change.items()],
    "forget": lambda key: mem.forget(held(key)),
    "append": lambda change: mem.docs.append("log.md", change["log.md"]),
    "record": lambda change: mem.record(memlode.Turn("ada", text) for text in change.values()),
}
for verb, argument in json.load(open(arguments[1])):
    with step(verb):
        verbs[verb](argument)
input()
"""
    model = {}
    for number in killer.lives(url):
        plan, later = zip(*planned(killer.chance, number, model), strict=True)
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        life, models = killer.kill(script, url, tmp_path / "plan.json"), [model, *later]
        stored = b"" if "://" in url else on_disk(Path(url))  # as the kill left it
        for (verb, key), before in zip(plan[: len(life.done)], models, strict=False):
            assert verb != "forget" or not any(version[0].encode() in stored for version in before[key])
        with reopened(url) as mem:
            found, possible = words(mem), models[len(life.done) :][: 1 + len(life.doing)]
            assert found in [sorted(each.values()) for each in possible]
            model = next(each for each in possible if sorted(each.values()) == found)
            assert_healthy(mem)


def test_embedding_and_changing_the_model(url, killer):
    script = """
import logging
logging.disable()  # the warning that the model has changed
mem = memlode.open(arguments[0], workspace="shop", embedder=Words(arguments[2]), background=False)
for n in itertools.count():
    mem.remember_many((f"a{arguments[1]}x{n}x{i} b{i}" for i in range(40)), tags=[f"{arguments[1]} {n}"])
    with step(f"{arguments[1]} {n}"):
        mem.flush()
"""
    batches = []
    for number in killer.lives(url):
        name = killer.chance.choice(["one", "another"])
        life = killer.kill(script, url, number, name)
        batches += life.done + life.doing
        with reopened(url) as mem:
            assert not life.done or mem.status().pending <= 40
            assert {len(mem.list(tag=batch)) for batch in batches} == {40}
            assert_healthy(mem)
        with opened(url, embedder=Words(name)) as mem:
            mem.flush()
            assert (mem.status().pending, faults(mem)) == (0, [])
            for batch in (batches[-1], killer.chance.choice(batches)):
                for text in killer.chance.sample(contents(mem.list(tag=batch)), 5):
                    assert contents(mem.search(text, mode="vector", limit=1)) == [text]


def source(folder, name, chance):
    """Write a file of one of the kinds that are stored each in its own way, and return its texts."""
    texts = [f"Record {n} of the file {name} says something" for n in range(60)]
    kind, path = chance.choice(["notes", "turns", "export"]), folder / f"{name}.jsonl"
    if kind == "export":
        with opened(folder / f"{name}.db") as mem:
            mem.remember_many(texts)
            mem.export(path)
    else:
        more = {"role": "user", "session": name} if kind == "turns" else {}
        path.write_text("".join(f"{json.dumps({'content': text} | more)}\n" for text in texts))
    return texts


def test_importing(url, tmp_path, killer):
    script = """
from memlode.features.transfer import batches
batches.MOST_ITEMS = 15
mem = memlode.open(arguments[0], workspace="shop", embedder=None)
for name in arguments[2:]:
    with step(name):
        mem.import_path(f"{arguments[1]}/{name}.jsonl")
input()
"""
    expected = []
    for number in killer.lives(url):
        files = {name: source(tmp_path, name, killer.chance) for name in (f"{number}{n}" for n in "abcd")}
        life = killer.kill(script, url, tmp_path, *files)
        expected += [text for name in life.done for text in files[name]]
        with reopened(url) as mem:
            assert_healthy(mem)
            for name in life.doing:
                taken = len(histories(mem)) - len(expected)
                report = mem.import_path(tmp_path / f"{name}.jsonl")
                assert (report.already, report.added) == (taken, 60 - taken)
                expected += files[name]
            assert words(mem) == sorted([text.split()] for text in expected)


def test_creating_a_store(tmp_path, killer):
    script = """
for n in itertools.count():
    with step(f"{arguments[1]}-{n}.db"):
        memlode.open(f"{arguments[0]}/{arguments[1]}-{n}.db", embedder=None).close()
"""
    for number in killer.lives(tmp_path):
        for name in killer.kill(script, tmp_path, number).doing:
            with opened(tmp_path / name) as mem:
                mem.remember("it works")
                assert contents(mem.search("works")) == ["it works"]
                assert_healthy(mem)


# A made-up format. Stopped half way it would leave the texts spoiled, and run twice it would count twice.
NEXT_FORMAT = """
    CREATE TABLE earlier AS SELECT number, content FROM memories;
    CREATE UNIQUE INDEX earlier_by_number ON earlier (number);
    UPDATE memories SET content = 'on its way';
    UPDATE memories SET content = (SELECT content FROM earlier WHERE earlier.number = memories.number);
    DROP TABLE earlier;
    UPDATE migrated SET times = times + 1;
"""


def test_migrating(url, tmp_path, killer, monkeypatch):
    script = """
from memlode.storage import migrations
migrations.__file__ = arguments[1]
for migrations.FORMAT in itertools.count(int(arguments[2])):
    folder = migrations.Path(arguments[1]).parent / "schema" / str(migrations.FORMAT)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "next.sql").write_text(arguments[3])
    with step(migrations.FORMAT):
        memlode.open(arguments[0], embedder=None).close()
"""
    with opened(url) as mem:
        mem.remember_many(f"fact {n}" for n in range(400))
        before, today = histories(mem), migrations.FORMAT
        with mem.store.database.write() as sql:
            sql.script("CREATE TABLE migrated AS SELECT 0 AS times")
    monkeypatch.setattr(migrations, "__file__", str(tmp_path / "migrations.py"))
    for _ in killer.lives(url):
        life = killer.kill(script, url, migrations.__file__, migrations.FORMAT + 1, NEXT_FORMAT)
        monkeypatch.setattr(migrations, "FORMAT", max(life.done + life.doing))
        with opened(url) as mem:
            with mem.store.database.read() as sql:
                found = sql.run("SELECT format, times FROM store CROSS JOIN migrated")
            assert found == [(migrations.FORMAT, migrations.FORMAT - today)]
            assert histories(mem) == before
            assert_healthy(mem)


def copies(folder):
    """What a killed backup, export or restore left of its work."""
    return [file for file in folder.glob(".*/*") if file.stat().st_size]


def test_backing_up_and_exporting(path, tmp_path, killer):
    script = """
mem = memlode.open(arguments[0], workspace="shop", embedder=None)
for n in itertools.count():
    mem.remember(f"new {arguments[2]} {n}")
    with step(f"new {arguments[2]} {n}"):
        mem.backup(f"{arguments[1]}/copy.db", overwrite=True)
        mem.export(f"{arguments[1]}/copy.jsonl", overwrite=True)
"""
    with opened(path) as mem:
        acknowledged = set(contents(mem.remember_many(f"fact {n}" for n in range(100))))
    for number in killer.lives(path):
        life = killer.kill(script, path, tmp_path, number)
        acknowledged |= set(life.done)
        with opened(tmp_path / f"imported-{number}.db") as mem:
            assert mem.import_path(tmp_path / "copy.jsonl").failures == []
            assert set(contents(everything(mem))) - set(life.doing) == acknowledged
        with opened(shutil.copy(tmp_path / "copy.db", tmp_path / f"copy-{number}.db")) as mem:
            assert set(contents(everything(mem))) - set(life.doing) == acknowledged
            assert_healthy(mem)
        with opened(path) as mem:
            before, acknowledged = acknowledged, set(contents(everything(mem)))
            assert before | set(life.doing) <= acknowledged
            assert_healthy(mem)
            mem.backup(tmp_path / "copy.db", overwrite=True)
            mem.export(tmp_path / "copy.jsonl", overwrite=True)
        assert copies(tmp_path) == []


def test_restoring(path, tmp_path, killer):
    script = """
from memlode.features.backup import restore
for name in itertools.cycle(["a.db", "b.db", "c.db"]):
    with step(name):
        restore(arguments[0], f"{arguments[1]}/{name}")
"""
    states = {}
    with opened(path) as mem:
        for name in ("a.db", "b.db", "c.db"):
            mem.remember_many({"key": f"k{n}", "content": f"{name} {n}"} for n in range(100))
            states[mem.backup(tmp_path / name).name] = histories(mem)
    for _ in killer.lives(path):
        life = killer.kill(script, path, tmp_path)
        with opened(path) as mem:
            assert histories(mem) in [states[name] for name in ["c.db", *life.done][-1:] + life.doing]
            assert_healthy(mem)
        restore(str(path), tmp_path / "c.db")
        assert copies(tmp_path) == []


# Between its rounds it writes and forgets, both on the machine and on the hub, and notes that in a file.
MACHINE = """
from memlode.features.sync import pushing, verbs
pushing.BATCH = 8
mem, theirs = (memlode.open(url, workspace="shop", embedder=None) for url in arguments[:2])
note = lambda *event: os.write(journal, f"{json.dumps(event)}\\n".encode())
journal = os.open(arguments[5], os.O_CREAT | os.O_WRONLY | os.O_APPEND)
for n in itertools.count():
    for side, store in enumerate((mem, theirs)):
        kept = [f"{arguments[4]}x{n}x{side}x{i}" for i in range(20)]
        store.remember_many([*kept[3:], *({"content": kept[i], "key": f"k{i}"} for i in range(3))])
        note("wrote", kept)
        doomed = next(each for each in store.list(limit=40).items[::-1] if not each.key)
        note("forgetting", [doomed.content])
        store.forget(doomed.id)
        note("forgot", [doomed.content])
    with step(f"round {n}"):
        mem.sync(arguments[2], key=arguments[3])
"""


def assert_converges(path, hub, key, journal):
    said = {"wrote": set(), "forgetting": set(), "forgot": set()}
    for event, texts in map(json.loads, journal.read_text().splitlines()):
        said[event] |= set(texts)
    with opened(path) as mem:
        assert_healthy(mem)
        assert faults(hub.mem) == []
        assert mem.sync(hub.url, key=key).failed == 0
        assert (histories(mem), mem.sync_status().queued) == (histories(hub.mem), 0)
        held = {version[0] for versions in words(mem) for version in versions}
        assert said["wrote"] - said["forgetting"] <= held
        assert said["forgot"].isdisjoint(held)


def test_a_machine_that_syncs(url, tmp_path, killer, monkeypatch):
    monkeypatch.setattr("memlode.features.sync.hub.PAGE", 8)
    path, journal = tmp_path / "laptop.db", tmp_path / "journal"
    with serving(url) as hub:
        key = hub.key("default")
        for number in killer.lives(url):
            killer.kill(MACHINE, path, url, hub.url, key, number, journal)
            assert_converges(path, hub, key, journal)


@pytest.mark.skipif(not LONG, reason="slow, and test_sync_server.py kills a hub too")
def test_the_hub_during_a_round(url, tmp_path, killer):
    path, journal = tmp_path / "laptop.db", tmp_path / "journal"
    for number in killer.lives(url, costly=True):
        with serving_process(url, tmp_path / "log") as hub:
            key = hub.key("default")
            killer.kill(MACHINE, path, url, hub.url, key, number, journal, first=hub.process)
        with serving(url) as hub:
            assert_converges(path, hub, key, journal)
