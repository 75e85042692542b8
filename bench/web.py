"""Times each view of the web page at two sizes of store, with the embedder off.

Run: python bench/web.py [POSTGRESQL_URL]. The two stores take turns, so that other load hits both alike.
On PostgreSQL they are two new users of that store.
"""

import random
import statistics
import sys
import tempfile
import threading
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

import httpx2
import uvicorn

import memlode
from memlode.interfaces.server import serving
from memlode.interfaces.web import local

SIZES = (1_000, 100_000)
RUNS = 15
WORKSPACES = ("shop", "blog", "billing", "infra", None)

draw = random.Random(0)
WORDS = ["".join(draw.choices("etaoinshrdlcum", k=draw.randint(4, 9))) for _ in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(20, len(WORDS) + 20)))  # without the stop words


def text(length=14):
    return " ".join(draw.choices(WORDS, cum_weights=ZIPF, k=length))


def fill(mem, size):
    """A fifth are notes and the rest turns, over two years and five places, with 20 documents."""
    now = datetime.now(UTC)
    for session in range(size // 100):
        view = mem.bind(workspace=WORKSPACES[session % len(WORKSPACES)], session=f"s{session}")
        at = now - timedelta(730 * (1 - (session + 1) * 100 / size))
        turns = view.record(memlode.Turn(("user", "assistant")[n % 2], text(), at) for n in range(80))
        notes = view.remember_many({"content": text(), "tags": [f"tag{n % 10}"], "at": at} for n in range(20))
    documents = [mem.docs.write(f"notes/{n}.md", f"# Note\n\n{text(300)}") for n in range(20)]
    mem.update(notes[0].id, text())
    return {"note": notes[0].id, "turn": turns[40].id, "document": documents[0].id}


def views(ids, run):
    query = " ".join(WORDS[run * 7 + offset] for offset in (5, 60, 400))
    return {
        "overview": "/",
        "overview, one workspace": "/?in=workspace:shop",
        "search": f"/search?q={query}",
        "search, one workspace": f"/search?q={query}&in=workspace:shop",
        "search, a tag": f"/search?q={query}&tag=tag1",
        "search, new dates": f"/search?q={query}&since=2001-01-{run + 1:02}",
        "memories": "/memories",
        "memories, one workspace": "/memories?in=workspace:shop",
        "memories, a tag": "/memories?tag=tag1",
        "memories, a tag and no match": "/memories?tag=tag1&kind=turn",
        "memories, a year ago": f"/memories?to={datetime.now(UTC).date() - timedelta(365)}",
        "a note and its history": f"/memories/{ids['note']}",
        "a turn in its conversation": f"/memories/{ids['turn']}",
        "documents": "/documents",
        "a document": f"/documents/{ids['document']}",
        "preview, session start": "/preview",
        "preview, a prompt": f"/preview?prompt={query}",
        "conflicts": "/conflicts",
    }


def served(mem, stack):
    """A client that has followed the link."""
    listener, app = stack.enter_context(serving.listen("127.0.0.1", 0)), local.local_app(mem)
    server = uvicorn.Server(serving.configured(app, log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],))
    url = serving.url_of(listener)
    thread.start()
    stack.callback(thread.join)
    stack.callback(setattr, server, "should_exit", True)
    client = stack.enter_context(
        httpx2.Client(base_url=f"{url}{app.root_path}/ui", trust_env=False, timeout=60)
    )
    client.get(local.link(app, url))
    return client


def milliseconds(client, path):
    """By the clock, and of this process's CPU, which is the fairer figure on a busy machine."""
    wall, cpu = time.perf_counter(), time.process_time()
    client.get(path).raise_for_status()
    return (time.perf_counter() - wall) * 1e3, (time.process_time() - cpu) * 1e3


def measure(stores):
    times = defaultdict(lambda: [[] for _ in stores])
    for run in range(RUNS):
        for which, (mem, ids, client) in enumerate(stores):
            mem.remember(text())  # as capture goes on while the page is open
            for name, path in views(ids, run).items():
                times[name][which].append(milliseconds(client, path))
    for _ in range(RUNS):
        for which, (mem, _, client) in enumerate(stores):
            with mem.store.caches.held(mem.identity.user) as cache:
                cache.clear()
            times["search, index not loaded"][which].append(milliseconds(client, f"/search?q={text(3)}"))
    print(
        f"{'median ms':30}",
        *(f"{kind} {SIZES[0]:,} {SIZES[1]:,} ratio".rjust(26) for kind in ("clock", "CPU")),
    )
    for name, both in times.items():
        small, large = (map(statistics.median, zip(*runs, strict=True)) for runs in both)
        print(f"{name:30}", *(f"{a:12.1f}{b:8.1f}{b / a:6.1f}" for a, b in zip(small, large, strict=True)))


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        stores = []
        for size in SIZES:
            url, user = sys.argv[1] if sys.argv[1:] else Path(folder, f"{size}.db"), str(uuid.uuid4())
            mem = stack.enter_context(memlode.open(url, user=user, workspace="shop", embedder=None))
            stores.append((mem, fill(mem, size), served(mem, stack)))
        measure(stores)


if __name__ == "__main__":
    main()
