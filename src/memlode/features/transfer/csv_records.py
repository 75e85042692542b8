"""The rows of a table, as a spreadsheet or a person saves it."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from memlode.features.transfer import columns
from memlode.features.transfer.files import File
from memlode.features.transfer.items import INVALID, Skip
from memlode.features.transfer.json_records import HEAD, MAX_RECORD, Record
from memlode.model.errors import InvalidInput

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # lines
_FOOTER = re.compile(r"(?i)```|(?:grand |sub)?totals?:?")
_LETTERS = re.compile(r"[^\W\d]")


def rows(file: File) -> Iterator[Record | Skip]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))  # the module has only this, shared, limit
    with file.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        lines = iter(partial(_line, text), "")
        first = list(islice(lines, _HEADER_WITHIN))
        above, delimiter, header = _header(first)
        for number, line in enumerate(first[:above], 1):
            if line.strip(f"{_DELIMITERS} \n"):
                yield Skip(number, "above the table's header")
        names = _distinct(header)
        for row in _cells(chain(first[above + 1 :], lines), delimiter, above + 1):
            if isinstance(row, Skip):
                yield row
            elif any(cells := [cell.strip() for cell in row[1]]) and cells != header:
                yield _record(row[0], names, [delimiter.join(row[1]).strip()] if len(names) == 1 else cells)


def _line(text: io.TextIOWrapper) -> str:
    if len(line := text.readline(MAX_RECORD)) == MAX_RECORD:
        raise InvalidInput(f"a line is over the limit of {MAX_RECORD:,} characters")
    return line


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The line that names the most known columns: its index, its delimiter and its cells."""
    best, found = 0, None
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            [row] = csv.reader([line[:HEAD]], delimiter=delimiter, skipinitialspace=True)
            cells = [cell.strip() for cell in row]
            known = columns.meanings(tuple(cells))
            # A title may be the one word "Memory", but it has no second cell.
            score = 2 * len(known) + (sum(map(bool, cells)) > 1)
            if "content" in known and score > best:
                best, found = score, (index, delimiter, cells)
    if not found:
        raise InvalidInput("it has no header row with a column named content, text or memory")
    return found


def _distinct(header: list[str]) -> list[str]:
    first = {name: index for index, name in reversed(list(enumerate(header)))}
    return [name if name and first[name] == n else f"column {n + 1}" for n, name in enumerate(header)]


def _cells(lines: Iterator[str], delimiter: str, before: int) -> Iterator[tuple[int, list[str]] | Skip]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        start = before + reader.line_num + 1
        try:
            yield start, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Skip(start, INVALID, f"a stray quote, up to line {before + reader.line_num}: {error}")


def _record(line: int, names: list[str], cells: list[str]) -> Record | Skip:
    if _FOOTER.fullmatch(cells[0]) and not any(_LETTERS.search(cell) for cell in cells[1:]):
        return Skip(line, "a total or a code fence, not a row of the table")
    if any(cells[len(names) :]):
        return Skip(line, INVALID, "more cells than the header has; put quotes around the text")
    return Record(line, {name: cell for name, cell in zip(names, cells, strict=False) if cell})
