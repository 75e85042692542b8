"""The async interface: the same verbs, each run on a worker thread."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from memlode import client
from memlode.client import Memlode

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _threaded(
    verb: Callable[Concatenate[Any, _P], _T],
) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    @wraps(verb)
    async def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await asyncio.to_thread(verb, self.blocking, *args, **kwargs)

    return run


def _rewrapped(
    verb: Callable[Concatenate[Any, _P], Memlode],
) -> Callable[Concatenate[Any, _P], "AsyncMemlode"]:
    @wraps(verb)
    def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> "AsyncMemlode":
        return AsyncMemlode(verb(self.blocking, *args, **kwargs))

    return run


def _threaded_verbs(verbs: Any) -> Any:
    """A feature's public methods, to await."""
    names = (name for name in dir(type(verbs)) if not name.startswith("_"))
    return SimpleNamespace(**{name: partial(asyncio.to_thread, getattr(verbs, name)) for name in names})


class AsyncMemlode:
    """`Memlode` with verbs to await. A cancelled write may still complete."""

    def __init__(self, blocking: Memlode) -> None:
        self.blocking = blocking
        self.identity = blocking.identity

    @property
    def docs(self) -> Any:
        return _threaded_verbs(self.blocking.docs)

    @property
    def heartbeat(self) -> Any:
        return _threaded_verbs(self.blocking.heartbeat)

    bind = _rewrapped(Memlode.bind)
    remember = _threaded(Memlode.remember)
    remember_many = _threaded(Memlode.remember_many)
    record = _threaded(Memlode.record)
    capture = _threaded(Memlode.capture)
    get = _threaded(Memlode.get)
    update = _threaded(Memlode.update)
    history = _threaded(Memlode.history)
    revert = _threaded(Memlode.revert)
    forget = _threaded(Memlode.forget)
    forget_all = _threaded(Memlode.forget_all)
    list = _threaded(Memlode.list)
    search = _threaded(Memlode.search)
    context = _threaded(Memlode.context)
    status = _threaded(Memlode.status)
    pause = _threaded(Memlode.pause)
    resume = _threaded(Memlode.resume)
    sweep = _threaded(Memlode.sweep)
    flush = _threaded(Memlode.flush)
    backup = _threaded(Memlode.backup)
    doctor = _threaded(Memlode.doctor)
    close = _threaded(Memlode.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class Opening:
    """What `aopen` returns: await it, or use it in `async with`."""

    def __init__(self, open: Callable[[], Memlode]) -> None:
        self._open = open

    def __await__(self) -> Generator[Any, None, AsyncMemlode]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> AsyncMemlode:
        self._opened = AsyncMemlode(await asyncio.to_thread(self._open))
        return self._opened

    async def __aexit__(self, *exception: object) -> None:
        await self._opened.close()


def _deferred(open: Callable[_P, Memlode]) -> Callable[_P, Opening]:
    @wraps(open, assigned=("__doc__",))
    def aopen(*args: _P.args, **kwargs: _P.kwargs) -> Opening:
        return Opening(lambda: open(*args, **kwargs))

    return aopen


aopen = _deferred(client.open)
