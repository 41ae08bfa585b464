from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure.core.errors import InputError
from tenure.triggers.phrases import moment, parse
from tenure.triggers.timing import MOST_COUNTED
from tenure.triggers.zones import local, zone_named

BERLIN = ZoneInfo("Europe/Berlin")
FRIDAY = "2026-10-23T12:00"


def runs(text, after=FRIDAY, zone="Europe/Berlin", count=3):
    zone = ZoneInfo(zone)
    start = moment(after, zone)
    return [local(slot, zone).isoformat() for slot in islice(parse(text, zone, start).slots(zone, start), count)]


def test_s1_expressions_follow_the_wall_clock_and_intervals_utc():
    assert runs("0 9 * * 1-5")[0] == "2026-10-26T09:00:00+01:00"
    assert runs("every 2h", "2026-10-25T00:00", count=2) == ["2026-10-25T02:00:00+02:00", "2026-10-25T03:00:00+01:00"]


@pytest.mark.parametrize(
    ("text", "zone", "after", "expected"),
    [
        ("30 2 * * *", "Europe/Berlin", "2026-10-25T00:00", ["10-25T02:30:00+02:00", "10-26T02:30:00+01:00"]),
        ("30 2 * * *", "Europe/Berlin", "2026-10-25T02:10+01:00", ["10-26T02:30:00+01:00", "10-27T02:30:00+01:00"]),
        ("30 2 * * *", "Europe/Berlin", "2026-03-29T00:00", ["03-29T03:00:00+02:00", "03-30T02:30:00+02:00"]),
        ("*/20 * * * *", "Europe/Berlin", "2026-03-29T01:50", ["03-29T03:00:00+02:00", "03-29T03:20:00+02:00"]),
        ("45 1 * * *", "Australia/Lord_Howe", "2026-04-05T00:00", ["04-05T01:45:00+11:00", "04-06T01:45:00+10:30"]),
        ("15 2 * * *", "Australia/Lord_Howe", "2026-10-04T00:00", ["10-04T02:30:00+11:00", "10-05T02:15:00+11:00"]),
        ("2026-03-29T02:30", "Europe/Berlin", "2026-03-01T00:00", ["03-29T03:00:00+02:00"]),
    ],
)
def test_s2_a_repeated_time_fires_at_the_first_and_a_skipped_one_at_the_jump(text, zone, after, expected):
    assert runs(text, after, zone, 2) == [f"2026-{each}" for each in expected]


CHANGES = [
    ("Europe/Berlin", "2026-03-29T01:00"),
    ("Europe/Berlin", "2026-10-25T01:00"),
    ("America/New_York", "2026-11-01T06:00"),
    ("Australia/Lord_Howe", "2026-04-04T15:00"),
    ("Australia/Lord_Howe", "2026-10-03T15:30"),
    ("America/Santiago", "2026-09-06T04:00"),  # at midnight
    ("America/Santiago", "2026-04-05T03:00"),
    ("Pacific/Apia", "2011-12-30T10:00"),  # a whole day
]


def some(values):
    return st.just(set(values)) | st.sets(st.sampled_from(values), min_size=1)


@settings(max_examples=30)
@given(st.sampled_from(CHANGES), st.integers(-7200, 7200), some(range(0, 60, 5)), some(range(24)), some(range(7)))
def test_slots_agree_with_watching_the_clock_minute_by_minute(change, offset, minutes, hours, days):
    """A slot is a minute at which the clock shows, or has just jumped over, a matching time that is new."""
    zone, middle = ZoneInfo(change[0]), int(datetime.fromisoformat(change[1]).replace(tzinfo=UTC).timestamp())
    after, end, seen, expected = middle + offset, middle + 26 * 3600, None, []
    for at in range(middle - 4 * 3600, end, 60):
        shown = datetime.fromtimestamp(at, zone).replace(tzinfo=None)
        seen, fires = seen or shown, False
        while seen < shown:
            seen += timedelta(minutes=1)
            fires |= seen.minute in minutes and seen.hour in hours and seen.isoweekday() % 7 in days
        expected += [at] * (fires and at > after)
    text = "{} {} * * {}".format(*(",".join(map(str, each)) for each in (minutes, hours, days)))
    timing = parse(text, zone, after)
    assert list(takewhile(lambda slot: slot < end, timing.slots(zone, after))) == expected
    if expected:
        passed = timing.passed(zone, expected[0], end - 1)
        assert (passed.count, passed.latest) == (len(expected), expected[-1])


