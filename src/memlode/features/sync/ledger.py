"""A machine's settings for sync, and its notes of how far it has come."""

from dataclasses import asdict, dataclass, field

from memlode import config
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.storage import state
from memlode.storage.account import Account
from memlode.storage.hub import Mark

_NAME = "sync"


@dataclass(frozen=True, slots=True, kw_only=True)
class SyncSettings:
    interval: float = 300.0  # seconds between rounds in the background
    exclude: tuple[str, ...] = ()  # workspaces, their remotes, or folders that hold them
    max_local_memories: int = 0  # 0 keeps all
    tier_lifetimes: bool = False
    hot_hours: float = 72.0
    warm_hours: float = 168.0
    cold_hours: float = 720.0
    search_timeout: float = 1.0  # seconds that a bounded store waits for the hub's hits

    def __post_init__(self) -> None:
        values.integer("max_local_memories", self.max_local_memories, 0)
        for name in ("interval", "hot_hours", "warm_hours", "cold_hours", "search_timeout"):
            if not 0 < getattr(self, name) <= 1e6:
                raise InvalidInput(f"{name} must be above 0 and at most a million, not {getattr(self, name)}")

    @property
    def bounded(self) -> bool:
        return bool(self.max_local_memories or self.tier_lifetimes)


def settings() -> SyncSettings:
    return config.load(SyncSettings, _NAME)


@dataclass(slots=True, kw_only=True)
class Ledger:
    """It is in the store, so a copy or a backup has the one that is true of it. It holds no key."""

    url: str | None = None
    contact: int | None = None  # a hash of the URL and key that the next five were learnt through
    hub: str | None = None
    user: str | None = None  # on the hub
    reach: str | None = None
    read_only: bool = False
    model: str | None = None  # the hub's
    mark: Mark | None = None
    after: int = 0  # the hub's change up to which its feed has been read
    settled: int = 0  # this store's change up to which nothing is in the queue
    shape: str = ""  # the settings that those two hold for
    covered: dict[str, list[str]] = field(default_factory=dict)  # what each exclusion has stood for
    partial: bool = False  # copies have been dropped
    unscrubbed: bool = False  # erased text may still be in the files
    turn: str = ""  # names the round that may write
    last_pull: str | None = None
    last_push: str | None = None
    failures: int = 0
    error: str | None = None

    @classmethod
    def of(cls, account: Account) -> "Ledger":
        return cls(**state.get(account, _NAME) or {})

    def save(self, account: Account) -> None:
        state.put(account, _NAME, asdict(self))
