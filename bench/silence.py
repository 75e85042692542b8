"""Both sides of the score: `context(prompt)` is silent when it should be, and keeps real evidence.

    python bench/silence.py DATA --stores FOLDER [--keywords] [--fit]

Unrelated prompts are those in unrelated.txt, which a model wrote, and questions on another subject:
coding questions for a store of personal chats, and personal questions for a store of coding conversations.
The project's own notes (tests/data/notes.tsv, model-labelled) stand for new, small stores.
"""

import argparse
import random
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import histories
import numpy as np

from memlode.search import scoring

HERE = Path(__file__).parent
CODING, PERSONAL = "sdebench", "locomo-dev"
UNRELATED = 400  # prompts for each data set, shared among its stores
DEPTH = 40  # hits whose evidence is fitted on


def questions_of(paths, name):
    sets = (path for path in paths if histories.name_of(path) == name)
    return [q["text"] for path in sets for history in histories.read(path) for q in history["questions"]]


def small_stores(size):
    """The notes, `size` to a store, each asked for in other words and by its longest word."""
    pairs = [
        line.split("\t") for line in (HERE.parent / "tests/data/notes.tsv").read_text("utf-8").splitlines()
    ]
    for start in range(0, len(pairs), size):
        part = pairs[start : start + size]
        questions = [
            {"text": text, "asked_at": None, "evidence": [note]}
            for note, question in part
            for text in (question, max(re.findall(r"\w+", note), key=len))
        ]
        notes = [{"id": note, "text": note, "at": None} for note, _ in part]
        yield {"id": str(start), "sessions": [], "notes": notes, "questions": questions}


def trials(paths, stores, options):
    """For each prompt: its data set, the store, the labels, and the question (None if it is unrelated)."""
    general = (HERE / "unrelated.txt").read_text("utf-8").splitlines()
    coding, personal = questions_of(paths, CODING), questions_of(paths, PERSONAL)[::10]
    sets = {histories.name_of(path): lambda path=path: histories.read(path) for path in paths}
    sets |= {f"{size} notes": lambda size=size: small_stores(size) for size in (4, 40)}
    draw = random.Random(0)
    for name, read in sets.items():
        unrelated = general + (personal if name == CODING else coding)
        count = min(len(unrelated), -(-UNRELATED // sum(1 for _ in read())))
        for history in read():
            with histories.stored(history, stores / name, **options) as (mem, labels):
                for prompt in draw.sample(unrelated, count):
                    yield name, mem, labels, {"text": prompt, "asked_at": None, "evidence": None}
                for question in history["questions"]:
                    yield name, mem, labels, question


def report(trials):
    silent, kept, held = defaultdict(list), Counter(), Counter()
    for name, mem, labels, question in trials:
        prompt, now, evidence = question["text"], histories.moment(question["asked_at"]), question["evidence"]
        block = mem.context(prompt, now=now)
        if evidence is None:
            silent[name].append(not block)
            continue
        # Against all ten hits: a block with fewer entries gets no credit for being short.
        found = [hit.memory.short_id for hit in mem.search(prompt, now=now) if labels[hit.id][0] in evidence]
        kept[name] += sum(f"- [{id}]" in block for id in found)
        held[name] += len(found)
    for name, each in silent.items():
        print(f"{name:16} empty for {np.mean(each):.3f} of {len(each)} unrelated prompts;", end=" ")
        print(f"keeps {kept[name] / held[name]:.3f} of {held[name]} pieces of evidence")


def fit(trials, weights):
    """A logistic curve on which a real question's best hit is high, and an unrelated prompt's is low."""
    from scipy.optimize import minimize

    tables, groups = [], []
    for name, mem, labels, question in trials:
        hits = mem.search(question["text"], now=histories.moment(question["asked_at"]), limit=DEPTH)
        real = question["evidence"] is not None
        if real and not any(labels[hit.id][0] in question["evidence"] for hit in hits[:10]):
            continue
        if hits and ("cosine" in hits[0].evidence) == ("cosine" in weights):
            table = [[(hit.evidence | {"constant": 1}).get(each, 0) for each in weights] for hit in hits]
            tables.append(np.resize(table, (DEPTH, len(weights))))
            groups.append((name, real))
    sizes, evidence = Counter(groups), np.array(tables)
    shares = np.array([1 / max(sizes[group], 30) for group in groups]) / len(sizes)
    signs = np.array([1 if real else -1 for _, real in groups])

    def loss(values):
        return shares @ np.logaddexp(0, -signs * (evidence @ values).max(axis=1)) + 1e-4 * values @ values

    # Real prompts say "I" whatever they are about, more often than these unrelated ones do.
    bounds = [(0, 1) if name == "personal" else (None, None) for name in weights]
    print(
        dict(
            zip(
                weights,
                minimize(loss, list(weights.values()), bounds=bounds).x.round(1).tolist(),
                strict=True,
            )
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument(
        "--stores", type=Path, help="keep the stores here, so that another run needn't embed again"
    )
    parser.add_argument("--keywords", action="store_true", help="with no embedder")
    parser.add_argument("--fit", action="store_true", help="print the weights for search/scoring.py")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options = {"embedder": None} if arguments.keywords else {}
        each = trials(histories.data_sets(arguments.data), arguments.stores or Path(scratch), options)
        if arguments.fit:
            fit(each, scoring.WORDS_ALONE if arguments.keywords else scoring.WITH_MEANING)
        else:
            report(each)


if __name__ == "__main__":
    main()
