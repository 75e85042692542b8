"""From what the user named, or what a store recorded, to an embedder."""

import os
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from memlode.embedding import endpoint
from memlode.embedding.base import Embedder, Vectors, checked_vectors, one_line
from memlode.embedding.endpoint import OpenAIEmbedder
from memlode.embedding.files import HUB_NAME
from memlode.embedding.local import OnnxEmbedder
from memlode.model.errors import EmbeddingError, InvalidInput

EmbedderSpec = str | os.PathLike[str] | Embedder | Callable[[list[str]], ArrayLike]


def resolve(spec: EmbedderSpec) -> Embedder:
    """The embedder that `spec` names. Nothing is loaded until it is used."""
    if isinstance(spec, OnnxEmbedder | OpenAIEmbedder | CustomEmbedder):
        return spec
    if isinstance(spec, os.PathLike):
        return OnnxEmbedder(spec)
    if isinstance(spec, str):
        return _from_text(spec.strip())
    if isinstance(spec, Embedder):
        return CustomEmbedder(spec.name, lambda texts, query: spec.embed(texts, query=query))
    if callable(spec):
        return CustomEmbedder(_name_of(spec), lambda texts, query: spec(texts))
    raise InvalidInput(f"an embedder is a model's name, a folder or a function, not {type(spec).__name__}")


def from_record(name: str) -> Embedder | None:
    """The embedder that a store recorded as `name`, or None if it can't safely be made again.

    A store may come from anyone, so it never chooses a host: an endpoint is used only if it is
    the one that this process's environment names.
    """
    model, _, file = name.partition("#")
    is_local_folder = Path(model).is_absolute() and not model.replace("\\", "/").startswith("//")
    embedder: Embedder
    try:
        if name.startswith(endpoint.PREFIX) and endpoint.is_configured():
            embedder = _from_text(name.rpartition("@")[0])
        elif HUB_NAME.fullmatch(model) or is_local_folder:
            embedder = OnnxEmbedder(model, file=file or None)
        else:
            return None
    except InvalidInput:
        return None
    return embedder if embedder.name == name else None


def _from_text(spec: str) -> Embedder:
    model, _, detail = spec.partition("#")
    if not model.startswith(endpoint.PREFIX):
        is_folder = HUB_NAME.fullmatch(model) and Path(model, "tokenizer.json").is_file()
        return OnnxEmbedder(Path(model) if is_folder else model, file=detail or None)
    if detail and not detail.isdecimal():
        raise InvalidInput(f"in openai:MODEL#DIMENSIONS, the dimensions are a number, not {detail!r}")
    return OpenAIEmbedder(model.removeprefix(endpoint.PREFIX), dimensions=int(detail) if detail else None)


def _name_of(function: Callable[..., object]) -> str:
    if name := getattr(function, "name", None):
        return str(name)
    if isinstance(function, partial):
        return _name_of(function.func)
    name = f"{function.__module__}.{getattr(function, '__qualname__', type(function).__qualname__)}"
    if name.endswith("<lambda>"):  # all lambdas share a name, so tell them apart by what they mention
        code = function.__code__
        literals = [value for value in code.co_consts if isinstance(value, str | int | float)]
        name += f"-{zlib.crc32(ascii((code.co_names, code.co_freevars, literals)).encode()):08x}"
    return name


class CustomEmbedder:
    """The user's own code, held to the promises of an Embedder."""

    def __init__(self, name: str, function: Callable[[list[str], bool], ArrayLike]) -> None:
        self.name = f"custom:{name}"  # never to be mistaken for a model on the hub
        self._function = function

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        if not texts:
            return np.zeros((0, 0), np.float32)
        try:
            result = self._function(list(texts), query)
        except Exception as error:
            raise EmbeddingError(f"{self.name} raised {type(error).__name__}: {one_line(error)}") from error
        return checked_vectors(result, len(texts), self.name)
