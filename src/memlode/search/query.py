"""What a query asks for: words, speakers and times. Its text is never syntax."""

import re
from dataclasses import dataclass
from datetime import datetime

from memlode.storage.encoding import micros
from memlode.text.dates import read_dates
from memlode.text.terms import analyse

MAX_CHARACTERS = 8_000  # of a longer query, the start and the end are read

_WHEN = re.compile(r"\b(when|how long|(what|which) (year|month|week|day|date|time))\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    terms: list[str]
    periods: list[tuple[int, int]]
    asks_when: bool
    now: int


def read_query(text: str, now: datetime) -> Query:
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
    text = text.encode(errors="replace").decode().replace("\0", " ")
    dates = read_dates(text, now)
    strong, weak = analyse(text)
    periods = [(micros(period.start), micros(period.end)) for period in dates.periods]
    return Query(text, list(dict.fromkeys(strong or weak)), periods, bool(_WHEN.search(text)), micros(now))
