"""Threads, forks and processes."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from stores import LONG, Words, assert_sound, contents, everything, faults, finished, release, run, started

import memlode


def test_threads_share_one_handle(url):
    def work(thread):
        for n in range(15):
            saved = mem.remember(f"word{thread}x{n}")
            assert mem.search(saved.content, limit=1)[0].id == saved.id
            mem.remember("said by all")
            if n % 5 == 0:
                mem.forget(saved.id)

    with memlode.open(url, embedder=Words()) as mem, ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
        assert mem.status().memories == 6 * 12 + 1


def test_if_version_loses_no_update(mem):
    def increment(_):
        while True:
            current = mem.get(id)
            with suppress(memlode.Conflict):
                return mem.update(id, str(int(current.content) + 1), if_version=current.version)

    id = mem.remember("0").id
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(40)))
    assert contents(mem.history(id)) == [str(n) for n in range(41)]


def test_four_processes_write_while_another_holds_the_store(mem, url):
    script = """
with memlode.open(arguments[0], workspace="shop", embedder=None) as mem:
    for n in range(200):
        mem.remember(f"fact {n} from {os.getpid()}")
"""
    mem.remember("first")
    mem.search("fact")
    with ExitStack() as stack:
        for process in [stack.enter_context(started(script, url)) for _ in range(4)]:
            finished(process)
    assert mem.status().memories - 1 == len(mem.search("fact", limit=1_000)) == 800


def test_processes_create_one_store_at_once(url):
    script = """
input("ready\\n")
with memlode.open(arguments[0], embedder=None) as mem:
    print(mem.remember("the same fact").id)
    mem.bind(user=str(os.getpid())).remember("a new user's")
"""
    with ExitStack() as stack:
        processes = [stack.enter_context(started(script, url)) for _ in range(6)]
        release(processes)
        assert len({finished(process) for process in processes}) == 1


def test_forks_while_threads_write_and_embed(url):
    script = """
import itertools, signal, threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads, which is the point
mem = memlode.open(arguments[0], embedder=Words())
done = threading.Event()

def write():
    for batch in itertools.takewhile(lambda _: not done.wait(0.1), itertools.count()):
        mem.remember_many(f"parent {batch} {n}" for n in range(70))

mem.remember_many(f"backlog {n}" for n in range(1_000))
assert "memlode-embedding" in [thread.name for thread in threading.enumerate()]
writer = threading.Thread(target=write)
writer.start()
for child in range(4):
    if (pid := os.fork()) == 0:
        signal.alarm(60)
        saved = mem.remember(f"child{child}", tags=["child"])
        assert mem.search(saved.content)[0].id == saved.id
        sys.exit()
    assert os.waitpid(pid, 0)[1] == 0
done.set()
writer.join()
mem.flush()
print(len(mem.list(tag="child")), mem.status().pending)
"""
    assert run(script, url) == "4 0\n"


def test_a_child_keeps_its_writes_after_the_parent_closes(url):
    script = """
mem = memlode.open(arguments[0], embedder=None)
mem.remember("parent")
closed, closing = os.pipe()
if os.fork():
    mem.close()
    os.close(closing)
    os.wait()
else:
    os.close(closing)
    mem.remember("child, before")
    os.read(closed, 1)
    mem.remember("child, after")
    os._exit(0)
"""
    run(script, url)
    with memlode.open(url, embedder=None) as mem:
        assert contents(mem.list()) == ["child, after", "child, before", "parent"]


@pytest.mark.parametrize("ending", ["", "del mem; import gc; gc.collect()"], ids=["kept", "dropped"])
def test_exit_without_closing_waits_for_the_batch_in_hand(url, ending):
    script = """
import threading, time
entered = threading.Event()

def slow(texts):
    entered.set()
    time.sleep(0.3)
    return Words().embed(texts)

mem = memlode.open(arguments[0], embedder=slow)
mem.remember_many(map(str, range(1_000)))
entered.wait()
"""
    run(script + ending, url)
    with memlode.open(url, embedder=None) as mem:
        assert 0 < mem.status().pending < mem.status().memories == 1_000


def test_eight_processes_write_and_search_one_file(path):
    """A lock error would end its process. `-rP` shows the figures."""
    script = """
import json, resource, time

def resident():
    if sys.platform == "linux":  # where ru_maxrss starts at the size of the parent
        return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() // 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

mem = memlode.open(arguments[0], embedder=Words())
input("ready\\n")
start, seconds = time.monotonic(), float(arguments[1])
sizes, log, slowest, n = [], 0, 0, 0
for tenth in range(1, 11):
    while (began := time.monotonic()) < start + seconds * tenth / 10 or n < 2:
        saved = mem.remember(f"word{os.getpid()}x{n}", key=f"{os.getpid()} {n % 50}")
        slowest = max(slowest, time.monotonic() - began)
        assert mem.search(saved.content, limit=1)[0].id == saved.id
        n += 1
        log = max(log, os.path.getsize(arguments[0] + "-wal"))
    sizes.append(resident())
print(json.dumps({"writes": n, "slowest": slowest, "log": log, "sizes": sizes}))
"""
    with ExitStack() as stack:
        processes = [stack.enter_context(started(script, path, 300 if LONG else 1.5)) for _ in range(8)]
        release(processes)
        reports = [json.loads(finished(process, timeout=420)) for process in processes]
    print(*reports, sep="\n")
    assert max(report["log"] for report in reports) < 32_000_000
    assert max(report["sizes"][-1] / report["sizes"][2] for report in reports) < 1.25
    with memlode.open(path, embedder=None) as mem:
        assert mem.status().memories == sum(min(report["writes"], 50) for report in reports)
        assert sum(each.version for each in everything(mem)) == sum(report["writes"] for report in reports)
        assert faults(mem) == []
    assert_sound(path)
