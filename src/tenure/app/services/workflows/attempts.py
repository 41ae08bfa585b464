"""One attempt at a task: a run of its own, whose journal alone says how it came out."""

import asyncio
import json
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tenure.agents.terms import Terms
from tenure.app import approvals, control, launch
from tenure.app.live import Launched, Surface
from tenure.app.services.carrying import carry
from tenure.app.services.workflows import naming, records, tools
from tenure.app.services.workflows.records import Plan, Standing, attempt_id
from tenure.app.structured import shape_of
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.errors import DatabaseAwayError, InputError, RunLostError, TenureError
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Usage
from tenure.core.runs import CALL_SESSIONS, CHILD_SESSIONS, RunSettings
from tenure.kernel.gate import NO_OUTPUT
from tenure.kernel.run import cleaned
from tenure.kernel.state import State
from tenure.policy.taint import taint_of
from tenure.store.locks import BusyError
from tenure.store.workflow_runs import Sheet
from tenure.workflows import planner, quoting, templates
from tenure.workflows.definition import Task
from tenure.workflows.steps import WHOLE, Key, Outcome, Step
from tenure.workflows.values import TemplateError, as_text

LONGEST_ERROR = 4000  # characters
TIMER_SECONDS = 0.05
FINAL = ("violation", "declined", "refused", "superseded")  # another attempt would be a way round these
LIMITS = ("budget", "max_steps", "context_full")


async def see_through(system: System, run: str, key: Key, attempt: int, surface: Surface) -> Standing:
    """Carry an attempt on from wherever it is until it ends or parks, and take in how it came out."""
    standing = await asyncio.to_thread(records.read, system, run)
    if not (step := next((each for each in standing.at_work if (each.key, each.attempts) == (key, attempt)), None)):
        return standing
    if step.stopping:
        await _stop(system, standing, step)
    else:
        await _within_time(system, standing, step, _carry(system, standing, step, surface))
    return await asyncio.to_thread(take_in, system, run, key, attempt)


def take_in(system: System, run: str, key: Key, attempt: int) -> Standing:
    """Blocks."""
    standing = records.read(system, run)
    if not ((step := standing.board.steps.get(key)) and step.has_run and step.attempts == attempt):
        return standing

    def settle(standing: Standing, _: Sheet) -> None:
        # Read in the transaction, so that of two who tell of one attempt the later has the later news.
        if outcome := _outcome(system, attempt_id(run, step), standing.plan.workflow.task(step.task)):
            planner.settle(standing.board, key, attempt, outcome)

    standing = records.change(system, run, settle)
    if system.hooks.may_fire(standing.plan.settings.workspace):
        from tenure.app.services.hooks.flows import task_finished

        task_finished(system, standing, key)
    return standing


async def _carry(system: System, standing: Standing, step: Step, surface: Surface) -> None:
    id = attempt_id(standing.head.id, step)
    try:
        if launched := system.live.runs.get(id) or await _revived(system, standing, step, surface):
            with suppress(RunLostError, DatabaseAwayError):
                await launched.finish()
        await carry(system, id, partial(_begin, system, standing, step, surface), surface)
    except DatabaseAwayError:
        raise
    except TenureError as error:
        ended = ev.RunEnded("call_failed", error=str(error), cause="invalid" if isinstance(error, InputError) else "")
        if not await asyncio.to_thread(_write_off, system, standing, step, ended):
            if (info := system.journal.run(id)).status == "running":
                raise
            if info.status in ("waiting", "stopped"):
                await launch.close(system, info, ended)


