"""Checking a store, its settings and its model, and mending what can be mended.

To add a check, write a function from the store to a Verdict, and give it a row in CHECKS.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from memlode import config
from memlode.core.store import Store
from memlode.features import maintenance
from memlode.model.errors import EmbeddingError, MemlodeError
from memlode.model.records import Progress
from memlode.storage import audit, lookup, postgres_audit, sqlite_audit
from memlode.storage.account import Account
from memlode.storage.sqlite import SQLite

State = Literal["ok", "note", "fault", "repaired"]
Verdict = tuple[State, str]

_SAMPLE = 200  # passages with no vector to show to the model
_DAMAGED_ROW = (ValueError, TypeError)  # what decoding one raises


@dataclass(frozen=True, slots=True)
class Finding:
    """One check's result. A note is worth knowing, but is no fault."""

    check: str
    state: State
    detail: str
    repairable: bool = False


class Check(NamedTuple):
    name: str
    examine: Callable[[Store], Verdict | None]  # None where it doesn't apply
    repair: Callable[[Store], object] | None = None


def doctor(store: Store, *, repair: bool = False, progress: Progress | None = None) -> list[Finding]:
    """Run every check over all of the store's users. Repairing never changes a memory or its history."""
    report = progress or (lambda done, total: None)
    findings: dict[Check, Finding] = {}
    for done, check in enumerate(CHECKS, 1):
        if finding := _examine(store, check):
            if repair and finding.state != "ok" and check.repair and not _unsound(findings):
                finding = _repair(store, check, finding)
            findings[check] = finding
        report(done, len(CHECKS))
    return list(findings.values())


def _examine(store: Store, check: Check) -> Finding | None:
    try:
        verdict = check.examine(store)
    except MemlodeError as error:
        return Finding(check.name, "fault", str(error))
    except _DAMAGED_ROW as error:
        return Finding(check.name, "fault", f"a row can't be read ({error}); restore a backup")
    return verdict and Finding(check.name, *verdict, repairable=verdict[0] != "ok" and bool(check.repair))


def _repair(store: Store, check: Check, before: Finding) -> Finding:
    try:
        if check.repair:
            check.repair(store)
    except (MemlodeError, OSError, *_DAMAGED_ROW) as error:
        return replace(before, detail=f"{before.detail}. The repair failed: {error}", repairable=False)
    after = _examine(store, check) or before
    if after.state == "ok":
        return Finding(check.name, "repaired", before.detail)
    return replace(after, repairable=False)


def _unsound(findings: dict[Check, Finding]) -> bool:
    """Whether the file itself is damaged, so that writing to it could make things worse."""
    return any((finding.check, finding.state) == ("database", "fault") for finding in findings.values())


def _settings(store: Store) -> Verdict:
    config.load(config.Settings)
    file = config.config_file()
    return "ok", f"{file if file.exists() else 'no config file'}; time zone {store.zone}"


def _permissions(store: Store) -> Verdict | None:
    if not isinstance(store.database, SQLite):
        return None
    if exposed := sqlite_audit.exposed_files(store.database):
        return "fault", f"other users may open {', '.join(map(str, exposed))}"
    return "ok", "private to its owner"


def _make_private(store: Store) -> None:
    if isinstance(store.database, SQLite):
        for path in sqlite_audit.exposed_files(store.database):
            path.chmod(0o600)


def _database(store: Store) -> Verdict:
    if not isinstance(store.database, SQLite):
        return "ok", store.database.location
    if faults := sqlite_audit.file_damage(store.database):
        return "fault", f"damaged: {faults[0][:200]}. If repairing doesn't mend it, restore a backup"
    return "ok", store.database.location


def _rebuild_indexes(store: Store) -> None:
    if isinstance(store.database, SQLite):
        sqlite_audit.rebuild_indexes(store.database)
        with store.database.write() as sql:
            audit.renew_epoch(sql)


def _server(store: Store) -> Verdict | None:
    if isinstance(store.database, SQLite):
        return None
    risks = postgres_audit.risks(store.database)
    return ("note", "; ".join(risks)) if risks else ("ok", "its settings and its pgvector are safe")


def _keywords(store: Store) -> Verdict:
    if isinstance(store.database, SQLite):
        agree = sqlite_audit.postings_agree(store.database)
    else:
        agree = postgres_audit.postings_agree(store.database)
    if agree:
        return "ok", "the keyword index matches the passages"
    return "fault", "the keyword index doesn't match the passages"


def _audit(find: Callable[[Account], audit.Faults], when_sound: str, store: Store) -> Verdict:
    faults: Counter[str] = Counter()
    for user in maintenance.users(store):
        with store.read(user) as account:
            faults += find(account)
    if faults:
        return "fault", "; ".join(f"{what}: {count:,}" for what, count in faults.items())
    return "ok", when_sound


def _model(store: Store) -> Verdict:
    if not store.model.enabled:
        return "ok", "none: search goes by keywords only"
    name, _ = maintenance.try_model(store, ["Does the model work?"])
    return "ok", name


def _coverage(store: Store) -> Verdict | None:
    """Only the model can tell a lost vector from a passage that it can't read."""
    for user in maintenance.users(store) if store.model.enabled else ():
        with store.read(user) as account:
            numbers = audit.unembedded(account)
            texts = [text for _, text, _ in lookup.passages(account, numbers[:: len(numbers) // _SAMPLE + 1])]
        try:
            name, readable = maintenance.try_model(store, texts) if texts else (None, 0)
        except EmbeddingError:
            return None  # the check of the model says why
        if readable and (not account.model or account.model.name == name):
            return "fault", "some passages have lost their vector"
    return ("ok", "no passage has lost its vector") if store.model.enabled else None


def _backlog(store: Store) -> Verdict:
    pending = 0
    for user in maintenance.users(store):
        with store.read(user) as account:
            pending += account.pending
    if pending and store.model.enabled:
        return "note", f"passages that the next search will embed: {pending:,}"
    return "ok", "nothing waits for the model"


CHECKS = [
    Check("settings", _settings),
    Check("permissions", _permissions, _make_private),
    Check("database", _database, _rebuild_indexes),
    Check("server", _server),
    Check("keywords", _keywords, maintenance.reindex),
    Check("passages", partial(_audit, audit.passage_faults, "they match the memories"), maintenance.reindex),
    Check("filters", partial(_audit, audit.filing_faults, "they match the memories"), maintenance.reindex),
    Check("counters", partial(_audit, audit.counter_faults, "they match the rows"), maintenance.reindex),
    Check("vectors", partial(_audit, audit.vector_faults, "they match the passages"), maintenance.reindex),
    Check("model", _model),
    Check("coverage", _coverage, maintenance.reindex),
    Check("backlog", _backlog, maintenance.embed_all),
]
