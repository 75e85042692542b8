"""Two servers on one database under concurrent clients, of which one server is killed half way.

    python bench/server.py [URL] [--clients 32] [--seconds 20] [--size 10000] [--embedder none]

URL is a PostgreSQL database; by default the store is a new SQLite file. Each client, on one shared key,
remembers and searches by turns, and goes on with the other server when its own stops answering.
It exits with 1 if an acknowledged write is missing afterwards.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import re
import subprocess
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import memlode
from memlode.features import keys

WORDS = [f"{start}{end}" for start in ("deploy", "cache", "queue", "index", "alert") for end in range(400)]


def sentence(chance, length):
    return " ".join(chance.choices(WORDS, k=length))


def start(stack, url, embedder, log):
    """A server on a free port of loopback: its process and its port."""
    process = subprocess.Popen(
        [sys.executable, "-m", "memlode", "serve", "--host", "127.0.0.1", "--port", "0", "--workers", "1"],
        env=os.environ | {"MEMLODE_DB": url} | ({"MEMLODE_EMBEDDER": embedder} if embedder else {}),
        stderr=stack.enter_context(log.open("w")),
    )
    stack.callback(process.wait)
    stack.callback(process.terminate)
    while not (found := re.search(r"127\.0\.0\.1:(\d+)", log.read_text())):
        if process.poll() is not None:
            sys.exit(log.read_text())
        time.sleep(0.1)
    return process, int(found[1])


def post(connection, key, path, body):
    # The standard library's client, which takes little of the processor from the servers.
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    connection.request("POST", path, json.dumps(body).encode(), headers)
    reply = connection.getresponse()
    return reply.status, json.load(reply)


def client(number, ports, key, deadline):
    """Each request's verb, outcome, start and duration; and the text of each acknowledged id."""
    chance, timings, acknowledged = random.Random(number), [], {}
    connection = http.client.HTTPConnection("127.0.0.1", ports[number % 2], timeout=60)
    for n, verb in enumerate(itertools.cycle(("memories", "search"))):
        if (began := time.monotonic()) > deadline:
            break
        text = f"{sentence(chance, 12)} from {number} as {n}"
        body = {"content": text} if verb == "memories" else {"query": sentence(chance, 4)}
        try:
            outcome, reply = post(connection, key, f"/api/{verb}", body)
        except (OSError, http.client.HTTPException):
            outcome = "cut off"
            connection.close()
            connection = http.client.HTTPConnection("127.0.0.1", ports[1], timeout=60)
        timings.append((verb, outcome, began, time.monotonic() - began))
        if (verb, outcome) == ("memories", 200):
            acknowledged[reply["id"]] = text
    connection.close()
    return timings, acknowledged


def report(label, timings, seconds):
    line = f"{label}: {len(timings) / seconds:,.0f} requests a second"
    for verb, name in (("memories", "remember"), ("search", "search")):
        cuts = quantiles([1000 * took for each, _, _, took in timings if each == verb], n=20)
        line += f"; {name} median {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms"
    print(line)


def stored(mem):
    found, cursor = {}, None
    while True:
        page = mem.list(limit=1_000, cursor=cursor)
        found |= {memory.id: memory.content for memory in page}
        if not (cursor := page.next_cursor):
            return found


def run(options, stack):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    url, user = options.url or str(folder / "bench.db"), f"bench-{uuid.uuid4()}"
    named = {"embedder": options.embedder} if options.embedder else {}
    mem = stack.enter_context(memlode.open(url, user=user, background=False, **named))
    mem = mem.bind(agent=None, workspace=None, namespace="default")
    stack.callback(mem.forget_all, scope="global")
    mem.remember_many(sentence(random.Random(f"seed {n}"), 12) for n in range(options.size))
    mem.flush()
    key, _ = keys.create(mem.store, user)
    stack.callback(keys.revoke, mem.store, key)
    (doomed, _), _ = servers = [start(stack, url, options.embedder, folder / f"{n}.log") for n in range(2)]
    ports = [port for _, port in servers]
    for port in ports:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            post(connection, key, "/api/search", {"query": "warm up"})

    half = options.seconds / 2
    with ThreadPoolExecutor(options.clients) as pool:
        deadline = time.monotonic() + options.seconds
        running = [pool.submit(client, n, ports, key, deadline) for n in range(options.clients)]
        time.sleep(half)
        doomed.kill()
        killed_at = time.monotonic()
    timings = [timing for each in running for timing in each.result()[0]]
    acknowledged = {id: text for each in running for id, text in each.result()[1].items()}
    answered = [timing for timing in timings if timing[1] == 200]
    report("two servers", [timing for timing in answered if timing[2] < killed_at], half)
    report("after the kill", [timing for timing in answered if timing[2] >= killed_at], half)
    lost = acknowledged.items() - stored(mem).items()
    print(f"outcomes: {dict(Counter(timing[1] for timing in timings))}")
    print(f"acknowledged writes: {len(acknowledged):,}; lost: {len(lost)}")
    return bool(lost)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("url", nargs="?")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--size", type=int, default=10_000, help="memories to start with")
    parser.add_argument("--embedder", help="by default the store's model; none for keywords only")
    with ExitStack() as stack:
        failed = run(parser.parse_args(), stack)
    sys.exit(failed)
