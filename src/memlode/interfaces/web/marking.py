"""Marking the words of a text that a search matched, by analysing them as the search did."""

import re
from collections.abc import Iterator, Set
from datetime import datetime

from markupsafe import Markup, escape

from memlode.search.query import clipped, read_query
from memlode.text.terms import analyse

_TOKEN = re.compile(r"\S+")
_WORD = re.compile(r"[^\s!-&(-/:-@\[-`{-~“”«»…—–]+")
_LEAD = 80  # characters kept before the first match, where a text is cut

Span = tuple[int, int]


def terms_of(query: str, now: datetime) -> frozenset[str]:
    return frozenset(read_query(clipped(query), now, {}, {}).terms)


def marked(text: str, terms: Set[str], length: int) -> Markup:
    """About `length` characters of the text, from near its first match."""
    spans = list(_spans(text, terms))
    start = 0
    if spans and spans[0][1] > length:
        start = max(0, min(spans[0][0] - _LEAD, len(text) - length))
        start = max(start, text.find(" ", start, spans[0][0]) + 1)
    end = start + length
    parts, done = ["…" if start else ""], start
    for first, last in spans:
        if done < last and first < end:
            first = max(first, done)
            parts += [escape(text[done:first]), "<mark>", escape(text[first:last]), "</mark>"]
            done = last
    parts += [escape(text[done:end]), "…" if max(end, done) < len(text) else ""]
    return Markup("".join(parts).replace("</mark><mark>", ""))


def _spans(text: str, terms: Set[str]) -> Iterator[Span]:
    for token in _TOKEN.finditer(text):
        if _matching(token[0], terms):
            words = _WORD.finditer(text, *token.span())
            # Some terms, like C++, are more than any word in them.
            yield from [span for word in words for span in _within(word, terms)] or [token.span()]


def _within(word: re.Match[str], terms: Set[str]) -> list[Span]:
    """The whole word, or in a script without spaces, the characters and pairs that match."""
    found = _matching(word[0], terms)
    grams = "|".join(re.escape(term) for term in found if len(term) <= 2 and not term.isascii())
    inside = [each.span() for each in re.compile(grams).finditer(word.string, *word.span())] if grams else []
    return inside or [word.span()] * bool(found)


def _matching(text: str, terms: Set[str]) -> set[str]:
    strong, weak = analyse(text)
    return {term for term in (*strong, *weak) if term in terms}
