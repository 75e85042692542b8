"""What went wrong in hooks, which have nobody to tell: a small private log with no memory text."""

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from memlode import config
from memlode.model.errors import EmbeddingError, MemlodeError

LARGEST = 64_000  # bytes, in the log and again in the one before it

_LONGEST_FIELD = 400


class Failure(NamedTuple):
    at: datetime
    host: str
    event: str
    cause: str


def log_file() -> Path:
    return config.data_folder() / "hooks.log"


def recent_failures(*, limit: int = 10, within: timedelta = timedelta(days=7)) -> list[Failure]:
    """The latest failures, newest first."""
    found = []
    for path in (_previous(), log_file()):
        with suppress(FileNotFoundError):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line torn by a full disk
                    at, *rest = json.loads(line)
                    found.append(Failure(datetime.fromisoformat(at), *rest))
    return [failure for failure in reversed(found) if datetime.now(UTC) - failure.at <= within][:limit]


def record(host: str, event: str, cause: str) -> None:
    path = log_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        if path.stat().st_size > LARGEST:
            path.replace(_previous())
    fields = [datetime.now(UTC).isoformat(), host, event, cause]
    line = json.dumps([field[:_LONGEST_FIELD] for field in fields])
    with open(path, "a", encoding="ascii", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        log.write(line + "\n")


def cause_of(error: BaseException) -> str:
    """What happened, in words that are Memlode's own. Another program's message may quote a memory."""
    if isinstance(error, EmbeddingError):
        if str(error).startswith("can't download"):
            return "the model is not downloaded, so recall goes by keywords: run `memlode setup`"
        return f"the embedder failed, so recall goes by keywords ({re.split(r': | [(]', str(error))[0]})"
    if isinstance(error, MemlodeError):
        return str(error)
    place, trace = "", error.__traceback__
    while trace:
        place = f" at {Path(trace.tb_frame.f_code.co_filename).name}:{trace.tb_lineno}"
        trace = trace.tb_next
    detail = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    return f"{type(error).__name__}{detail}{place}"


def _previous() -> Path:
    return log_file().with_suffix(".log.1")
