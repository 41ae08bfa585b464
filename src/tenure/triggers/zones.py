"""Time zones by their IANA names, and what a wall clock's reading means in one."""

import difflib
import re
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from tenure.core.errors import InputError

# Some of these are zones too, but with no summer time, which is seldom what people mean by them.
_ABBREVIATIONS = {
    "est edt et eastern": "America/New_York",
    "cst cdt ct central": "America/Chicago or Asia/Shanghai",
    "mst mdt mt mountain": "America/Denver or America/Phoenix",
    "pst pdt pt pacific": "America/Los_Angeles",
    "hst": "Pacific/Honolulu",
    "bst": "Europe/London",
    "wet west": "Europe/Lisbon",
    "cet cest met mez mesz": "Europe/Berlin or Europe/Paris",
    "eet eest": "Europe/Athens or Europe/Helsinki",
    "msk": "Europe/Moscow",
    "ist": "Asia/Kolkata, Asia/Jerusalem or Europe/Dublin",
    "jst": "Asia/Tokyo",
    "kst": "Asia/Seoul",
    "sgt": "Asia/Singapore",
    "aest aedt": "Australia/Sydney or Australia/Brisbane",
    "nzst nzdt": "Pacific/Auckland",
    "brt": "America/Sao_Paulo",
}


def zone_named(name: str | None, environ: Mapping[str, str]) -> ZoneInfo:
    """In any case. With no name, the machine's."""
    if name is None:
        return _of_the_machine(environ)
    key = name.strip().lower().replace(" ", "_")[:100]
    meant = next((zones for words, zones in _ABBREVIATIONS.items() if key in words.split()), "")
    if not meant and key in _known():
        return ZoneInfo(_known()[key])
    if re.fullmatch(r"(utc|gmt)?_?[+-][\d:]+", key):
        raise InputError(f"{name!r} is an offset, which knows no summer time. Name a zone, such as Europe/Berlin.")
    cities = {each.rpartition("/")[2]: zone for each, zone in _known().items() if "/" in each}
    near = difflib.get_close_matches(key.rpartition("/")[2], cities, 1, 0.7)
    advice = f"Did you mean {meant or cities[near[0]]}?" if meant or near else "Give one such as Europe/Berlin or UTC."
    raise InputError(f"{name[:100]!r} is not the IANA name of a place's time zone. {advice}")


def instant(reading: datetime, zone: ZoneInfo) -> int:
    """When the clock first shows a naive time, or jumps past it. In Unix seconds."""
    first, second = (int(reading.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    if first <= second:
        return first
    # A skipped time is after the jump by the old offset, and before it by the new.
    return second + bisect_left(range(second, first), reading, key=lambda at: local(at, zone).replace(tzinfo=None))


def local(at: float, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(int(at), zone)


def spelled(at: float, zone: ZoneInfo) -> str:
    moment = local(at, zone)
    return f"{moment:%a %F %R}{f':{moment:%S}' * bool(moment.second)} {moment:%Z}"


def _of_the_machine(environ: Mapping[str, str]) -> ZoneInfo:
    import tzlocal

    name = environ.get("TZ", "").removeprefix(":").rpartition("zoneinfo/")[2]
    if not name or name.startswith("/"):
        with suppress(LookupError, OSError, ValueError):
            name = tzlocal.get_localzone_name() or "UTC"  # as the C library has it, when nothing is set
    if name.lower() not in _known():
        raise InputError("This machine's time zone has no IANA name. Give one, as in --tz Europe/Berlin")
    return ZoneInfo(_known()[name.lower()])


@cache
def _known() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}
