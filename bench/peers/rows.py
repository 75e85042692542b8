"""The measurements. Each takes the stores, and yields rows of the table."""

import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import corpus
import numpy as np

from memlode import OnnxEmbedder
from peers.process import ROUND, race

COPIES = 3  # LanceDB asks to be optimised after 20 writes, so each round of writes has a fresh copy
STARTS = 5
MEM0_QUERIES = 60
BULK = 1_000  # texts, in each of three loads


@dataclass(frozen=True, slots=True)
class Row:
    """The ratio is of Memlode's figure to the least of the others; with no `others`, it is the figure."""

    label: str
    unit: str
    figures: dict[str, float]
    others: tuple[str, ...]
    at_most: float | None = None
    at_least: float | None = None


def percentiles(label, times, others, at_most):
    for rank in (50, 95):
        figures = {name: np.percentile(each, rank) for name, each in times.items()}
        yield Row(f"{label}, p{rank}", "ms", figures, others, at_most)


def medians(samples):
    return {name: np.median(each) for name, each in samples.items()}


def singly(texts):
    return [(text,) for text in texts]


def versus_lancedb(stores, kind, label, calls):
    with stores.running(kind, "memlode", "lancedb") as processes:
        times = race(processes, "search", calls)
    return percentiles(f"{label}, {stores.sizes[kind]:,} {kind}", times, ("lancedb",), 0.5)


def search(stores):
    return versus_lancedb(stores, "notes", "hybrid search", singly(stores.queries))


def mem0(stores):
    """Against mem0 by vectors alone, which is its default and the faster of its two set-ups."""
    with stores.running("tenth", "memlode", "mem0") as processes:
        times = race(processes, "search", singly(stores.queries[:MEM0_QUERIES]))
    return percentiles(f"search, {stores.sizes['tenth']:,} notes", times, ("mem0",), 0.02)


def start(stores):
    """From before the interpreter starts, with the files in the operating system's cache."""
    folders = {name: stores.folder(name, "notes") for name in stores.among("memlode", "lancedb", "chroma")}
    times = defaultdict(list)
    for query in stores.queries[: STARTS + 1]:
        for system, folder in folders.items():
            started = time.perf_counter()
            with stores.start(system, folder) as process:
                process.run("search", [(query,)])
                times[system].append(1000 * (time.perf_counter() - started))
    figures = medians({name: each[1:] for name, each in times.items()})  # the first fills that cache
    yield Row("new process to first result", "ms", figures, ("lancedb", "chroma"), 1 / 3)


def new_texts(stores, copy):
    return [f"Update {n}: {stores.texts[-1 - n]}" for n in range(copy * ROUND, (copy + 1) * ROUND)]


def add(stores):
    """A peer can't add a text without its vector, so both rows have the same figure for it."""
    awaited, plain = defaultdict(list), {"memlode": []}
    for copy in range(COPIES):
        with stores.running("notes", "memlode", "lancedb", "chroma", copies=True) as processes:
            race(processes, "add_embedded", [("A first write, which is not timed.",)])
            texts = new_texts(stores, copy)
            for name, times in race(processes, "add_embedded", singly(texts)).items():
                awaited[name] += times
                check_found(processes[name], texts)
            if own := processes.get("memlode"):
                texts = new_texts(stores, COPIES + copy)
                plain["memlode"] += race({"memlode": own}, "add", singly(texts))["memlode"]
                check_found(own, texts)
    peers = ("lancedb", "chroma")
    figures = medians(awaited | plain if plain["memlode"] else awaited)
    yield Row("one add, durable and findable", "ms", figures, peers, 0.5)
    yield Row("one add, with the embedding awaited", "ms", medians(awaited), peers, 1)


def check_found(process, texts):
    [(_, found)] = process.run("search", [(texts[-1],)])
    if texts[-1] not in found:
        raise SystemExit(f"{process.system} does not find what it has just added")


