"""What sort of thing a passage says, whatever its subject."""

import re
from typing import NamedTuple

from memlode.text.dates import mentions_time
from memlode.text.terms import Terms

# A number, a quotation, or a capital in mid-sentence that isn't whoever is being greeted.
_PARTICULAR = re.compile(r'[\d"]| (?<=[a-z] )(?<!Hey )(?<!Hi )(?<!Hello )(?<!hanks )[A-Z][a-z]')


class Traits(NamedTuple):
    length: int  # in strong terms
    asks: bool
    timed: bool  # it says when something happened
    particular: bool


def traits(text: str, terms: Terms) -> Traits:
    length = min(len(terms.strong), 0xFFFF)
    return Traits(length, "?" in terms.weak, mentions_time(text), bool(_PARTICULAR.search(text)))
