"""One request to an embeddings endpoint, with its retries. Importing this module loads httpx2."""

import json
import random
import re
import time
import weakref
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

from memlode.embedding.base import Vectors, checked_vectors, one_line
from memlode.model.errors import EmbeddingError

RETRIES = 2
FIRST_WAIT = 0.5
LONGEST_WAIT = 120.0
CONNECT_TIMEOUT = 5.0
QUERY_PAUSE = 10.0  # after a failure, searches go without vectors for this long
SIZE_COMPLAINT = re.compile(
    r"too (long|large|many|big)|maximum|exceed|batch.size|context.length|larger than|max \d+ tokens", re.I
)


class TooLarge(EmbeddingError):
    """The endpoint refused a request for its size."""


class Transport:
    def __init__(self, base_url: str, key: str, name: str) -> None:
        self._name = name
        self._failure, self._resume_at = "", 0.0
        try:
            url = httpx2.URL(base_url)
            self._client = httpx2.Client(
                auth=(url.username, url.password) if url.userinfo else None,
                headers={"Content-Type": "application/json"}
                | ({"Authorization": f"Bearer {key}"} if key else {}),
            )
        except (httpx2.InvalidURL, OSError, ValueError, ImportError) as error:
            cause = type(error).__name__
            raise EmbeddingError(
                f"{name}: check the base URL, proxy and certificate settings ({cause})"
            ) from None
        weakref.finalize(self, self._client.close)
        self._url = url.copy_with(path=f"{url.path.rstrip('/')}/embeddings", userinfo=b"")
        self._secrets = [secret for secret in (key, url.password, *url.params.values()) if secret]

    def embed(
        self, texts: list[str], options: dict[str, object], *, timeout: float, patient: bool
    ) -> Vectors:
        """The texts' vectors. Unless `patient`, there is one try, and none soon after a failure."""
        if not patient and time.monotonic() < self._resume_at:
            raise EmbeddingError(self._failure)
        body = json.dumps({**options, "input": texts})
        limits = httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT))
        for attempt in range(RETRIES + 1):
            wait = FIRST_WAIT * 2**attempt * random.uniform(0.75, 1)
            try:
                response = self._client.post(self._url, content=body, timeout=limits)
            except httpx2.HTTPError as error:
                failure = f"can't reach {self._name}: {type(error).__name__}: {self._redacted(str(error))}"
            else:
                if response.is_success:
                    self._resume_at = 0.0
                    return self._vectors(response, len(texts))
                failure = (
                    f"{self._name} answered {response.status_code}: {self._redacted(_complaint(response))}"
                )
                if _is_too_large(response):
                    raise TooLarge(failure)
                if not _is_passing(response):
                    raise EmbeddingError(failure)
                if (asked := _wait_asked(response)) > 0:
                    wait = asked
            if not patient or attempt == RETRIES or wait > LONGEST_WAIT:
                break
            time.sleep(wait)
        self._failure, self._resume_at = failure, time.monotonic() + QUERY_PAUSE
        raise EmbeddingError(failure)

    def _vectors(self, response: httpx2.Response, count: int) -> Vectors:
        try:
            data = response.json()["data"]
            by_index = {item["index"]: item["embedding"] for item in data}
            rows = [by_index[index] for index in range(len(data))]
        except (ValueError, KeyError, TypeError):
            raise EmbeddingError(
                f"{self._name} answered with no list of embeddings: check the base URL"
            ) from None
        return checked_vectors(rows, count, self._name)

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return one_line(text)


def _complaint(response: httpx2.Response) -> str:
    if response.status_code == 401:  # servers quote parts of the key here
        return "the API key is missing or was refused"
    try:
        return str(response.json()["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return response.text or response.reason_phrase


def _is_too_large(response: httpx2.Response) -> bool:
    status = response.status_code
    return status == 413 or (status in (400, 422, 500) and bool(SIZE_COMPLAINT.search(response.text)))


def _is_passing(response: httpx2.Response) -> bool:
    if (advice := response.headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    if response.status_code == 429:
        return "insufficient_quota" not in response.text
    return response.status_code in (408, 409) or response.is_server_error


def _wait_asked(response: httpx2.Response) -> float:
    """The seconds that the server asks us to wait, or 0 if it does not say."""
    after = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return float(response.headers.get("retry-after-ms", "")) / 1000
    with suppress(ValueError):
        return float(after)
    with suppress(ValueError):
        return parsedate_to_datetime(after).timestamp() - time.time()
    return 0.0
