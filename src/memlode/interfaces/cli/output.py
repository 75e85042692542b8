"""Printing. Results go to stdout and remarks to stderr, and stored text can never drive the terminal."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import typer

# Control characters but for tab and newline, those that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_GAP = "  "
_MAX_CELL = 400  # characters


def safe(text: str) -> str:
    """The text, with what a terminal would obey spelled out as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str, limit: int | None = None) -> str:
    """The text on one safe line, cut short if it is longer than the limit."""
    joined = " ".join(text.split())
    return safe(joined if limit is None or len(joined) <= limit else joined[: limit - 1] + "…")


def show(text: str) -> None:
    """Print a result."""
    _write(safe(text))


def tell(message: str) -> None:
    """Print a remark or an error, as one line on stderr."""
    typer.echo(line(message), err=True)


def show_json(value: object) -> None:
    encoded = json.dumps(value, ensure_ascii=False, indent=2)
    _write(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns, of which the last may be long. It wraps in a terminal; in a pipe each row is one line."""
    cells = [[line(str(cell), _MAX_CELL) for cell in row] for row in (map(str.upper, headings), *rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(headings) - 1)]
    indent = sum(widths) + len(_GAP) * len(widths)
    room = max(shutil.get_terminal_size().columns - indent, 30)
    lines = []
    for *first, last in cells:
        wrapped = f"\n{' ' * indent}".join(textwrap.wrap(last, room)) if sys.stdout.isatty() else last
        lines.append(_GAP.join([*map(str.ljust, first, widths), wrapped]).rstrip())
    _write("\n".join(lines))


def show_fields(fields: Mapping[str, object]) -> None:
    """A line for each name and value, leaving out those that are empty."""
    filled = {name: value for name, value in fields.items() if value not in (None, "", [], (), {})}
    width = max(map(len, filled), default=0)
    _write("\n".join(f"{name:<{width}}{_GAP}{line(_spelled(value))}" for name, value in filled.items()))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with (done, total). Work that is done in one step shows no bar."""
    with ExitStack() as stack:
        bar = None

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and done < total:
                bar = stack.enter_context(typer.progressbar(length=total, label=label, file=sys.stderr))
            if bar is not None:
                bar.length = total
                bar.update(done - bar.pos)

        yield report


def _spelled(value: object) -> str:
    if isinstance(value, Mapping):
        return json.dumps(value, ensure_ascii=False)
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _write(text: str) -> None:
    # As UTF-8 bytes, so that no locale can make a memory unprintable.
    typer.echo(text.encode())
