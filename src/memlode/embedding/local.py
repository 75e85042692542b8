"""The embedder that runs an ONNX sentence model in this process."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from memlode.embedding.base import Lazy, Vectors, checked_vectors, one_line, unit_rows
from memlode.embedding.files import DEFAULT_MODEL, HUB_NAME, USUAL_GRAPHS, locate
from memlode.embedding.recipe import read_recipe
from memlode.embedding.threads import run_all
from memlode.model.errors import EmbeddingError, InvalidInput

if TYPE_CHECKING:
    from memlode.embedding.network import Network
    from memlode.embedding.reader import Reader

MOST_THREADS = 4
TOKENS_PER_THREAD = 256  # less work than this does not repay a thread, and a second session, of its own
TOKENS_AT_ONCE = 8192  # bounds the memory that unfinished results take

Windows = list[list[int]]
Step = Callable[[list[int], bool], Vectors]  # of a window, and whether it runs alone


class OnnxEmbedder:
    """A sentence model from the Hugging Face hub (OWNER/NAME) or a folder, loaded on first use.

    `file` is the ONNX file's path within the model. `threads` share a text, or take one each.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        file: str | None = None,
        threads: int | None = None,
    ) -> None:
        if not os.fspath(model).strip() or "\0" in os.fspath(model):
            raise InvalidInput("the embedder's name is blank or holds a NUL")
        if threads is not None and threads < 1:
            raise InvalidInput(f"threads must be at least 1, not {threads}")
        on_hub = isinstance(model, str) and HUB_NAME.fullmatch(model)
        self._model = str(model) if on_hub else Path(os.path.expanduser(model)).resolve()  # noqa: PTH111
        self._file = None if (model, file) == (DEFAULT_MODEL, USUAL_GRAPHS[0]) else file
        self._threads = threads or min(MOST_THREADS, os.cpu_count() or 1)
        self._loaded = Lazy(self._load)
        self._loading: threading.Thread | None = None
        self.name = f"{self._model}#{self._file}" if self._file else str(self._model)

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """One row of unit length per text, or of zeros if the model can't read it."""
        reader, network = self._loaded.get()
        rows = np.zeros((len(texts), network.dimensions), np.float32)
        body = reader.body(query=query)
        for row, parts in zip(rows, self._run(network.sentence, texts, query), strict=True):
            for window, vector in parts:
                row += len(window[body]) * vector
        for start in range(0, len(rows), 1024):  # in place, to need no second copy of a large result
            block = rows[start : start + 1024]
            block[:] = checked_vectors(block, len(block), self.name)
        return rows

    def ready(self, wait: float, *, report: Callable[[EmbeddingError], None]) -> bool:
        """Whether the model is loaded within `wait` seconds. If not, it goes on loading in the background."""

        def load() -> None:
            try:
                self._loaded.get()
            except EmbeddingError as error:
                report(error)

        if not self._loaded.ready:
            if not ((thread := self._loading) and thread.is_alive()):
                # No daemon: one that is inside the model's native code aborts the interpreter's exit.
                thread = threading.Thread(target=load, daemon=False)
                thread.start()
                self._loading = thread
            thread.join(wait)
        return self._loaded.ready

    def token_vectors(self, texts: Sequence[str], *, query: bool = False) -> Iterator[Vectors]:
        """For each text, a row of unit length per token of its own. Unreadable text has no rows."""
        reader, network = self._loaded.get()
        body = reader.body(query=query)
        for parts in self._run(network.tokens, texts, query):
            states = [each[body] for _, each in parts] or [np.zeros((0, network.dimensions), np.float32)]
            yield unit_rows(np.concatenate(states))

    def _run(
        self, model: Step, texts: Sequence[str], query: bool
    ) -> Iterator[list[tuple[list[int], Vectors]]]:
        """For each text, its windows and what `model` makes of them."""
        with self._failing_as("run"):
            for group in self._groups(texts, query):
                results = iter(self._spread(model, [window for windows in group for window in windows]))
                for windows in group:
                    yield [(window, next(results)) for window in windows]

    def _groups(self, texts: Sequence[str], query: bool) -> Iterator[list[Windows]]:
        reader, _ = self._loaded.get()
        group: list[Windows] = []
        tokens = 0
        for text in texts:
            group.append(reader.windows(text, query=query))
            tokens += sum(map(len, group[-1]))
            if tokens >= TOKENS_AT_ONCE:
                yield group
                group, tokens = [], 0
        yield group

    def _spread(self, model: Step, windows: Windows) -> list[Vectors]:
        threads = min(self._threads, len(windows), sum(map(len, windows)) // TOKENS_PER_THREAD)
        return run_all([partial(model, window, threads < 2) for window in windows], threads)

    def _load(self) -> tuple["Reader", "Network"]:
        with self._failing_as("load"):
            folder, graph = locate(self._model, self._file)
            from memlode.embedding.network import Network
            from memlode.embedding.reader import Reader

            recipe = read_recipe(folder, Path(self._model).name)
            parts: list[Callable[[], object]] = [
                partial(Reader, folder / "tokenizer.json", recipe),
                partial(Network, folder / graph, recipe, self._threads),
            ]
            reader, network = run_all(parts, self._threads)
            return cast(Reader, reader), cast(Network, network)

    @contextmanager
    def _failing_as(self, verb: str) -> Iterator[None]:
        try:
            yield
        except EmbeddingError:
            raise
        except Exception as error:  # onnxruntime's errors have no narrower common base
            raise EmbeddingError(f"can't {verb} the model {self.name}: {one_line(error)}") from error
