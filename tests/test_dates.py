# ruff: noqa: SIM905 (long word lists read better as text)
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlode.text.dates import MAX_PERIODS, Dates, mentions_time, read_dates

OSLO = ZoneInfo("Europe/Oslo")
NOW = datetime(2024, 10, 30, 15, tzinfo=OSLO)  # a Wednesday, three days after the clocks went back


def days(query, *, certain=True):
    """Each period as its first and last day."""
    return [
        f"{period.start.date()} {(period.end - timedelta(seconds=1)).date()}"
        for period in read_dates(query, NOW).periods
        if period.certain == certain
    ]


CASES = {
    "2023-05-08 2023-05-08": "2023-05-08|8 May 2023|May 8th, 2023|the 8th of may 2023|Monday, 8 May 2023"
    "|2023年5月8日|8-May-2023|May 8 last year|the day after 7 May 2023|2023-05-08T10:00:00Z",
    "2024-09-03 2024-09-03": "Sept. 3|3rd September|9月3日",
    "2023-12-24 2023-12-24": "Dec 24|on 24/12|12/24/23",
    "2024-02-29 2024-02-29": "February 29",
    "2023-05-01 2023-05-31": "May 2023|May '23|2023-05|05/2023",
    "2024-05-01 2024-05-31": "in May|in may|last May",
    "2023-10-01 2023-10-31": "last October",
    "2022-01-01 2022-12-31": "in 2022|2022年|the year before last",
    "2024-07-01 2024-09-30": "Q3 2024|the third quarter of 2024|last quarter",
    "2022-06-01 2022-08-31": "summer 2022|the summer of 2022",
    "2024-06-01 2024-06-10": "early June|the beginning of June",
    "2024-06-11 2024-06-20": "mid-June",
    "2024-06-21 2024-06-30": "late June|the end of June",
    "2024-06-01 2024-06-07": "the first week of June",
    "2024-06-24 2024-06-30": "the last week of June",
    "2024-05-03 2024-05-05": "3-5 May|May 3–5|between 3 and 5 May|from May 3 to May 5",
    "2021-12-03 2022-02-05": "between December 3 and February 5, 2022|from 3 December 2021 to 5 February",
    "2019-01-01 2021-12-31": "from 2019 to 2021|between 2019 and 2021",
    "2024-05-01 2024-10-30": "since May|after April",
    "1900-01-01 2019-12-31": "before 2020",
    "2023-05-01 2023-05-07": "the week before 8 May 2023",
    "2023-05-05 2023-05-05": "the Friday before 8 May 2023",
    "2024-10-30 2024-10-30": "today|this morning|two hours ago|on Wednesday|今天",
    "2024-10-29 2024-10-29": "yesterday|yesterdays|YESTERDAY evening|on Tuesday|last Tuesday|昨天|昨日",
    "2024-10-29 2024-10-30": "last night",
    "2024-10-28 2024-10-28": "the day before yesterday|2 days ago|2d ago|on the 28th|Monday the 28th"
    "|前天|两天前",
    "2024-10-22 2024-10-22": "Tuesday last week|last week on Tuesday",
    "2024-10-26 2024-10-27": "last weekend|over the weekend",
    "2024-10-21 2024-10-27": "last week|last wk|last\u00a0 week|上周|先週",
    "2024-10-01 2024-10-31": "this month",
    "2024-10-13 2024-10-20": "two weeks ago|2 wks ago",
    "2024-10-27 2024-10-28": "a couple of days ago",
    "2024-07-30 2024-10-30": "in the past 3 months|last three months",
}


@pytest.mark.parametrize(("query", "expected"), [(q, span) for span in CASES for q in CASES[span].split("|")])
def test_dates_as_people_type_them(query, expected):
    assert days(f"news {query}?") == [expected]
    assert read_dates(f"news {query}?", NOW).rest == "news?"


