"""Long text to overlapping chunks that fit a sentence model's window."""

from typing import NamedTuple

# About 200 tokens of prose. It is counted in characters because a write never loads a tokenizer;
# an embedder reads a denser chunk in several windows.
SIZE = 900
OVERLAP = 135


class Chunk(NamedTuple):
    text: str
    first_line: int
    last_line: int


def chunks(text: str) -> list[Chunk]:
    """The chunks of a text, cut between paragraphs or sentences where possible. Blank text has none."""
    if len(text) <= SIZE:
        return [Chunk(text, 1, text.count("\n") + 1)] if text.strip() else []
    from semantic_text_splitter import TextSplitter

    found = []
    line, counted = 1, 0
    for start, piece in TextSplitter(SIZE, OVERLAP).chunk_indices(text):
        line += text.count("\n", counted, start)
        counted = start
        found.append(Chunk(piece, line, line + piece.count("\n")))
    return found
