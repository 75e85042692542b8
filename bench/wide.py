"""The everyday features through every interface, on a small and a large store, in median milliseconds.

    python bench/wide.py DATA/scale.json.gz --vectors CACHE.npy --work WORK [--only "list|status"]

The stores hold turns and notes in five places, and the same 50 documents. They are kept in WORK: empty it
when the schema changes. The two sizes take turns, so that other load hits both alike, and no text is
repeated. PostgreSQL is a private server with fsync on. For sync the store is the hub, and the machine is a
full copy on SQLite. The runs' own writes add several hundred memories to each copy.
"""

import argparse
import compileall
import json
import os
import random
import re
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import wide_stores
from wide_interfaces import IN_A_NEW_PROCESS, IN_A_RUNNING_PROCESS, Subject

import memlode
from memlode.features import sessions
from memlode.features.sync import verbs as sync

INTERFACES = IN_A_RUNNING_PROCESS | IN_A_NEW_PROCESS
RUNS, PROCESS_RUNS = 11, 3
MAY_GROW = re.compile("search|block for a prompt|export")


def subject_of(stack, url, machine_path):
    folder, workspace = machine_path.with_suffix(""), wide_stores.WORKSPACES[0]
    folder.mkdir()
    mem = stack.enter_context(memlode.open(url, workspace=workspace, background=False))
    machine = stack.enter_context(memlode.open(machine_path, workspace=workspace, background=False))
    address, key = wide_stores.serve(stack, mem, url, folder)
    user = mem.identity.user
    sync.log_in(machine.store, user, sync.login_for(machine.store, user, address, key))
    env = os.environ | {"MEMLODE_DB": url, "MEMLODE_WORKSPACE": workspace, "MEMLODE_HOOKS_DEADLINE": "60"}
    unused = [turn.id for turn in mem.list(kind="turn", limit=1_000)][1:]
    random.Random(0).shuffle(unused)
    return Subject(mem, unused, machine, address, key, folder, env)


def prepare(subject, feature, text, texts):
    """Set the scene for one call, and give it an id. None of this is timed."""
    mem = subject.mem
    id = subject.unused.pop() if feature in ("update", "history", "forget") else os.urandom(4).hex()
    match feature:
        case "get":
            id = random.choice(subject.unused)
        case "history":
            mem.update(id, text)
        case "sweep":
            mem.remember(text, ttl=0.001)
            time.sleep(0.002)
        case "session, end":
            sessions.start(mem.store, mem.identity, id)
            mem.bind(session=id).remember(text, type="working")
        case "sync, one to push":
            subject.machine.remember(text)
        case "sync, one to pull":
            mem.remember(text)
        case "import of 20":
            records = (json.dumps({"content": next(texts)}) for _ in range(20))
            (subject.folder / "in.jsonl").write_text("\n".join(records))
    mem.flush()
    return id


def medians(feature, interface, verbs, subjects, texts):
    """One for each subject. A first call warms up, but for an export, which takes seconds."""
    runs = PROCESS_RUNS if interface in IN_A_NEW_PROCESS else RUNS
    times = [[] for _ in subjects]
    for _ in range(1 if feature == "export" else runs + (interface in IN_A_RUNNING_PROCESS)):
        for subject, verb, taken in zip(subjects, verbs, times, strict=True):
            id = prepare(subject, feature, next(texts), texts)
            text, started = next(texts), time.perf_counter()
            verb(id, text)
            taken.append(1000 * (time.perf_counter() - started))
    return [median(taken[-runs:]) for taken in times]


def measure(stack, stores, texts, only):
    """The figures by feature and interface. Each feature meets the same store in all of its interfaces."""
    subjects = [subject_of(stack, *store) for store in stores]
    offered = {name: [start(stack, each) for each in subjects] for name, start in INTERFACES.items()}
    features = dict.fromkeys(feature for verbs, *_ in offered.values() for feature in verbs)
    return {
        feature: {
            interface: medians(feature, interface, [each[feature] for each in verbs], subjects, texts)
            for interface, verbs in offered.items()
            if feature in verbs[0] and re.search(only, f"{feature} / {interface}")
        }
        for feature in features
    }


def report(database, figures):
    def cell(times):
        return " → ".join(f"{ms:.2g}" if ms < 10 else f"{ms:,.0f}" for ms in times)

    print(f"\n| {database} |", " | ".join(INTERFACES), "|\n" + "|---" * (1 + len(INTERFACES)) + "|")
    for feature, row in figures.items():
        if row:
            print(f"| {feature} |", " | ".join(cell(row.get(name, ())) for name in INTERFACES), "|")
    growths = [
        (large / small, f"{feature} / {interface}")
        for feature, row in figures.items()
        for interface, (small, large) in row.items()
    ]
    for heading, may_grow in (("that should be flat", False), ("that may grow", True)):
        chosen = [each for each in growths if bool(MAY_GROW.match(each[1])) == may_grow]
        worst = (f"{name} ×{ratio:.1f}" for ratio, name in sorted(chosen, reverse=True)[:8])
        print(f"\nThe worst growth among those {heading}:", "; ".join(worst), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--vectors", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs=2, default=[1_000, 100_000])
    parser.add_argument(
        "--databases", nargs="+", choices=wide_stores.DATABASES, default=wide_stores.DATABASES
    )
    parser.add_argument("--only", default="", help="a pattern to find in `feature / interface`")
    given = parser.parse_args()
    compileall.compile_dir(Path(memlode.__file__).parent, quiet=1)  # as an install does
    sources = (text for text in reversed(corpus.read(given.data)[0]) if text[0].isalpha())
    texts = (f"{text[:80]} {number}" for number, text in enumerate(sources))
    for database in given.databases:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            os.environ |= {"XDG_DATA_HOME": str(scratch), "MEMLODE_CONFIG": str(scratch / "none.toml")}
            stores = wide_stores.copies(
                stack, database, given.sizes, given.data, given.vectors, given.work, scratch
            )
            report(database, measure(stack, stores, texts, given.only))


if __name__ == "__main__":
    main()
