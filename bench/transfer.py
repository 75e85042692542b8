"""Times each importer against `remember_many` on the same texts, and export.

Run: python bench/transfer.py [COUNT …], or python bench/transfer.py --memory for the peak on 1 GB files.
Times are this process's CPU time, with no embedder.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import memlode
from memlode.features.transfer import export_file, import_path

RUNS = 3
TURNS = 50  # in a conversation
GIGABYTE = 10**9
START = datetime(2026, 1, 1, tzinfo=UTC)


def texts(count):
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlcum", k=draw.randint(2, 9))) for _ in range(5_000)]
    return [f"{' '.join(draw.choices(words, k=draw.randint(10, 40)))}." for _ in range(count)]


def at(n):
    return (START + timedelta(minutes=n)).isoformat()


def role(n):
    return ("user", "assistant")[n % 2]


def claude_code(n, content):
    ids = {"uuid": f"u{n}", "parentUuid": f"u{n - 1}", "sessionId": f"s{n // TURNS}", "cwd": "/shop"}
    return ids | {"type": role(n), "timestamp": at(n), "message": {"role": role(n), "content": content}}


def codex(n, text):
    message = {"type": "message", "role": role(n), "content": [{"type": "input_text", "text": text}]}
    return {"timestamp": at(n), "type": "response_item", "payload": message}


def chatgpt(first, said):
    nodes = {
        str(n): {
            "parent": str(n - 1),
            "message": {"author": {"role": who}, "create_time": 1.7e9 + n, "content": {"parts": [text]}},
        }
        for n, (who, text) in enumerate(said, first)
    }
    return {"id": f"c{first}", "current_node": str(first + len(said) - 1), "mapping": nodes}


def write(path, records):
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([("content", "at"), *(record.values() for record in records)])
        elif path.suffix == ".jsonl":
            file.writelines(f"{json.dumps(record)}\n" for record in records)
        else:
            file.writelines(f"{',' if n else '['}{json.dumps(record)}\n" for n, record in enumerate(records))
            file.write("]")
    return path


def samples(folder, said):
    numbered = list(enumerate(said))
    notes = [{"content": text, "at": at(n)} for n, text in numbered]
    turns = [(role(n), text) for n, text in numbered]
    files = {
        **dict.fromkeys(("notes.csv", "notes.json", "notes.jsonl"), notes),
        "mem0.json": [{"memory": text, "user_id": "ann", "created_at": at(n)} for n, text in numbered],
        "mcp.jsonl": [{"name": f"e{n}", "entityType": "thing", "observations": [t]} for n, t in numbered],
        "messages.jsonl": [{"role": role(n), "content": text, "at": at(n)} for n, text in numbered],
        "claude-code.jsonl": [claude_code(*each) for each in numbered],
        "codex.jsonl": [codex(*each) for each in numbered],
        "chatgpt.json": [chatgpt(n, turns[n : n + TURNS]) for n in range(0, len(said), TURNS)],
    }
    (pages := folder / "markdown").mkdir()
    for n in range(0, len(said), TURNS):
        (pages / f"{n}.md").write_text("\n\n".join(said[n : n + TURNS]))
    return notes, [*(write(folder / name, records) for name, records in files.items()), pages]


def seconds(action, *arguments):
    with tempfile.TemporaryDirectory() as folder, memlode.open(Path(folder, "a.db"), embedder=None) as mem:
        start = time.process_time()
        action(mem, *arguments)
        return time.process_time() - start


def bring(mem, path):
    report = import_path(mem.store, mem.identity, path)
    if report.skipped or report.already or report.failures:
        raise SystemExit(f"{path.name} was not imported whole: {report.reasons} {report.failures}")


def rates(folder, count):
    notes, paths = samples(folder, texts(count))
    with memlode.open(folder / "source.db", embedder=None) as mem:
        mem.remember_many(notes)
        start = time.process_time()
        export_file(mem.store, mem.identity, exported := folder / "memlode.jsonl")
        print(f"{count:,} texts: export {count / (time.process_time() - start):,.0f}/s")
    for path in (*paths, exported):
        # In pairs, so that both meet the same load on the machine.
        pairs = [(seconds(memlode.Memlode.remember_many, notes), seconds(bring, path)) for _ in range(RUNS)]
        base, taken = map(min, zip(*pairs, strict=True))
        print(f"  {path.name:<18}{count / taken:>8,.0f}/s, {base / taken:.0%} of remember_many", flush=True)


def peak(folder):
    """Files that are mostly tool output, as real ones are."""
    said, output = texts(20_000), "a line of a tool's output\n" * 4_000
    rounds = range(GIGABYTE // len(output))
    result = [{"type": "tool_result", "content": output}]
    files = {
        "claude-code.jsonl": (
            claude_code(2 * n + turn, content)
            for n in rounds
            for turn, content in enumerate((result, said[n]))
        ),
        "chatgpt.json": (chatgpt(2 * n, [("user", said[n]), ("tool", output)]) for n in rounds),
    }
    for name, records in files.items():
        path, start = write(folder / name, records), time.perf_counter()
        command = [sys.executable, "-m", "memlode", "import", path, "--db", folder / "a.db", "--no-embed"]
        with subprocess.Popen(command) as process:
            usage = os.wait4(process.pid, 0)[2]
        size, taken = path.stat().st_size / GIGABYTE, time.perf_counter() - start
        print(f"{name}, {size:.2f} GB: {taken:.0f} s, peak {usage.ru_maxrss / 1_000:.0f} MB", flush=True)
        path.unlink()


if __name__ == "__main__":
    for argument in sys.argv[1:] or ("1000", "10000"):
        with tempfile.TemporaryDirectory() as scratch:
            peak(Path(scratch)) if argument == "--memory" else rates(Path(scratch), int(argument))
