"""A first pull from a hub, against embedding the same memories again; a first push; and an idle round.

    python bench/sync.py DATA [--size 100000] [--sample 3000] [--hub URL]

DATA is a file for corpus.py. The hub is a process on loopback, on SQLite unless URL names an empty PostgreSQL
store. Its vectors are random ones of the default model's size, as moving a vector costs the same whatever it
holds. The embedding rate is the real model's, on a random sample, with no time for storing counted.
"""

import argparse
import multiprocessing
import random
import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import numpy as np
import server

import memlode
from memlode.features import keys


def timed(action, *arguments, **options):
    start = time.perf_counter()
    result = action(*arguments, **options)
    return time.perf_counter() - start, result


def first_round(path, url, key):
    """In a process of its own: the seconds, the processor's seconds, what it did, and the peak memory."""
    with memlode.open(path, background=False) as mem:
        seconds, done = timed(mem.sync, url, key=key)
        assert mem.status().pending == 0, "some vectors did not travel"
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_utime, done, peak / 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--sample", type=int, default=3_000)
    parser.add_argument("--hub")
    given = parser.parse_args()
    texts = list(dict.fromkeys(corpus.read(given.data)[0]))[: given.size]
    model = memlode.OnnxEmbedder()
    dimensions = model.embed(texts[:16]).shape[1]
    sample = random.Random(0).sample(texts, min(given.sample, len(texts)))
    processor = time.process_time()
    rate = len(sample) / timed(model.embed, sample)[0]
    processor = (time.process_time() - processor) * len(texts) / len(sample)
    embedding = len(texts) / rate
    print(f"embedding: {rate:,.0f} a second, so {embedding:.1f} s for all ({processor:.1f} s of processor)")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        vectors = np.random.default_rng(0).standard_normal((len(texts), dimensions), np.float32)
        corpus.build(folder / "first.db", corpus.as_turns(texts), vectors)
        with memlode.open(hub := given.hub or str(folder / "hub.db"), embedder=None) as mem:
            key = keys.create(mem.store, mem.identity.user)[0]
        url = f"http://127.0.0.1:{server.start(stack, hub, None, log := folder / 'log')[1]}"
        for name, path in (("push", "first.db"), ("pull", "second.db")):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, processor, done, peak = pool.submit(first_round, folder / path, url, key).result()
            assert done.pushed + done.added == len(texts), done
            print(
                f"first {name} of {len(texts):,}: {seconds:.1f} s ({processor:.1f} s of the machine's "
                f"processor), {embedding / seconds:.1f} times as fast as embedding, peak {peak:.0f} MB"
            )
        with memlode.open(folder / "second.db", background=False) as mem:
            before = log.read_text().count("/api/sync/")
            idle = [timed(mem.sync, url, key=key)[0] for _ in range(20)]
            time.sleep(0.5)  # the hub logs a request after answering it
            requests = (log.read_text().count("/api/sync/") - before) / len(idle)
            print(f"a round with nothing to do: {median(idle) * 1e3:.1f} ms, {requests:g} request")


if __name__ == "__main__":
    main()
