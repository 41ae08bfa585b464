"""Puts an answer to its checks."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tenure.agents.checks import command, declared, expected, plugins
from tenure.agents.checks.finding import Finding, fault
from tenure.app.structured import shape_of
from tenure.app.system import System
from tenure.core.checks import Check, Submission
from tenure.core.context import Context
from tenure.core.errors import InputError
from tenure.core.sandbox import Boundary
from tenure.policy.shell import classify
from tenure.sandbox.boundary import is_hidden, real
from tenure.sandbox.guarded import is_guarded
from tenure.sandbox.protected import small_text

MOST_OUTPUT = 6000  # characters kept of what a check said

# How a shell or Python script asks whether there is an expected answer.
_OPTIONAL = re.compile(
    r"""\$\{TENURE_EXPECTED:?[-+]|(?:(?:\[|test) +(?:! +)?-[efnsz] +"?\$\{?|(?:get|getenv)\(["'])TENURE_EXPECTED"""
)


def expected_of(checks: Sequence[Check]) -> str | None:
    return next((check.value for check in reversed(checks) if check.kind == "expected"), None)


def judges(checks: Sequence[Check]) -> list[Check]:
    """The quickest first. A command or plugin is handed the expected answer, and judges in its place."""
    programs = [check for check in checks if check.is_program]
    answers = [] if programs else [check for check in checks if check.kind == "expected"][-1:]
    return [*(check for check in checks if check.kind == "schema"), *answers, *programs]


def needs_expected(check: Check, boundary: Boundary) -> bool:
    source = _source(check, boundary)
    return command.EXPECTED in source and not _OPTIONAL.search(source)


def _source(check: Check, boundary: Boundary) -> str:
    """A command, and the scripts that it plainly runs."""
    if check.kind != "command":
        return ""
    scripts = [real(boundary.workspace / each) for each in declared.reliance(check, boundary, outside=True).scripts]
    return "\n".join([check.value, *(small_text(str(path)) for path in scripts if not is_hidden(boundary, path))])


@dataclass(frozen=True)
class Judge:
    system: System
    context: Context  # whose boundary holds the work

    async def find(self, check: Check, submission: Submission) -> Finding:
        """Redacted and bounded. Its `output` never holds the expected answer."""
        if check.kind == "expected":
            found = expected.compare(check.value, submission.answer)
        elif check.kind == "schema":
            found = _against_schema(check, submission.answer)
        else:
            found = await self._by_program(check, submission)
        return replace(found, output=self._kept(found.output), detail=self._kept(found.detail))

    async def _by_program(self, check: Check, submission: Submission) -> Finding:
        system, boundary = self.system, self.context.boundary
        if check.kind == "plugin":
            found = await plugins.run(check, submission, plugins.offered(system.plugins))
        elif refusal := await asyncio.to_thread(self.refusal, check):
            return fault(refusal)
        else:
            found = await command.run(system.sandbox, boundary, system.environ, check, submission)
        if found.broke and self._runs_the_work(check):
            found = replace(found, broke=False)
        if submission.expected is None:
            return found
        telling = not (found.fault or found.broke) and command.EXPECTED in _source(check, boundary)
        return expected.withheld(found) if telling or expected.reveals(found.output, submission.expected) else found

    def refusal(self, check: Check) -> str:
        """With no sandbox, a command runs only if an agent could run it unasked. Blocks."""
        try:
            if check.kind != "command" or not (gap := self.system.sandbox.on(self.context.boundary.host).gap):
                return ""
        except InputError as error:  # the host or the container engine has gone away
            return str(error)
        context = replace(self.context, settings=replace(self.context.settings, mode="auto"))
        if self.system.policy.decide(context, "shell", classify(check.value, context.boundary)).verdict == "allow":
            return ""
        return f"No sandbox would contain its command: {gap.rstrip('.')}. Or allow the command in policy.yaml."

    def _runs_the_work(self, check: Check) -> bool:
        """Then a program that is missing is the agent's failure."""
        boundary = self.context.boundary
        scripts = declared.reliance(check, boundary).scripts
        return any(not is_guarded(boundary.workspace, boundary.guarded, boundary.workspace / each) for each in scripts)

    def _kept(self, text: str) -> str:
        text = self.system.redact(text)
        if len(text) <= MOST_OUTPUT:
            return text
        head = MOST_OUTPUT // 4
        return f"{text[:head]}\n[... {len(text) - MOST_OUTPUT:,} characters left out ...]\n{text[head - MOST_OUTPUT :]}"


def _against_schema(check: Check, answer: str) -> Finding:
    try:
        shape = shape_of(dict(json.loads(check.value)))
    except (InputError, ValueError, TypeError) as error:
        return fault(str(error))
    try:
        shape.conform(answer)
    except ValueError as faults:
        return Finding(False, f"It does not match the schema:\n{faults}")
    return Finding(True)
