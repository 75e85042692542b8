"""The embedder that calls an OpenAI-compatible /embeddings endpoint."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import numpy as np

from memlode.embedding.base import Vectors, unit_rows
from memlode.model.errors import EmbeddingError, InvalidInput

if TYPE_CHECKING:
    from memlode.embedding.transport import Transport

PREFIX = "openai:"
OPENAI_URL = "https://api.openai.com/v1"
QUERY_CHARACTERS = 2000
SHORTEST_SPLIT = 64  # a text this short is not what made a request too large


def is_configured() -> bool:
    """Whether this process's environment names an endpoint."""
    return bool(os.getenv("OPENAI_BASE_URL") or os.getenv("OPENAI_API_KEY"))


def address_and_key(base_url: str | None, api_key: str | None) -> tuple[str, str]:
    """Where a request goes, and its key. OPENAI_API_KEY goes only to the default address."""
    usual = (os.getenv("OPENAI_BASE_URL") or OPENAI_URL).strip().rstrip("/")
    url = (base_url or usual).strip().rstrip("/")
    if api_key is None and url == usual:
        api_key = os.getenv("OPENAI_API_KEY")
    return url, (api_key or "").strip()


class OpenAIEmbedder:
    """A model behind an OpenAI-compatible endpoint.

    `base_url` defaults to OPENAI_BASE_URL, or else to OpenAI's own. OPENAI_API_KEY is sent only
    there: any other `base_url` gets a key only from `api_key`. Time-outs are in seconds.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        dimensions: int | None = None,
        batch_size: int = 64,
        timeout: float = 60.0,
        query_timeout: float = 3.0,
    ) -> None:
        if not model.strip():
            raise InvalidInput("name the endpoint's model, as in openai:text-embedding-3-small")
        if batch_size < 1 or (dimensions is not None and dimensions < 1):
            raise InvalidInput("batch_size and dimensions must be at least 1")
        self._url, self._key = address_and_key(base_url, api_key)
        if not (self._key.isascii() and self._key.isprintable()):
            raise InvalidInput("the API key holds a character that can't be sent: copy it again")
        self._options: dict[str, object] = {"model": model, "encoding_format": "float"}
        if dimensions:  # some servers refuse it even at the model's own size
            self._options["dimensions"] = dimensions
        self._batch_size = batch_size
        self._timeouts = {False: timeout, True: query_timeout}
        self._width = dimensions or 0
        self._transports: dict[int, Transport] = {}  # a forked child must not share its parent's sockets
        self.name = f"{PREFIX}{model}{f'#{dimensions}' if dimensions else ''}@{_host(self._url)}"

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """One row of unit length per text, or of zeros for a blank one."""
        if query:
            texts = [_head_and_tail(text) for text in texts]
        wanted = [index for index, text in enumerate(texts) if text.strip()]  # endpoints refuse blanks
        answers: list[Vectors] = []
        while batch := wanted[len(answers) : len(answers) + self._batch_size]:
            answers.extend(self._embed_batch([texts[index] for index in batch], query))
        if texts and not self._width:  # only blanks so far, and their rows need the model's size
            self._embed_batch(["size"], query)
        rows = np.zeros((len(texts), self._width), np.float32)
        if answers:
            rows[wanted] = answers
        return rows

    def _embed_batch(self, texts: list[str], query: bool) -> Vectors:
        """Embed in one request, or else by halves: of the batch, and in the end of a single text."""
        from memlode.embedding.transport import TooLarge

        try:
            return self._request(texts, query)
        except TooLarge:
            if len(texts) == 1 and len(texts[0]) < SHORTEST_SPLIT:
                raise
        if len(texts) > 1:
            middle = len(texts) // 2
            return np.concatenate(
                [self._embed_batch(half, query) for half in (texts[:middle], texts[middle:])]
            )
        middle = len(texts[0]) // 2
        halves = [half for half in (texts[0][:middle], texts[0][middle:]) if half.strip()]
        return unit_rows(np.sum([self._embed_batch([half], query) for half in halves], axis=0))

    def _request(self, texts: list[str], query: bool) -> Vectors:
        from memlode.embedding.transport import Transport

        if self._url == OPENAI_URL and not self._key:
            raise EmbeddingError(f"{self.name} needs a key: set OPENAI_API_KEY")
        if (transport := self._transports.get(os.getpid())) is None:
            transport = self._transports.setdefault(os.getpid(), Transport(self._url, self._key, self.name))
        rows = transport.embed(texts, self._options, timeout=self._timeouts[query], patient=not query)
        self._width = self._width or rows.shape[1]
        if rows.shape[1] != self._width:
            raise EmbeddingError(f"{self.name} returned {rows.shape[1]} dimensions, not {self._width}")
        return rows


def _host(url: str) -> str:
    """The host and port alone: a password or key may be anywhere else in an address."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass  # refused below, in words that don't repeat the address
    raise InvalidInput("the endpoint's base URL must look like http://HOST:PORT/v1 or https://HOST/v1")


def _head_and_tail(text: str) -> str:
    half = QUERY_CHARACTERS // 2
    return text if len(text) <= QUERY_CHARACTERS else f"{text[:half]} {text[-half:]}"
