"""A hub's address and key. They are kept in a private file, so no copy or backup of the store has the key."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from memlode import config
from memlode.core.store import Store
from memlode.model.errors import InvalidInput
from memlode.storage.encoding import digest


@dataclass(frozen=True, slots=True)
class Login:
    url: str
    key: str = field(repr=False)
    allow_http: bool = False

    @property
    def contact(self) -> int:
        return digest(self.url, self.key)


def path(store: Store, user: str, suffix: str = ".json") -> Path:
    name = digest(repr(store.database.location), user) % 2**64
    return config.data_folder() / "sync" / f"{name:016x}{suffix}"


def load(store: Store, user: str) -> Login | None:
    file = path(store, user)
    try:
        saved = json.loads(file.read_bytes())
        return Login(str(saved["url"]), str(saved["key"]), saved["allow_http"] is True)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError):
        raise InvalidInput(f"can't read {file}; run `memlode sync login` again") from None


def save(store: Store, user: str, login: Login) -> None:
    import tempfile

    file = path(store, user)
    with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as new:  # only its owner can read it
        json.dump(asdict(login), new)
    Path(new.name).replace(file)
