"""A person's verdict on a specialist's work. No tool leads here. All of this blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

from tenure.agents.ledger import Finding
from tenure.app.agents import desks
from tenure.app.agents.scoring import is_trial, reviews_of, unearned, work_of
from tenure.app.approvals import state_of
from tenure.app.learning import probation
from tenure.app.learning.recording import record_review
from tenure.app.system import System
from tenure.core.effects import Effect
from tenure.core.errors import InputError, TenureError
from tenure.core.events import CallFinished, CallStarted, Event, TierChanged
from tenure.core.runs import ASSISTANT, RunSettings
from tenure.kernel.state import State
from tenure.store.reviews import Mark
from tenure.store.roster import Weight

LONGEST_CORRECTION = 20_000  # characters


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One run's work, as a reviewer needs it."""

    run: str
    agent: str
    at: float  # Unix time
    task: str
    answer: str
    diff: str
    calls: tuple[str, ...]  # those that did more than read or edit
    passed: bool | None  # whether its first answer passed its checks; None if it had none


@dataclass(frozen=True)
class Reviewed:
    run: str
    agent: str
    verdict: Mark
    weight: Weight  # of this review in the ledger
    why: str  # it counts for nothing, if it does
    change: TierChanged | None


def waiting(system: System, agent: str | None = None) -> list[str]:
    """The runs that were drawn for review, oldest first."""
    return reviews_of(system).waiting(system.staff.get(agent).position.name if agent else None)


def piece(system: System, run: str) -> Piece:
    info = system.journal.run(run)
    events = [record.event for record in system.journal.records(run=run)]
    state = State.of(events)
    started = (each for each in events if isinstance(each, CallStarted))
    return Piece(
        run=run,
        agent=info.settings.agent,
        at=info.updated,
        task=info.task,
        answer=state.ended.output if state.ended else "",
        diff=_diff(system, info.settings, events),
        calls=tuple(f"{each.tool} {each.summary}" for each in started if each.effect.rank > Effect.WRITE.rank),
        passed=next((each.passed for each in state.verdicts if not each.fault), None),
    )


def review(system: System, run: str, verdict: Mark, correction: str = "", expected: str | None = None) -> Reviewed:
    info, correction = system.journal.run(run), correction.strip()
    agent, state = info.settings.agent, state_of(system, run)
    if agent == ASSISTANT or is_trial(state):
        raise InputError(f"Run {run} is no specialist's task, so it has no ledger. `tenure review` shows what waits.")
    if info.status in ("running", "waiting"):
        raise InputError(f"Run {run} has not ended. Review it once it has.")
    if verdict == "good" and info.status != "done":
        raise InputError(f"Run {run} {info.status} without an accepted answer, so it cannot be marked good.")
    if len(correction) > LONGEST_CORRECTION:
        raise InputError(f"A correction has up to {LONGEST_CORRECTION:,} characters.")
    if expected is not None and not expected.strip():
        raise InputError("The expected answer is empty.")
    drawn = state.assigned and state.assigned.drawn
    finding = Finding("marked bad", False)
    if verdict == "good":
        why = unearned(system, run, state) if drawn else "it was not drawn for review"
        finding = Finding("marked good", True, no_credit=why)
    with system.database.together(), system.staff.ledger(agent, changing=True) as ledger:
        if not reviews_of(system).mark(ledger.books.connection, agent, run, verdict, system.principal.user):
            raise InputError(f"Run {run} was marked bad, and that stays on the record.")
        entry, change = ledger.enter(work_of(run, state), finding)
        system.staff.note(agent, f"work marked {verdict}", run, change)
    record_review(system, run, verdict == "good", correction, expected)
    probation.reviewed(system, run, verdict == "good")
    if not entry:
        return Reviewed(run, agent, verdict, "note", "its outcome is in the ledger already", None)
    return Reviewed(run, agent, verdict, entry.weight, entry.note, change)


def _diff(system: System, settings: RunSettings, events: Sequence[Event]) -> str:
    """What lies on its desk, or else the edits that its journal shows."""
    try:
        if found := desks.changes(system, settings):
            return found.diff
    except (TenureError, OSError):  # its workspace is gone, say
        pass
    edits = (str(each.display.get("diff", "")) for each in events if isinstance(each, CallFinished))
    return "\n".join(each.rstrip("\n") for each in edits if each)
