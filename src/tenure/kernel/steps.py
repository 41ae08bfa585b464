"""Why a run goes on, or stops."""

from collections.abc import Callable
from dataclasses import replace

from tenure.core.events import CallFinished, Continued, Replied, RunEnded, Violated
from tenure.kernel.notes import note
from tenure.kernel.state import State

MOST_UNUSABLE = 3  # blank or cut-off replies in a row
MOST_CORRECTIONS = 2  # of an answer that breaks the schema
WARN_AT_REPEATS = 3
STOP_AT_REPEATS = 5

Step = Continued | RunEnded


def next_step(state: State, max_steps: int, interrupted: bool, conform: Callable[[str], str]) -> Step:
    if grave := next((each for each in state.violations if each.severity != "minor"), None):
        return _after_violation(grave)
    if state.declined:
        return RunEnded("declined", error=f"Handed back as outside the charter: {state.declined.reason}")
    if state.settings and state.settings.direct and state.result:
        step: Step = _after_only_call(state.result)
    else:
        step = _after(state.reply, state, conform) if state.reply else _without_reply(state)
    answered = isinstance(step, RunEnded) and step.stop_reason == "answered"
    if answered and not state.awaited:
        assert isinstance(step, RunEnded)
        step = _after_checks(state, step)
        if isinstance(step, RunEnded) and not (interrupted and is_unchecked(state)):
            return step
    if interrupted:
        return RunEnded("interrupted", error="Interrupted.")
    if state.open_calls or (answered and state.awaited):
        return RunEnded("approval")
    if isinstance(step, Continued) and state.steps >= max_steps:
        return RunEnded("max_steps", error=f"Stopped at the limit of {max_steps} steps, before an answer.")
    return step


def is_unchecked(state: State) -> bool:
    """Whether the latest answer has checks to pass, and no verdict yet."""
    return bool(state.assigned and state.assigned.checks) and state.verdict is None


def _after_checks(state: State, answered: RunEnded) -> Step:
    verdict = state.verdict
    if state.violations:
        return replace(_after_violation(state.violations[0]), output=answered.output)
    if not (verdict and state.assigned) or verdict.passed:
        return answered
    if verdict.fault:
        return RunEnded("failed_check", answered.output, f"The check could not be run. {verdict.output}", cause="fault")
    if state.retries < state.assigned.retries or _by_no_model(state):
        return Continued("failed_check", note("failed_check", output=verdict.output))
    return RunEnded("failed_check", answered.output, f"The answer failed its check.\n{verdict.output}".strip())


def _by_no_model(state: State) -> bool:
    """Then the model has yet to have its first attempt."""
    return not (state.usage.model_calls or (state.settings and state.settings.direct))


def _after_violation(violated: Violated) -> RunEnded:
    text = f"It broke a rule of the constitution ({violated.severity}): {violated.rule}\n{violated.detail}"
    return RunEnded("violation", error=text.strip(), cause=violated.severity)


def _after_only_call(result: CallFinished) -> RunEnded:
    if result.outcome == "ok":
        return RunEnded("answered", output=result.text)
    denied = result.outcome == "denied" and f"Denied: {result.display['note']}"
    return RunEnded("call_failed", error=denied or result.text, cause=result.outcome)


def _without_reply(state: State) -> Continued:
    if not state.asked:
        return Continued("forked" if state.forked else "task")
    return Continued("retry", note("cut_off" if state.continuing else "resumed") if state.halted else "")


def _after(reply: Replied, state: State, conform: Callable[[str], str]) -> Step:
    if reply.finish == "interrupted":  # and the process died before it could record the end
        return Continued("retry", note("resumed"))
    if state.steered:
        return Continued("steered")
    if reply.message.calls:
        return _after_calls(state.repeats)
    if reply.finish == "refused":
        return RunEnded("refused", error=f"The model or its provider refused to answer. {reply.message.text}".strip())
    # Under a schema a model cannot go on in mid-value, only start again.
    structured = state.settings and state.settings.schema is not None and reply.message.text.strip()
    return _after_answer(state, conform) if structured or not state.unusable else _after_unusable(reply, state.unusable)


def _after_calls(repeats: int) -> Step:
    if repeats >= STOP_AT_REPEATS:
        return RunEnded("repeating", error=f"The model made the same calls with the same results {repeats} times.")
    if repeats >= WARN_AT_REPEATS:
        return Continued("repeating", note("repeating", count=repeats))
    return Continued("tool_results")


def _after_unusable(reply: Replied, count: int) -> Step:
    if count >= MOST_UNUSABLE:
        cut_off = reply.finish == "length"
        fault = "hit the output limit; raise max_output_tokens" if cut_off else "were empty; try another model"
        return RunEnded("no_answer", error=f"No usable answer: the model's last {count} replies {fault}.")
    if reply.message.text.strip():
        return Continued("cut_off", note("cut_off"))
    return Continued("blank_reply", note("blank_reply"))


def _after_answer(state: State, conform: Callable[[str], str]) -> Step:
    try:
        return RunEnded("answered", output=conform(state.answer))
    except ValueError as faults:
        if state.corrections < MOST_CORRECTIONS:
            return Continued("invalid_output", note("invalid_output", faults=faults))
        return RunEnded("invalid_output", error=f"The answer broke the schema {state.corrections + 1} times:\n{faults}")
