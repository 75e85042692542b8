"""When a heartbeat runs: its interval, backing off, quiet hours and leases."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Self

from memlode.model.errors import InvalidInput
from memlode.model.values import shown
from memlode.storage.heartbeats import Beat

LONGEST_SPAN = 366 * 86_400
LONGEST_BACKOFF = 6 * 3_600

_CLOCK = r"([01]?[0-9]|2[0-3]|24(?!:[1-5]|:0[1-9]))(?::([0-5][0-9]))?"
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}

Span = float | timedelta | str


def seconds(field: str, span: object) -> float:
    """A length of time, given as seconds, a timedelta or text such as 30m."""
    count = span.total_seconds() if isinstance(span, timedelta) else span
    if isinstance(span, str) and (match := re.fullmatch(r"\s*([0-9]+\.?[0-9]*) ?([smhd]?)\s*", span.lower())):
        count = float(match[1]) * _UNITS[match[2]]
    if isinstance(count, bool) or not isinstance(count, int | float) or not 0 < count <= LONGEST_SPAN:
        raise InvalidInput(
            f"{field} must be over 0 and at most a year, in seconds or like 30m, 2h or 1d, not {shown(span)}"
        )
    return count


def next_run(beat: Beat, now: datetime) -> datetime:
    """An interval after the last run, doubled for each failure in a row."""
    if beat.last_run is None:
        return now
    doublings = min(beat.failures, 20) if beat.outcome == "failed" else 0
    wait = min(beat.seconds << doublings, max(beat.seconds, LONGEST_BACKOFF))
    # Cron starts us a varying moment after the minute. Counting from there would miss every other turn.
    late = beat.last_run - beat.last_run.replace(second=0, microsecond=0)
    slack = timedelta() if wait % 60 else min(late, timedelta(seconds=wait / 10))
    return beat.last_run + timedelta(seconds=wait) - slack


def is_leased(beat: Beat, now: datetime) -> bool:
    return beat.lease_until is not None and now < beat.lease_until


@dataclass(frozen=True, slots=True)
class QuietHours:
    """A daily stretch, in minutes of the wall clock, so that it follows daylight saving."""

    start: int
    end: int
    zone: tzinfo

    @classmethod
    def parse(cls, text: str, zone: tzinfo) -> Self:
        match = re.fullmatch(rf"\s*{_CLOCK}\s*[-–—]\s*{_CLOCK}\s*", str(text))
        if not match:
            raise InvalidInput(f"quiet_hours must look like 22:00-07:00, not {shown(text)}")
        start, end = (60 * int(match[group]) % 1_440 + int(match[group + 1] or 0) for group in (1, 3))
        if start == end:
            raise InvalidInput(f"quiet_hours {shown(text)} start and end at the same time of day")
        return cls(start, end, zone)

    def __contains__(self, moment: datetime) -> bool:
        local = moment.astimezone(self.zone)
        return (60 * local.hour + local.minute - self.start) % 1_440 < (self.end - self.start) % 1_440
