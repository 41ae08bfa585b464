"""Cron expressions as people write them."""

import re
from datetime import datetime

from cronsim import CronSim, CronSimError

DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = (
    ("minute", "0-59", 60),
    ("hour", "0-23", 24),
    ("day of the month", "1-31, or L for the last", 31),
    ("month", "1-12 or JAN-DEC", 12),
    ("day of the week", "0-7 or MON-SUN", 7),
)


def number_of(word: str, names: tuple[str, ...]) -> int | None:
    """The place of a name that is spelled with three letters or more."""
    return next((index for index, name in enumerate(names) if len(word) >= 3 and name.startswith(word)), None)


def expression(text: str) -> str:
    """`text` is in lower case. Raises ValueError with the cause."""
    if text.startswith("@"):
        if text not in ALIASES:
            raise ValueError(f"the names that start with @ are {', '.join(ALIASES)}")
        return ALIASES[text]
    fields = re.sub(r" ?, ?", ",", text).replace("?", "*").split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            f"a cron expression has 5 fields (minute, hour, day, month, weekday), and this has {len(fields)}"
            + '. For seconds, write "every 30s"' * (len(fields) == 6)
        )
    fields[3] = _numbered(fields[3], MONTHS, 1)
    fields[4] = re.sub(r"\b([1-6])-0\b", r"\1-7", _numbered(fields[4], DAYS, 0))
    for index, field in enumerate(fields):
        _check(index, field)
    return possible(" ".join(fields))


def possible(cron: str) -> str:
    try:
        next(CronSim(cron, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration):
        raise ValueError("that day never comes in the months given") from None
    return cron


def _numbered(field: str, names: tuple[str, ...], first: int) -> str:
    return re.sub(
        r"[a-z]{3,}", lambda word: word[0] if (at := number_of(word[0], names)) is None else str(at + first), field
    )


def _check(index: int, field: str) -> None:
    name, values, size = _FIELDS[index]
    if any(int(step) > size for step in re.findall(r"/([0-9]+)", field)):
        raise ValueError(f'a step starts again after {size} in the {name}. Write an interval, such as "every 90m"')
    if any(int(low) > int(high) for low, high in re.findall(r"([0-9]+)-([0-9]+)", field)):
        raise ValueError(f"a range in the {name} runs backwards. Write it as two, with a comma between")
    try:
        if not re.fullmatch(r"[0-9*,/#lw-]+", field) or re.search(r"[#lw][^,]*/|l[^,]*,l[^,]*/", field):
            raise CronSimError
        CronSim(" ".join(field if at == index else "*" for at in range(5)), datetime(2000, 1, 1))
    except CronSimError:
        raise ValueError(f"{field!r} is no {name} ({values})") from None
