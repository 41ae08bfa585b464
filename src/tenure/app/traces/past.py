"""Finds a run, and folds its conversation as the kernel did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.events import Continued, Event, RunStarted
from tenure.core.runs import CHORE_SESSIONS, RECORD_SESSIONS
from tenure.kernel.state import State
from tenure.kernel.transcript import Transcript
from tenure.store.journal import Record, RunInfo


def find(system: System, run: str) -> RunInfo:
    if run != "last":
        return system.journal.run(run)
    if found := system.journal.runs(without=[CHORE_SESSIONS, RECORD_SESSIONS], limit=1):
        return found[0]
    raise InputError("There are no runs yet. Start one with: tenure run TASK")


def check_step(run: str, step: int, first: int, last: int) -> None:
    if not first <= step <= last:
        has = f"Choose from {first} to {last}" if last >= first else "It made no request"
        raise InputError(f"Run {run} has no step {step}. {has}; `tenure runs show {run}` lists the steps.")


@dataclass
class Past:
    """A conversation up to some event. A step is one request to the model, counted from 1 in each run."""

    events: list[Event] = field(default_factory=list)
    state: State = field(default_factory=State)
    transcript: Transcript = field(default_factory=Transcript)
    step: int = 0

    def apply(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self.state, self.step = State(), 0
        self.step += isinstance(event, Continued)
        self.events.append(event)
        self.state.apply(event)
        self.transcript.apply(event)

    def walk(self, history: Sequence[Record]) -> Iterator[Record]:
        """Yields each record just before it is applied."""
        for record in history:
            yield record
            self.apply(record.event)
