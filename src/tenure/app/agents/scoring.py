"""Enters a specialist's runs in its ledger."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tenure.agents.ledger import EXHAUSTED, OTHER_MODEL, Finding, Work
from tenure.app.approvals import state_of
from tenure.app.system import System
from tenure.core.checks import TRIAL
from tenure.core.events import Assigned, RunEnded, TierChanged
from tenure.core.progress import Notice
from tenure.core.runs import TIERS
from tenure.core.text import one_line
from tenure.kernel.run import Run
from tenure.kernel.state import State
from tenure.kernel.steps import Step
from tenure.store.journal import RunInfo
from tenure.store.reviews import Reviews

SCRIPT = "a script answered alone"


def is_trial(state: State) -> bool:
    return bool(state.assigned and state.assigned.no_credit == TRIAL)


def work_of(run: str, state: State) -> Work:
    assert state.settings
    assigned = state.assigned or Assigned()
    return Work(
        run=run,
        model=state.settings.model,
        term=assigned.term,
        fingerprint=assigned.fingerprint,
        scored=bool(assigned.checks or assigned.drawn),
        no_credit=assigned.no_credit or OTHER_MODEL * state.switched,
    )


def unearned(system: System, run: str, state: State) -> str:
    """Why a good answer says nothing of the agent's own skill. Blocks."""
    assert state.settings
    if not state.usage.model_calls:
        return SCRIPT
    agent = system.staff.get(state.settings.agent)
    for child in _descendants(system, run) if state.children else ():
        other = system.staff.get(child.settings.agent)
        if TIERS.index(other.standing.tier) > TIERS.index(agent.standing.tier):
            return f"it delegated to {other.position.name}, who has a higher tier"
        if other == agent and any(not each.passed for each in state_of(system, child.id).verdicts):
            return "a copy of it failed the check first"
    return ""


def _descendants(system: System, run: str) -> Iterator[RunInfo]:
    for child in system.journal.runs(parent=run):
        if child.delegator:
            yield child
            yield from _descendants(system, child.id)


def findings(state: State, step: Step) -> Iterator[Finding]:
    """What is known so far, gravest first. An outage or an interruption says nothing of the work."""
    if broken := next((each for each in state.violations if each.severity == "critical"), None):
        yield Finding("critical", False, one_line(broken.rule, 200))
    if broken := next((each for each in state.violations if each.severity != "critical"), None):
        yield Finding("violation", False, f"{one_line(broken.rule, 200)} ({broken.severity})")
    if first := next((each for each in state.verdicts if not each.fault), None):
        yield Finding("check", first.passed, no_credit=state.probed.no_credit if state.probed else "")
    elif isinstance(step, RunEnded) and state.assigned and not state.assigned.checks and step.status == "done":
        yield Finding("answer", None)
    if isinstance(step, RunEnded) and _exhausted(state, step):
        yield Finding("limit", False, step.stop_reason)
    if state.declined:  # once the work has begun, handing it back would be a way to dodge a failure
        gave_up = state.acted or bool(state.children)
        yield Finding("hand-back", False if gave_up else None, one_line(state.declined.reason, 200))


def _exhausted(state: State, end: RunEnded) -> bool:
    """A limit that allowed no model call gave the agent no chance."""
    scored = state.assigned and (state.assigned.checks or state.assigned.drawn)
    limited = end.stop_reason in EXHAUSTED or (end.stop_reason, end.cause) == ("budget", "run")
    return bool(scored and limited and state.usage.model_calls)


class Scorer:
    """The overseer. The ledger ignores what it has had before, so a resumed run may tell it everything again."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._entered: set[str] = set()
        self._queued = False

    async def oversee(self, run: Run, step: Step) -> None:
        state, agent = run.state, run.context.settings.agent
        if is_trial(state):
            return
        if new := [each for each in findings(state, step) if each.cause not in self._entered]:
            changes = await asyncio.to_thread(self._enter, agent, work_of(run.context.run, state), state, new)
            self._entered |= {each.cause for each in new}
            await run.record(*(each for each in changes if each not in _own_events(run)))
        answered = isinstance(step, RunEnded) and step.status == "done"
        if answered and state.assigned and state.assigned.drawn and not self._queued:
            self._queued = True
            await asyncio.to_thread(reviews_of(self._system).draw, agent, run.context.run)
            run.show(Notice("This task was drawn for review. Mark it with: tenure review"))

    def _enter(self, agent: str, work: Work, state: State, new: Sequence[Finding]) -> list[TierChanged]:
        why = unearned(self._system, work.run, state) if any(each.good for each in new) else ""
        with self._system.staff.ledger(agent, changing=True) as ledger:
            for finding in new:
                ledger.enter(work, replace(finding, no_credit=finding.no_credit or why))
            return ledger.changes_in(work.run)


def _own_events(run: Run) -> Iterator[object]:
    for event in reversed(run.context.events):
        if event.kind == "run_started":
            return
        yield event


def reviews_of(system: System) -> Reviews:
    return Reviews(system.database, system.principal.user)


def undone(system: System, run: str, agent: str) -> TierChanged | None:
    """The owner took back what a run did, which counts toward demotion only. Blocks."""
    state = state_of(system, run)
    if is_trial(state) or not system.staff.find(agent):
        return None
    with system.database.together(), system.staff.ledger(agent, changing=True) as ledger:
        entry, change = ledger.enter(work_of(run, state), Finding("undo", False))
        if entry:
            system.staff.note(agent, "work undone", run, change)
    return change
