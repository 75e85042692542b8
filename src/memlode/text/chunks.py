"""Long text to overlapping chunks that fit a sentence model's window."""

from collections.abc import Iterator
from typing import NamedTuple

# About 200 tokens of prose. It is counted in characters because a write never loads a tokenizer;
# an embedder reads a denser chunk in several windows.
SIZE = 900
OVERLAP = 135
_WINDOW = 6_000  # the splitter's time grows faster than its input, so it gets no more than this at once


class Chunk(NamedTuple):
    text: str
    first_line: int
    last_line: int


def chunks(text: str) -> list[Chunk]:
    """The chunks of a text, cut between paragraphs or sentences where possible. Blank text has none."""
    if len(text) <= SIZE:
        return [Chunk(text, 1, text.count("\n") + 1)] if text.strip() else []
    found = []
    line, counted = 1, 0
    for start, piece in pieces(text, SIZE, OVERLAP):
        line += text.count("\n", counted, start)
        counted = start
        found.append(Chunk(piece, line, line + piece.count("\n")))
    return found


def pieces(text: str, size: int, overlap: int = 0, *, markdown: bool = False) -> Iterator[tuple[int, str]]:
    """Trimmed pieces of at most `size` characters, each with its offset."""
    if len(text) <= size:
        if trimmed := text.strip():
            yield len(text) - len(text.lstrip()), trimmed
        return
    from semantic_text_splitter import MarkdownSplitter, TextSplitter

    splitter = (MarkdownSplitter if markdown else TextSplitter)(size, overlap)
    start = 0
    while start < len(text):
        found = splitter.chunk_indices(text[start : start + _WINDOW])
        step = _WINDOW
        if start + _WINDOW < len(text) and len(found) > 2:
            step, found = found[-2][0], found[:-2]  # these two were cut short, so they open the next window
        yield from ((start + offset, piece) for offset, piece in found)
        start += step
