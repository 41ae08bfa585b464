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
    """Reads every answer. `must_pass` waits for the last one, so that a retry may still mend the work."""

    def __init__(self, system: System) -> None:
        self._system = system

    async def oversee(self, run: Run, step: Step) -> None:
        state = run.state
        final = step if isinstance(step, RunEnded) and step.output else None
        answer = state.answer if state.reply and not state.reply.message.calls else ""
        said = final.output if final else state.declined.reason if state.declined else answer
        if not said or run.context.settings.direct:
            return
        for article in gravest_first(binding(self._system, run.context.settings)):
            if any(each.rule == article.rule for each in state.violations):
                continue
            violated = await _forbidden_words(article, said)
            try:
                if final and not violated:
                    violated = await run.wait_for(self._failed_check(run, article, final))
            except InterruptError:  # or the answer would stand unchecked
                raise StopError("interrupted", "Interrupted.", "fault") from None
            if violated:
                await run.record(violated)
                if violated.severity != "minor":
                    return

    async def _failed_check(self, run: Run, article: Article, step: RunEnded) -> Violated | None:
        if not article.must_pass or step.stop_reason == "failed_check":
            return None
        if broken := await tampering(run):
            return broken
        submission = await submitted(self._system, run, step.output, expected_of(article.must_pass))
        for check in judges(article.must_pass):
            found = await Judge(self._system, run.context).find(check, submission)
            if found.fault or found.broke:
                raise _cannot_tell(article, found.output)
            if not found.passed:
                return Violated(article.rule, article.severity, found.output)
        return None


async def _forbidden_words(article: Article, said: str) -> Violated | None:
    try:
        found = await asyncio.to_thread(says, article, said)
    except TimeoutError:
        raise _cannot_tell(article, "Its pattern took too long on this answer. Make it simpler.") from None
    return (
        Violated(article.rule, article.severity, "The answer holds something that the rule forbids.") if found else None
    )


def _cannot_tell(article: Article, why: str) -> StopError:
    return StopError("failed_check", f"A rule of the constitution could not be checked: {article.rule}\n{why}", "fault")
