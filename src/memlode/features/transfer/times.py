"""A record's time, in the spellings that programs and spreadsheets write."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from memlode.features.transfer.columns import short_value
from memlode.features.transfer.options import DateOrder
from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.text.date_forms import MONTH_NAMES

_NUMERIC = re.compile(r"\s*(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(
    r"""(?ix) (?:T|,?\s+(?:at\s+)?) (\d\d?):(\d\d) (:\d\d(?:[.,]\d+)?)? \s* (?:([ap])\.?m\.?)?
        \s* (Z|UTC|GMT)? \s* ([-+]\d\d(?::?\d\d)?)? $"""
)
_EPOCH = re.compile(r"(?:\d{9,10}|\d{12,13})(?:\.\d+)?")
_SERIAL = re.compile(r"[2-6]\d{4}(?:\.\d+)?")  # a spreadsheet's count of days
_PART = re.compile(r"\d+|[a-z]{3,}")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")


def read_time(field: str, value: object, zone: tzinfo, order: DateOrder | None) -> datetime:
    if isinstance(value, str) and value[4:5] == "-":  # nearly always ISO 8601, so that comes first
        try:
            return values.time(field, value, zone)
        except InvalidInput:
            pass
    text = short_value(value)
    if _SERIAL.fullmatch(text):
        return (
            datetime(1899, 12, 30, tzinfo=zone) + timedelta(seconds=round(float(text) * 86_400))
        ).astimezone(UTC)
    if _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1_000 if float(text) >= 1e11 else 1), UTC)
    with suppress(InvalidInput):
        return values.time(field, text, zone)
    clock = _CLOCK.search(text)
    with suppress(ValueError):
        day = _day(text[: clock.start()] if clock else text, order)
        return values.time(field, f"{day}T{_time_of_day(clock)}" if clock else day, zone)
    return values.time(field, text or value, zone)  # for its message


def orders(value: object) -> set[DateOrder] | None:
    """The ways in which a date such as 01/02/2026 can be read, if that makes a difference."""
    if not (found := isinstance(value, str) and _NUMERIC.match(value)) or int(found[1]) == int(found[3]):
        return None
    possible: dict[DateOrder, bool] = {"dmy": int(found[3]) <= 12, "mdy": int(found[1]) <= 12}
    return {order for order, fits in possible.items() if fits} or None


@lru_cache(maxsize=1_024)
def _day(text: str, order: DateOrder | None) -> str:
    parts = _PART.findall(_WEEKDAY.sub("", text.lower()))
    if named := next((part for part in parts if part.isalpha()), None):
        [month] = [n for n, name in enumerate(MONTH_NAMES.split(), 1) if name.startswith(named)]
        day, year = (part for part in parts if part != named)
        day, year = (year, day) if len(day) == 4 else (day, year)
    elif parts and len(parts[0]) == 4:
        year, month, day = parts
    else:
        [chosen] = [order] if order else orders(text) or ["dmy"]
        day, month, year = parts if chosen == "dmy" else (parts[1::-1] + parts[2:])
    century = "" if len(year) != 2 else "20" if year < "69" else "19"
    return f"{century}{year}-{int(month):02}-{int(day):02}"


def _time_of_day(clock: re.Match[str]) -> str:
    hour, minute, seconds, half, utc, offset = clock.groups()
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    return f"{hours:02}:{minute}{seconds or ''}{offset or ('Z' if utc else '')}"
