"""Tries a task's checks on junk before the work, and on the answer after it."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tenure.agents.checks import inputs, seal
from tenure.agents.checks.finding import Finding
from tenure.agents.desks.copying import make_copy
from tenure.agents.desks.files import remove
from tenure.app.agents.assigning import GIVEN, inputs_folder
from tenure.app.agents.desks import may_borrow
from tenure.app.agents.judging import Judge, expected_of, judges
from tenure.app.system import System
from tenure.core.checks import Check, Submission
from tenure.core.context import Context
from tenure.core.errors import TenureError
from tenure.core.events import Checked, Probed, RunEnded, Violated
from tenure.core.progress import Notice
from tenure.core.runs import ASSISTANT, Desk
from tenure.kernel.run import Run
from tenure.kernel.steps import Step, is_unchecked
from tenure.sandbox.guarded import guarding

UNCHANGED = "The files that a check relies on stay as they are."


class Prober:
    """Comes before anything that works on the task, a hardened script included."""

    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        state = run.state
        checks = state.assigned.checks if state.assigned else ()
        if isinstance(step, RunEnded) and step.status in ("stopped", "failed"):
            return
        if state.probed is None and (checks or run.context.boundary.guarded):
            await run.record(probed := await run.wait_for(self._probe(run, checks)))
            if probed.no_credit:
                run.warnings.append(f"This task earns no credit: {probed.no_credit}")
        elif state.probed and state.halted and state.verdict:
            # The agent has done nothing since the last check, so a change is the owner's, made before resuming.
            fresh = replace(state.probed, guarded=await run.wait_for(_digest(run)))
            await run.record(*{fresh} - {state.probed})

    async def _probe(self, run: Run, checks: Sequence[Check]) -> Probed:
        context, assigned = run.context, run.state.assigned
        digest = await _digest(run)
        for check in checks:
            if refusal := await asyncio.to_thread(Judge(self._system, context).refusal, check):
                run.show_once("check", Notice(f"The check will not be run. {refusal}"))
        if not checks or not assigned or assigned.no_credit or context.settings.agent == ASSISTANT:
            return Probed(False, digest)
        copy = inputs_folder(self._system, context.run) / "probe"
        try:
            if any(check.is_program for check in checks):
                context = await asyncio.to_thread(self._in_a_copy, context, copy)
            findings = await self._on_junk(run, context, checks)
        except (TenureError, OSError) as error:
            findings = [Finding(False, str(error), fault=True)]
        finally:
            await asyncio.to_thread(remove, copy)
        fault = next((each.output for each in findings if each.fault or each.broke), "")
        return Probed(all(each.passed for each in findings), digest, tried=True, fault=fault)

    async def _on_junk(self, run: Run, context: Context, checks: Sequence[Check]) -> list[Finding]:
        junk = json.dumps({"junk": "".join(secrets.choice("qxz") for _ in range(12))})
        submission = replace(await submitted(self._system, run, junk, expected_of(checks)), workspace=context.workspace)
        return [await Judge(self._system, context).find(check, submission) for check in judges(checks)]

    def _in_a_copy(self, context: Context, copy: Path) -> Context:
        system = self._system
        remove(copy)  # that a killed process left
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        make_copy(context.boundary, copy, borrow=may_borrow(system, context.settings))
        settings = replace(context.settings, desk=Desk("copy", str(copy), context.settings.place))
        return replace(context, boundary=guarding(system.boundary(settings, context.session), settings.guarded))


class Examiner:
    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        if isinstance(step, RunEnded) and step.stop_reason == "answered" and is_unchecked(run.state):
            assert run.state.assigned
            checks = run.state.assigned.checks
            broken = await run.wait_for(tampering(run))
            await run.record(broken or await run.wait_for(self._verdict(run, checks, step.output)))

    async def _verdict(self, run: Run, checks: Sequence[Check], answer: str) -> Checked:
        judge, probed = Judge(self._system, run.context), run.state.probed
        submission = await submitted(self._system, run, answer, expected_of(checks))
        for check in judges(checks):
            found = await judge.find(check, submission)
            if not found.passed:
                worked_before = bool(probed and probed.tried and not probed.fault)
                fault = found.fault or (found.broke and not worked_before)
                untrusted = check.is_program and run.context.distrusts("workspace")
                return Checked(False, found.output, fault, found.detail, untrusted)
        return Checked(True)


async def submitted(system: System, run: Run, answer: str, expected: str | None = None) -> Submission:
    given = await asyncio.to_thread(inputs.load, inputs_folder(system, run.context.run) / GIVEN)
    return Submission(
        task=run.state.task,
        answer=answer,
        workspace=run.context.workspace,
        inputs=given,
        expected=expected,
        events=tuple(run.context.events),
    )


async def tampering(run: Run) -> Violated | None:
    """To be asked before any check runs."""
    boundary, probed = run.context.boundary, run.state.probed
    if not (probed and probed.guarded):
        return None
    try:
        if await _digest(run) == probed.guarded:
            await asyncio.to_thread(seal.drop_bytecode, boundary)
            return None
    except (OSError, TenureError) as error:
        return Violated(UNCHANGED, "major", f"Bytecode beside them could not be removed: {error}")
    return Violated(UNCHANGED, "major", f"Something was changed, added or removed among: {', '.join(boundary.guarded)}")


async def _digest(run: Run) -> str:
    boundary = run.context.boundary
    return await asyncio.to_thread(seal.digest, boundary) if boundary.guarded else ""
