"""An import from start to end. All that needs the user's answer is found out before anything is stored."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Unpack

from memlode.core.pause import require_saving
from memlode.core.store import Store
from memlode.features.transfer import columns, formats, times
from memlode.features.transfer.batches import Batches
from memlode.features.transfer.files import File, files_at
from memlode.features.transfer.items import Skip
from memlode.features.transfer.json_records import Record
from memlode.features.transfer.loose import Clock
from memlode.features.transfer.options import DateOrder, Format, ImportOptions, check
from memlode.features.transfer.report import Imported
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.identity import Identity

_REPORT_EVERY = 200  # items
_OWN_NAMES = ("claude-code", "codex", "chatgpt", "mem0")  # the formats that are a memory's `source`


class _Planned(NamedTuple):
    file: File
    format: Format
    order: DateOrder | None


def import_path(
    store: Store, caller: Identity, path: str | os.PathLike[str], **options: Unpack[ImportOptions]
) -> Imported:
    """Import a file, folder or zip, and account for all that is in it. Progress is in bytes."""
    check(options)
    if caller.shared:
        raise InvalidInput("a shared audience can't import")
    if options.get("scope") == "workspace" and not options.get("workspace"):
        caller.place("workspace")  # refuses a caller that has none
    with store.read(caller.user) as account:
        require_saving(account)
    location, report = Path(path).expanduser().resolve(), Imported()
    with files_at(location) as files:
        alone = len(files) == 1 and files[0].on_disk and location.is_file()
        users: dict[str | None, None] = {}
        plan = [
            _Planned(file, format, _survey(file, format, users, options.get("date_order")))
            for file, format in _recognised(files, options.get("format"), report, alone=alone)
        ]
        if not plan and not report.failures:
            raise InvalidInput(f"there is nothing to import in {location}; name a file in it to learn why")
        _check_users([user for user in users if user], options)
        _run(store, caller, plan, options, report)
    if alone and report.failures and not (report.added or report.updated or report.already):
        raise InvalidInput(report.failures[0])
    return report


def _recognised(
    files: Sequence[File], chosen: Format | None, report: Imported, *, alone: bool
) -> Iterator[tuple[File, Format]]:
    for file, reason in [(files[0], None)] if alone else formats.passed_over(files, chosen):
        if problem := file.problem or reason:
            report.skip(str(file.name), Skip(0, problem))
            continue
        try:
            yield file, chosen or formats.recognise(file)
        except InvalidInput as error:
            if alone:
                raise InvalidInput(f"{file.name}: {error}") from None
            report.skip(str(file.name), Skip(0, "not recognised", str(error)))


def _survey(
    file: File, format: Format, users: dict[str | None, None], order: DateOrder | None
) -> DateOrder | None:
    """Add the file's users to `users`, and tell from all its dates whether the day or the month is first."""
    possible: set[DateOrder] = {"dmy", "mdy"}
    doubtful = None
    with suppress(InvalidInput):  # met again, and reported, when the file is read
        for record in formats.records(file, format):
            if not isinstance(record, Record):
                continue
            names = columns.names_in(record.data)
            if "user" in names or "metadata" in names:
                users[columns.user_of(record.data)] = None
            for field in columns.TIMES:
                if field in names and (readings := times.orders(value := record.data[names[field]])):
                    possible &= readings
                    doubtful = doubtful or (len(readings) > 1 and (record.line, value))
    if order or len(possible) == 1:
        return order or possible.pop()
    if doubtful:
        raise InvalidInput(
            f"{file.name}: line {doubtful[0]}: in the date {values.shown(doubtful[1])} either the day or "
            "the month may be first; say which with --date-order dmy or mdy"
        )
    return None


def _check_users(users: list[str], options: ImportOptions) -> None:
    named = ", ".join(map(values.shown, users[:5])) + (", …" if len(users) > 5 else "")
    if wanted := options.get("from_user"):
        if wanted not in users:
            raise InvalidInput(f"no record is {values.shown(wanted)}'s; the users are: {named or 'none'}")
    elif len(users) > 1 and not options.get("users"):
        raise InvalidInput(
            f"the records belong to {len(users):,} users ({named}), so nothing was imported; choose one with "
            "--from-user NAME, or give --users keep for each to stay that user's, or --users merge"
        )


def _run(
    store: Store, caller: Identity, plan: list[_Planned], options: ImportOptions, report: Imported
) -> None:
    batches, progress = Batches(store, caller, options, report), options.get("progress")
    transcripts = [each.file for each in plan if each.format == "claude-code"]
    done, total = 0, sum(each.file.size for each in plan)
    for file, format, order in plan:
        name, source = str(file.name), format if format in _OWN_NAMES else "import"
        report.formats[format] += 1
        try:
            for count, item in enumerate(
                formats.read(file, format, Clock(store.zone, order), transcripts), 1
            ):
                batches.add(name, source, item)
                if progress and count % _REPORT_EVERY == 0:
                    progress(done + file.position, total)
        except InvalidInput as error:
            report.failures.append(f"{name}: {error}")
        done += file.size
        if progress:
            progress(done, total)
    batches.flush()
