"""A system's process: python -m peers.worker SYSTEM. It answers pickled requests on standard input."""

import os
import pickle
import sys
import time
from functools import cache
from importlib import import_module


def timed(function, arguments):
    """The milliseconds that one call takes, and its result."""
    started = time.perf_counter()
    result = function(*arguments)
    return 1000 * (time.perf_counter() - started), result


def main(system):
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    adapter = import_module(f"peers.with_{system}")
    store = cache(adapter.Store)
    while sys.stdin.buffer.peek(1):
        folder, verb, calls = pickle.load(sys.stdin.buffer)
        function = adapter.build if verb == "build" else getattr(store(folder), verb)
        pickle.dump([timed(function, arguments) for arguments in calls], answers)
        answers.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
