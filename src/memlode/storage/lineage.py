"""What both ends of a sync know of a memory besides its versions: its other ids, its conflicts, its end."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from memlode.storage import changes, inventory, origins
from memlode.storage.account import Account
from memlode.storage.changes import Reason
from memlode.storage.encoding import Stored

Lost = Mapping[int, tuple[str, ...]]  # for each version that lost a conflict, the fields that it lost


class Home(NamedTuple):
    """Whose a memory is. No edit changes it."""

    namespace: str
    agent: str | None


class Grave(NamedTuple):
    number: int
    change: int
    id: str
    origin: str | None
    reason: Reason
    home: Home | None


def graves(account: Account, column: str, among: Collection[object]) -> list[Grave]:
    """The tombstones with one of these values in the column, oldest first."""
    rows = account.sql.run(
        f"""SELECT t.number, change, id, origin, reason, namespace, agent FROM tombstones t
            LEFT JOIN homes h ON h.owner = t.owner AND h.number = t.number
            WHERE t.owner = ? AND t.{column} = ANY(?)""",
        *(account.owner, list(among)),
    )
    found = [
        Grave(number, change, id, origin or None, reason, namespace and Home(namespace, agent))
        for number, change, id, origin, reason, namespace, agent in rows
    ]
    return sorted(found, key=lambda grave: grave.change)


def forgotten(account: Account, column: str, among: Collection[str]) -> list[Grave]:
    return [grave for grave in graves(account, column, among) if grave.reason == "forgotten"]


def forget(account: Account, ids: Collection[str], origin: str | None, home: Home | None) -> int:
    """Erase what has these ids, keep all of them from coming back, and count what was erased."""
    if found := list(inventory.by_ids(account, ids).values()):
        changes.erase(account, found, "forgotten")
    for id in sorted(set(ids) - {grave.id for grave in forgotten(account, "id", ids)}):
        number = account.next_number()
        account.sql.run(
            "INSERT INTO tombstones VALUES (?, ?, ?, ?, ?, 0, 'forgotten')",
            *(account.owner, number, number, id, origin),
        )
        if home:
            account.sql.run("INSERT INTO homes VALUES (?, ?, ?, ?)", account.owner, number, *home)
    return len(found)


def retire(account: Account, memories: Iterable[Stored], reason: Reason) -> None:
    """Erase memories that live on elsewhere. Their origins count as stored, but not as forgotten."""
    bare = []
    for number, memory in memories:
        bare.append(Stored(number, replace(memory, origin=None)))
        if memory.origin:
            origins.add_repeat(account, memory.origin)
    if bare:
        changes.erase(account, bare, reason)


def resolve(account: Account, ids: Collection[str]) -> dict[str, str]:
    """For each id, the one that its memory goes by now."""
    sql = "SELECT alias, id FROM aliases WHERE owner = ? AND alias = ANY(?)"
    return {id: id for id in ids} | dict(account.sql.run(sql, account.owner, list(ids)))


def aliases(account: Account, ids: Collection[str]) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = defaultdict(tuple)
    sql = "SELECT id, alias FROM aliases WHERE owner = ? AND id = ANY(?)"
    for id, alias in sorted(account.sql.run(sql, account.owner, list(ids))):
        found[id] += (alias,)
    return found


def families(account: Account, groups: Sequence[Collection[str]]) -> list[list[str]]:
    """Each group of ids with all others of the same memories, and first those that they go by."""
    now = resolve(account, [id for group in groups for id in group])
    others = aliases(account, set(now.values()))
    currents = (list(dict.fromkeys(map(now.__getitem__, group))) for group in groups)
    return [current + [alias for id in current for alias in others.get(id, ())] for current in currents]


def unite(account: Account, id: str, others: Iterable[str]) -> None:
    """Make `id` the one that a whole family goes by."""
    if rows := [(account.owner, other, id) for other in others if other != id]:
        account.sql.run("DELETE FROM aliases WHERE owner = ? AND alias = ?", account.owner, id)
        account.sql.run_many(
            "INSERT INTO aliases VALUES (?, ?, ?) ON CONFLICT (owner, alias) DO UPDATE SET id = excluded.id",
            rows,
        )


def conflicts(account: Account, numbers: list[int]) -> dict[int, dict[int, tuple[str, ...]]]:
    found: dict[int, dict[int, tuple[str, ...]]] = defaultdict(dict)
    sql = "SELECT memory, version, fields FROM conflicts WHERE owner = ? AND memory = ANY(?)"
    for number, version, fields in account.sql.run(sql, account.owner, numbers):
        found[number][version] = tuple(fields.split())
    return found


def add_conflicts(account: Account, number: int, lost: Lost) -> None:
    account.sql.run_many(
        """INSERT INTO conflicts VALUES (?, ?, ?, ?, 0)
           ON CONFLICT (owner, memory, version) DO UPDATE SET fields = excluded.fields""",
        [(account.owner, number, version, " ".join(fields)) for version, fields in lost.items()],
    )


def keep_conflicts(account: Account, number: int, versions: Iterable[int]) -> None:
    sql = "DELETE FROM conflicts WHERE owner = ? AND memory = ? AND NOT (version = ANY(?))"
    account.sql.run(sql, account.owner, number, list(versions))


def unseen_conflicts(account: Account) -> list[tuple[str, str | None, int, str]]:
    """The id, key, version and fields of each."""
    return account.sql.run(
        """SELECT m.id, m.key, c.version, c.fields FROM conflicts c CROSS JOIN memories m
           WHERE c.owner = ? AND c.seen = 0 AND m.owner = c.owner AND m.number = c.memory
           ORDER BY c.memory, c.version""",
        account.owner,
    )


def dismiss_conflicts(account: Account) -> None:
    account.sql.run("UPDATE conflicts SET seen = 1 WHERE owner = ? AND seen = 0", account.owner)


def passage_texts(account: Account, numbers: list[int]) -> list[tuple[int, int, str | None]]:
    """These memories' passages: each one's number, its memory's, and its text unless it is the whole."""
    sql = "SELECT number, memory, text FROM passages WHERE owner = ? AND memory = ANY(?)"
    return account.sql.run(sql, account.owner, numbers)