async def _revived(system: System, standing: Standing, step: Step, surface: Surface) -> Launched | None:
    """An agent that was interrupted or lost its provider goes on.

    So does a parked run, if its question has expired or can now be put.
    """

    def change(had: RunSettings) -> RunSettings:
        """`rerun` may have changed these."""
        now = _settings(standing, step)
        return replace(had, mode=now.mode, shared_budget=now.shared_budget) if step.resumable else had

    info = await asyncio.to_thread(system.journal.find, id := attempt_id(standing.head.id, step))
    if not info or info.status not in ("waiting", "stopped", "failed"):
        return None
    if info.status == "failed" and not step.resumable:
        return None
    result = await asyncio.to_thread(approvals.result_on_record, system, info)
    expired = any(each.expires and each.expires < time.time() for each in result.approvals)
    askable = surface.approver and any(approvals.may_answer(system, each) for each in result.approvals)
    if (
        expired
        or askable
        or info.status == "failed"
        or (result.stop_reason == "interrupted" and not info.settings.direct)
    ):
        with suppress(BusyError, RunLostError):
            return await launch.resume(system, surface, id, change=change)
    return None


async def _within_time(system: System, standing: Standing, step: Step, work: Awaitable[None]) -> None:
    """The time that a person takes over a question does not count."""
    task, run = standing.plan.workflow.task(step.task), standing.head.id
    if task.timeout is None or task.type == "approval":
        return await work

    def time_out(now: Standing, _: Sheet) -> None:
        if (found := now.board.steps[step.key]).has_run and found.attempts == step.attempts and not found.stopping:
            now.board.put(found, stopping="timeout", turn=found.turn + 1)

    async def watch(left: float) -> None:
        while left > 0:
            began = time.monotonic()
            await asyncio.sleep(min(left, max(TIMER_SECONDS, min(left / 20, 1))))
            live = system.live.runs.get(attempt_id(run, step))
            left -= 0 if live and live.run.state.pending else time.monotonic() - began
        await asyncio.to_thread(records.change, system, run, time_out)
        await _stop(system, standing, step)

    timer = asyncio.create_task(watch(task.timeout))
    try:
        await work
    finally:
        timer.cancel()
        await asyncio.gather(timer, return_exceptions=True)


async def _stop(system: System, standing: Standing, step: Step) -> None:
    id = attempt_id(standing.head.id, step)
    if await asyncio.to_thread(_write_off, system, standing, step, ev.RunEnded("interrupted", error="Cancelled.")):
        return
    if live := system.live.runs.get(id):
        live.run.interrupt()
        await asyncio.wait([live.done])
    if (info := await asyncio.to_thread(system.journal.run, id)).status in control.OPEN:
        await control.kill(system, info)


def _write_off(system: System, standing: Standing, step: Step, ended: ev.RunEnded) -> bool:
    """Record the end of an attempt that never began, so that nobody else can begin it. False if it had begun."""
    id, settings = attempt_id(standing.head.id, step), replace(_settings(standing, step), direct=True)
    if system.journal.find(id):
        return False
    events = cleaned([ev.RunStarted(_title(standing.plan, step), settings), ended], system.redact)
    try:
        system.journal.begin(id, _session(standing.plan, step, id)).append(events)
    except RunLostError:
        return False
    return True


async def _begin(system: System, standing: Standing, step: Step, surface: Surface) -> Launched:
    plan, run = standing.plan, standing.head.id
    task, id, settings = plan.workflow.task(step.task), attempt_id(run, step), _settings(standing, step)
    try:
        given = await asyncio.to_thread(records.look, system, run, partial(_arguments, step))
    except TemplateError as error:
        raise InputError(f"Cannot fill in its template: {error}") from None
    start = partial(launch.start, system, surface, new_session=_session(plan, step, id), new_run=id)
    if task.id in plan.agents:
        shape = None if task.schema is None else shape_of(task.schema)
        return await start(
            _prompt(task, given), settings, shape=shape, terms=Terms(task.checks) if task.checks else None
        )
    tool = tools.find(system, task, Path(settings.workspace))
    call = ToolCall("call_1", tool.name, json.dumps(tools.fitted(tool, plan.workflow, task, given), ensure_ascii=False))
    opening = (ev.Continued("task"), ev.Replied(AssistantMessage(calls=(call,)), Usage()))
    launched = await start(_title(plan, step), replace(settings, only_tools=(tool.name,)), opening=opening)
    launched.run.verbatim = {call.id: call.arguments}  # the journal has them redacted
    return launched


