"""Stretches of the calendar. Arithmetic is on the wall clock, so a day is a day across daylight saving."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

EARLIER_YEARS = 6  # how far back a date with no year is repeated

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
_DAYS_IN = {"day": 1, "night": 1, "week": 7, "weekend": 7, "fortnight": 14}
_SECONDS_IN = {"min": 60, "minute": 60, "hr": 3600, "hour": 3600}
UNITS = (*_MONTHS_IN, *_DAYS_IN, *_SECONDS_IN)


@dataclass(frozen=True, slots=True)
class Period:
    """From `start` up to but not including `end`, both aware.

    `certain` is false for a fallback reading, such as "in May" taken as an earlier May than the latest.
    `exact` is true if what was said shortly before or after it is of no interest.
    """

    start: datetime
    end: datetime
    certain: bool = True
    exact: bool = False


def shift(moment: datetime, count: float, unit: str) -> datetime:
    """`moment` moved by some units. A day that the new month lacks becomes its last."""
    if unit in _SECONDS_IN:
        moved = moment.astimezone(UTC) + timedelta(seconds=count * _SECONDS_IN[unit])
        return moved.astimezone(moment.tzinfo)
    if unit in _DAYS_IN:
        return moment + timedelta(days=count * _DAYS_IN[unit])
    months, fraction = divmod(count * _MONTHS_IN[unit], 1)
    year, month = divmod(moment.year * 12 + moment.month - 1 + int(months), 12)
    moved = moment.replace(year=year, month=month + 1, day=1) + timedelta(days=moment.day - 1)
    if moved.month != month + 1:
        moved -= timedelta(days=moved.day)
    return moved + timedelta(days=round(fraction * 30))


def midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


def starting(now: datetime, year: int, month: int, day: int, count: int, unit: str) -> Period:
    """Some units from a date in `now`'s zone."""
    start = datetime(year, month, day, tzinfo=now.tzinfo)
    return Period(start, shift(start, count, unit))


def whole(moment: datetime, unit: str, offset: float = 0) -> Period:
    """The calendar day, week (from Monday), month or the like that is `offset` units from `moment`."""
    moment = shift(moment, offset, unit)
    if unit in _SECONDS_IN:
        return Period(moment, shift(moment, 1, unit))
    start = midnight(moment)
    if unit in _MONTHS_IN:
        start = shift(
            start.replace(day=1), -((start.year * 12 + start.month - 1) % _MONTHS_IN[unit]), "month"
        )
    elif _DAYS_IN[unit] > 1:
        start -= timedelta(days=start.weekday())
    return Period(shift(start, 5, "day") if unit == "weekend" else start, shift(start, 1, unit))


def between(now: datetime, most: float, fewest: float, unit: str) -> Period:
    """From `most` to `fewest` units before `now`, widened to whole days unless the unit is shorter."""
    start, end = shift(now, -most, unit), shift(now, -max(fewest, 0), unit)
    return Period(start, end) if unit in _SECONDS_IN else Period(midnight(start), whole(end, "day").end)


def yearly(now: datetime, in_year: Callable[[int], Period]) -> list[Period]:
    """The latest such period that has begun, then the same in the years before."""
    periods: list[Period] = []
    for year in range(now.year, now.year - EARLIER_YEARS - 2, -1):
        try:
            period = in_year(year)
        except ValueError:  # 29 February
            continue
        if period.start <= now:
            periods.append(Period(period.start, period.end, certain=not periods))
    return periods[: EARLIER_YEARS + 1]


def portion(period: Period, start: float, end: float) -> Period:
    """The part of a period between two fractions of its length, in whole days if it has several."""
    length = period.end - period.start
    step = timedelta(days=1) if length.days > 2 else timedelta(hours=1)
    steps = length / step
    return Period(period.start + round(steps * start) * step, period.start + round(steps * end) * step)
