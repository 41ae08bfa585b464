"""Watches how versions do live, and takes back those that do worse than what they replaced."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tenure.agents.ledger import EXHAUSTED
from tenure.app.learning import craft
from tenure.app.learning.entering import is_in_place
from tenure.app.learning.verdicts import take_back
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.runs import ASSISTANT, CASE_SESSIONS
from tenure.kernel.run import Run
from tenure.kernel.steps import Step
from tenure.learning.betting import is_worse
from tenure.learning.candidates import Judgement
from tenure.skills.library import ChangedError
from tenure.skills.own import is_backed
from tenure.skills.probation import LABEL
from tenure.store import trials

HIGHEST_RATE = 0.9  # that a version is held to
LOWEST_FOR_A_SCRIPT = 0.5
RECENT = 20  # outcomes by which a proven script is judged


class Probation:
    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        context, assigned = run.context, run.state.assigned
        if not isinstance(step, ev.RunEnded) or step.stop_reason == "approval":
            return
        if not (assigned and (assigned.checks or assigned.drawn)):  # or only its failures would ever count
            return
        if context.session.startswith(CASE_SESSIONS) and assigned.no_credit:  # an exercise, and no live work
            return
        start = max(at for at, event in enumerate(context.events) if isinstance(event, ev.RunStarted))
        if found := dict(_outcomes([*context.events[start:], step])):
            taken = await asyncio.to_thread(_count, self._system, context.settings.agent, context.run, found)
            run.warnings += [f"{' and '.join(each.after)} was rolled back. {each.reason}" for each in taken]


def reviewed(system: System, run: str, good: bool) -> list[Judgement]:
    """Count a person's mark on a run. Returns what that rolled back. Blocks."""
    settings, events = system.journal.run(run).settings, [record.event for record in system.journal.records(run=run)]
    if settings.trying:
        return []
    by_model = any(isinstance(event, ev.Replied) and event.usage.model_calls for event in events)
    scripts = {cite for cite, _ in _scripts(events)}
    answering = [cite for cite in _given(events) if (cite in scripts) != by_model]
    return _count(system, settings.agent, run, dict.fromkeys(answering, good))


def _outcomes(events: Sequence[ev.Event]) -> Iterator[tuple[ev.Cited, bool]]:
    """Of first attempts: a script's if one was tried before the model, and the model's."""
    asked = (at for at, event in enumerate(events) if isinstance(event, ev.Replied) and event.usage.model_calls)
    rest = events[next(asked, len(events)) :]
    scripts = dict(_scripts(events))
    yield from ((cite, passed) for cite, passed in scripts.items() if passed is not None)
    if (passed := _first_verdict(rest)) is not None:
        yield from ((cite, passed) for cite in _given(events) if cite not in scripts)


def _scripts(events: Sequence[ev.Event]) -> Iterator[tuple[ev.Cited, bool | None]]:
    tried: tuple[ev.Cited, ...] = ()
    for event in events:
        if isinstance(event, ev.Replied) and event.usage.model_calls:
            return
        if isinstance(event, ev.CallFinished) and event.tool == "run_skill":
            tried = event.cites
            unusable = event.outcome == "error" or "stdout" in event.display  # it printed nothing, say
            yield from ((cite, False if unusable else None) for cite in tried)
        elif isinstance(event, ev.Checked) and not event.fault:
            yield from ((cite, event.passed) for cite in tried)


def _first_verdict(events: Sequence[ev.Event]) -> bool | None:
    if any(isinstance(event, ev.Violated) for event in events):
        return False
    for event in events:
        if isinstance(event, ev.Checked):
            return None if event.fault else event.passed
        if isinstance(event, ev.RunEnded) and event.stop_reason in EXHAUSTED:
            return False
    return None


def _given(events: Sequence[ev.Event]) -> Iterator[ev.Cited]:
    """The owner's skills are only suggested with a task, and count once they are loaded or run."""
    for event in events:
        if isinstance(event, ev.CallFinished):
            yield from event.cites
        elif isinstance(event, ev.Recalled):
            yield from (cite for cite in event.cites if cite.kind.startswith("own "))


def _count(system: System, agent: str, run: str, found: dict[ev.Cited, bool]) -> list[Judgement]:
    shelf, kind = craft.library(system, agent).shelf, "skill" if agent == ASSISTANT else "own skill"
    own = {cite: passed for cite, passed in found.items() if cite.kind.removesuffix(LABEL) == kind}
    for cite, passed in own.items():
        trials.add_outcome(shelf, cite.name, cite.version, run, passed)
    failed, taken = {cite.name for cite, passed in own.items() if not passed}, []
    for judgement in reversed(craft.history(system, agent, "probation", "proven")) if failed else ():
        if (
            failed & judgement.after.keys()
            and is_in_place(system, judgement)
            and (why := _shortfall(system, judgement))
        ):
            with suppress(ChangedError, craft.DecidedError):  # another run got there first
                taken.append(take_back(system, judgement, "rolled back", why))
    return taken


def _shortfall(system: System, judgement: Judgement) -> str:
    library, live = craft.library(system, judgement.agent), dict[str, bool]()
    now = [stored for name in judgement.after if (stored := library.get(name))]
    for stored in now:
        live |= trials.outcomes(library.shelf, stored.version.name, stored.version.version)
    outcomes, rate = list(live.values()), _incumbents_rate(system, judgement)
    script = any(is_backed(stored.skill) for stored in now)
    if script:
        rate = max(rate, LOWEST_FOR_A_SCRIPT)
    if judgement.state == "proven":
        outcomes = outcomes[-RECENT:] if script else []
    if not is_worse(outcomes, rate):
        return ""
    return f"It failed {outcomes.count(False)} of {len(outcomes)} live tasks, where {rate:.0%} should pass."


def _incumbents_rate(system: System, judgement: Judgement) -> float:
    """In the trial and live, with one success and one failure added."""
    scores = [each.pair.incumbent.score for each in craft.results(system, judgement) if each.pair]
    shelf, live = craft.library(system, judgement.agent).shelf, dict[str, bool]()
    for name, base in judgement.before.items():
        if base and base.shelf == judgement.home:
            live |= trials.outcomes(shelf, name, base.version)
    scores += live.values()
    return min((sum(scores) + 1) / (len(scores) + 2), HIGHEST_RATE)
