"""Three machines and a hub under random schedules of edits, forgets, faults, restores and wrong clocks.

Every text has a word of its own, by which it is followed. MEMLODE_TEST_SEEDS=first:last picks the schedules.
"""

import os
import random
import shutil
import uuid
import zlib
from collections import Counter
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import apsw
import pytest
from fleet import answer, conflicts, histories, opened, round_of, sync, words_in
from stores import LONG, on_disk

import memlode
from memlode.core import drafts, writing
from memlode.features import backup, rules
from memlode.features.sync import hub, pushing
from memlode.storage import account as accounts
from memlode.storage import encoding, lineage, lookup
from memlode.transport import Unavailable

FIRST, LAST = map(int, os.environ.get("MEMLODE_TEST_SEEDS", "0:10000" if LONG else "0:16").split(":"))
STEPS = 45
HUB = 3
START = datetime(2030, 1, 1, tzinfo=UTC)
PATHS = ("MEMORY.md", "a.md", "b.md", "daily/2030-01-01.md")


class Crash(BaseException):
    pass


class World:
    def __init__(self, seed, folder, empty):
        self.random, self.folder = random.Random(seed), folder
        self.ids = random.Random(seed + 0.5)
        self.paths = [folder / f"{n}.db" for n in range(4)]
        for path in self.paths:
            shutil.copy(empty, path)
        self.mems = [opened(path) for path in self.paths]
        self.actor, self.time, self.written = HUB, START, 0
        self.skews = [*(timedelta(days=self.random.choice([0, 0, -400, 400])) for _ in range(3)), timedelta()]
        self.bounded = self.random.random() < 0.25  # the last machine
        self.restoring = self.random.random() < 0.5
        self.syncing, self.delayed, self.backups = set(), [], {}
        self.acknowledged = {}  # each word, and the id that it was written under
        self.forgotten = []  # the id, its other ids and its words, as the one who forgot saw them
        self.ended = set()  # ids that were forgotten, or given an expiry
        self.kin = set()  # pairs of ids, or of an id and its origin, that name one memory

    def now(self, _):
        self.time += timedelta(seconds=1)
        return self.time + self.skews[self.actor]

    @contextmanager
    def acting(self, actor):
        before, self.actor = self.actor, actor
        try:
            yield self.mems[actor]
        finally:
            self.actor = before

    def step(self):
        roll, machine = self.random.random(), self.random.randrange(3)
        if roll < 0.55:
            actor = HUB if self.random.random() < 0.1 else machine
            with self.acting(actor) as mem, suppress(memlode.Conflict, memlode.NotFound):
                self.random.choice(self.EDITS)(self, mem)
        elif roll < 0.88 and machine not in self.syncing:
            self.faulty_round(machine)
        elif roll < 0.91 and self.delayed:
            self.deliver(*self.random.choice(self.delayed))
        elif roll < 0.93:
            self.skews[machine] = timedelta(days=self.random.choice([0, -400, 400]))
        elif self.restoring:
            self.back_up_or_restore(self.random.choice([machine, HUB]))

    # What users do

    def word(self):
        self.written += 1
        return f"w{self.written}x{zlib.crc32(b'%d' % self.written):010}"  # too long for chance to spell

    def wrote(self, word, saved):
        self.acknowledged[word] = saved.id

    def some(self, mem, *kinds):
        with mem.store.read("default") as account:
            found = [m for _, m in lookup.where(account, "true ORDER BY m.id") if m.kind in kinds]
        if not found:
            raise memlode.NotFound
        return self.random.choice(found)

    def remember(self, mem):
        self.wrote(word := self.word(), mem.remember(word, key=self.random.choice([None, "k1", "k2", "k3"])))

    def repeat(self, mem):
        mem.remember(self.random.choice(["tea", "coffee"]), tags=[self.random.choice("ab")])

    def say(self, mem):
        origin = self.random.choice([None, None, "o1", "o2"])
        [draft] = drafts.turns([memlode.Turn("ada", word := self.word())], {"origin": origin}, UTC)
        with mem.store.write("default") as account:
            if origin and lookup.known_origins(account, [origin]):
                return
            [turn] = writing.record(account, mem.bind(session="s").identity, [draft])
        self.wrote(word, turn)
        self.kin.add((turn.id, origin or turn.id))

    def reword(self, mem):
        id = self.some(mem, "note", "turn").id
        self.wrote(word := self.word(), mem.bind(everything=True).update(id, word))

    def change_field(self, mem):
        pick = self.random.choice
        field = pick(["tags", "type", "key", "key", "scope", "importance", "expires_at"])
        value = {
            "tags": [pick("abc")],
            "type": pick(["semantic", "procedural"]),
            "key": pick([None, "k1", "k2", "k3"]),
            "scope": pick(["global", "workspace"]),
            "importance": pick([0.1, 0.9]),
            "expires_at": pick([None, self.time + timedelta(seconds=60), START + timedelta(days=200)]),
        }[field]
        saved = mem.bind(everything=True).update(self.some(mem, "note", "turn").id, **{field: value})
        if saved.expires_at:
            self.ended.add(saved.id)

    def write_document(self, mem):
        verb = self.random.choice([mem.docs.append, mem.docs.append, mem.docs.write])
        self.wrote(word := self.word(), verb(self.random.choice(PATHS), f"{word}\n"))

    def file_document(self, mem):
        path = self.some(mem, "document", "deleted").key
        with suppress(memlode.InvalidInput):
            self.random.choice(
                [mem.docs.delete, mem.docs.restore, lambda p: mem.docs.move(p, self.random.choice(PATHS))]
            )(path)

    def write_rules(self, mem):
        rules.write(mem.store, mem.identity, word := self.word())
        self.wrote(word, self.some(mem, "rules"))

    def forget(self, mem):
        id = self.some(mem, "note", "turn", "document", "deleted").id
        words = words_in(histories(mem)[id])
        mem.bind(everything=True).forget(id)
        self.forgotten.append((id, self.family(mem, id), words))
        self.ended.add(id)

    def sweep(self, mem):
        mem.sweep()

    EDITS = (
        *(remember, remember, remember, repeat, say, say, reword, reword, change_field, change_field),
        *(change_field, write_document, write_document, file_document, write_rules, forget, forget, sweep),
    )

    # What goes wrong

    def deliver(self, name, request):
        with self.acting(HUB) as mem:
            reply = answer(mem, name, request)
        with mem.store.read("default") as account:
            self.kin |= set(account.sql.run("SELECT alias, id FROM aliases"))
        assert "refused" not in [ack["result"] for ack in reply.get("acks", ())], reply
        return reply

    def faulty_call(self, name, request):
        roll = self.random.random()
        if roll < 0.15:
            self.delayed.append((name, request))  # it arrives much later, perhaps again
        if roll < 0.06:
            raise Unavailable("the request was lost")
        reply = self.deliver(name, request)
        while self.random.random() < 0.2:
            self.step()  # life goes on while the reply is on its way
        if roll > 0.88:
            raise Crash if roll > 0.96 else Unavailable("the reply was lost")
        return reply

    def faulty_round(self, machine):
        store = self.mems[machine].store
        write, depth = store.write, len(self.syncing)

        @contextmanager
        def crashing_write(user):
            with write(user) as account:
                start = account.sql.run("SELECT value FROM state WHERE name = 'sync'")
                yield account
                is_sync = start != account.sql.run("SELECT value FROM state WHERE name = 'sync'")
                if is_sync and self.random.random() < 0.03:
                    raise Crash

        if depth > 1:
            return
        self.syncing.add(machine)
        store.write = crashing_write
        try:
            with self.acting(machine) as mem:
                round_of(mem, self.faulty_call, max_local_memories=3 * (self.bounded and machine == 2))
        except (Unavailable, memlode.Conflict):
            pass
        except Crash:
            self.mems[machine].close()
            self.mems[machine] = opened(self.paths[machine])
        finally:
            store.write = write
            self.syncing.remove(machine)

    def back_up_or_restore(self, which):
        # A machine may be given any machine's file: that is a copied store.
        own = [path for path, of in self.backups.items() if (of == HUB) == (which == HUB)]
        if not own or self.random.random() < 0.4:
            self.backups[self.mems[which].backup(self.folder / f"{len(self.backups)}.backup")] = which
            return
        before = self.words_anywhere()
        if which in self.syncing or self.random.random() < 0.3:
            backup.restore(str(self.paths[which]), self.random.choice(own))
        else:  # as with `cp` or pg_restore, nothing marks the store as restored
            self.mems[which].close()
            shutil.copy(self.random.choice(own), self.paths[which])
            with closing(apsw.Connection(str(self.paths[which]))) as raw:
                raw.pragma("journal_mode", "wal")  # as a store's own file has it
            self.mems[which] = opened(self.paths[which])
        # What the restore itself took from every store that had it, no sync can bring back.
        for word in before - self.words_anywhere(but=2 if self.bounded else None):
            self.acknowledged.pop(word, None)
        self.forgotten = [each for each in self.forgotten if any(self.knows(m, *each[:2]) for m in self.mems)]

    def words_anywhere(self, but=None):
        kept = [mem for n, mem in enumerate(self.mems) if n != but]
        return {word for mem in kept for versions in histories(mem).values() for word in words_in(versions)}

    def family(self, mem, id):
        with mem.store.read("default") as account:
            return set(lineage.families(account, [[id]])[0])

    def knows(self, mem, id, family):
        with mem.store.read("default") as account:
            buried = lineage.forgotten(account, "id", [id])
        return buried and family <= self.family(mem, id)

    # What must hold

    def settle(self):
        self.skews = [timedelta()] * 4
        self.time += timedelta(hours=1)
        with self.acting(HUB) as mem:
            mem.sweep()
        for _ in range(8):
            done = []
            for machine in range(3):
                with self.acting(machine) as mem:
                    mem.sweep()
                    done += round_of(mem, self.deliver).to_dict().values()
            if not any(done) and not self.mems[HUB].sweep():
                return
        raise AssertionError("the machines never stop syncing")

    def check(self):
        agreed = histories(self.mems[HUB])
        for mem in self.mems[:HUB]:
            assert histories(mem) == agreed
            assert conflicts(mem) == conflicts(self.mems[HUB])
            assert mem.sync_status().queued == 0
        words = {word for versions in agreed.values() for word in words_in(versions)}
        while more := {end for pair in self.kin if self.ended & {*pair} for end in pair} - self.ended:
            self.ended |= more
        assert {word for word, id in self.acknowledged.items() if id not in self.ended} - words == set()
        banned = {word for *_, its in self.forgotten for word in its}
        assert banned & words == set()
        current = [versions[0] for versions in agreed.values()]
        claims = Counter(encoding.slot_of(m) for m in current if m.key)
        claims += Counter(m.origin for m in current if m.origin)
        claims += Counter((encoding.thread_of(m), m.position) for m in current if m.kind == "turn")
        assert max(claims.values(), default=1) == 1
        return banned


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    opened(path := tmp_path_factory.mktemp("empty") / "store.db").close()
    return path


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_all_converge_and_nothing_is_lost_or_returns(seed, tmp_path, empty, monkeypatch):
    world = World(seed, tmp_path, empty)
    monkeypatch.setattr(accounts, "datetime", SimpleNamespace(now=world.now))
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=world.ids.getrandbits(128)))
    if seed % 2:  # so that pages, batches and histories come in several parts
        monkeypatch.setattr(hub, "PAGE", 2)
        monkeypatch.setattr(pushing, "BATCH", 3)
        monkeypatch.setattr(pushing, "HEAVIEST", 1_800)
    try:
        for _ in range(STEPS):
            world.step()
        world.settle()
        banned = world.check()
        for path in world.paths if LONG or seed % 8 == 0 else ():
            stored = on_disk(path)
            assert [word for word in banned if word.encode() in stored] == [], path
        if seed % 8 == 0:
            assert [
                each for mem in world.mems for each in mem.doctor() if each.state not in ("ok", "note")
            ] == []
    finally:
        for mem in world.mems:
            mem.close()
    shutil.rmtree(tmp_path)


def test_forgetting_reaches_a_copy_that_expired_and_made_way_for_another(tmp_path):
    with opened(tmp_path / "hub.db") as theirs, opened(path := tmp_path / "laptop.db") as mem:
        id = mem.remember("zanzibar", key="k").id
        sync(mem, theirs)
        mem.update(id, ttl=0), mem.remember("its successor", key="k"), theirs.forget(id)
        sync(mem, theirs)
        assert b"zanzibar" not in on_disk(path)
