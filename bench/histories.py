"""Labelled conversation histories, loaded through the public API, and the metrics on them.

A data set is a `*.jsonl.gz` file with one history on each line; docs/benchmarks.md gives its shape.
"""

import gzip
import json
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import memlode

MODEL = memlode.OnnxEmbedder()  # the default, loaded once for all stores


def data_sets(paths):
    return [each for path in paths for each in (sorted(path.glob("*.jsonl.gz")) if path.is_dir() else [path])]


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def name_of(path):
    return Path(path).name.removesuffix(".jsonl.gz")


def moment(text):
    return text and (parsed := datetime.fromisoformat(text)).replace(tzinfo=parsed.tzinfo or UTC)


def load(mem, history):
    """Record a history, and return each memory's turn and session. The store never sees the turns' ids."""
    labels = {}
    for session in history["sessions"]:
        turns = [
            memlode.Turn(turn["speaker"], turn["text"], moment(session["at"])) for turn in session["turns"]
        ]
        saved = mem.bind(session=session["id"]).record(turns)
        labels |= {m.id: (turn["id"], session["id"]) for m, turn in zip(saved, session["turns"], strict=True)}
    for note in history.get("notes", ()):
        labels[mem.remember(note["text"], at=moment(note["at"])).id] = (note["id"], note["id"])
    mem.flush()
    return labels


@contextmanager
def stored(history, folder, **options):
    """An open store that holds the history, and its labels. One already in the folder is used again."""
    path = Path(folder) / f"{history['id']}.db"
    labelled = path.with_suffix(".json")
    if not labelled.exists():
        path.unlink(missing_ok=True)
    with memlode.open(path, timezone="UTC", background=False, **{"embedder": MODEL} | options) as mem:
        if not labelled.exists():
            labelled.write_text(json.dumps(load(mem, history)))
        yield mem, json.loads(labelled.read_text())


def turn_recall(question, found):
    """The share of the evidence among the first 10 of `found`, a list of (turn, session)."""
    evidence = set(question["evidence"])
    return len(evidence & {turn for turn, _ in found[:10]}) / len(evidence)


def all_sessions(question, found):
    """1 if every session with evidence is among the first 5 distinct ones in the first 100 hits."""
    first = list(dict.fromkeys(session for _, session in found[:100]))[:5]
    return float(set(question["evidence_sessions"]) <= set(first))


def metrics(name):
    """What a data set is judged by. Where whole sessions are the evidence, turns don't say much."""
    by_turn, by_session = {f"{name} turns": turn_recall}, {f"{name} sessions": all_sessions}
    if name.startswith("longmemeval"):
        return by_turn | by_session
    return by_session if name.startswith("sdebench") else by_turn
