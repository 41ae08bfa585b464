"""When a schedule would run, without making it."""

import time
from itertools import islice
from zoneinfo import ZoneInfo

from tenure.core.errors import InputError
from tenure.triggers import phrases


def coming(when: str, zone: ZoneInfo, after: str | None, count: int) -> list[int]:
    try:
        start = time.time() if after is None else phrases.moment(after, zone)
    except (ValueError, OverflowError):
        raise InputError(
            "--after is an ISO time from 1971 on, such as 2030-12-31T09:00 or 2030-12-31T08:00Z."
        ) from None
    return list(islice(phrases.parse(when, zone, start).slots(zone, start), count))
