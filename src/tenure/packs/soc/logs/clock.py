"""Reads time stamps, and supplies the year and the zone that some lack."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from tenure import InputError

DAY = 86_400
AHEAD = 2 * DAY  # that a log's clock may be of its file's, by its zone or by mistake
_LATEST = 7_258_118_400  # the year 2200
_BACKWARDS = 90 * DAY  # a longer step back is taken for a step forward into the next year
_SPELLINGS = (  # journalctl writes months in the user's language
    "jan janv ene gen",
    "feb fév févr fev",
    "mar mär mars mrt",
    "apr avr avril abr",
    "may mai mag mei maj",
    "jun juin giu",
    "jul juil lug",
    "aug août ago",
    "sep sept set",
    "oct okt ott out",
    "nov",
    "dec dez déc dic",
)
MONTHS = {name: number for number, names in enumerate(_SPELLINGS, 1) for name in names.split()}
_YEARLESS = re.compile(r"(\w+)\.? +(\d+) (\d\d):(\d\d)").match
_WEB = re.compile(r"(\d\d)/(\w+)/(\d{4}):(\d\d):(\d\d):(\d\d)(?:\.\d+)?(?: ([-+]\d\d)(\d\d))?").fullmatch


class Clock:
    """Dates one file's lines, in order. Each method raises ValueError for a time that cannot be.

    The first line with no year gets `year`, or else the latest that does not put it after `until`.
    """

    def __init__(self, zone: tzinfo | None, until: float, year: int | None = None) -> None:
        self._zone, self._until, self._given = zone, until + AHEAD, year
        self.year, self.minute, self._time = 0, "", 0.0  # of the latest line that had no year
        self._web_minute, self._web_time = "", 0.0

    def yearless(self, minute: str) -> float:
        """`Dec 10 06:55`"""
        if minute != self.minute:
            if not (found := _YEARLESS(minute)):
                raise ValueError(minute)
            self.year, self._time = self._dated(month_of(found[1]), *map(int, found.groups()[1:]))
            self.minute = minute
        return self._time

    def _dated(self, month: int, day: int, hour: int, minute: int) -> tuple[int, float]:
        if self.year:
            years = [self.year - 1, self.year, self.year + 1]
            for year in years:
                if (time := self._in(year, month, day, hour, minute)) > self._time - _BACKWARDS:
                    if self._given or time <= self._until:
                        return year, time
                    break
        year = self._given or datetime.fromtimestamp(self._until, self._zone).year
        if not self._given and self._in(year, month, day, hour, minute) > self._until:
            year -= 1
        return year, self._in(year, month, day, hour, minute)

    def _in(self, year: int, month: int, day: int, hour: int, minute: int) -> float:
        if (month, day) == (2, 29):  # in a year that was guessed wrong, it becomes 1 March
            return (datetime(year, 2, 28, hour, minute, tzinfo=self._zone) + timedelta(days=1)).timestamp()
        return datetime(year, month, day, hour, minute, tzinfo=self._zone).timestamp()

    def iso(self, stamp: str) -> float:
        time = datetime.fromisoformat(stamp)
        if not 1970 <= time.year < 2200:
            raise ValueError(stamp)
        return (time if time.tzinfo else time.replace(tzinfo=self._zone)).timestamp()

    def spelled(self, year: str, month: str, day: str, time: str) -> float:
        return self.iso(f"{year}-{month_of(month):02}-{day:0>2}T{time}")

    def web(self, stamp: str) -> float:
        """`10/Dec/2024:06:55:46 +0100`"""
        if (minute := stamp[:18] + stamp[20:]) != self._web_minute:
            if not (found := _WEB(stamp)):
                return self.iso(stamp)
            day, month, year, hour, minutes, _, hours_off, minutes_off = found.groups()
            zone = self._zone
            if hours_off:
                zone = timezone(timedelta(hours=int(hours_off), minutes=int(hours_off[0] + minutes_off)))
            time = datetime(int(year), month_of(month), int(day), int(hour), int(minutes), tzinfo=zone)
            self._web_minute, self._web_time = minute, self.iso(time.isoformat())
        return self._web_time + int(stamp[18:20])


def month_of(name: str) -> int:
    if not (month := MONTHS.get(name.lower())):
        raise ValueError(name)
    return month


def unix(stamp: str | float) -> float:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970."""
    time = float(stamp)
    for unit in (1, 1e3, 1e6, 1e9):
        if 0 <= time / unit < _LATEST:
            return time / unit
    raise ValueError(stamp)


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"`{name[:80]}` is not a time zone. Give a name such as UTC or Europe/Paris.") from None