SAME = {
    "0 9 * * 1-5": [
        "every weekday at 9am",
        "0 9 * * mon-FRI",
        "0\t9 ? * Monday\u2013Friday\r\n",
        "\ufeffWeekdays at 9 A.M.",
        "at 09:00 on weekdays",
        "mon. to fri. 9am",
        "every weekday 9am",
        "every business day at 9",
        "each weekday morning at 9",
    ],
    "30 17 * * 1,4": ["every Monday and Thursday at 17:30", "Mondays & Thursdays at 5.30pm", "30 17 * * MON, THU"],
    "0 12 * * *": ["daily at noon", "every day at 12pm", "12:00 daily"],
    "0 0 * * *": ["@daily", "@MIDNIGHT", "daily at midnight", "every day at 12am"],
    "0 0 * * 0": ["@weekly", "0 0 * * 7", "every sun at 0:00"],
    "0 10 * * 0,6": ["0 10 * * SAT-SUN", "every weekend at 10", "sat-sun at 10 o'clock"],
    "0 8 1 * *": ["first of the month at 8", "monthly on the 1st at 8am", "on the first day of every month at 8"],
    "0 8 15,L * *": ["the 15th and last of the month at 8"],
    "0 18 * * 5L": ["last Friday of the month at 6pm", "every last fri of the month at 18"],
    "0 19 * * 2#2": ["second Tuesday of the month at 7 in the evening"],
    "0 9,17 * * *": ["daily at 9am and 5pm", "every day at 9, 17"],
    "0 9 29 2 *": ["every year on 29 February at 9", "every Feb 29th at 9", "0 9 29 february *"],
    "every 90m": ["every 1h30m", "Every 1.5 hours", "every 1 hour and 30 minutes", "@every 90min", "90m"],
    "every 3600s": ["every hour", "every one hour", "every 60 minutes"],
    "2026-10-23T12:20": ["in 20 minutes", "20m from now", "today at 12:20", "2026-10-23 10:20Z", "2026-10-23t12:20+02"],
    "2026-10-24T09:00": ["tomorrow at 9", "9am tomorrow", "next Saturday at 9", "on 24 Oct at 9", "2026-10-24 at 9am"],
    "2026-10-23T21:00": ["tonight at 9", "this evening at 9"],
    "2027-03-01T19:00": ["March 1st at 7pm", "1 mar 2027 at 19:00", "March 1, 2027 at 7pm"],
}


@pytest.mark.parametrize("plain", SAME)
def test_a_phrase_means_its_plain_form(plain):
    assert {text: runs(text, count=6) for text in SAME[plain]} == dict.fromkeys(SAME[plain], runs(plain, count=6))


def test_times_with_different_minutes_are_not_crossed():
    assert [each[8:16] for each in runs("daily at 9:00 and 17:30")] == ["23T17:30", "24T09:00", "24T17:30"]


def test_what_is_ambiguous_or_impossible_is_refused_with_its_cause():
    for text, cause in {
        "0 0 30 2 *": "never comes",
        "every 31 April at 9": "never comes",
        "61 * * * *": "no minute",
        "0 9 * * MOO": "no day of the week",
        "0 22-2 * * *": "backwards",
        "*/90 * * * *": "every 90m",
        "0 9 * *": "has 4",
        "0 0 9 * * *": "has 6",
        "@reboot": "@hourly",
        "every 0s": "one second",
        "every day": "what time",
        "tomorrow": "what time",
        "at 9am": "which days",
        "weekly at 9": "which day",
        "monday at 9": "once or weekly",
        "daily at 5": "5am or 5pm",
        "daily at 25:00": "no time of day",
        "daily at 13pm": "no time of day",
        "daily at 9 UTC": "--tz",
        "now and then": "not understood",
        "tonight at 12": "noon or midnight",
        "tomorrow at midnight": "start or the end",
        "every other Monday at 9": "interval",
        "every 15 minutes on weekdays": "interval",
        "31st of the month at 8": "not every month",
        "1/2/2027 at 9": "either way round",
        "today at 9": "has passed",
        "2027-02-30T09:00": "day",
        "": "which days",
        "1 " * 200: "longer than",
    }.items():
        with pytest.raises(InputError, match=f"': .*{cause}"):
            runs(text)


WORDS = sorted({word for texts in SAME.values() for text in texts for word in text.split()})


@settings(max_examples=150)
@given(st.lists(st.sampled_from(WORDS) | st.text("0123456789*/,-#LW:", max_size=5), max_size=6).map(" ".join))
def test_any_text_is_refused_or_fires_in_the_future(text):
    now = moment(FRIDAY, BERLIN)
    try:
        assert parse(text, BERLIN, now).next(BERLIN, now) > now
    except InputError as error:
        assert str(error).startswith("Cannot schedule")


def test_years_of_slots_are_summed_up_without_walking_them():
    now = moment(FRIDAY, BERLIN)
    passed = parse("* * * * *", BERLIN, 0).passed(BERLIN, 60, now + 5)
    assert (passed.count, passed.latest) == (MOST_COUNTED, now)


def test_s3_a_zone_is_found_by_name():
    assert zone_named(" america/new york", {}).key == "America/New_York"
    assert zone_named(None, {"TZ": ":Asia/Tokyo"}).key == "Asia/Tokyo"
    advice = {
        "EST": "New_York",
        "Berlin": "Europe/Berlin",
        "Europe/Berln": "Berlin\\?",
        "UTC+2": "offset",
        "../x": "UTC",
    }
    for name, expected in advice.items():
        with pytest.raises(InputError, match=expected):
            zone_named(name, {})
    with pytest.raises(InputError, match="--tz"):
        zone_named(None, {"TZ": "XYZ-3"})
