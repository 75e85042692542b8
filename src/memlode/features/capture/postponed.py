"""Messages that a hook had no time to store, kept in private files until a later one can."""

import json
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

from memlode import config
from memlode.core.pause import is_paused
from memlode.core.store import Store
from memlode.features.capture.pipeline import CaptureOptions, capture, screened
from memlode.model.identity import Identity
from memlode.storage.encoding import digest


def postpone(
    store: Store, caller: Identity, messages: Sequence[Mapping[str, Any]], **options: Unpack[CaptureOptions]
) -> None:
    """Set aside only what `capture` would have stored."""
    texts = screened(store, caller, messages, **options)
    with store.read(caller.user) as account:
        if not texts or is_paused(account):
            return
    now = {} if options.get("undated") else {"at": account.now}
    kept = [{**now, **messages[index], "content": text} for index, text in texts.items()]
    folder = _folder(store)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=folder, prefix=f"{time.time_ns()}-")
    with os.fdopen(handle, "w", encoding="ascii") as file:
        json.dump([asdict(caller), kept, options], file, default=str)
    Path(draft).replace(f"{draft}.json")


def catch_up(store: Store) -> None:
    """Store what was set aside, oldest first. If two processes do, the second finds only replays."""
    for path in sorted(_folder(store).glob("*.json")):
        try:
            caller, messages, options = json.loads(path.read_bytes())
        except FileNotFoundError:
            continue
        except ValueError:  # torn by a crash; it must not hold up the others for ever
            path.unlink(missing_ok=True)
            raise
        capture(store, Identity(**caller), messages, **options)
        path.unlink(missing_ok=True)


def _folder(store: Store) -> Path:
    return config.data_folder() / "postponed" / str(abs(digest(store.database.location)))
