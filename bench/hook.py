"""Time a prompt hook on a large store, against a bare process that only loads the libraries and the model.

    python bench/hook.py SCALE.json.gz FOLDER [--size 100000] [--runs 30]

The data is {"texts": [...], "queries": [...]}. The store is built in FOLDER once, and a copy of it is timed.
It also compares the rate of capturing imported turns with `remember_many`'s.
"""

import argparse
import gzip
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import memlode
from memlode.embedding.files import DEFAULT_MODEL, locate
from memlode.features.capture import capture_many

WORKSPACE = "bench"
BARE = """
import sys, apsw, numpy, onnxruntime, tokenizers
tokenizers.Tokenizer.from_file(sys.argv[1])
onnxruntime.InferenceSession(sys.argv[2], providers=["CPUExecutionProvider"])
"""


def build(path, texts):
    with memlode.open(path, workspace=WORKSPACE, background=False) as mem:
        if not mem.list(limit=1):
            mem.remember_many(texts)
        mem.flush()


def timed(arguments, env, event=None):
    """A process's wall and processor milliseconds, and what it printed."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments],
        input=json.dumps(event),
        env=env,
        capture_output=True,
        text=True,
        check=True,
    )
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1_000 * wall, 1_000 * (sum(after[:2]) - sum(before[:2])), done.stdout


def time_hooks(store, data, runs, scratch):
    folder, graph = locate(DEFAULT_MODEL, None)
    env = os.environ | {"MEMLODE_DB": shutil.copy(store, scratch), "XDG_DATA_HOME": scratch}
    env |= {
        "MEMLODE_CONFIG": f"{scratch}/none.toml",
        "MEMLODE_WORKSPACE": WORKSPACE,
        "ORT_DISABLE_TELEMETRY": "1",
    }
    # Bytecode is cached for both, as it is after an install. The first run fills the cache, and is left out.
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{scratch}/bytecode"}
    results = {}
    for run, query in enumerate(data["queries"][: runs + 1]):  # in turn, so all see the same machine
        results.setdefault("bare", []).append(
            timed(["-c", BARE, folder / "tokenizer.json", folder / graph], env)
        )
        for name, fields in (
            ("SessionStart", {"source": "startup"}),
            ("UserPromptSubmit", {"prompt": query}),
            ("Stop", {"last_assistant_message": data["texts"][run]}),
        ):
            event = {"hook_event_name": name, "session_id": f"s{run}", "cwd": scratch, **fields}
            results.setdefault(name, []).append(timed(["-m", "memlode", "hook", "claude-code"], env, event))
    if (log := Path(scratch, "memlode", "hooks.log")).exists():
        sys.exit(f"A hook failed, so its time means nothing:\n{log.read_text()}")
    return {name: runs[1:] for name, runs in results.items()}


def capture_rates(texts, scratch):
    """Texts a second, remembered and captured, in batches of 1,000 that alternate between two stores."""
    spent = [0.0, 0.0]
    with (
        memlode.open(f"{scratch}/notes.db", embedder=None) as notes,
        memlode.open(f"{scratch}/turns.db", embedder=None) as turns,
    ):
        for start in range(0, len(texts), 1_000):
            batch = texts[start : start + 1_000]
            messages = [{"role": "user", "content": text, "at": "2026-05-01T09:00Z"} for text in batch]
            chats = [
                (turns.bind(session=f"s{start + n}").identity, messages[n : n + 50])
                for n in range(0, len(batch), 50)
            ]
            first = time.perf_counter()
            notes.remember_many(batch)
            second = time.perf_counter()
            capture_many(turns.store, chats, imported=True)
            spent = [spent[0] + second - first, spent[1] + time.perf_counter() - second]
    return [len(texts) / each for each in spent]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=30)
    options = parser.parse_args()
    data = json.loads(gzip.decompress(options.data.read_bytes()))
    texts = data["texts"][: options.size]
    build(store := options.folder / f"hook-{len(texts)}.db", texts)
    with TemporaryDirectory() as scratch:
        results = time_hooks(store, data, options.runs, scratch)
        remembered, captured = capture_rates(texts[:20_000], scratch)
    bare = median(wall for wall, _, _ in results["bare"])
    print(f"{len(texts):,} memories, median of {options.runs}    wall ms   cpu ms   × bare   injected")
    for name, runs in results.items():
        walls, cpus, printed = zip(*runs, strict=True)
        injected = sum("additionalContext" in each for each in printed)
        print(f"{name:32} {median(walls):8.0f} {median(cpus):8.0f} {median(walls) / bare:8.2f} {injected:10}")
    print(f"remember_many {remembered:,.0f}/s, imported turns {captured:,.0f}/s: {captured / remembered:.0%}")


if __name__ == "__main__":
    main()
