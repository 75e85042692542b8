"""The public names, and their async twins."""

import asyncio
import inspect
import subprocess
import sys

import pytest
from stores import contents, run

import memlode

VERBS = [name for name, _ in inspect.getmembers(memlode.Memlode, inspect.isfunction) if name[0] != "_"]


def test_all_names_what_is_exported():
    exported = {name: getattr(memlode, name) for name in memlode.__all__}
    assert exported.keys() >= {"open", "aopen", "Turn", "MemlodeError", "NotFound", "InvalidInput"}
    errors = [each for each in exported.values() if isinstance(each, type) and issubclass(each, Exception)]
    assert all(issubclass(error, memlode.MemlodeError) for error in errors)
    public = {name for name, value in vars(memlode).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert public - {"TYPE_CHECKING", "import_module"} == exported.keys()
    assert not hasattr(memlode, "nothing")


def test_a_store_that_needs_no_model_loads_none(path):
    script = """
with memlode.open(arguments[0]) as mem:
    mem.get(mem.remember("one").id), mem.list(), mem.status(), mem.context()
print(*sys.modules.keys() & {"onnxruntime", "tokenizers", "huggingface_hub", "asyncio"})
"""
    assert run(script, path).split() == []


@pytest.mark.parametrize("name", VERBS)
def test_every_verb_has_an_async_twin(name):
    verb, twin = getattr(memlode.Memlode, name), getattr(memlode.AsyncMemlode, name)
    assert inspect.signature(twin) == inspect.signature(verb)
    assert inspect.iscoroutinefunction(twin) == (name != "bind")


def test_aopen_is_awaited_or_entered(url):
    async def main():
        mem = await memlode.aopen(url, embedder=None)
        await asyncio.gather(*(mem.bind(session="s1").remember(f"fact {n}") for n in range(10)))
        await mem.close()
        async with memlode.aopen(url, embedder=None) as mem:
            assert len(await mem.list(session="s1")) == 10
            assert contents(await mem.search("fact 7", limit=1)) == ["fact 7"]
            with pytest.raises(memlode.NotFound):
                await mem.get("nothing")
        with pytest.raises(memlode.StoreError, match="closed"):
            await mem.list()

    assert inspect.signature(memlode.aopen).parameters == inspect.signature(memlode.open).parameters
    asyncio.run(main())


def test_closing_a_view_leaves_the_store_open(mem):
    with mem.bind(session="s1") as view:
        view.remember("one")
    assert len(mem.list()) == 1
    mem.close()
    mem.close()
    with pytest.raises(memlode.StoreError, match="closed"):
        view.remember("two")


def test_numpy_is_left_for_search(path):
    script = """
import sys, memlode, memlode.interfaces.hooks.actions
with memlode.open(sys.argv[1], session="s1") as mem:
    mem.forget(mem.update(mem.remember("one").id, "two").id), mem.list(), mem.status(), mem.context()
    mem.heartbeat.status(), mem.docs.log("three")
    mem.capture([{"role": "user", "content": "We deploy on Fridays"}])
print("numpy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "False\n"
