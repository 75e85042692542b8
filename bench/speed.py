"""Memlode beside LanceDB, Chroma and mem0, as a Markdown table. It needs Linux.

The peers have an environment of their own:

python -m venv /tmp/peers && /tmp/peers/bin/pip install -r bench/peers/requirements.txt

python bench/speed.py DATA/scale.json.gz --work WORK --build     # slow, and needs no quiet machine
python bench/speed.py DATA/scale.json.gz --work WORK
python bench/speed.py DATA/scale.json.gz --work WORK --only search start --systems memlode
python bench/speed.py DATA/scale.json.gz --work WORK --recall DATA/locomo-dev.jsonl.gz

Stores are kept in WORK, so delete WORK/memlode-* after a change to what Memlode writes.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import histories
from peers import quality, rows
from peers.stores import PEERS, Stores

import memlode

ROWS = {measure.__name__: measure for measure in rows.ROWS}
KINDS = {
    "notes": ("memlode", "lancedb", "chroma"),
    "tenth": ("memlode", "mem0"),
    "turns": ("memlode", "lancedb"),
    "tenfold": ("memlode",),
}


def line(row, earlier):
    """A system that was left out of this run is shown with its earlier figure, if it has one."""
    figures = earlier | row.figures

    def shown(name):
        value = f"{figures[name]:,.{0 if figures[name] >= 100 else 2 if row.unit else 3}f} {row.unit}"
        return value.strip() + ("" if name in row.figures else " (earlier run)")

    others = [name for name in row.others if name in figures]
    target = f"≤ {row.at_most:.2g}" if row.at_most else f"≥ {row.at_least:.2g}"
    own, ratio, met = shown("memlode") if "memlode" in figures else "", "", ""
    if own and len(others) == len(row.others):
        value = figures["memlode"] / min((figures[name] for name in others), default=1)
        ratio = f"{value:.3f}"
        met = "yes" if (value <= row.at_most if row.at_most else value >= row.at_least) else "**no**"
    against = ", ".join(f"{name} {shown(name)}" for name in others)
    return f"| {row.label} | {own} | {against} | {ratio} | {target} | {met} |"


def table(stores, names):
    kept = stores.work / f"figures-{stores.sizes['notes']}.json"
    figures = json.loads(kept.read_text()) if kept.exists() else {}
    print("| measure | Memlode | against | ratio | target | met |\n|---|---|---|---|---|---|")
    for name in names:
        started = time.perf_counter()
        for row in ROWS[name](stores):
            print(line(row, figures.setdefault(row.label, {})), flush=True)
            figures[row.label] |= row.figures
            kept.write_text(json.dumps(figures))
        print(f"{name} took {time.perf_counter() - started:.0f} s", file=sys.stderr)
    if "million" in names:
        print("\nA pair is two random texts joined, and its vector is the normalised sum of theirs.")


def setting(python):
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    ask = (
        "import sys, importlib.metadata as m; print(*(f'{p} {m.version(p)}' for p in sys.argv[1:]), sep=', ')"
    )

    def versions(python, *packages):
        command = [python, "-c", ask, *packages, "onnxruntime", "tokenizers", "numpy"]
        return subprocess.check_output(command, text=True).strip()

    return (
        f"{processor[1] if processor else platform.machine()}, {os.cpu_count()} cores, {gigabytes:.0f} GB; "
        f"load {os.getloadavg()[0]:.1f} at the start; Python {platform.python_version()}; "
        f"the model is {memlode.OnnxEmbedder().name}, int8.\n"
        f"Ours: {versions(sys.executable, 'memlode', 'apsw')}.\n"
        f"Peers: {versions(python, 'lancedb', 'chromadb', 'mem0ai', 'qdrant-client')}; telemetry off.\n"
    )


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    systems = ["memlode", *PEERS]
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="where stores and figures are kept")
    parser.add_argument("--vectors", type=Path, help="the texts' vectors (default: WORK/vectors.npy)")
    parser.add_argument("--python", default="/tmp/peers/bin/python", help="the peers' interpreter")
    parser.add_argument("--size", type=int, default=100_000, help="how many of the texts to use")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--systems", nargs="+", choices=systems, default=systems)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--build", nargs="*", choices=KINDS, help="only build these stores, or all")
    instead.add_argument("--recall", type=Path, help="only compare recall, on these histories")
    return parser.parse_args()


def main():
    arguments = parse()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    histories.MODEL.embed(["The systems run offline, so the model is fetched now."])
    stores = Stores(
        data=arguments.data,
        size=arguments.size,
        vectors=arguments.vectors or work / "vectors.npy",
        work=work,
        python=arguments.python,
        systems=arguments.systems,
    )
    if arguments.build is not None:
        for kind in arguments.build or KINDS:
            for system in stores.among(*KINDS[kind]):
                stores.folder(system, kind)
        return
    print(setting(arguments.python))
    if not arguments.recall:
        table(stores, arguments.only)
        return
    print(f"| {histories.name_of(arguments.recall)} | turn recall@10 |\n|---|---|")
    for system, share in quality.turn_recall(stores, arguments.recall):
        print(f"| {system} | {share:.3f} |", flush=True)


if __name__ == "__main__":
    main()
