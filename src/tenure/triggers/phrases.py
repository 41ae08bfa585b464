"""Reads a schedule as a person wrote it. What could mean two things is refused, never guessed."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tenure.core.errors import InputError
from tenure.triggers import crontab
from tenure.triggers.crontab import DAYS, MONTHS, number_of
from tenure.triggers.timing import LAST_YEAR, Timing
from tenure.triggers.zones import instant, local, spelled

LONGEST = 300  # characters
LONGEST_SPAN = 3660 * 86400
EXAMPLES = '"every weekday at 9am", "every 2h", "tomorrow at 17:30", "in 20 minutes" or "0 9 * * MON-FRI"'

_UNITS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86400, "w|weeks?": 604800}
_SPAN = rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})(?![a-z])"
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_ORDINALS = ("first", "second", "third", "fourth")
_CLOCK = r"(?:noon|midday|midnight|\d{1,2}(?:[:.]\d\d)? ?[ap]m|\d{1,2}:\d\d)"
_TIME = rf"(?:{_CLOCK}|\d{{1,2}}(?:\.\d\d)?)"
_AND = r"(?:, and |, ?| and | ?& ?)"
_NTH = rf"(?:\d{{1,2}}(?:st|nd|rd|th)?|{'|'.join(_ORDINALS)}|last)"
_PARTS_OF_DAY = {"morning": "am", "afternoon": "pm", "evening": "pm"}


def parse(text: str, zone: ZoneInfo, now: float) -> Timing:
    """An interval counts from `now`. Whatever this returns has a slot after `now`."""
    try:
        if len(text) > LONGEST:
            raise ValueError(f"it is longer than {LONGEST} characters")
        timing = _read(_plain(text), zone, int(now))
        if timing.next(zone, now) is None:
            past = not timing.crons and timing.at <= now
            raise ValueError(f"{spelled(timing.at, zone)} has passed" if past else f"time ends in {LAST_YEAR} here")
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot schedule {text[:LONGEST]!r}: {error}.") from None
    return timing


def moment(text: str, zone: ZoneInfo) -> int:
    """An ISO time, which is read in `zone` unless it has an offset. Raises ValueError."""
    given = datetime.fromisoformat(text.strip().upper()).replace(microsecond=0)
    if not 1971 <= given.year < LAST_YEAR:
        raise ValueError(f"the year should be from 1971 to {LAST_YEAR - 1}")
    return int(given.timestamp()) if given.tzinfo else instant(given, zone)


def span(text: str) -> int | None:
    """The seconds in "2h", "1h30m" or "half an hour", or None if it is no length of time."""
    text = re.sub(r"^half (an )?hour$", "30m", _plain(text))
    text = re.sub(r"^(an? )?(?=second|minute|hour|day|week)", "1 ", text)
    text = re.sub(r"^[a-z]+", lambda word: str(_NUMBERS.index(word[0]) + 1) if word[0] in _NUMBERS else word[0], text)
    if not re.fullmatch(rf"(?:{_SPAN}(?:{_AND}| )?)+", text):
        return None
    sizes = (
        float(number) * next(size for names, size in _UNITS.items() if re.fullmatch(names, unit))
        for number, unit in re.findall(_SPAN, text)
    )
    if not 1 <= (seconds := sum(sizes)) <= LONGEST_SPAN:
        raise ValueError("a length of time is from one second to ten years")
    return round(seconds)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub("[\u2010-\u2015\u2212]", "-", re.sub("[\ufeff\u200b]", "", text))
    text = re.sub(r"(?<![a-z])([ap])\.m\b\.?", r"\1m", " ".join(text.split()).strip("\"'`\u2018\u2019\u201c\u201d "))
    return re.sub(r" o['\u2019]clock", "", re.sub(r"\beach\b|^@every\b", "every", text)).removesuffix(".")


def _read(text: str, zone: ZoneInfo, now: int) -> Timing:
    if iso := re.fullmatch(
        r"(?:(?:once )?(?:at|on) )?(\d{4}-?\d\d-?\d\d[t ]\d\d:?\d\d[\d:.,]*) ?(z|utc|[+-][\d:]+)?", text
    ):
        return Timing(at=moment(iso[1] + (iso[2] or "").replace("utc", "z"), zone))
    if re.match(r"@|[\d*,/-]+ [\d*,/-]+( |$)|\*", text) and not re.search(r"\d{4}-|\bat\b", text):
        return Timing((crontab.expression(text),))
    if text == "hourly":
        return Timing((crontab.ALIASES["@hourly"],))
    if (later := re.fullmatch(r"in (.*)|(.*) from now", text)) and (seconds := span(later[1] or later[2] or "")):
        return Timing(at=now + seconds)
    if (length := text.removeprefix("every ")) not in ("day", "week") and (seconds := span(length)):
        return Timing(at=now + seconds, every=seconds)
    days, times = _split(_in_fewer_words(text))
    if fields := _recurring(days):
        minutes = sorted({each.minute for each in _given(times)})
        hours = [_listed(each.hour for each in times if each.minute == minute) for minute in minutes]
        return Timing(tuple(crontab.possible(f"{m} {h} {fields}") for m, h in zip(minutes, hours, strict=True)))
    day = _one_day(days, local(now, zone).date())
    if len(_given(times)) > 1:
        raise ValueError("what happens once has one time")
    if "midnight" in text:
        raise ValueError("midnight could be the start or the end of that day. Write 0:00 or 23:59")
    return Timing(at=instant(datetime.combine(day, times[0]), zone))


def _in_fewer_words(text: str) -> str:
    text = re.sub(r"\b(business|working|work|week) day", "weekday", re.sub(r"(?<=[a-z])\.", "", text))
    return re.sub(r"^every (morning|afternoon|evening)$", "daily", text.replace("tonight", "this evening"))


def _split(text: str) -> tuple[str, list[time]]:
    """The words about days, and the times of day."""
    found = re.search(rf"(?:\bat |@ ?|(?<![\d:.-])(?={_CLOCK}))({_TIME}(?:{_AND}(?:at )?{_TIME})*)(?![\w:])", text)
    if not found:
        return text, []
    days = " ".join(f"{text[: found.start()]} {text[found.end() :]}".split()).strip(", ")
    half = ""
    if part := re.search(rf" ?(in the )?\b({'|'.join(_PARTS_OF_DAY)})\b", days):
        days, half = days.replace(part[0], " day" if days[: part.start()] == "every" else ""), _PARTS_OF_DAY[part[2]]
    return days.strip(), [_time(each, half) for each in re.findall(_TIME, found[1])]


def _time(text: str, half: str) -> time:
    if text.isalpha():
        return time(0 if text == "midnight" else 12)
    digits = [int(each) for each in re.findall(r"\d+", text)]
    hour, minute, said = digits[0], sum(digits[1:]), text[-2:] if text.endswith("m") else ""
    if minute > 59 or not (1 <= hour <= 12 if said else hour <= 23):
        raise ValueError(f"{text} is no time of day")
    if hour in (0, 12) and half and not said:
        raise ValueError(f"{text} could be noon or midnight. Write one of those")
    if (half := said or half) and hour <= 12:
        return time(hour % 12 + 12 * (half == "pm"), minute)
    if re.fullmatch("[1-6]", text):
        raise ValueError(f'"at {text}" could be night or afternoon. Write {text}am or {text}pm')
    return time(hour, minute)


def _given(times: list[time]) -> list[time]:
    if not times:
        raise ValueError('it does not say at what time. Add one, such as "at 9am"')
    return times


def _recurring(days: str) -> str:
    """The last three fields of a cron expression, or nothing."""
    if days in ("daily", "every day", "everyday"):
        return "* * *"
    if monthly := re.fullmatch(
        r"(?:on |every )?(?:the )?(.*) of (?:the|every) month|(?:monthly|every month),? on (?:the )?(.*)", days
    ):
        return _in_the_month(monthly[1] or monthly[2] or "")
    yearly = re.fullmatch(r"(?:yearly on|annually on|every year on|every) (.*)", days)
    if yearly and (found := _day_and_month(yearly[1])):
        return f"{found[0]} {found[1]} *"
    repeats = re.match(r"(?:every week on|weekly on|every) ", days)
    named = days[repeats.end() :] if repeats else days.removeprefix("on ")
    weekdays = _weekdays(named)
    return f"* * {_listed(weekdays)}" if weekdays and (repeats or len(weekdays) > 1 or named.endswith("days")) else ""


def _weekdays(text: str) -> set[int]:
    found: set[int] = set()
    for part in re.split(rf"{_AND}|/| ", re.sub(r" ?- ?| (?:to|through) ", "-", re.sub(r"(?<=end) days?", "", text))):
        ends = [number_of(re.sub(r"(?<=day)s$", "", word), DAYS) for word in part.split("-", 1)]
        if part.removesuffix("s") in ("weekday", "workday", "weekend"):
            ends = [6, 0] if part.startswith("weekend") else [1, 5]
        if ends[0] is None or ends[-1] is None:
            return set()
        found |= {(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)}
    return found


def _in_the_month(text: str) -> str:
    which = re.fullmatch(rf"({_NTH}) ([a-z]+)", text)
    if which and (weekday := number_of(which[2], DAYS)) is not None:
        if which[1] != "last" and not 1 <= _nth(which[1]) <= 4:
            raise ValueError(f'not every month has that day. Write "last {which[2]} of the month"')
        return f"* * {weekday}{'L' if which[1] == 'last' else f'#{_nth(which[1])}'}"
    parts = re.split(rf"{_AND}(?:the )?", text.removesuffix(" day").removeprefix("day "))
    if not all(re.fullmatch(_NTH, part) for part in parts):
        return ""
    if any(part != "last" and not 1 <= _nth(part) <= 28 for part in parts):
        raise ValueError('not every month has that day. Write "last day of the month", or a cron expression')
    return f"{','.join('L' if part == 'last' else str(_nth(part)) for part in parts)} * *"


def _nth(word: str) -> int:
    return _ORDINALS.index(word) + 1 if word in _ORDINALS else int(re.sub(r"\D", "", word))


def _day_and_month(text: str) -> tuple[int, int] | None:
    words = sorted(re.sub(r"\b(the|of)\b", "", text).split())
    if len(words) != 2 or not re.fullmatch(r"\d\d?(st|nd|rd|th)?", words[0]):
        return None
    return None if (month := number_of(words[1], MONTHS)) is None else (_nth(words[0]), month + 1)


def _one_day(days: str, today: date) -> date:
    days = re.sub(r"^(once )?(on )?", "", days)
    if days in ("today", "this", "tomorrow"):  # "this evening" has lost its second word
        return today + timedelta(days == "tomorrow")
    if re.fullmatch(r"\d{4}-\d\d-\d\d", days):
        return date.fromisoformat(days)
    if days.startswith("next ") and (weekday := number_of(days[5:], DAYS)) is not None:
        return today + timedelta((weekday - today.isoweekday() - 1) % 7 + 1)
    year = re.search(r",? (\d{4})$", days)
    if found := _day_and_month(days.removesuffix(year[0]) if year else days):
        return date(int(year[1]) if year else today.year + (found[::-1] < (today.month, today.day)), *found[::-1])
    raise ValueError(_why_not(days))


def _why_not(days: str) -> str:
    if number_of(days, DAYS) is not None:
        return f'it could mean once or weekly. Write "next {days} at ..." or "every {days} at ..."'
    if days in ("weekly", "every week", "monthly", "every month", "yearly", "every year"):
        return 'it does not say on which day. Write, say, "every Monday at 9" or "first of the month at 9"'
    if re.match(r"every (other|second|\d+) ", days):
        return 'an interval has a unit up to weeks, and takes no days or times. Write "every 2d", or a cron expression'
    if re.search(r"[a-z]{4,}/[a-z]{4,}|\b(utc|gmt|[ecmp][sd]t|ces?t)\b", days):
        return "the time zone is given apart, with --tz"
    if re.fullmatch(r"\d+[/.]\d+([/.]\d+)?", days):
        return "the day and the month could be either way round. Write the date as 2030-12-31"
    return f"{'it was not understood' if days else 'it does not say on which days'}. Write, say, {EXAMPLES}"


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, sorted(set(numbers))))
