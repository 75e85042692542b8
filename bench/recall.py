"""Recall and search time on labelled histories, through the public API with default settings.

python bench/recall.py DATA/locomo-dev.jsonl.gz [more sets, or a folder of them]
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import histories


def measure(path, folder, options):
    figures = defaultdict(list)
    for history in histories.read(path):
        with histories.stored(history, folder / histories.name_of(path)) as (mem, labels):
            for question in history["questions"]:
                asked = {"now": histories.moment(question["asked_at"]), **options}
                started = time.perf_counter()
                hits = mem.search(question["text"], **asked)
                figures["ms"].append(1000 * (time.perf_counter() - started))
                recall = histories.turn_recall(question, [labels[hit.id] for hit in hits])
                figures["turn"].append(recall)
                figures["category " + question["category"]].append(recall)
                if histories.all_sessions in histories.metrics(histories.name_of(path)).values():
                    hundred = [labels[hit.id] for hit in mem.search(question["text"], limit=100, **asked)]
                    figures["session"].append(histories.all_sessions(question, hundred))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--mode", default="hybrid", help="hybrid, keyword, vector or rrf")
    parser.add_argument("--rerank", action="store_true")
    parser.add_argument(
        "--stores", type=Path, help="keep the stores here, so that another run needn't embed again"
    )
    parser.add_argument(
        "--categories", action="store_true", help="also show recall for each kind of question"
    )
    arguments = parser.parse_args()
    options = {"mode": arguments.mode, "rerank": arguments.rerank}
    with tempfile.TemporaryDirectory() as scratch:
        for path in histories.data_sets(arguments.data):
            figures = measure(path, arguments.stores or Path(scratch), options)
            print(
                f"{histories.name_of(path):16} {len(figures['turn']):4} questions"
                f"  turn recall@10 {statistics.mean(figures['turn']):.3f}"
                f"  median search {statistics.median(figures['ms']):.1f} ms",
                f" session all@5 {statistics.mean(figures['session']):.3f}" if figures["session"] else "",
                flush=True,
            )
            for name in sorted(
                name for name in figures if arguments.categories and name.startswith("category")
            ):
                print(f"    {name.removeprefix('category '):28} {statistics.mean(figures[name]):.3f}")


if __name__ == "__main__":
    main()
