"""The ways in which people write one date, as a table of patterns and the functions that read them."""

from collections.abc import Callable
from datetime import datetime, timedelta
from re import Match

from memlode.text.periods import UNITS, Period, between, midnight, shift, starting, whole, yearly

MONTH_NAMES = "january february march april may june july august september october november december"
WEEKDAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = {name[:n]: i for i, name in enumerate(MONTH_NAMES.split(), 1) for n in (3, 9)} | {"sept": 9}
WEEKDAYS = {name[:n]: i for i, name in enumerate(WEEKDAY_NAMES.split()) for n in (3, 9)}
WEEKDAYS |= {"tues": 1, "thur": 3, "thurs": 3}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # as in the north
_HOURS = {"morning": (4, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (18, 30)}
_NUMBER_NAMES = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NUMBERS = {name: n for n, name in enumerate(_NUMBER_NAMES.split(), 1)}
_NUMBERS |= {"eighteen": 18, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7), "some": (2, 7), "half": (0.5, 0.5)}
_SHORT_UNITS = {"h": "hour", "d": "day", "w": "week", "wk": "week", "mo": "month", "y": "year", "yr": "year"}
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "1st": 1, "2nd": 2, "3rd": 3, "4th": 4}

# Chinese and Japanese words, with the unit and how many of them back.
_CJK = {
    word: (unit, back)
    for unit, *by_distance in (
        ("day", "今天 今日 今早 今朝 今晚", "昨天 昨日 昨晚 昨夜", "前天 一昨日 おととい", "大前天"),
        ("week", "本周 这周 這週 本週 今週 这个星期", "上周 上週 先週 上星期 上个星期", "上上周 先々週"),
        ("weekend", "这周末 今週末", "上周末 上个周末 先週末"),
        ("month", "本月 这个月 這個月 今月", "上个月 上個月 先月", "上上个月 先々月"),
        ("year", "今年", "去年 昨年", "前年 一昨年"),
    )
    for back, words in enumerate(by_distance)
    for word in words.split()
}
_CJK_UNITS = {
    "天": "day",
    "日": "day",
    "周": "week",
    "週": "week",
    "星期": "week",
    "月": "month",
    "年": "year",
}
_CJK_NUMBERS = {digit: n for n, digit in enumerate("一二三四五六七八九十", 1)} | {"两": 2, "兩": 2}

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b"
_TH = r"(?:st|nd|rd|th)?\b"
_DAYS = rf"(?P<day>\d\d?){_TH}(?:(?: ?[-–] ?| (?:to|and|through|until) (?:the )?)(?P<last>\d\d?){_TH})?"
_YEAR = r"(?P<year>(?:19|20)\d\d\b|['’]\d\d\b|(?:last|this) year\b)"
_NO_QUANTITY = (
    r"(?![.,:/]\d|%|[ -](?:[kmg]i?b|ms|px|bits?|bytes|tokens|words|char\w*|lines|rows|steps|items|users"
    r"|people|times|dollars|euros|calories|cups?|inch\w*|miles|km|seconds|minutes|hours?|days|weeks|months"
    r"|years)\b)"
)
_IN_YEAR = rf"(?:\.?(?:,? ?|-| of | in ){_YEAR}{_NO_QUANTITY})"
_WHICH = r"(?:(?P<which>this past|last|this) )?"
_NO_OF = r"(?! of\b)"
_NO_CODE = r"(?!\(|\.\w)"  # today(), monday.com
_ALONE = r"(?<![\w./#$€£])(?<!\d,)(?:(?<!-)|(?<=mid-))"  # not the tail of a number, path or price
_TIME_OF_DAY = rf"(?P<time>{'|'.join(_HOURS)})"
_WORD_NUMBER = "|".join(_NUMBERS)
AMOUNT = (
    rf"(?P<count>(?:a )?(?:couple|few)(?: of)?|several|some|half an?|an?"
    rf"|(?:\d{{1,4}}(?:\.\d)?|{_WORD_NUMBER})(?:(?:-| or | to |(?<=ty) )(?:\d{{1,4}}|{_WORD_NUMBER}))?)"
)
UNIT = rf"(?P<unit>{'|'.join(UNITS)})s?\b"


def amount(words: str | None) -> tuple[float, float]:
    """The least and the most that "3", "two or three", "twenty-one" or "a few" may mean."""
    parts = (words or "").lower().replace("-", " ").split()
    if vague := _VAGUE.keys() & parts:
        return _VAGUE[vague.pop()]
    numbers = [_NUMBERS.get(part) or float(part) for part in parts if part in _NUMBERS or part[0].isdigit()]
    if len(numbers) == 2 and numbers[0] >= 20 > numbers[1]:
        return sum(numbers), sum(numbers)
    return min(numbers, default=1), max(numbers, default=1)


