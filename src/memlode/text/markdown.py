"""Markdown to chunks that follow its sections, carry their headings and hold no credentials.

A section is cut into blocks at lines picked by their own text, and each block is chunked alone. So an edit
changes only the chunks near it, and chunking can start again from the block before a change.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from memlode.text.chunks import OVERLAP, SIZE, Chunk, pieces
from memlode.text.redact import redact

_MAX_HEADINGS = 240  # characters of headings that a chunk carries
_SHORTEST_BLOCK = 400
_USUAL_BLOCK = 2_400  # or half of that where lines end sentences
_LONGEST_BLOCK = 16_000
_LEAD_IN = 400  # read before a block, for its overlap and for a name that gives away a credential
_STEP = 1_024  # characters compared at once
_TITLE_WITHIN = 4_000

_STRUCTURE = re.compile(
    r"\n\ufeff? {0,3}(?:(?P<fence>`{3,}+(?![^\n]*`)|~{3,})(?P<info>[^\n]*)"
    r"|(?P<heading>#{1,6}[ \t][^\r\n]{1,200}+)(?=\r?$))",
    re.MULTILINE,
)
_FRONT_MATTER = re.compile(r"\A\ufeff?---\r?\n.*?\n---\r?\n", re.DOTALL)
_SENTENCE_START = re.compile(r"(?<=[.!?] )|(?<=。)")
_WORD_START = re.compile(r"(?<=\s)\S")


class _Section(NamedTuple):
    headings: tuple[str, ...]  # outermost first, ending with its own
    start: int
    body: int
    end: int


class _Block(NamedTuple):
    section: _Section
    start: int
    end: int


class Rechunked(NamedTuple):
    from_line: int  # chunks that end before this line are as they were
    chunks: list[Chunk]


def markdown_chunks(text: str) -> list[Chunk]:
    return rechunk("", text).chunks


def rechunk(before: str, text: str) -> Rechunked:
    """The chunks that may differ from those of `before`, an earlier version of the text."""
    steps = range(0, len(before) + _STEP, _STEP)
    same = next((at for at in steps if before[at : at + _STEP] != text[at : at + _STEP]), len(before))
    if "PRIVATE KEY" in text or "PRIVATE KEY" in before:
        text, same = redact(text)[0], 0  # a key spans many lines, so no part can be redacted alone
    changed_line = text.rfind("\n", 0, same) + 1
    found: list[Chunk] = []
    from_line, line, counted = 0, 1, 0
    for section, following in pairwise([*_sections(text), None]):
        if section is None or section.end < changed_line:
            continue
        for block in _blocks(text, section):
            if block.end >= changed_line:
                line, counted = line + text.count("\n", counted, block.start), block.start
                from_line = from_line or line
                found += _chunks(text, block, line) or _bare_heading(block, following, line)
    return Rechunked(from_line, found)


def first_heading(text: str) -> str:
    start = _FRONT_MATTER.sub("", text[:_TITLE_WITHIN])
    heading = next((section.headings[0] for section in _sections(start) if section.headings), "")
    return redact(heading)[0].lstrip("#").strip()


def _sections(text: str) -> Iterator[_Section]:
    headings: tuple[str, ...] = ()
    start = body = 0
    fence = ""
    # The line break in front lets the pattern start with a literal, which is several times quicker to seek.
    for match in _STRUCTURE.finditer("\n" + text):
        if fence:
            closes = (match["fence"] or "").startswith(fence) and not match["info"].strip()
            fence = "" if closes else fence
        elif match["fence"]:
            fence = match["fence"]
        else:
            yield _Section(headings, start, body, match.start())
            headings = _nested(headings, match["heading"].rstrip())
            start, body = match.start(), match.end() - 1
    yield _Section(headings, start, body, len(text))


def _nested(headings: tuple[str, ...], heading: str) -> tuple[str, ...]:
    """The heading, after those above it that there is room for."""
    while headings and _level(headings[-1]) >= _level(heading):
        headings = headings[:-1]
    while headings and len("\n".join(headings)) + len(heading) > _MAX_HEADINGS:
        headings = headings[1:]
    return (*headings, heading)


def _level(heading: str) -> int:
    return len(heading) - len(heading.lstrip("#"))


def _blocks(text: str, section: _Section) -> Iterator[_Block]:
    cuts = (section.body + cut for cut in _cuts(text[section.body : section.end].split("\n"), gap=1))
    for start, end in pairwise([section.start, *(cut for cut in cuts if cut < section.end), section.end]):
        yield _Block(section, start, end)


def _cuts(parts: list[str], *, gap: int) -> Iterator[int]:
    """Where to cut the text that these parts make. A part's own hash says whether to cut after it."""
    start = end = 0
    for part in parts[:-1]:
        end += len(part) + gap
        if end - start >= _SHORTEST_BLOCK:
            words = part.strip().encode()
            chance = len(words) * (2 if words.endswith((b".", b"!", b"?")) else 1)
            if crc32(words) % _USUAL_BLOCK < chance or end - start > _LONGEST_BLOCK:
                yield (start := end)


def _pieces(text: str, opening: int, size: int) -> Iterator[tuple[int, str]]:
    """The pieces of a block. A long one is first cut at sentences, as a section is at lines."""
    sentences = _SENTENCE_START.split(text[opening:]) if len(text) - opening > 2 * _USUAL_BLOCK else []
    for start, end in pairwise([opening, *(opening + cut for cut in _cuts(sentences, gap=0)), len(text)]):
        yield from ((start + at, piece) for at, piece in pieces(text[start:end], size, markdown=True))


def _chunks(text: str, block: _Block, line: int) -> list[Chunk]:
    headings = _headings(block.section)
    shown, body, opening = _redacted(text, block)
    found = []
    counted = opening
    for offset, piece in _pieces(shown, opening, SIZE - OVERLAP - len(headings)):
        line, counted = line + shown.count("\n", counted, offset), offset
        # As much of what came before as makes 15% of the chunk, from the start of a word if it has words.
        start = max(body, offset - len(piece) * OVERLAP // (SIZE - OVERLAP))
        if start > body and (word := _WORD_START.search(shown, start, offset + 1)):
            start = word.start()
        overlap = shown[start:offset].lstrip()
        first = line - overlap.count("\n")
        found.append(Chunk(f"{headings}{overlap}{piece}", first, line + piece.count("\n")))
    return found


def _redacted(text: str, block: _Block) -> tuple[str, int, int]:
    """The block after a few earlier lines, and where in that its section's body and its own text start."""
    lead_in = text.rfind("\n", 0, max(0, block.start - _LEAD_IN)) + 1
    shown = redact(text[lead_in : block.end])[0].replace("\r\n", "\n")

    def located(offset: int) -> int:
        # Redaction keeps the number of lines, though not their lengths.
        return len(shown) - len(shown.split("\n", text.count("\n", lead_in, offset))[-1])

    body = located(block.section.start) if block.section.start >= lead_in else 0
    if block.section.headings and block.section.start >= lead_in:
        body += len(shown[body:].partition("\n")[0])
    elif shown.startswith("\ufeff"):
        body = 1
    return shown, body, max(body, located(block.start))


def _headings(section: _Section) -> str:
    return redact("".join(f"{heading}\n" for heading in section.headings))[0][: 2 * _MAX_HEADINGS]


def _bare_heading(block: _Block, following: _Section | None, line: int) -> list[Chunk]:
    """A heading with nothing under it is a chunk of its own, unless the next section carries it."""
    own = block.section.headings
    if not own or block.start != block.section.start or (following and following.headings[:-1] == own):
        return []
    return [Chunk(_headings(block.section).rstrip(), line, line)]
