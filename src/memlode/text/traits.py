"""What sort of thing a passage says, whatever its subject."""

import re
from typing import NamedTuple

from memlode.text.dates import mentions_time
from memlode.text.english import FIRST_PERSON, SECOND_PERSON
from memlode.text.terms import Terms

_OF_ONESELF = FIRST_PERSON | {"we", "our"}
# A number, a quotation, or a capital in mid-sentence that isn't whoever is being greeted.
_PARTICULAR = re.compile(r'[\d"]| (?<=[a-z] )(?<!Hey )(?<!Hi )(?<!Hello )(?<!hanks )[A-Z][a-z]')


class Traits(NamedTuple):
    length: int  # in strong terms
    asks: bool
    timed: bool  # it says when something happened
    particular: bool
    voice: int  # 1 if it speaks of the speaker, -1 if only of the listener


def traits(text: str, terms: Terms) -> Traits:
    weak = set(terms.weak)
    voice = 1 if weak & _OF_ONESELF else -1 if weak & SECOND_PERSON else 0
    return Traits(
        min(len(terms.strong), 0xFFFF),
        "?" in weak,
        mentions_time(text),
        bool(_PARTICULAR.search(text)),
        voice,
    )