@pytest.mark.parametrize("query", ["5/8/2023", "8.5.2023"])
def test_an_ambiguous_date_has_both_readings(query):
    assert sorted(days(query)) == ["2023-05-08 2023-05-08", "2023-08-05 2023-08-05"]


def test_a_date_with_no_year_falls_back_to_earlier_years():
    assert days("in May", certain=False) == [f"{y}-05-01 {y}-05-31" for y in range(2023, 2017, -1)]
    assert days("in May 2023", certain=False) == []


def test_two_dates():
    assert days("in March and May") == ["2024-03-01 2024-03-31", "2024-05-01 2024-05-31"]


def test_a_day_is_the_zones_day():
    (day,) = read_dates("on Sunday", NOW).periods
    assert day.start.astimezone(UTC) == datetime(2024, 10, 26, 22, tzinfo=UTC)
    assert day.end.astimezone(UTC) == datetime(2024, 10, 27, 23, tzinfo=UTC)


@pytest.mark.parametrize(
    "query",
    """may I|march on|sat down|port 8080|v2.1.3|error 2048|1/2 cup|python 3.11|last name|sun|the late sun
    |this may be it|step 3 may fail|What did April say|in Spring Boot|in 2000 words|after 1/2 hour|10.0.0.1
    |it will last 3 days|the last night of the trip|next Tuesday|every Monday|CVE-2023-1234|the fall of Rome
    |on the 3rd floor|the Monday.com board|call today()
    |31 February 2023|0000-01-01|99999999 years ago|9999 years ago""".split("|"),
)
def test_no_false_dates(query):
    assert read_dates(query, NOW) == Dates((), query)


@pytest.mark.parametrize(
    "text",
    """I left yesterday|Last week was hard|We met in 2019|See you on Friday|three years ago|for two months
    |for a year now|back in May|on May 3rd|Due 2023-05-08|the other day|我昨天去了""".split("|"),
)
def test_text_that_says_when(text):
    assert mentions_time(text)


@pytest.mark.parametrize(
    "text", ["", "May I ask?", "Have a good day", "port 8080", "My last name", "Thanks for the day", "你好"]
)
def test_text_that_does_not(text):
    assert not mentions_time(text)


WORDS = """in on since before after between and from to the of last this past early end first week weekend
    day year month half ago a few two 0 1 29 31 2023 9999 1/2 0/0 5.8.2023 May feb Monday winter Q1 night
    yesterday hours 年 月 前 3月 十天前 ſept ٣ , -""".split()
queries = st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=8).map(" ".join)
zones = st.sampled_from([UTC, OSLO, ZoneInfo("America/Sao_Paulo"), ZoneInfo("Pacific/Apia")])
extremes = st.sampled_from([datetime.min.replace(tzinfo=OSLO), datetime.max.replace(tzinfo=OSLO)])


@settings(max_examples=500)
@given(queries, st.datetimes(timezones=zones) | extremes)
def test_any_query_at_any_time_gives_sound_periods(query, now):
    dates = read_dates(query, now)
    assert len(dates.periods) <= MAX_PERIODS
    assert all(period.start.timestamp() < period.end.timestamp() for period in dates.periods)
    assert len(dates.rest) < len(query) if dates.periods else dates.rest == query
    assert mentions_time(f"{query} yesterday")


@given(
    st.dates(datetime(1950, 1, 1, tzinfo=UTC).date(), NOW.date()),
    st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%m/%d/%Y", "%d.%m.%Y", "%Y年%m月%d日"]),
)
def test_a_written_day_is_read_back(day, layout):
    assert f"{day} {day}" in days(day.strftime(layout))


def test_a_question_after_a_long_paste():
    assert days("log line\n" * 10_000 + "What changed yesterday?") == ["2024-10-29 2024-10-29"]


def test_a_huge_query_gives_a_bounded_answer():
    query = " ".join(f"May {n % 28 + 1}," for n in range(20_000))
    assert len(read_dates(query, NOW).periods) == MAX_PERIODS
