"""When a schedule fires. Expressions follow the wall clock, and intervals are added in UTC. Times are Unix seconds."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count, islice, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from tenure.triggers.zones import instant, local

MOST_COUNTED = 10_000  # of an expression's slots that have gone by
LAST_YEAR = 9000
END_OF_TIME = int(datetime(LAST_YEAR, 12, 31, tzinfo=ZoneInfo("UTC")).timestamp())


@dataclass(frozen=True)
class Passed:
    """The slots from a first one up to now."""

    count: int  # no more than MOST_COUNTED, for an expression
    latest: int


@dataclass(frozen=True)
class Timing:
    """Stored as it is, so that a schedule never depends on how a later version reads its words."""

    crons: tuple[str, ...] = ()  # it fires when any of these matches; or else
    at: int = 0  # at this time,
    every: int = 0  # and, if this is given, so many seconds after each slot

    def slots(self, zone: ZoneInfo, after: float) -> Iterator[int]:
        if self.crons:
            found = self._matches(zone, after)
        elif self.every:
            found = count(self.at + max(0, int(after - self.at + self.every) // self.every) * self.every, self.every)
        else:
            found = iter([self.at] * (self.at > after))
        return takewhile(lambda slot: slot < END_OF_TIME, found)

    def next(self, zone: ZoneInfo, after: float) -> int | None:
        return next(self.slots(zone, after), None)

    def passed(self, zone: ZoneInfo, first: int, now: float) -> Passed:
        """Takes no longer for a year than for a week."""
        if not self.crons:
            more = int(now - first) // self.every if self.every else 0
            return Passed(1 + more, first + more * self.every)

        def since(start: float) -> Iterator[int]:
            return takewhile(lambda slot: slot <= now, self.slots(zone, start))

        found = [first, *islice(since(first), MOST_COUNTED - 1)]
        lately = (list(since(max(found[-1] - 1, now - 60 * 4**power))) for power in range(20))
        return Passed(len(found), next(filter(None, lately), found)[-1])

    def _matches(self, zone: ZoneInfo, after: float) -> Iterator[int]:
        """cronsim gets naive times, since it has other rules for a change of the clocks."""
        start = local(after, zone).replace(tzinfo=None, fold=0)
        for reading in heapq.merge(*(CronSim(each, start) for each in self.crons)):
            if (slot := instant(reading, zone)) > after:
                yield (after := slot)
