"""Where a query names a speaker. A name can be a word too: Will, May, Mark, or a speaker called "support"."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from memlode.text.english import NAMES_THAT_ARE_WORDS, STOP_WORDS
from memlode.text.terms import folded

USERS = frozenset({"user", "human", "用户"})
ASSISTANTS = frozenset({"assistant", "ai", "model", "bot", "助手"})
ROLES = USERS | ASSISTANTS | {"system", "tool", "developer"}  # speakers that are words, not names

_TITLES = frozenset({"dr", "mr", "mrs", "ms", "prof"})
_NO_NAMES = ROLES | _TITLES | {"the", "of", "and"}
_BEFORE_A_PERSON = _TITLES | frozenset(
    "did does do has have is was are were would will might can could with".split()  # noqa: SIM905
)
_PRONOUNS = frozenset({"i", "we", "you", "they", "he", "she", "it", "this", "that", "there"})
_AFTER_A_PERSON = frozenset({"said", "says", "told", "mentioned", "asked"})
_AFTER_A_SUBJECT = frozenset({"and", "is", "was", "has", "had", "did", "does"})
_BEFORE_A_NOUN = frozenset({"a", "an", "the", "my", "our", "your", "this", "any"})

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7a3"
_MARKS = r"\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # parts of a word that `\w` leaves out
_WORD = rf"(?P<run>[{_UNSPACED}]+)|(?P<word>(?:[^\W_{_UNSPACED}]|[{_MARKS}])+)(?P<owns>['’][sS]\b)?"


class Mention(NamedTuple):
    name: str  # one word of a name, folded
    start: int
    end: int
    pronoun: str  # what the speaker would say in its place
    sure: bool  # it stands as a name would, and isn't only spelled like one


def named_speakers(text: str, speakers: Mapping[int, str]) -> dict[int, str]:
    """Those of the speakers whom the text may name."""
    people = {code: name for code, name in speakers.items() if name.casefold() not in ROLES}
    said = {mention.name for mention in mentions(text, people)}
    return {code: name for code, name in people.items() if not said.isdisjoint(_name_words(name))}


def mentions(text: str, speakers: Mapping[int, str]) -> list[Mention]:
    names = {word for name in speakers.values() for word in _name_words(name)}
    plain = _fold(text) if names else ""
    if not any(name in plain for name in names):
        return []
    only_names = {word for name in speakers.values() if _is_no_word(name) for word in _name_words(name)}
    matches = list(_words().finditer(text))
    words = ["", "", *(_fold(match["word"] or "") for match in matches), ""]
    found: list[Mention] = []
    for index, match in enumerate(matches):
        before, word = words[index + 1 : index + 3]
        if match["run"]:
            found += _within(match, names)
        elif word in names:
            start = matches[index - 1].start() if before in _TITLES else match.start()
            mention = Mention(word, start, match.end(), "my" if match["owns"] else "I", sure=True)
            if found and found[-1].sure and found[-1].end + 1 == start:  # "Ana Ruiz", "Speaker 2"
                found[-1:] = found[-1]._replace(pronoun=""), mention
            elif len(word) == 1 or word.isdigit() or (before in _BEFORE_A_NOUN and match[0].islower()):
                continue
            elif word in only_names or _stands_as_a_name(match, *words[index : index + 4]):
                found.append(mention)
            elif word not in STOP_WORDS:
                found.append(mention._replace(sure=False))
    return found


def meant(found: list[Mention], speakers: Mapping[int, str]) -> list[int]:
    """Whose names these are. "Ana Ruiz" means neither Ana Lopez nor Luis Ruiz."""
    said = {mention.name for mention in found}
    matched = {code: _name_words(name) & said for code, name in speakers.items()}
    return [
        code
        for code, words in matched.items()
        if words and (words == _name_words(speakers[code]) or not any(words < it for it in matched.values()))
    ]


def in_first_person(text: str, found: list[Mention]) -> str:
    """The text as the named speakers would put it, who say "I" and "my" and not their own names."""
    for mention in reversed(found):
        text = f"{text[: mention.start]}{mention.pronoun}{text[mention.end :]}"
    return text


def _is_no_word(name: str) -> bool:
    """True of "Caroline", however it is typed, and not of "Mark", "notes" or "Release Bot"."""
    words = set(_fold(name).split())
    return not name.islower() and all(map(words.isdisjoint, (NAMES_THAT_ARE_WORDS, STOP_WORDS, ROLES)))


def _stands_as_a_name(match: re.Match[str], earlier: str, before: str, word: str, after: str) -> bool:
    if match["owns"] or after in _AFTER_A_PERSON:
        return True
    # "What would mark say", but not "we would mark it".
    if before in _BEFORE_A_PERSON and earlier not in _PRONOUNS:
        return True
    if match[0][0].islower():
        return word not in STOP_WORDS and not before and not after
    lead = match.string[max(0, match.start() - 8) : match.start()].rstrip(" \"“'‘(*-")
    if lead and lead[-1] not in ".!?:\n":
        return True
    # Every sentence starts with a capital: "Mark the ticket", "May I", "Will Ana come".
    return word not in STOP_WORDS and (after not in STOP_WORDS or after in _AFTER_A_SUBJECT)


def _within(run: re.Match[str], names: set[str]) -> Iterator[Mention]:
    """Names in a run of a script that has no spaces."""
    if inside := sorted((name for name in names if len(name) > 1 and name in run[0]), key=len, reverse=True):
        for match in re.finditer("|".join(map(re.escape, inside)), run[0]):
            yield Mention(match[0], run.start() + match.start(), run.start() + match.end(), " ", sure=True)


@lru_cache(maxsize=16_384)
def _name_words(name: str) -> frozenset[str]:
    """The words that a speaker can be called by."""
    matches = list(_words().finditer(_fold(name)))
    words = {match["run"] or match["word"] for match in matches}
    # A Chinese or Korean name of three characters is a surname and the given name that friends use.
    words |= {match["run"][1:] for match in matches if len(match["run"] or "") == 3}
    return frozenset(words - _NO_NAMES)


def _fold(text: str) -> str:
    return folded(text).casefold()


@cache
def _words() -> re.Pattern[str]:
    return re.compile(_WORD)
