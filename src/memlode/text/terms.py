"""Text to search terms, the same for what is stored and what is asked, on every database.

Stop words and punctuation become *weak* terms. They are indexed, so that "to be or not to be" or "?!"
can be found, but a query uses them only when it has nothing else.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import Stemmer

from memlode.text.english import BASE_FORMS, STOP_WORDS

MAX_TERM = 64

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "THAI", "LAO", "KHMER", "MYANMAR")
_OPTIONAL_MARKS = ("LATIN", "GREEK", "ARABIC", "HEBREW")  # where people type with or without them
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ё": "е"}
_STEMMERS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

_SEPARATORS = r"\x00-/:-@\[-`{-\x7f"
_LETTERS = rf"[^{_SEPARATORS}]+"
_WORD = re.compile(rf"{_LETTERS}(?:'{_LETTERS})*")
_COMPOUND = re.compile(rf"[@#$]?{_LETTERS}(?:[-_./:@'&\\]{{1,3}}{_LETTERS})*[+#]{{0,2}}")
_HUMP = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[a-zA-Z]{3})(?=\d)|(?<=\d)(?=[a-z]{2})"
)
_PILE = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30}")  # normalising sorts a run of accents, slowly
_MARK = re.compile(r"[!-/:-@\[-`{-~]")


class Terms(NamedTuple):
    strong: list[str]
    weak: list[str]


def analyse(text: str) -> Terms:
    """The terms of a text, in order and with repeats."""
    strong: list[str] = []
    weak: list[str] = []
    for token in folded(text).split():
        found = _cached_token(token) if len(token) <= MAX_TERM else _token(token)
        strong += found.strong
        weak += found.weak
    return Terms(strong, weak)


def folded(text: str) -> str:
    """Without the accents that people may not type. Case is kept."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _PILE.sub(r"\g<0> ", text)).translate(_FOLDED)


def _token(token: str) -> Terms:
    found = Terms([], list(dict.fromkeys(_MARK.findall(token))))
    for unspaced, run in [(False, token)] if token.isascii() else groupby(token, _is_unspaced):
        if unspaced:
            found.strong.extend(_ngrams("".join(run)))
            continue
        for word in _words("".join(run)):
            if word in STOP_WORDS:
                found.weak.append(word)
            else:
                found.strong.append(_stem(word[:MAX_TERM]))
    return found


_cached_token = lru_cache(maxsize=32_768)(_token)


def _words(token: str) -> Iterator[str]:
    """An identifier or path whole, and then each word in it."""
    for compound in _COMPOUND.findall(token):
        compound = compound.removesuffix("'s").removesuffix("'S")
        words = _WORD.findall(compound)
        parts = [part for word in words for part in _HUMP.split(word)]
        humped = [word for word in words if _HUMP.search(word)]
        yield from (each.casefold() for each in dict.fromkeys([compound, *humped, *parts]))


def _ngrams(run: str) -> list[str]:
    return [*run, *map("".join, pairwise(run))]


def _stem(word: str) -> str:
    if not (word.isalpha() or not word.isascii()):
        return word
    language = "english" if word.isascii() else _STEMMERS.get(_script(word[0]), "english")
    stem: str = _stemmer(language).stemWord(BASE_FORMS.get(word, word))
    return stem or word


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)


@cache
def _script(character: str) -> str:
    return unicodedata.name(character, "").replace("-", " ").partition(" ")[0]


def _is_unspaced(character: str) -> bool:
    return _script(character) in _UNSPACED


class _Folded(dict[int, str]):
    """A table for `str.translate` that fills itself: accents off, and symbols set apart from words."""

    def __missing__(self, code: int) -> str:
        self[code] = plain = _fold(chr(code))
        return plain


def _fold(character: str) -> str:
    category = unicodedata.category(character)
    if character.isascii():
        return character
    if character in "‘’ʼ":
        return "'"
    if character in "“”„":
        return '"'
    if category == "Pd":
        return "-" if character in "‐‑" else " "
    if category[0] == "S":
        return f" {character} "
    if category == "Cf" and character != "\u200b":  # joiners, soft hyphens and byte order marks
        return ""
    if category[0] in "PZC":
        return " "
    script = _script(character)
    if category[0] == "M" and script in (*_OPTIONAL_MARKS, "COMBINING", "VARIATION"):
        return ""
    if script in _OPTIONAL_MARKS:
        character = unicodedata.normalize("NFD", character)[0]
    return _PLAIN_LETTERS.get(character.lower(), character)


_FOLDED = _Folded()
