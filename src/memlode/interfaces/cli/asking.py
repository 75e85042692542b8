"""What a command takes from its user: a yes, or a text."""

import sys

import typer

from memlode import InvalidInput
from memlode.interfaces.cli import output

_MAX_INPUT = 50_000_000  # bytes: more than the longest memory, in any script


def confirm(question: str, *, yes: bool) -> None:
    """Go on only with --yes, or a yes in answer."""
    if yes:
        return
    try:
        agreed = typer.confirm(output.line(question), err=True)
    except typer.Abort:
        output.tell("")
        raise InvalidInput("no answer, so nothing was changed; --yes goes ahead without asking") from None
    if not agreed:
        raise typer.Abort


def text_or_stdin(text: str | None) -> str:
    """The argument, or standard input if it is "-" or left out."""
    if text is None and sys.stdin.isatty():
        raise InvalidInput("give the text as an argument, or pipe it in")
    return read_stdin() if text is None or text == "-" else text


def read_stdin() -> str:
    data = sys.stdin.buffer.read(_MAX_INPUT + 1)
    if len(data) > _MAX_INPUT:
        raise InvalidInput(f"standard input is over the limit of {_MAX_INPUT:,} bytes")
    return decode(data, "standard input")


def decode(data: bytes, source: str) -> str:
    """UTF-8 text, with a newline for every kind of line ending."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{source} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def words_or_stdin(words: list[str] | None) -> str:
    """The arguments as one text, so that it needs no quotes; or standard input, less its last newline."""
    text = " ".join(words) if words else None
    return text_or_stdin(text).rstrip("\n")