def bulk(stores):
    if not stores.among("memlode"):
        return
    size, times = min(BULK, len(stores.texts) // 4), defaultdict(float)
    with stores.scratch() as folder, ExitStack() as stack:
        processes = {
            name: stack.enter_context(stores.start(name, folder)) for name in ("memlode", "embedder")
        }
        race(processes, "load", [(stores.texts[-ROUND:],)])
        for first in range(0, 3 * size, size):
            for name, [taken] in race(processes, "load", [(stores.texts[first : first + size],)]).items():
                times[name] += taken / 1000
    rates = {name: 3 * size / seconds for name, seconds in times.items()}
    yield Row(f"bulk load of {3 * size:,} texts", "texts/s", rates, ("embedder",), at_least=0.8)


def memory(stores):
    """Without `warm`, which would have LanceDB load more than these searches need."""
    peaks = {}
    for system in stores.among("memlode", "lancedb", "chroma"):
        with stores.start(system, stores.folder(system, "notes")) as process:
            process.run("search", singly(stores.queries))
            peaks[system] = process.peak_megabytes()
    yield Row("peak memory of a searching process", "MB", peaks, ("lancedb", "chroma"), 0.4)


def disk(stores):
    sizes = {
        system: sum(path.stat().st_size for path in stores.folder(system, "notes").rglob("*")) / 1e6
        for system in stores.among("memlode", "lancedb", "chroma")
    }
    yield Row("size on disk", "MB", sizes, ("lancedb", "chroma"), 0.5)


def turns(stores):
    return versus_lancedb(stores, "turns", "hybrid search", singly(stores.queries))


def filters(stores):
    sessions = stores.sizes["turns"] // corpus.SESSION
    for label, equal in {
        "one speaker of 2": lambda n: {"speaker": ("user", "assistant")[n % 2]},
        f"one tag of {corpus.TAGS}": lambda n: {"tag": f"t{n % corpus.TAGS}"},
        "one session": lambda n: {"session": f"s{n * 37 % sessions}"},
    }.items():
        calls = [(query, equal(n)) for n, query in enumerate(stores.queries[:100])]
        yield from versus_lancedb(stores, "turns", f"filtered to {label}", calls)


def pages(stores):
    calls = singly(corpus.pages(stores.texts, stores.queries[:60]))
    for kind in ("notes", "turns"):
        yield from versus_lancedb(stores, kind, "page-long prompt", calls)


def writes(stores):
    """The two are timed together, since a system may put a write's work off until the next search."""
    for kind in ("notes", "turns"):
        times = defaultdict(list)
        for copy in range(COPIES):
            calls = list(zip(new_texts(stores, copy), stores.queries[copy * ROUND :], strict=False))
            with stores.running(kind, "memlode", "lancedb", copies=True) as processes:
                race(processes, "add_and_search", [("A first write, which is not timed.", "a write")])
                for name, each in race(processes, "add_and_search", calls).items():
                    times[name] += each
        yield from percentiles(
            f"an add and a search, {stores.sizes[kind]:,} {kind}", times, ("lancedb",), 0.5
        )


def million(stores):
    if not stores.among("memlode"):
        return
    label, smaller = f"{stores.sizes['tenfold']:,} pairs", f"memlode at {stores.sizes['notes']:,}"
    with stores.running("tenfold", "memlode") as large, stores.running("notes", "memlode") as usual:
        times = race(large | {smaller: usual["memlode"]}, "search", singly(stores.queries))
        yield from percentiles(f"hybrid search, {label}", times, (smaller,), 8)

        def best(**options):
            calls = [(query, options) for query in stores.queries]
            return [texts for _, texts in large["memlode"].run("search", calls)]

        yield overlap(f"top 10 shared with limit=1000, hybrid, {label}", best(), best(limit=1000))
        yield overlap(
            f"top 10 shared with brute force, vector, {label}", best(mode="vector"), nearest(stores)
        )


def overlap(label, found, exact):
    share = np.mean([len(set(a) & set(b)) / len(set(b)) for a, b in zip(found, exact, strict=True)])
    return Row(label, "", {"memlode": share}, (), at_least=0.98)


def nearest(stores):
    texts, vectors = stores.contents("tenfold")
    asked = OnnxEmbedder().embed(stores.queries, query=True)
    cosines = np.hstack([asked @ block.astype(np.float32).T for block in np.array_split(vectors, 100)])
    return [[texts[row] for row in np.argpartition(each, -10)[-10:]] for each in cosines]


ROWS = (search, mem0, start, add, bulk, memory, disk, turns, filters, pages, writes, million)
