"""The runner that asks an OpenAI-compatible /chat/completions endpoint."""

import re
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

from memlode.features.heartbeat.records import Failure
from memlode.model import values
from memlode.model.values import brief

if TYPE_CHECKING:
    import httpx2

_THOUGHTS = r"(?s)\A\s*<think>.*?</think>"  # which some local models put before their answer


@dataclass(frozen=True, slots=True)
class ChatEndpoint:
    """A chat model. `base_url` defaults to OPENAI_BASE_URL, or else to OpenAI's own.

    OPENAI_API_KEY is sent only there: any other `base_url` gets a key only from `api_key`.
    """

    model: str
    _: KW_ONLY
    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        values.name("model", self.model)

    def ask(self, prompt: str, timeout: float) -> str:
        """One try: the heartbeat's own backing off is the retry."""
        import httpx2

        from memlode.embedding.endpoint import OPENAI_URL, address_and_key

        base, key = address_and_key(self.base_url, self.api_key)
        if base == OPENAI_URL and not key:
            raise Failure("the chat endpoint needs a key: set OPENAI_API_KEY, or base_url for another server")
        body = {"model": self.model, "messages": [{"role": "user", "content": prompt}]}
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            url = httpx2.URL(base)
            url = url.copy_with(path=f"{url.path.rstrip('/')}/chat/completions")
            with httpx2.Client(timeout=timeout) as client:
                response = client.post(url, json=body, headers=headers)
        except httpx2.TimeoutException:
            raise Failure(f"the runner timed out after {timeout:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            # Its message is left out, as that can quote the address or the key.
            cause = type(error).__name__
            raise Failure(f"can't reach the chat endpoint ({cause}); check base_url and the key") from None
        return _answer(response, [key, url.password, *url.params.values()])


def _answer(response: "httpx2.Response", secrets: list[str]) -> str:
    if response.status_code == 401:  # servers quote parts of the key here
        raise Failure("the chat endpoint answered 401: the API key is missing or was refused")
    if not response.is_success:
        complaint = response.text
        for secret in filter(None, secrets):
            complaint = complaint.replace(secret, "***")
        raise Failure(f"the chat endpoint answered {response.status_code}", brief(complaint))
    try:
        return re.sub(_THOUGHTS, "", response.json()["choices"][0]["message"]["content"] or "")
    except (ValueError, LookupError, TypeError):
        raise Failure("the chat endpoint answered with no message; check base_url") from None