def _fields(match: Match[str]) -> dict[str, str]:
    return {name: text.lower() for name, text in match.groupdict().items() if text}


def _year(text: str, now: datetime) -> int:
    if (back := {"this year": 0, "last year": 1, "今": 0, "去": 1, "昨": 1, "前": 2}.get(text)) is not None:
        return now.year - back
    year = int(text.lstrip("'’"))
    return year if year >= 100 else now.year + 10 - (now.year + 10 - year) % 100


def _in_years(fields: dict[str, str], now: datetime, in_year: Callable[[int], Period]) -> list[Period]:
    if "year" in fields:
        return [in_year(_year(fields["year"], now))]
    if fields.get("which") == "this":
        return yearly(now, in_year)[:1]
    periods = yearly(now, in_year)
    if "which" in fields:  # "last March" is over
        return [Period(period.start, period.end) for period in periods if period.end <= now][:1]
    return periods


def _calendar(fields: dict[str, str], now: datetime) -> list[Period]:
    month = _MONTHS.get(fields["month"]) or int(fields["month"])
    if "day" not in fields:
        return _in_years(fields, now, lambda year: starting(now, year, month, 1, 1, "month"))
    day = int(fields["day"])
    days = max(int(fields.get("last", day)) - day, 0) + 1
    return _in_years(fields, now, lambda year: starting(now, year, month, day, days, "day"))


def _numeric(fields: dict[str, str], now: datetime) -> list[Period]:
    periods = []
    for month, day in (fields["a"], fields["b"]), (fields["b"], fields["a"]):
        if 1 <= int(month) <= 12:
            periods += _calendar(fields | {"month": month, "day": day}, now)
    return periods


def _day_of_month(fields: dict[str, str], now: datetime) -> list[Period]:
    """The latest day with this number."""
    days = (shift(now, -back, "day") for back in range(62))
    return [whole(day, "day") for day in days if day.day == int(fields["day"])][:1]


def _whole_year(fields: dict[str, str], now: datetime) -> list[Period]:
    year = int(fields["year"])
    years = max(int(fields.get("last", year)) - year, 0) + 1
    return [starting(now, year, 1, 1, years, "year")] if year <= now.year + 5 else []


def _quarter(fields: dict[str, str], now: datetime) -> list[Period]:
    number = ORDINALS.get(fields.get("nth", "")) or int(fields["number"])
    return _in_years(fields, now, lambda year: starting(now, year, number * 3 - 2, 1, 3, "month"))


def _season(fields: dict[str, str], now: datetime) -> list[Period]:
    def in_year(year: int) -> Period:
        return starting(now, year, _SEASONS[fields["season"]], 1, 3, "month")

    periods = _in_years(fields, now, in_year)
    if fields["season"] == "winter" and "year" in fields:  # a year has a winter at each end
        periods.append(in_year(periods[0].start.year - 1))
    return periods


def _time_of(day: datetime, fields: dict[str, str]) -> Period:
    start, end = _HOURS.get(fields.get("time", ""), (0, 24))
    return Period(midnight(day) + timedelta(hours=start), midnight(day) + timedelta(hours=end))


def _near_day(fields: dict[str, str], now: datetime) -> list[Period]:
    if fields["day"] == "tonight":
        return [_time_of(shift(now, -(now.hour < 6), "day"), {"time": "night"})]
    back = 2 if "before" in fields["day"] else int(fields["day"] in ("yesterday", "last"))
    return [_time_of(shift(now, -back, "day"), fields)]


def _weekday(fields: dict[str, str], now: datetime) -> list[Period]:
    back = now.weekday() - WEEKDAYS[fields["weekday"]]
    if week := fields.get("week") or fields.get("week_first"):
        return [_time_of(shift(now, -back - 7 * (week == "last"), "day"), fields)]
    last = fields.get("which", "this") != "this"
    days = back % 7 or 7 * last
    periods = [_time_of(shift(now, -days, "day"), fields)]
    if days == 0 or (last and back > 0):  # some mean the week before this one
        other = _time_of(shift(now, -days - 7, "day"), fields)
        periods.append(Period(other.start, other.end, certain=False))
    return periods


