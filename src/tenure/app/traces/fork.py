"""Branches a new session off a step of a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tenure.agents.terms import Terms
from tenure.app import launch, preparing
from tenure.app.agents.assigning import inputs_of
from tenure.app.live import Launched, Surface
from tenure.app.system import System
from tenure.app.traces.past import Past, check_step
from tenure.app.traces.tree import Step, tree_of
from tenure.core import events as ev
from tenure.core.errors import InputError, TenureError
from tenure.core.messages import AssistantMessage
from tenure.core.runs import Mode, Parent
from tenure.store.journal import Record, RunInfo
from tenure.store.verify import verify_runs

# What follows the last of these in a step is left behind: the run's end, and a prompt that the fork makes anew.
_CONVERSATION = (ev.RunStarted, ev.Attached, ev.Recalled, ev.Steered, ev.Replied, ev.CallStarted, ev.CallFinished)


async def fork(
    system: System,
    surface: Surface,
    info: RunInfo,
    *,
    step: int | None = None,
    message: str | None = None,
    model: str | None = None,
    mode: Mode | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
) -> Launched:
    """By default it starts just before the run's answer, with the settings that the run last had."""
    preparing.check_task(system, info.task if message is None else message, None)
    history = system.journal.history(info.id)
    if problems := verify_runs(system.journal, dict.fromkeys(record.run for record in history)):
        raise TenureError(f"{problems[0]} A fork would build on that. `tenure audit verify` checks the rest.")
    own = [record for record in history if record.run == info.id]
    steps = tree_of(own).steps
    step = _before_the_answer(steps) if step is None else step
    check_step(info.id, step, 0, len(steps))
    through = _end_of(own, step)
    past = [record.event for record in history if record.run != info.id or record.seq <= through]
    if message is None and _ends_in_an_answer(past):
        raise InputError(f"Step {step} is an answer, so the model has nothing to go on with. Add a message.")
    had = [each.event.settings for each in own if isinstance(each.event, ev.RunStarted | ev.RunResumed)]
    change = await preparing.changes(system, model=model, mode=mode, max_steps=max_steps, budget=budget)
    settings = change([each for each in had if each][-1])
    if not settings.fallback:  # a missing key should not leave a failed run behind
        await system.models.open(settings.model, settings.base_url)
    trusted = system.settings(Path(settings.workspace), settings.model).trusted
    guarded = settings.guarded if settings.ancestors else ()  # its own checks declare theirs anew
    settings = replace(settings, trusted=trusted, shared_budget=None, guarded=guarded, allowed=(), service="")
    started = ev.RunStarted(info.task, settings, Parent(info.id, step, "", through))
    terms = None if _ends_in_an_answer(past) else _terms(system, own)
    launched = await launch.branch(system, surface, past, started, message or "", terms=terms)
    system.announce(f"Forked from step {step} of {info.id}. The workspace is as it stands now: it was not rewound.")
    return launched


def _terms(system: System, own: Sequence[Record]) -> Terms | None:
    """A fork of unfinished work faces the same checks."""
    assigned = next((each.event for each in own if isinstance(each.event, ev.Assigned)), None)
    if not (assigned and assigned.checks):
        return None
    kept = inputs_of(system, own[0].run)
    return Terms(assigned.checks, {name: kept[name] for name in assigned.inputs if name in kept}, assigned.retries)


def _before_the_answer(steps: Sequence[Step]) -> int:
    """An answer may have taken several steps: it was cut off, or sent back."""
    for step in reversed(steps):
        if step.calls:
            return step.number
        if step.reason == "steered":
            return step.number - 1
    return 0


def _end_of(own: Sequence[Record], step: int) -> int:
    requests = [record.seq for record in own if isinstance(record.event, ev.Continued)]
    within = own[: requests[step] - 1] if step < len(requests) else own
    return max(record.seq for record in within if isinstance(record.event, _CONVERSATION))


def _ends_in_an_answer(events: Sequence[ev.Event]) -> bool:
    past = Past()
    for event in (*events, ev.Continued("forked")):
        past.apply(event)
    return isinstance(past.transcript.pieces[-1].original, AssistantMessage)