def _arguments(step: Step, standing: Standing, sheet: Sheet) -> dict[str, Any]:
    task = standing.plan.workflow.task(step.task)
    scope, sources = standing.board.scope(task), dict(task.arguments)
    if step.item != WHOLE:
        scope["item"] = json.loads(sheet.value(*step.key) or "null")
    command = {"command": quoting.command(as_text(sources.pop("command", "")), scope)} if task.is_shell else {}
    return command | dict(templates.render_all(sources, scope))


def _prompt(task: Task, given: dict[str, Any]) -> str:
    if task.type == "agent":
        return as_text(given["prompt"])
    file = [f"The input is in the file {as_text(given['input_file'])}"] if given.get("input_file") else []
    asked = f"/{task.target}\n\nLoad the skill {task.target} with load_skill, and follow it. Answer with its result."
    return "\n\n".join([asked, *file, as_text(given.get("input"))]).strip()


def _settings(standing: Standing, step: Step) -> RunSettings:
    plan, task = standing.plan, standing.plan.workflow.task(step.task)
    return replace(
        plan.agents.get(task.id, plan.settings),
        service=naming.service(standing.head.id, step.key, step.attempts),
        untrusted_task=plan.settings.untrusted_task or standing.board.is_fed_taint(task),
        shared_budget=plan.settings.shared_budget,
    )


def _session(plan: Plan, step: Step, id: str) -> str:
    """Neither kind counts as something that the user said."""
    return (CHILD_SESSIONS if step.task in plan.agents else CALL_SESSIONS) + id


def _title(plan: Plan, step: Step) -> str:
    return f"workflow {plan.workflow.name}: {step.name}"


def _outcome(system: System, id: str, task: Task) -> Outcome | None:
    """None while it is at work."""
    events = [record.event for record in system.journal.records(run=id)]
    state = State.of(events)
    if not ((ended := state.ended) and state.settings):
        return None
    outcome = partial(Outcome, error=ended.error[:LONGEST_ERROR], tainted=any(map(taint_of, events)))
    outcome = partial(outcome, resumable=ended.is_outage)
    if ended.status == "waiting":
        asked = [*state.pending, *(approvals.of_children(system, id) if state.children else ())]
        expires = min((each.expires for each in asked if each.expires), default=0)
        return outcome("waiting", approvals=tuple(each.id for each in asked), expires=expires and expires + 0.01)
    if state.settings.direct:
        return _of_call(outcome, task, ended, state.result, events)
    denials = [each for each in events if isinstance(each, ev.CallFinished) and each.outcome == "denied"]
    if task.type == "skill" and (denial := next((each for each in denials if each.tool == "load_skill"), None)):
        return outcome("refused", error=f"Denied: {denial.display['note']}")
    if ended.status == "done":
        return outcome("done", ended.output if task.schema is None else json.loads(ended.output))
    if ended.stop_reason == "interrupted":
        return outcome("interrupted")
    if denials or ended.stop_reason in FINAL or ended.cause == "invalid":
        return outcome("refused")
    return outcome("limited" if ended.stop_reason in LIMITS else "failed")


def _of_call(
    outcome: "partial[Outcome]", task: Task, ended: ev.RunEnded, call: ev.CallFinished | None, events: list[ev.Event]
) -> Outcome:
    if call and call.outcome == "ok":
        if task.type == "skill" or (task.type == "tool" and task.target in ("shell", "read_file")):
            return outcome("done", call.display.get("stdout", call.text).rstrip("\r\n"))
        return outcome("done", "" if task.type == "custom" and call.text == NO_OUTPUT else call.text)
    if call and call.outcome == "unknown":
        repeatable = all(each.repeatable for each in events if isinstance(each, ev.CallStarted))
        return outcome("repeat" if repeatable else "unknown")
    if call and call.outcome == "denied":
        return outcome("refused", error=f"Denied: {call.display['note']}")
    if call and call.outcome != "skipped":
        return outcome("failed" if call.outcome == "error" else "refused", error=call.text[:LONGEST_ERROR])
    if ended.stop_reason == "interrupted":
        return outcome("repeat")
    return outcome("refused" if ended.cause in ("invalid", "skipped") else "failed")