def _this_or_last(fields: dict[str, str], now: datetime) -> list[Period]:
    unit, which = _SHORT_UNITS.get(fields["unit"], fields["unit"]), fields.get("which")
    back = 2 if which is None else int(which in ("last", "previous"))
    if unit == "weekend" and not back and now.weekday() < 5:
        back = 1
    return [whole(now, unit, -back)]


def _past(fields: dict[str, str], now: datetime) -> list[Period]:
    if fields["unit"] == "weekend" and "count" not in fields:
        return [whole(now, "weekend", -1)]
    return [between(now, amount(fields.get("count"))[1], 0, fields["unit"])]


def _ago(fields: dict[str, str], now: datetime) -> list[Period]:
    unit = _SHORT_UNITS.get(fields["unit"], fields["unit"])
    fewest, most = amount(fields["count"])
    if unit == "weekend":
        return [Period(whole(now, unit, -most).start, whole(now, unit, -fewest).end)]
    # People round: to the nearest unit, and more loosely the larger the number. Few days are exact.
    slack = round(most / 6) if unit in ("day", "night") else max(min(most, 1) / 2, most / 6)
    return [between(now, most + slack, fewest - slack, unit)]


def _cjk_word(fields: dict[str, str], now: datetime) -> list[Period]:
    unit, back = _CJK[fields["word"]]
    return [whole(now, unit, -back)]


def _cjk_ago(fields: dict[str, str], now: datetime) -> list[Period]:
    count = "few" if fields["count"] in "几幾数" else str(_CJK_NUMBERS.get(fields["count"], fields["count"]))
    return _ago({"count": count, "unit": _CJK_UNITS[fields["unit"]]}, now)


class Form:
    """One way to write a date.

    It is tried only on a query that has one of its `hints`: a word, "0" for digits like a date's, or
    "年" for Chinese or Japanese. A match that fits `doubt` has other meanings, and counts only after
    one of `cues`.
    """

    def __init__(
        self,
        hints: str,
        pattern: str,
        reader: Callable[[dict[str, str], datetime], list[Period]],
        *,
        doubt: str = "",
        cues: str = "in during since before after until till throughout around",
    ) -> None:
        self.hints = frozenset(hints.split())
        self.pattern = pattern
        self.doubt = doubt
        self.cues = cues.split()
        self._reader = reader

    def read(self, match: Match[str], now: datetime) -> list[Period]:
        return self._reader(_fields(match), now)


_ANY_MONTH = " ".join(_MONTHS)
_DAY_CUES = "on since before after until till around"
_NO_MODAL = "".join(rf"(?<!\b{word} )" for word in ("will", "can", "to", "it", "they", "should", "only"))
_VERB = r"\d\d? (?:may|march|mar)|(?:may|march|mar) \d\d?"  # "step 3 may fail"

