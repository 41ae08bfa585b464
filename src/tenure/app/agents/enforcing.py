"""Records what a run does against its constitution."""

import asyncio
from itertools import takewhile

from tenure.agents.constitution import Article, gravest_first, says, violation_by
from tenure.app.agents.articles import binding
from tenure.app.agents.examining import submitted, tampering
from tenure.app.agents.judging import Judge, expected_of, judges
from tenure.app.system import System
from tenure.core.errors import StopError
from tenure.core.events import CallFinished, Continued, RunEnded, RunStarted, Violated
from tenure.kernel.run import InterruptError, Run
from tenure.kernel.steps import Step


class Watchman:
    """The gate has denied a forbidden call already. This makes the attempt count."""

    async def oversee(self, run: Run, step: Step) -> None:
        latest = takewhile(lambda each: not isinstance(each, Continued | RunStarted), reversed(run.context.events))
        known = {each.call_id for each in run.state.violations}
        calls = [each for each in latest if isinstance(each, CallFinished) and each.call_id not in known]
        await run.record(*filter(None, map(violation_by, reversed(calls))))


class Censor:
    """Has the last look at an answer: after the task's checks, so that a retry may still mend the work."""

    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        if not (isinstance(step, RunEnded) and step.output) or run.context.settings.direct:
            return
        for article in gravest_first(binding(self._system, run.context.settings)):
            if any(each.rule == article.rule for each in run.state.violations):
                continue
            try:
                violated = await run.wait_for(self._breach(run, article, step))
            except InterruptError:  # or the answer would stand unchecked
                raise StopError("interrupted", "Interrupted.", "fault") from None
            if violated:
                await run.record(violated)
                if violated.severity != "minor":
                    return

    async def _breach(self, run: Run, article: Article, step: RunEnded) -> Violated | None:
        try:
            if await asyncio.to_thread(says, article, step.output):
                return Violated(article.rule, article.severity, "The answer holds something that the rule forbids.")
        except TimeoutError:
            raise _cannot_tell(article, "Its pattern took too long on this answer. Make it simpler.") from None
        if not article.must_pass or step.stop_reason == "failed_check":
            return None
        if broken := await tampering(run):
            return broken
        submission = await submitted(self._system, run, step.output, expected_of(article.must_pass))
        for check in judges(article.must_pass):
            found = await Judge(self._system, run.context).find(check, submission)
            if found.fault or found.unfound:
                raise _cannot_tell(article, found.output)
            if not found.passed:
                return Violated(article.rule, article.severity, found.output)
        return None


def _cannot_tell(article: Article, why: str) -> StopError:
    return StopError("failed_check", f"A rule of the constitution could not be checked: {article.rule}\n{why}", "fault")
