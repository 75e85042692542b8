"""The user's switch that stops saving. Reading and forgetting always work."""

from memlode.model.errors import Paused
from memlode.storage import state
from memlode.storage.account import Account

_NAME = "paused"


def is_paused(account: Account) -> bool:
    return bool(state.get(account, _NAME))


def set_paused(account: Account, paused: bool) -> None:
    state.put(account, _NAME, paused or None)


def require_saving(account: Account) -> None:
    if is_paused(account):
        raise Paused("nothing was saved: the user has paused saving, until `memlode resume`")
