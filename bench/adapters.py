"""Times each adapter against the client's call that does the same work. Run: python bench/adapters.py

The two take turns in two namespaces of one store, and "added" is the median of their differences. The clock
is processor time: waiting for the disk is the same for both, and would only hide the adapter's share.
"""

import argparse
import asyncio
import inspect
import json
import operator
import random
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from documents import lines
from langgraph.store.base import PutOp

import memlode
from memlode.integrations.anthropic import MemoryTool
from memlode.integrations.langgraph import MemlodeStore
from memlode.integrations.openai_agents import MemlodeSession, memory_tools
from memlode.tools import Tools

# Items in the store, and lines in each text that is written.
SIZES = {"small": (100, 1), "large": (10_000, 100)}
RUNS = 41
USERS = 10
SHARE, FIXED = 0.2, 0.3e-3  # what an adapter may add


async def seconds(call, *arguments):
    start = time.process_time()
    if inspect.isawaitable(result := call(*arguments)):
        await result
    return time.process_time() - start


async def compare(name, direct, adapted):
    """Each call is given the number of the run."""
    times = {direct: [], adapted: []}
    for run in range(RUNS):
        for call in (direct, adapted) if run % 2 else (adapted, direct):
            times[call].append(await seconds(call, run))
    base = statistics.median(times[direct])
    added = statistics.median(map(operator.sub, times[adapted], times[direct]))
    ours = base + added
    verdict = "" if added <= max(FIXED, SHARE * base) else "  OVER"
    print(f"  {name:34}{base * 1e3:8.2f}{ours * 1e3:9.2f}{added * 1e3:+8.2f}{added / base:+7.0%}{verdict}")


def query(texts, run):
    return " ".join(random.Random(run).choice(texts).split()[1:4])


async def langgraph(plain, mem, texts, written):
    store = MemlodeStore(mem)
    labels = [{"user": f"u{n % USERS}", "topic": n % 7} for n in range(len(texts))]
    plain.remember_many({"content": t, "key": str(n), "metadata": labels[n]} for n, t in enumerate(texts))
    store.batch(
        PutOp((labels[n]["user"],), str(n), {"text": text, "topic": n % 7}) for n, text in enumerate(texts)
    )
    mem.flush()
    mine, topic = {"user": "u1"}, {"topic": 3}
    await compare(
        "search / list", lambda _: plain.list(metadata=mine, limit=10), lambda _: store.search(("u1",))
    )
    await compare(
        "search(filter) / list",
        lambda _: plain.list(metadata=mine | topic, limit=10),
        lambda _: store.search(("u1",), filter=topic),
    )
    await compare(
        "search(query) / search",
        lambda run: plain.search(query(texts, run), metadata=mine),
        lambda run: store.search(("u1",), query=query(texts, run)),
    )
    ids = []
    for name, version in (("put / remember", written), ("put again / remember", written[::-1])):
        await compare(
            name,
            lambda run, new=version: ids.append(plain.remember(new[run], key=f"k{run}", metadata=mine).id),
            lambda run, new=version: store.put(("u1",), f"k{run}", {"text": new[run]}),
        )
    await compare("get / get", lambda run: plain.get(ids[run]), lambda run: store.get(("u1",), f"k{run}"))
    await compare(
        "delete / forget", lambda run: plain.forget(ids[run]), lambda run: store.delete(("u1",), f"k{run}")
    )
    listing = statistics.median([await seconds(store.list_namespaces) for _ in range(9)])
    print(f"  {'list_namespaces':34}{'':8}{listing * 1e3:9.2f}")


async def openai_agents(plain, mem, texts, written):
    direct, session = memlode.AsyncMemlode(plain.bind(session="s")), MemlodeSession("t", mem)
    await direct.record([memlode.Turn("user", text) for text in texts])
    await session.add_items([{"role": "user", "content": text} for text in texts])
    mem.flush()
    for limit in (10, 1_000):
        await compare(
            f"get_items({limit}) / list",
            lambda _, limit=limit: direct.list(session="s", limit=limit),
            lambda _, limit=limit: session.get_items(limit),
        )
    tools, search = Tools(mem), next(tool for tool in memory_tools(mem) if tool.name == "search")
    asked = [json.dumps({"query": query(texts, run)}) for run in range(RUNS)]
    await compare(
        "search tool / Tools.call",
        lambda run: asyncio.to_thread(tools.call, "search", asked[run]),
        lambda run: search.on_invoke_tool(None, asked[run]),
    )
    ids = []

    async def record(run):
        [turn] = await direct.record([memlode.Turn("user", written[run])])
        ids.append(turn.id)

    await compare(
        "add_items / record",
        record,
        lambda run: session.add_items([{"role": "user", "content": written[run]}]),
    )
    await compare("pop_item / forget", lambda _: direct.forget(ids.pop()), lambda _: session.pop_item())


async def anthropic(plain, mem, texts, written):
    for each in (plain, mem):
        for number, text in enumerate(texts[::10]):
            each.docs.write(f"topic{number % 20}/{number}.md", text)
    mem.flush()
    docs, tool = plain.docs, MemoryTool(mem)

    def command(name, run, **fields):
        return tool.call({"command": name, "path": f"/memories/{run}.md", **fields})

    def edit(run, change):
        document = docs.read(f"{run}.md")
        docs.write(document.path, change(document.content), if_version=document.version)

    await compare(
        "view a folder / docs.list", lambda _: docs.list(), lambda _: command("view", 0, path="/memories")
    )
    await compare(
        "create / docs.write",
        lambda run: docs.write(f"{run}.md", written[run]),
        lambda run: command("create", run, file_text=written[run]),
    )
    await compare("view / docs.read", lambda run: docs.read(f"{run}.md"), partial(command, "view"))
    await compare(
        "insert / read and write",
        partial(edit, change=lambda text: f"Draft\n{text}"),
        partial(command, "insert", insert_line=0, insert_text="Draft\n"),
    )
    await compare(
        "str_replace / read and write",
        partial(edit, change=lambda text: text.replace("Draft", "Final")),
        partial(command, "str_replace", old_str="Draft", new_str="Final"),
    )
    await compare(
        "rename / docs.move",
        lambda run: docs.move(f"{run}.md", f"{run + RUNS}.md"),
        lambda run: command(
            "rename", run, old_path=f"/memories/{run}.md", new_path=f"/memories/{run + RUNS}.md"
        ),
    )
    await compare(
        "delete / docs.delete",
        lambda run: docs.delete(f"{run + RUNS}.md"),
        lambda run: command("delete", run + RUNS),
    )


async def main():
    adapters = {each.__name__: each for each in (langgraph, openai_agents, anthropic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=adapters)
    parser.add_argument(
        "--model", action="store_true", help="use the default embedder, which slows both sides"
    )
    arguments = parser.parse_args()
    options = {"background": False} | ({} if arguments.model else {"embedder": None})
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else adapters:
            for size, (items, length) in SIZES.items():
                print(f"{f'{name}, {size} (ms)':36}{'direct':>8}{'adapter':>9}{'added':>8}")
                fresh = lines(RUNS * length, seed=1)
                written = ["".join(fresh[run::RUNS]) for run in range(RUNS)]
                with memlode.open(Path(folder, f"{name}-{size}.db"), **options) as mem:
                    await adapters[name](mem.bind(namespace="direct"), mem, lines(items), written)


if __name__ == "__main__":
    asyncio.run(main())
