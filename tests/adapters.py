"""What the tests of the framework adapters share."""

import json
import runpy
from pathlib import Path

from memlode.model import wire
from memlode.storage import changes, lookup

TOKEN = "ghp" + "_" + "k3Jq9ZtXw7Lm2Vb8Nc4Rd6Hs1Py5Fg0AeUiO"
AWKWARD = [
    {
        "text": "a NUL \0, half an emoji \ud83d, and both halves apart \ud83d\ude00",
        "k\0\udc00": [1, 1.0, True],
    },
    {"text": "a NUL \0 alone", "big": 10**40, "far": float("inf"), "x" * 5_000: None},
    {"text": "quoted", "quotes": '"\\' * 15_900},
    {"text": "a picture", "image": "aGVsbG8" * 60_000},
    {"text": "deep", "nest": json.loads("[" * 100 + "]" * 100)},
]


def example(name):
    """The globals of an example. It is run in this process, which has already imported its framework."""
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def rows(mem):
    """Every memory of the user, of any kind."""
    with mem.store.read(mem.identity.user) as account:
        return [memory for _, memory in lookup.where(account, "true")]


def copy(source, target):
    """Carry over the memories as export and sync do: by their JSON form alone, and in another order."""
    lines = sorted(json.dumps(memory.to_dict()) for memory in rows(source))
    with target.store.write(target.identity.user) as account:
        changes.insert(account, [wire.memory_from(json.loads(line), user=account.user) for line in lines])
