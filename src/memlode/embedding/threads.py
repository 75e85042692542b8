"""Work shared among threads that end with the call, so that none is left to idle or to be forked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def run_all(jobs: Sequence[Callable[[], T]], threads: int) -> list[T]:
    """The jobs' results, in order. The calling thread is one of the `threads`.

    ThreadPoolExecutor refuses work once the main thread has ended, which is just when a program's
    last memories are embedded.
    """
    waiting = iter(list(enumerate(jobs)))
    results: dict[int, T] = {}
    failures: list[BaseException] = []

    def work() -> None:
        try:
            for index, job in waiting:
                if failures:
                    return
                results[index] = job()
        except BaseException as error:  # noqa: BLE001 - raised below, once the others have stopped
            failures.append(error)

    started = []
    with suppress(RuntimeError):  # no more threads are to be had, so this one does the rest
        for _ in range(min(threads, len(jobs)) - 1):
            thread = Thread(target=work, name="memlode-embed")
            thread.start()
            started.append(thread)
    work()
    for thread in started:
        thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(jobs))]
