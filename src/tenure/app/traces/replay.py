"""Takes a run's journal through today's loop, tools, policy and prompt. No model is called and no handler runs."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.app.publicly import plugins_for
from tenure.app.structured import shape_of
from tenure.app.system import System
from tenure.app.traces.past import Past
from tenure.app.traces.regate import Regate
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.effects import Effect
from tenure.core.plugins import Quoted
from tenure.kernel.loop import sections_of
from tenure.kernel.run import cleaned
from tenure.kernel.steps import next_step
from tenure.store.journal import Record, RunInfo
from tenure.store.verify import verify_runs

# These ends come from outside the loop's own reasoning, so the journal is all there is to go by.
_IMPOSED = ("budget", "context_full", "superseded", "model_error", "internal_error")
# Sections that follow a store which is meant to change.
_KEPT_APART = {
    "undo": "it tells of what was undone since",
    "profile": "memory has changed since",
    "skills": "the skills have changed since",
}
_DATE = re.compile(r"\w+ \d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Difference:
    kind: str  # chain, loop, tool, policy, prompt or workspace
    step: int | None
    text: str
    excuse: str = ""  # why it is only a note


@dataclass(frozen=True)
class Replay:
    run: str
    ok: bool
    steps: int
    calls: int  # those that went through the gate again
    divergences: list[Difference]
    notes: list[Difference]


def replay(system: System, info: RunInfo) -> Replay:
    problems = verify_runs(system.journal, [info.id])
    history = [] if problems else system.journal.history(info.id)
    problems += verify_runs(system.journal, dict.fromkeys(each.run for each in history if each.run != info.id))
    if problems:
        return Replay(info.id, False, 0, 0, [Difference("chain", None, str(each)) for each in problems], [])
    own = [record for record in history if record.run == info.id]
    past, found, regate = Past(), [], None
    if Path(info.settings.workspace).is_dir() and Path(info.settings.place).is_dir():
        regate = Regate(system, system.context(info.settings, info.id, info.session), own)
    else:
        unchecked = "The tools, the policy and the prompt were not checked."
        found.append(Difference("workspace", None, unchecked, f"{info.settings.place} is gone"))
    for record in past.walk(history):
        if record.run == info.id:
            found += _loop(past, record.event)
            if regate and (differs := regate.check(past, record)):
                found.append(Difference(differs.kind, past.step, differs.text, differs.excuse))
    if regate and past.state.asked and not info.settings.direct:
        found += _prompt(system, regate.context_at(past), past, own)
    divergences, notes = ([each for each in found if bool(each.excuse) is excused] for excused in (False, True))
    return Replay(info.id, not divergences, past.step, regate.checked if regate else 0, divergences, notes)


def _loop(past: Past, event: ev.Event) -> Iterator[Difference]:
    settings = past.state.settings
    if not (settings and isinstance(event, ev.Continued | ev.RunEnded)) or _reason(event) in _IMPOSED:
        return
    if isinstance(event, ev.RunEnded) and event.cause == "fault":  # a check could not be run, and none is run here
        return
    schema = settings.schema

    def conform(answer: str) -> str:
        return answer.strip() if schema is None else shape_of(schema).conform(answer)

    today = next_step(past.state, settings.max_steps, _reason(event) == "interrupted", conform)
    if _move(today) != _move(event):
        by_type = schema is not None and {_reason(today), _reason(event)} == {"answered", "invalid_output"}
        excuse = "a program's own type may have judged the answer, and only its schema is stored" * by_type
        yield Difference("loop", past.step, f"The loop chose to {_move(event)}, and would {_move(today)}.", excuse)


def _reason(event: ev.Continued | ev.RunEnded) -> str:
    return event.reason if isinstance(event, ev.Continued) else event.stop_reason


def _move(event: ev.Continued | ev.RunEnded) -> str:
    return f"{'continue' if isinstance(event, ev.Continued) else 'stop'} ({_reason(event)})"


def _prompt(system: System, context: Context, past: Past, own: Sequence[Record]) -> Iterator[Difference]:
    """Against what the run was last told, and with the conversation as it was by then."""
    begins = (place for place, event in enumerate(past.events) if isinstance(event, ev.RunStarted | ev.RunResumed))
    briefed = next((p for p in range(max(begins), len(past.events)) if isinstance(past.events[p], ev.Continued)), None)
    told, offered = (
        past.transcript.sections,
        sections_of(plugins_for(context.session, system.plugins), replace(context, events=past.events[:briefed])),
    )
    for name in told | offered:
        section = offered.get(name)
        then = told.get(name, "")
        now = cleaned(section.text if isinstance(section, Quoted) else section or "", system.redact)
        if _undated(name, then) == _undated(name, now):
            continue
        excuse = _KEPT_APART.get(name, "")
        if not isinstance(section, str) and any(_may_have_written(each.event, then + now) for each in own):
            excuse = excuse or "the run itself may have changed the files that it quotes"
        yield Difference("prompt", None, f"The section `{name}` {_change(then, now)}.", excuse)
    specs = cleaned(system.toolbox_for(context.settings).specs, system.redact)
    before, after = ({s.name: json.dumps(vars(s)) for s in each} for each in (past.transcript.tools or (), specs))
    for name in before | after:
        if before.get(name) != after.get(name):
            yield Difference("prompt", None, f"The tool `{name}` {_change(before.get(name), after.get(name))}.")


def _undated(name: str, text: str) -> str:
    return _DATE.sub("", text) if name == "environment" else text


def _change(then: str | None, now: str | None) -> str:
    return "has changed" if then and now else "is gone" if then else "is new"


def _may_have_written(event: ev.Event, quoted: str) -> bool:
    if not isinstance(event, ev.CallStarted) or event.repeatable or event.effect is Effect.NONE:
        return False
    names_them_all = event.effect is Effect.WRITE and event.paths and event.tool != "shell"
    return not names_them_all or any(Path(path).name in quoted for path in event.paths)
