"""Time in text: the periods that a query names, and whether a passage says when something happened."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from memlode.text.date_forms import (
    AMOUNT,
    FORMS,
    MONTH_NAMES,
    ORDINALS,
    UNIT,
    WEEKDAY_NAMES,
    WEEKDAYS,
    Form,
    amount,
)
from memlode.text.periods import UNITS, Period, portion, shift, whole

__all__ = ["MAX_PERIODS", "Dates", "Period", "mentions_time", "read_dates"]

MAX_PERIODS = 32
_EDGE = 2000  # a longer query is a paste, with the question at one end: only this much of each end is read
_REACH = 48  # characters before a date in which the words that qualify it are looked for


@dataclass(frozen=True, slots=True)
class Dates:
    """The periods that a query names, the certain ones first, and the query without the words for them."""

    periods: tuple[Period, ...]
    rest: str


class _Mention:
    """A date in a query, which grows to take in the words that qualify it."""

    def __init__(self, form: Form, match: re.Match[str], now: datetime) -> None:
        self.form, self.match = form, match
        self.start, self.end = match.span()
        self.periods = form.read(match, now)
        self.doubtful = bool(form.doubt and re.fullmatch(form.doubt, match[0]))

    def repeats(self) -> timedelta | None:
        """How often it comes round: "May" every year, "Monday" every week, "May 2023" never."""
        if self.match[0].lower() in WEEKDAYS:
            return timedelta(days=7)
        return timedelta(days=365) if len(self.periods) > 2 else None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


# Splitting translated bytes is several times faster than any pattern. Digits all become "0".
_WORD_BYTES = bytes(
    ord(c.lower()) if c.isalpha() else 48 if c.isdigit() else 32 for c in map(chr, range(128))
).ljust(256)
_HINTS = frozenset(hint.encode() for form in FORMS for hint in form.hints)
_CJK = r"[年月日天周週期晚夜早朝と]"


def _words(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_WORD_BYTES)


def read_dates(query: str, now: datetime) -> Dates:
    """Read the dates in a query against `now`, which is aware and in the user's zone.

    A date with no year is the latest one that has begun, and less certainly the same in earlier years.
    "Before" reaches back to 1900. Words for the future ("tomorrow", "next week") are left as words.
    """
    words = _words(query)
    hints = {word.decode() for word in _HINTS.intersection(words.replace(b"0", b" ").split())}
    if b"0000" in words or b"0 0" in words:
        hints.add("0")
    if not query.isascii() and _compiled(_CJK).search(query):
        hints.add("年")
    if not hints:
        return Dates((), query)
    text = " ".join(query.split())
    try:
        mentions = _qualified(_mentions(text, hints, now), text, now)
    except (ValueError, OverflowError):  # the period would leave the calendar
        return Dates((), query)
    periods = dict.fromkeys(period for mention in mentions for period in mention.periods)
    if not periods:
        return Dates((), query)
    ordered = sorted(periods, key=lambda period: not period.certain)
    return Dates(tuple(ordered[:MAX_PERIODS]), _without(mentions, text))


def _mentions(text: str, hints: set[str], now: datetime) -> list[_Mention]:
    """The dates in the text, in order. Of two that overlap, the earlier and then the longer counts."""
    windows = [(0, len(text))]
    if len(text) > 2 * _EDGE:
        windows = [(0, _EDGE + _REACH), (len(text) - _EDGE, len(text))]
    found = [
        (form, match)
        for form in FORMS
        if not hints.isdisjoint(form.hints)
        for start, end in windows
        for match in _compiled(form.pattern).finditer(text, start, end)
        if end == len(text) or match.start() < _EDGE  # not a date that the window cut short
    ]
    mentions = []
    end = 0
    for form, match in sorted(found, key=lambda pair: (pair[1].start(), -pair[1].end())):
        if match.start() < end:
            continue
        end = match.end()
        try:
            mention = _Mention(form, match, now)
        except (ValueError, OverflowError):  # 31 February, or 9999 years ago
            continue
        if mention.periods:
            mentions.append(mention)
    return mentions


def _qualified(mentions: list[_Mention], text: str, now: datetime) -> list[_Mention]:
    """Apply the words around each mention, and drop the mentions that turn out to be no dates."""
    kept: list[_Mention] = []
    floor = 0
    for mention in _joined(mentions, text):
        _apply_relation(mention, text, floor, now)
        before = text[max(mention.start - _REACH, floor) : mention.start].lower().split()[-1:] or [""]
        listed = bool(kept) and text[floor : mention.start].lower() in (" and ", " or ", ", ")
        if mention.doubtful and not listed and before[0] not in mention.form.cues:
            continue
        if before[0] in ("next", "coming", "every", "each", "black", "cyber"):
            continue
        mention.periods = [p for p in mention.periods if p.start.astimezone(UTC) < p.end.astimezone(UTC)]
        if mention.periods:
            kept.append(mention)
            floor = mention.end
    return kept


def _take(pattern: str, mention: _Mention, text: str, floor: int) -> re.Match[str] | None:
    """Extend a mention over the words just before it, if they fit the pattern."""
    start = max(mention.start - _REACH, floor)
    match = _compiled(rf"\b(?:{pattern})[ -]$").search(text, start, mention.start)
    if match:
        mention.start = match.start()
    return match


def _joined(mentions: list[_Mention], text: str) -> Iterator[_Mention]:
    """Narrow each mention ("late May"), and make one of two that belong together ("from May to July")."""
    held, floor = None, 0
    for mention in mentions:
        _apply_part(mention, text, held.end if held else floor)
        if held and _join(held, mention, text, floor):
            continue
        if held:
            yield held
            floor = held.end
        held = mention
    if held:
        yield held


def _join(first: _Mention, last: _Mention, text: str, floor: int) -> bool:
    link = text[first.end : last.start].strip().lower()
    if (
        link in ("", ",", ".,")
        and "weekday" in first.match.re.groupindex
        and "month" in last.match.re.groupindex
    ):
        first.periods = last.periods  # "Monday, 8 May"
    elif link in ("before", "after") and first.match[0].lower() in WEEKDAYS:
        _take("the", first, text, floor)
        first.periods = [_weekday_beside(period, first.periods[0], link) for period in last.periods]
    elif link == "and" and _take("between", first, text, floor):
        first.periods = _range(first, last)
    elif link in ("to", "through", "thru", "until", "till", "-", "–"):
        if not _take("from|between", first, text, floor) and first.doubtful and last.doubtful:
            return False
        first.periods = _range(first, last)
    else:
        return False
    first.end, first.doubtful = last.end, False
    return True


def _weekday_beside(period: Period, weekday: Period, side: str) -> Period:
    first = period.end if side == "after" else shift(period.start, -1, "week")
    day = whole(first, "day", (weekday.start.weekday() - first.weekday()) % 7)
    return Period(day.start, day.end, period.certain)


def _range(first: _Mention, last: _Mention) -> list[Period]:
    """From one mention through another. An end that has no year of its own goes by the other end."""
    if last.repeats():
        ends = [
            (a, min((b for b in _around(last, a) if b.end > a.start), key=_start, default=a))
            for a in first.periods
        ]
        return [Period(a.start, b.end, a.certain) for a, b in ends]
    if first.repeats():
        ends = [
            (max((a for a in _around(first, b) if a.start < b.end), key=_start, default=b), b)
            for b in last.periods
        ]
        return [Period(a.start, b.end, b.certain) for a, b in ends]
    pairs = zip(first.periods, last.periods, strict=False)
    if len(first.periods) != len(last.periods):
        pairs = zip(first.periods * len(last.periods), last.periods * len(first.periods), strict=True)
    return [Period(a.start, b.end, a.certain and b.certain) for a, b in pairs]


def _start(period: Period) -> datetime:
    return period.start


def _around(mention: _Mention, anchor: Period) -> list[Period]:
    """A repeating mention's periods just before and just after another period's start."""
    unit = "week" if mention.repeats() == timedelta(days=7) else "year"
    latest = mention.periods[0]
    steps = (
        anchor.start.year - latest.start.year if unit == "year" else (anchor.start - latest.start).days // 7
    )
    return [
        Period(shift(latest.start, step, unit), shift(latest.end, step, unit))
        for step in range(steps - 1, steps + 2)
    ]


_PARTS = {
    "early": (0, 1 / 3),
    "beginning": (0, 1 / 3),
    "start": (0, 1 / 3),
    "mid": (1 / 3, 2 / 3),
    "middle": (1 / 3, 2 / 3),
    "late": (2 / 3, 1),
    "end": (2 / 3, 1),
}
_PART = (
    r"(?P<part>early|mid|late)(?: in)?|(?:the )?(?P<edge>beginning|start|middle|end) of"
    rf"|(?:the )?(?P<nth>{'|'.join(ORDINALS)}|last|final) (?P<unit>weekend|week|half|day|month) (?:of|in)"
    r"|(?:the )?(?P<whole>week|weekend|month) of"
)


def _apply_part(mention: _Mention, text: str, floor: int) -> None:
    if match := _take(_PART, mention, text, floor):
        parts = [(_part(period, match), period.certain) for period in mention.periods]
        mention.periods = [Period(part.start, part.end, certain) for part, certain in parts]
        mention.doubtful &= "weekday" in mention.match.re.groupindex  # "late May", but not "late sun"


def _part(period: Period, match: re.Match[str]) -> Period:
    if match["whole"]:
        return whole(period.start, match["whole"].lower())
    if not match["nth"]:
        return portion(period, *_PARTS[(match["part"] or match["edge"]).lower()])
    nth, unit = ORDINALS.get(match["nth"].lower()), match["unit"].lower()
    if unit == "half":
        return portion(period, 0, 0.5) if nth == 1 else portion(period, 0.5, 1)
    start = shift(period.start, nth - 1, unit) if nth else shift(period.end, -1, unit)
    if unit == "weekend":
        return whole(start + timedelta(days=(5 - start.weekday()) % 7), unit)
    return Period(start, shift(start, 1, unit))


_RELATION = r"(?P<relation>since|before|prior to|after|until|till)"
_OFFSET = rf"(?:the |{AMOUNT} ){UNIT} (?P<relation>before|prior to|after)"


def _apply_relation(mention: _Mention, text: str, floor: int, now: datetime) -> None:
    words = text[max(mention.start - 16, floor) : mention.start].lower().split()
    if not words or words[-1] not in ("since", "before", "to", "after", "until", "till"):
        return
    if mention.doubtful and words[-1] == "to":
        return
    if match := _take(_OFFSET, mention, text, floor):
        mention.periods = [_offset(period, match) for period in mention.periods]
    elif match := _take(_RELATION, mention, text, floor):
        mention.periods = [_open_ended(p, match["relation"].lower(), now) for p in mention.periods]
    else:
        return
    mention.doubtful = mention.doubtful and words[-1] not in mention.form.cues


def _offset(period: Period, match: re.Match[str]) -> Period:
    """The week before a period adjoins it; "two weeks before" it is about that far away."""
    unit, after = match["unit"].lower(), match["relation"].lower() == "after"
    if unit == "weekend":
        near = whole(period.end, unit) if after else whole(period.start, unit, -1)
        return Period(near.start, near.end, period.certain)
    fewest, most = amount(match["count"])
    slack = 0.5 if match["count"] and unit != "day" else 0
    nearest, farthest = (fewest - slack if slack else fewest - 1), most + slack
    if after:
        return Period(shift(period.end, nearest, unit), shift(period.end, farthest, unit), period.certain)
    return Period(shift(period.start, -farthest, unit), shift(period.start, -nearest, unit), period.certain)


def _open_ended(period: Period, relation: str, now: datetime) -> Period:
    """An uncertain reading stays within its own year, or it would cover all the other readings."""
    year = whole(period.start, "year")
    if relation in ("since", "after"):
        end = max(whole(now, "day").end, period.end) if period.certain else year.end
        return Period(period.start if relation == "since" else period.end, end, period.certain)
    start = year.start.replace(year=1900) if period.certain else year.start
    return Period(start, period.end if relation in ("until", "till") else period.start, period.certain)


def _without(mentions: list[_Mention], text: str) -> str:
    pieces = []
    end = 0
    for mention in mentions:
        _take("(?:back )?in|on|at|during|from|over|within|for|around|about|between", mention, text, end)
        pieces.append(text[end : mention.start].strip())
        end = mention.end + 2 * text.startswith(("'s", "’s"), mention.end)
    pieces.append(text[end:].strip())
    return "".join(piece if piece[0] in "?!.,;:" else f" {piece}" for piece in pieces if piece).strip()


# Words that say when on their own, and words that do so only in a phrase.
_DATED = f"yesterday today tonight tomorrow ago recently lately {WEEKDAY_NAMES} {MONTH_NAMES}"
_AMBIGUOUS = "march april may june august jan feb mar apr jun jul aug sep sept oct nov dec"
_SPANS = " ".join(UNITS) + " morning afternoon evening spring summer autumn fall winter semester"
_TIME_WORDS = frozenset(_DATED.encode().split()) - frozenset(_AMBIGUOUS.encode().split())
_MONTH_WORDS = frozenset(_AMBIGUOUS.encode().split())
_SPAN_WORDS = frozenset(word + plural for word in _SPANS.encode().split() for plural in (b"", b"s"))
_YEAR_CUES = frozenset(b"in since from until before after around during of early mid late last next".split())
_SPAN_CUES = frozenset(b"last this next past previous other coming".split())
_ANY_TIME_WORD = _TIME_WORDS | _MONTH_WORDS | _SPAN_WORDS | {b"0000"}
_NUMERIC_DATE = (
    r"\b(?:(?:in|since|from|until|before|after|around|during|of|early|mid|late)[ -](?:19|20)\d\d\b"
    r"|(?:19|20)\d\d(?:[-/]\d\d?[-/]\d|年)|\d\d?[/.]\d\d?[/.](?:19|20)\d\d\b)"
)
_CJK_TIME = (
    r"[今昨前明][天日晚年]|去年|[上下本这這先今来][个個]?(?:[周週月]|星期)|[天日周週月年]前|\d月|星期|曜日"
)


def mentions_time(text: str) -> bool:
    """Does the text say when something happened, or for how long?"""
    words = _words(text).split()
    if found := _ANY_TIME_WORD.intersection(words):
        if not found.isdisjoint(_TIME_WORDS):
            return True
        if any(word in found and _in_time_phrase(words, i) for i, word in enumerate(words)):
            return True
        if b"0000" in found and _compiled(_NUMERIC_DATE).search(text):
            return True
    return not text.isascii() and _compiled(_CJK_TIME).search(text) is not None


def _in_time_phrase(words: list[bytes], index: int) -> bool:
    word, before, after = (
        words[index],
        words[max(index - 4, 0) : index],
        b"".join(words[index + 1 : index + 2]),
    )
    previous = before[-1] if before else b""
    if word in _MONTH_WORDS:
        return previous in _YEAR_CUES or after.startswith(b"0") or previous in (b"0th", b"00th")
    if word not in _SPAN_WORDS:
        return False
    if previous in _SPAN_CUES or after in (b"back", b"earlier", b"later"):
        return True
    # "For two months", "in the past few days"; not "for the day" or "for a good night".
    counted = word.endswith(b"s") or previous in (b"a", b"an", b"one", b"0")
    return counted and not {b"for", b"past", b"last", b"been"}.isdisjoint(before)
