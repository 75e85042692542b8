"""The stores that wide.py times. They are built once, and each run gets copies of them."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import corpus
import server

import memlode
from memlode.features import keys, sessions

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from postgres_server import Server, connected

DATABASES = ("SQLite", "PostgreSQL")
WORKSPACES = ("shop", "blog", "billing", "infra", None)
DOCUMENTS = ("MEMORY.md", "HEARTBEAT.md", *(f"notes/{number}.md" for number in range(48)))


def fill(mem, texts):
    """A session has 80 turns and 20 notes. They are spread over two years and five places."""
    now, count = datetime.now(UTC), len(texts) // 100
    for number in range(count):
        said, noted = texts[100 * number :][:80], texts[100 * number + 80 :][:20]
        chat = mem.bind(workspace=WORKSPACES[number % len(WORKSPACES)], session=f"s{number}")
        at = now - timedelta(730 * (1 - (number + 1) / count))
        sessions.start(mem.store, chat.identity, f"s{number}")
        chat.record(memlode.Turn(("user", "assistant")[n % 2], text, at) for n, text in enumerate(said))
        chat.remember_many(
            {"content": text, "tags": [f"t{n % 10}"], "importance": n / 20, "at": at}
            for n, text in enumerate(noted)
        )
        sessions.end(mem.store, chat.identity, f"s{number}")
    for number, path in enumerate(DOCUMENTS):
        lines = "".join(f"- {text}\n" for text in texts[20 * number :][:20])
        mem.bind(workspace=WORKSPACES[0]).docs.write(path, lines)
    mem.flush()


def serve(stack, mem, url, folder):
    """Start a server on the store, and give its address and a key."""
    port = server.start(stack, url, None, folder / "server.log")[1]
    return f"http://127.0.0.1:{port}", keys.create(mem.store, mem.identity.user)[0]


def build(url, texts, known, machine):
    """Fill a store, and sync a second one, at the path `machine`, with it."""
    with ExitStack() as stack:
        embedder = corpus.KnownVectors(texts, known)
        mem = stack.enter_context(memlode.open(url, embedder=embedder, background=False))
        fill(mem, texts)
        if "://" in url:
            stack.enter_context(connected(url)).execute("VACUUM ANALYZE")
        address, key = serve(stack, mem, url, machine.parent)
        stack.enter_context(memlode.open(machine, background=False)).sync(address, key=key)


def copies(stack, database, sizes, data, vectors, work, scratch):
    """For each size: the store's URL, and the path of a machine that syncs with it."""
    kept, folder = work / "-".join((database, *map(str, sizes))), scratch / database
    postgres = stack.enter_context(Server(fsync="on")) if database == "PostgreSQL" else None
    stores = [
        (
            f"{postgres.url}&schema=of_{size}" if postgres else str(folder / f"{size}.db"),
            folder / f"machine-{size}.db",
        )
        for size in sizes
    ]
    if kept.exists():
        _copy(kept, folder, postgres)
        return stores
    folder.mkdir()
    texts = corpus.read(data)[0]
    known = corpus.vectors(texts, vectors)
    for size, (url, machine) in zip(sizes, stores, strict=True):
        print(f"Building {size:,} memories on {database}", file=sys.stderr)
        build(url, texts[:size], known, machine)
    _keep(folder, kept, postgres)
    return stores


def _keep(folder, kept, postgres):
    unfinished = kept.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    shutil.copytree(folder, unfinished)
    if postgres:
        _copy_cluster(postgres, postgres.folder, unfinished)
    unfinished.rename(kept)


def _copy(kept, folder, postgres):
    shutil.copytree(kept, folder, ignore=shutil.ignore_patterns("data"))
    if postgres:
        _copy_cluster(postgres, kept, postgres.folder)


def _copy_cluster(postgres, source, target):
    postgres.stop()
    shutil.rmtree(target / "data", ignore_errors=True)
    subprocess.run(["cp", "-a", source / "data", target], check=True)  # which keeps its owner
    postgres.start()
