"""The everyday verbs through each interface, on a small and a large store. It prints median milliseconds.

    python bench/wide.py DATA/scale.json.gz --vectors CACHE.npy [--url POSTGRESQL_URL] [--sizes 1000 100000]

The stores are two users of one database. Hooks, the web page, sync and import have their own scripts.
"""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import corpus
import mcp

import memlode
from memlode.features import keys

VERBS = ("remember", "search", "get", "list", "update", "forget", "context", "status")
RUNS, PROCESS_RUNS = 25, 3


def in_python(mem):
    """For each verb, a function of an id and a text."""
    return {
        "remember": lambda id, text: mem.remember(text),
        "search": lambda id, text: mem.search(text),
        "get": lambda id, text: mem.get(id),
        "list": lambda id, text: mem.list(),
        "update": lambda id, text: mem.update(id, text),
        "forget": lambda id, text: mem.forget(id),
        "context": lambda id, text: mem.context(),
        "status": lambda id, text: mem.status(),
    }


def awaited(verbs, run):
    return {name: lambda *given, verb=verb: run(verb(*given)) for name, verb in verbs.items()}


def by_command(env):
    def verb(*words):
        return lambda id, text: subprocess.run(
            [sys.executable, "-m", "memlode", *({"ID": id, "TEXT": text}.get(word, word) for word in words)],
            env=env,
            capture_output=True,
            check=True,
        )

    spelled = (
        "remember TEXT",
        "search TEXT",
        "show ID",
        "list",
        "edit ID TEXT",
        "forget ID",
        "context",
        "status",
    )
    return {name: verb(*words.split()) for name, words in zip(VERBS, spelled, strict=True)}


def by_mcp(client):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        if result.is_error:
            raise RuntimeError(result.content)

    return {
        "remember": lambda id, text: call("remember", content=text),
        "search": lambda id, text: call("search", query=text),
        "get": lambda id, text: call("read", ids=[id]),
        "update": lambda id, text: call("update", id=id, content=text),
        "forget": lambda id, text: call("forget", id=id),
    }


def timings(verbs, mem, queries, runs):
    """Each call has a text of its own, and the first of each verb warms up."""
    ids = [memory.id for memory in mem.list(limit=runs + 1)]
    figures = {}
    for name in ("search", *(name for name in verbs if name != "search")):
        times = []
        for id in ids:
            text = next(queries)
            started = time.perf_counter()
            verbs[name](id, text)
            times.append(1000 * (time.perf_counter() - started))
        figures[name] = median(times[1:])
    mem.flush()
    return figures


def served(stack, env):
    process = subprocess.Popen(
        [sys.executable, "-m", "memlode", "serve", "--port", "0"],
        env=env,
        stdout=(log := stack.enter_context(tempfile.NamedTemporaryFile("w+"))),  # noqa: SIM115
        stderr=subprocess.STDOUT,
    )
    stack.callback(process.wait)
    stack.callback(process.terminate)
    while not (address := re.search(r"http://[\d.]+:\d+", Path(log.name).read_text())):
        if process.poll() is not None:
            raise SystemExit(Path(log.name).read_text())
        time.sleep(0.05)
    return address[0]


async def over_mcp(env, mem, queries):
    server = mcp.StdioServerParameters(command=sys.executable, args=["-m", "memlode", "mcp"], env=env)
    loop = asyncio.get_running_loop()
    async with mcp.Client(server) as client:
        verbs = awaited(by_mcp(client), lambda call: asyncio.run_coroutine_threadsafe(call, loop).result())
        return await asyncio.to_thread(timings, verbs, mem, queries, RUNS)


def measure(url, user, queries):
    env = os.environ | {"MEMLODE_DB": url, "MEMLODE_USER": user}
    with ExitStack() as stack:
        mem = stack.enter_context(memlode.open(url, user=user))
        figures = {"Python": timings(in_python(mem), mem, queries, RUNS)}
        twin = awaited(in_python(memlode.AsyncMemlode(mem)), stack.enter_context(asyncio.Runner()).run)
        figures["async"] = timings(twin, mem, queries, RUNS)
        figures["MCP"] = asyncio.run(over_mcp(env, mem, queries))
        remote = stack.enter_context(memlode.open(served(stack, env), key=keys.create(mem.store, user)[0]))
        figures["REST"] = timings(in_python(remote), mem, queries, RUNS)
        figures["command"] = timings(by_command(env), mem, queries, PROCESS_RUNS)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--vectors", type=Path, required=True)
    parser.add_argument("--url", help="an empty PostgreSQL store; by default, a new SQLite file")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 100_000])
    arguments = parser.parse_args()
    texts, _ = corpus.read(arguments.data)
    known = corpus.vectors(texts, arguments.vectors)
    queries = (f"{text[:60]} {number}" for number, text in enumerate(reversed(texts)) if text[0].isalpha())
    by_size = []
    with tempfile.TemporaryDirectory() as folder:
        url = arguments.url or f"{folder}/store.db"
        for size in arguments.sizes:
            embedder = corpus.KnownVectors(texts[:size], known)
            with memlode.open(url, user=str(size), embedder=embedder, background=False) as mem:
                mem.remember_many(texts[:size])
                mem.flush()
            by_size.append(measure(url, str(size), queries))
    print("| interface |", " | ".join(VERBS), "|\n|---" + "|---" * len(VERBS) + "|")
    for interface, verbs in by_size[0].items():
        cells = (
            " → ".join(f"{each[interface][v]:.3g}" for each in by_size) if v in verbs else "" for v in VERBS
        )
        print(f"| {interface} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
