"""What a run's events say of its task, as a case."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tenure.agents.ledger import EXHAUSTED
from tenure.core import events as ev
from tenure.core.text import one_line
from tenure.kernel.state import State
from tenure.learning.cases import Case
from tenure.policy.taint import taint_of

MOST_ERRORS = 10
_OWN_FAILURES = (*EXHAUSTED, "refused")
_FAULTS = ("model_error", "internal_error", "interrupted", "superseded", "budget", "failed_check")
_MACHINE = re.compile(r"(?i)no space left on device|disk quota exceeded|cannot allocate memory|too many open files")
_NETWORK = re.compile(
    r"(?i)timed out|time-?out|name resolution|connection (?:was )?(?:reset|refused|closed)|network is unreachable"
    r"|(?:cannot|could not) (?:connect|reach|resolve)|too many requests|rate limit|\b(?:HTTP|status) (?:429|50[234])\b"
)


def case_of(session: Sequence[ev.Event]) -> Case:
    """Of the session's last run, whose end is among the events. It has no files yet."""
    start = max(at for at, event in enumerate(session) if isinstance(event, ev.RunStarted))
    events = session[start:]
    state, case = _first_attempt(events)
    assigned = state.assigned or ev.Assigned()
    expected = next((each for each in reversed(assigned.checks) if each.kind == "expected"), None)
    vacuous = bool(state.probed and state.probed.passed)
    steered = any(isinstance(each, ev.Steered) and not each.sender for each in events)
    case = replace(
        case,
        id="",
        input=state.task,
        agent=state.settings.agent if state.settings else "",
        attached=tuple(each.name for each in events if isinstance(each, ev.Attached)),
        expected=expected.value if expected else None,
        checks=tuple(each for each in assigned.checks if each.kind != "expected"),
        passed=None if vacuous and case.passed else case.passed,
        tainted=any(map(taint_of, session)),
        unsound=vacuous,
        incomplete=bool(start) or state.forked or steered,
    )
    return replace(case, transient=_outside_fault(case, events)) if case.passed is False else case


def _first_attempt(events: Sequence[ev.Event]) -> tuple[State, Case]:
    """A fault counts only if the run never got as far as an outcome."""
    state, case, errors = State(), Case(input=""), list[str]()
    for event in events:
        state.apply(event)
        if isinstance(event, ev.CallFinished) and event.outcome in ("error", "invalid", "denied"):
            errors.append(f"{event.tool}: {_gist(event.text)}")
        elif isinstance(event, ev.Violated):
            output = f"{event.rule}\n{event.detail}".strip()
            case = replace(case, passed=False, transient="", stop_reason="violation", check_output=output)
        elif case.passed is None and isinstance(event, ev.Checked | ev.RunEnded):
            case = replace(_outcome(event), answer=_answer(state), errors=tuple(errors[-MOST_ERRORS:]))
        elif isinstance(event, ev.Checked) and event.passed and not (case.passed or state.violations):
            case = replace(case, solution=state.answer.strip())
    return state, replace(case, answer=case.answer or _answer(state))


def _answer(state: State) -> str:
    only = state.result if state.settings and state.settings.direct else None
    return (only.text if only and only.outcome == "ok" else state.answer).strip()


def _outcome(event: ev.Checked | ev.RunEnded) -> Case:
    case = Case(input="")
    if isinstance(event, ev.Checked):
        return case if event.fault else replace(case, passed=event.passed, check_output=event.detail or event.output)
    # Only the run's own budget is a limit that the task was to be done within.
    if event.stop_reason in _OWN_FAILURES or (event.stop_reason, event.cause) == ("budget", "run"):
        return replace(case, passed=False, stop_reason=event.stop_reason, check_output=event.error)
    return replace(case, transient=one_line(event.error or event.stop_reason, 400) * (event.stop_reason in _FAULTS))


def _gist(text: str) -> str:
    """A command's error is at the end of what it printed."""
    return one_line(" ".join(text.strip().split("\n")[-2:]), 300)


def _outside_fault(case: Case, events: Sequence[ev.Event]) -> str:
    """A fault of the machine or the network, from which the tool that met it never recovered.

    The sandbox has no network by design, and a log that is being analysed may hold any words at all.
    """
    outward, last = set[str](), dict[str, str]()
    data = [case.input, case.expected or "", case.answer]
    for event in events:
        if isinstance(event, ev.Checked):
            break
        if isinstance(event, ev.CallStarted) and (event.effect == "external" or event.tool.startswith("web_")):
            outward.add(event.call_id)
        elif isinstance(event, ev.Attached):
            data.append(event.text)
        elif isinstance(event, ev.CallFinished):
            gist = _gist(event.text)
            met = _MACHINE.search(gist) or (event.call_id in outward and _NETWORK.search(gist))
            last[event.tool] = f"{event.tool}: {gist}" if met and event.outcome == "error" else ""
            data += [event.text] * (event.outcome == "ok")
    said = _MACHINE.search(_gist(case.check_output))
    if said and not any(said[0] in each for each in data):
        return f"The check: {_gist(case.check_output)}"
    return "" if case.stop_reason == "violation" else next(filter(None, last.values()), "")
