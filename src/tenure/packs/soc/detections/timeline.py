"""How much happened when, in steps that widen as the log grows."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from tenure.packs.soc.findings import Period

FAILURES, LOGINS, WEB_ERRORS = range(3)
_MOST_STEPS = 240
_WIDER = {60: 300, 300: 900, 900: 3600, 3600: 21_600, 21_600: 86_400, 86_400: 604_800}


@dataclass(slots=True)
class Timeline:
    seconds: int = 60
    steps: dict[int, list[int]] = field(default_factory=dict)

    def add(self, time: float, series: int, count: int) -> None:
        if not time:
            return
        if step := self.steps.get(start := int(time) // self.seconds * self.seconds):
            step[series] += count
            return
        self.steps[start] = [count * (each == series) for each in range(3)]
        while len(self.steps) > _MOST_STEPS:
            self.seconds = _WIDER.get(self.seconds, self.seconds * 2)
            narrow, self.steps = self.steps, {}
            for start, counts in narrow.items():
                wide = self.steps.setdefault(start - start % self.seconds, [0, 0, 0])
                wide[:] = map(sum, zip(wide, counts, strict=True))

    def periods(self) -> tuple[Period, ...]:
        steps = sorted(self.steps.items())
        return tuple(Period(datetime.fromtimestamp(start, UTC), self.seconds, *counts) for start, counts in steps)