FORMS = (
    Form(
        "0",
        rf"{_ALONE}(?P<year>(?:19|20)\d\d)([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:T[\d:.]+Z?|\b(?![.-]\d))",
        _calendar,
    ),
    Form("0", rf"{_ALONE}(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[012])\b(?!-)", _calendar),
    Form("0", rf"{_ALONE}(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)\b", _calendar, doubt=r"\d/.*"),
    Form("0", rf"{_ALONE}(?P<a>\d\d?)([-/.])(?P<b>\d\d?)\2(?P<year>(?:19|20)\d\d)\b(?!\.\d)", _numeric),
    Form(
        "0",
        rf"{_ALONE}(?!24/7)(?P<a>\d\d?)/(?P<b>\d\d?)(?:/(?P<year>\d\d))?\b{_NO_QUANTITY}{_NO_OF}",
        _numeric,
        doubt=r"\d+/\d+",
        cues=_DAY_CUES,
    ),
    Form(
        "0",
        rf"{_ALONE}(?P<year>(?:19|20)\d\d)(?:[-–](?P<last>(?:19|20)\d\d))?\b(?!-\d){_NO_QUANTITY}",
        _whole_year,
        doubt=".*",
        cues="in during since before after until till throughout around from year",
    ),
    Form(
        _ANY_MONTH,
        rf"{_ALONE}(?:the )?{_DAYS}(?: of |[ -]){_MONTH}{_IN_YEAR}?",
        _calendar,
        doubt=_VERB,
        cues=f"{_DAY_CUES} from between",
    ),
    Form(
        _ANY_MONTH,
        rf"\b{_MONTH}\.? (?:the )?{_DAYS}(?:{_IN_YEAR}|{_NO_QUANTITY})",
        _calendar,
        doubt=_VERB,
        cues=f"{_DAY_CUES} from between",
    ),
    Form(
        _ANY_MONTH,
        rf"\b(?!this (?-i:may|march) \w){_WHICH}{_MONTH}{_IN_YEAR}?",
        _calendar,
        doubt=r"(?i)\w{3}|sept|march|april|june|august",
    ),
    Form(
        "q quarter",
        rf"\b(?:q(?P<number>[1-4])|(?:the )?(?P<nth>{'|'.join(ORDINALS)}) quarter)\b(?:{_IN_YEAR}|{_NO_OF})",
        _quarter,
        doubt=r"(?i)q\d|.*quarter",
    ),
    Form(
        " ".join(_SEASONS),
        rf"\b(?:the )?{_WHICH}(?P<season>{'|'.join(_SEASONS)})\b"
        rf"(?:{_IN_YEAR}|(?! (?:of|boot|framework|mvc|security|data|cloud)\b))",
        _season,
        doubt=r"(?i)(?:the )?[a-z]+",
        cues="in during over since throughout",
    ),
    Form(
        "today tonight yesterday todays yesterdays",
        rf"\b(?P<day>(?:earlier )?today|tonight|(?:(?:the )?day before )?yesterday)s?"
        rf"(?: {_TIME_OF_DAY})?\b{_NO_CODE}",
        _near_day,
    ),
    Form(
        " ".join(_HOURS),
        rf"\b(?<!the )(?<!our )(?<!my )(?P<day>this|last) {_TIME_OF_DAY}\b{_NO_OF}",
        _near_day,
    ),
    Form(
        " ".join(WEEKDAYS),
        rf"\b(?:(?P<week_first>last|this) week,? (?:on )?)?{_WHICH}(?P<weekday>{'|'.join(WEEKDAYS)})\b"
        rf"(?: {_TIME_OF_DAY}\b)?(?:,? (?:of )?(?P<week>last|this) week\b)?{_NO_OF}{_NO_CODE}",
        _weekday,
        doubt=r"(?:this )?(?:sun|sat|wed)|(?i:\w{3})",
        cues="on since",
    ),
    Form(
        "this last previous",
        rf"\b(?:earlier )?(?:(?P<which>this|last|previous) |(?:the )?(?=\w+ before last))"
        rf"(?P<unit>weekend|week|wk|month|quarter|year|yr)"
        rf"(?(which)| before last(?! (?:week|month|year)))\b{_NO_OF}",
        _this_or_last,
    ),
    Form(
        "weekend",
        r"\b(?P<which>over|during|at|on) the (?P<unit>weekend)\b(?! (?:of|before|after)\b)",
        _this_or_last,
    ),
    Form(
        "past last",
        rf"\b(?:(?:the|this|these) past|the last|past|{_NO_MODAL}last(?=(?: \w+){{1,3}} \w+s\b)) "
        rf"(?:{AMOUNT} )?(?!night\b){UNIT}{_NO_OF}",
        _past,
    ),
    Form("ago back", rf"{_ALONE}{AMOUNT} ?{UNIT} (?:ago|back)\b", _ago),
    Form("ago", rf"{_ALONE}{AMOUNT} ?(?P<unit>{'|'.join(_SHORT_UNITS)})s? ago\b", _ago),
    Form(
        "st nd rd th",
        rf"\b(?:on|(?:{WEEKDAY_NAMES.replace(' ', '|')}),?) the (?P<day>\d\d?)(?:st|nd|rd|th)"
        r"(?=$|[?.,!]| (?:about|we|i)\b)",  # not "on the 3rd floor"
        _day_of_month,
    ),
    Form("other", r"\bthe other day\b", lambda _, now: [between(now, 7, 1, "day")]),
    Form(
        "年",
        r"(?<!\d)(?:(?P<year>\d{4}(?=年)|[今去昨前](?=年))年)?(?P<month>\d\d?)月份?(?:(?P<day>\d\d?)[日号號])?",
        _calendar,
    ),
    Form("年", r"(?<!\d)(?P<year>(?:19|20)\d\d)年", _whole_year),
    Form("年", rf"(?P<word>{'|'.join(sorted(_CJK, key=len, reverse=True))})", _cjk_word),
    Form(
        "年",
        r"(?<![\d十])(?P<count>\d{1,3}|[一二两兩三四五六七八九十几幾数])[个個かヶ]?(?P<unit>[天日周週月年]|星期)間?[以之]?前",
        _cjk_ago,
    ),
)
