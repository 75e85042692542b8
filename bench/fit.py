"""Fit the ranker's weights, cross-validate them by history, and show what each signal is worth.

    python bench/fit.py DATA OUT/mixed.jsonl.gz --stores FOLDER

The signals are read from `Hit.signals`, so this measures the ranker that ships. A set with fewer than
five histories is split by question. Needs SciPy.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import histories
import numpy as np
from scipy.optimize import minimize

from memlode.search.ranking import WEIGHTS

FOLDS = 5
DEPTH = 100  # hits for each question
FULL_SET = 400  # a set with more questions than this counts as much as one with this many
MIXED = 0.3  # the mixed set asks another set's questions again
RIDGE = 1e-4


class Example(NamedTuple):
    data_set: str
    fold: int
    question: dict
    found: list
    signals: np.ndarray


def examples(path, stores):
    name = histories.name_of(path)
    many = sum(1 for _ in histories.read(path)) >= FOLDS
    for number, history in enumerate(histories.read(path)):
        with histories.stored(history, stores / name) as (mem, labels):
            for index, question in enumerate(history["questions"]):
                hits = mem.search(question["text"], limit=DEPTH, now=histories.moment(question["asked_at"]))
                signals = np.zeros((DEPTH, len(WEIGHTS)), np.float32)
                for row, hit in zip(signals, hits, strict=False):
                    row[:] = [hit.signals.get(signal, 0) / weight for signal, weight in WEIGHTS.items()]
                yield Example(
                    name, (number if many else index) % FOLDS, question, [labels[h.id] for h in hits], signals
                )


class Data:
    def __init__(self, examples):
        self.examples = examples
        self.signals = np.array([example.signals for example in examples])
        self.folds = np.array([example.fold for example in examples])
        self.present = np.array([np.arange(DEPTH) < len(example.found) for example in examples])
        self.evidence = np.zeros_like(self.present)
        for row, example in zip(self.evidence, examples, strict=True):
            row[: len(example.found)] = [turn in example.question["evidence"] for turn, _ in example.found]
        sizes = Counter(example.data_set for example in examples)
        worth = {
            name: min(1, FULL_SET / size) * (MIXED if name == "mixed" else 1) for name, size in sizes.items()
        }
        self.shares = np.array([worth[e.data_set] / len(e.question["evidence"]) for e in examples]) / FULL_SET

    def fit(self, used, among):
        """Weights that set each piece of evidence above the hits that aren't evidence, by a softmax loss."""
        signals, evidence, shares = self.signals[among][:, :, used], self.evidence[among], self.shares[among]
        others = self.present[among] & ~evidence
        question, hit = np.nonzero(evidence)

        def loss(weights):
            totals = signals @ weights
            odds = np.exp(totals - totals.max(axis=1, keepdims=True))
            own, rest = odds[question, hit] + 1e-30, (odds * others).sum(axis=1)[question]
            slope = odds * others * np.bincount(question, shares[question] / (own + rest), len(odds))[:, None]
            slope[question, hit] = -shares[question] * rest / (own + rest)
            value = shares[question] @ np.log1p(rest / own) + RIDGE * weights @ weights
            return value, np.tensordot(slope, signals, 2) + 2 * RIDGE * weights

        weights = np.zeros(len(used))
        start = np.array(list(WEIGHTS.values()))[used]
        weights[used] = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(start)).x
        return weights

    def cross_validated(self, used):
        totals = np.zeros(self.present.shape)
        for fold in range(FOLDS):
            totals[self.folds == fold] = self.signals[self.folds == fold] @ self.fit(used, self.folds != fold)
        figures = defaultdict(list)
        for example, row in zip(self.examples, totals, strict=True):
            found = [example.found[index] for index in np.argsort(-row[: len(example.found)], kind="stable")]
            for name, metric in histories.metrics(example.data_set).items():
                figures[name].append(metric(example.question, found))
        return {name: np.mean(values) for name, values in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument(
        "--stores", type=Path, help="keep the stores here, so that another run needn't embed again"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stores = arguments.stores or Path(scratch)
        data = Data([each for path in histories.data_sets(arguments.data) for each in examples(path, stores)])
    names = np.array(list(WEIGHTS))
    weights = data.fit(names != "", data.folds >= 0)
    print("WEIGHTS =", dict(zip(names.tolist(), weights.round(2).tolist(), strict=True)), end="\n\n")
    for left_out in ["", *names]:
        figures = data.cross_validated(names != left_out)
        if not left_out:
            print("| signals |", " | ".join(figures), "|\n|---" + "|---" * len(figures) + "|")
        label = f"without {left_out}" if left_out else "all"
        print(f"| {label} |", " | ".join(f"{value:.3f}" for value in figures.values()), "|", flush=True)


if __name__ == "__main__":
    main()
