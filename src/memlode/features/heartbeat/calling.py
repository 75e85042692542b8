"""Handing a text to a runner or a delivery, whichever kind it is, within a time-out."""

import contextvars
import queue
import threading
from collections.abc import Callable, Coroutine, Sequence

from memlode.features.heartbeat.chat import ChatEndpoint
from memlode.features.heartbeat.records import Failure
from memlode.model.values import brief
from memlode.text.redact import redact

Target = Callable[[str], object] | Sequence[str]
Runner = Target | ChatEndpoint


def call(role: str, target: Runner, text: str, timeout: float) -> object:
    """The target's answer. Whatever goes wrong is a Failure that names its role."""
    if isinstance(target, ChatEndpoint):
        return _on_a_thread(role, lambda: target.ask(text, timeout), timeout)
    if callable(target):
        return _on_a_thread(role, lambda: _awaited(target(text)), timeout)
    from memlode.features.heartbeat import command

    return command.run(role, target, text, timeout)


def _on_a_thread(role: str, function: Callable[[], object], timeout: float) -> object:
    """A thread can't be stopped, so one that overstays is left behind and its answer is dropped."""
    answers: queue.SimpleQueue[object] = queue.SimpleQueue()

    def work() -> None:
        try:
            answers.put(function())
        except Failure as failure:
            answers.put(failure)
        except BaseException as error:  # noqa: BLE001 (the caller's code; raised again below)
            answers.put(Failure(f"{role} raised {type(error).__name__}", brief(redact(str(error))[0])))

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(work,), name="memlode-heartbeat", daemon=True).start()
    try:
        answer = answers.get(timeout=timeout)
    except queue.Empty:
        raise Failure(f"{role} timed out after {timeout:g} s") from None
    if isinstance(answer, Failure):
        raise answer
    return answer


def _awaited(answer: object) -> object:
    if isinstance(answer, Coroutine):
        import asyncio

        return asyncio.run(answer)
    return answer
