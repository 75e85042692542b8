"""The async interface: the same verbs, each run on a worker thread."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Generator
from functools import partial, wraps
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

from memlode import client
from memlode.client import Memlode

if TYPE_CHECKING:
    from memlode.remote import RemoteMemlode

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _bound(blocking: object, verb: Callable[Concatenate[Any, _P], _T]) -> Callable[_P, _T]:
    """By name, as a server's client has its own."""
    method: Callable[_P, _T] = getattr(blocking, verb.__name__)
    return method


def _threaded(
    verb: Callable[Concatenate[Any, _P], _T],
) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    @wraps(verb)
    async def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await asyncio.to_thread(_bound(self.blocking, verb), *args, **kwargs)

    return run


def _rewrapped(
    verb: Callable[Concatenate[Any, _P], Memlode],
) -> Callable[Concatenate[Any, _P], "AsyncMemlode"]:
    @wraps(verb)
    def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> "AsyncMemlode":
        return AsyncMemlode(_bound(self.blocking, verb)(*args, **kwargs))

    return run


def _threaded_verbs(verbs: Any) -> Any:
    """A feature's public methods, to await."""
    names = (name for name in dir(type(verbs)) if not name.startswith("_"))
    return SimpleNamespace(**{name: partial(asyncio.to_thread, getattr(verbs, name)) for name in names})


class AsyncMemlode:
    """`Memlode` with verbs to await. A cancelled write may still complete."""

    def __init__(self, blocking: "Memlode | RemoteMemlode") -> None:
        self.blocking = cast(Memlode, blocking)  # a server's client has fewer verbs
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
    import_path = _threaded(Memlode.import_path)
    export = _threaded(Memlode.export)
    backup = _threaded(Memlode.backup)
    doctor = _threaded(Memlode.doctor)
    sync = _threaded(Memlode.sync)
    start_sync = _threaded(Memlode.start_sync)
    stop_sync = _threaded(Memlode.stop_sync)
    sync_status = _threaded(Memlode.sync_status)
    synced_at = _threaded(Memlode.synced_at)
    close = _threaded(Memlode.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class Opening:
    """What `aopen` returns: await it, or use it in `async with`."""

    def __init__(self, open: Callable[[], "Memlode | RemoteMemlode"]) -> None:
        self._open = open

    def __await__(self) -> Generator[Any, None, AsyncMemlode]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> AsyncMemlode:
        self._opened = AsyncMemlode(await asyncio.to_thread(self._open))
        return self._opened

    async def __aexit__(self, *exception: object) -> None:
        await self._opened.close()


@wraps(client.open, assigned=("__doc__",))
def aopen(
    url: str | os.PathLike[str] | None = None, *, key: str | None = None, **options: Unpack[client.Options]
) -> Opening:
    return Opening(lambda: client.open(url, key=key, **options))
