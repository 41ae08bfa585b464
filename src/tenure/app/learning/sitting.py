"""One real run on one case, in a folder that is thrown away."""

import asyncio
import json
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tenure.agents.checks import declared, inputs, seal
from tenure.agents.desks.files import older_than, remove
from tenure.agents.terms import Terms
from tenure.app import launch, preparing
from tenure.app.agents.assigning import assign, discard_inputs
from tenure.app.approvals import Answer
from tenure.app.learning.recording import record_sitting
from tenure.app.live import Launched, Surface
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.checks import TRIAL
from tenure.core.errors import StopError, TenureError
from tenure.core.messages import AssistantMessage, ToolCall
from tenure.core.model import Usage
from tenure.core.progress import Progress
from tenure.core.runs import CASE_SESSIONS, Desk, RunSettings
from tenure.core.sandbox import under
from tenure.learning.cases import Case
from tenure.learning.outcomes import case_of
from tenure.sandbox.boundary import real
from tenure.sandbox.guarded import guarding

STALE_SECONDS = 86400  # after which a folder must be that of a process that was killed
UNJUDGED = "Nothing can judge this case."
MOST_FAULTS = 3  # in a row, after which something is broken
_NO_USE = ("apply_changes", "propose_position")
# Through these a trial run could reach a sealed case, or leave something for the next run.
_LASTING = ("remember", "recall", "search_sessions", "forget", "extract_facts", "delegate", "message", "save_skill")

Call = tuple[str, Mapping[str, object]]  # a tool, and its arguments


@dataclass(frozen=True, kw_only=True)
class Attempt:
    passed: bool
    answer: str = ""
    check_output: str = ""  # may hold the expected answer
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0  # without the checks
    run: str = ""
    fault: str = ""  # why it says nothing of the agent: an outage, or a spent budget other than the run's own
    stop_reason: str = ""
    cause: str = ""  # of the stop: which budget, or the kind of the model's fault
    tainted: bool = False

    @property
    def lasting_fault(self) -> bool:
        """Whether the next run would meet it too."""
        return bool(self.fault) and (self.stop_reason == "budget" or self.cause in ("auth", "quota"))

    @property
    def outage(self) -> bool:
        """Whether its fault has nothing to do with the case or the skills."""
        passing = (self.stop_reason, self.cause) == ("model_error", "transient")
        return self.lasting_fault or passing or self.stop_reason == "interrupted"

    @property
    def error(self) -> TenureError:
        return StopError("budget", self.fault, self.cause) if self.stop_reason == "budget" else TenureError(self.fault)


async def sit(
    system: System,
    settings: RunSettings,
    case: Case,
    *,
    scored: bool,
    surface: Surface | None = None,
    call: Call | None = None,
    sessions: str = CASE_SESSIONS,
) -> Attempt:
    """A `scored` run is work for the ledger. Whatever its tier, the agent acts as a Student, and nobody is asked.

    With a `call`, that is the whole run, and its output the answer. Cancelling this stops the run in good order.
    """
    run = secrets.token_hex(6)
    folder = real(system.home) / "work" / "cases" / run
    clock = _Clock(surface or Surface())
    try:
        files, attached = await asyncio.to_thread(_lay_out, system, settings, case, folder, attach=not call)
        terms = Terms(case.own_checks, files) if scored else Terms(case.own_checks, files, 0, TRIAL)
        own, quiet = _confined(system, settings, case, folder, scored), Surface(clock.watch, _nobody)
        launched = await (
            _perform(system, quiet, own, case.input, terms, call, run, sessions + run)
            if call
            else launch.start(
                system, quiet, case.input, own, opening=attached, terms=terms, new_run=run, new_session=sessions + run
            )
        )
        try:
            result = await launched.finish()
        finally:  # the ledger has a first attempt even if a retry is cut short
            outcome = replace(case_of(launched.run.context.events), run=run)
            if scored and (outcome.passed is not None or outcome.transient or outcome.unsound):
                await asyncio.to_thread(record_sitting, system, case, outcome)
            await asyncio.to_thread(remove, launched.run.context.boundary.scratch)
    finally:
        await asyncio.to_thread(remove, folder)
        await asyncio.to_thread(discard_inputs, system, run)
    ended = launched.run.state.ended
    assert ended
    # A tool's fault excuses no failure here, or a skill could stage one whenever it is unsure.
    fault = outcome.transient if outcome.passed is None else ""
    unjudged = outcome.passed is None and ended.stop_reason == "answered" and not outcome.unsound
    return Attempt(
        passed=outcome.passed is not False and ended.stop_reason == "answered" and not unjudged,
        answer=outcome.answer or ended.output,
        check_output=outcome.check_output or ended.error,
        usage=result.usage,
        seconds=clock.seconds,
        run=run,
        fault=fault or UNJUDGED * unjudged,
        stop_reason=ended.stop_reason,
        cause=ended.cause,
        tainted=outcome.tainted,
    )


async def _nobody(request: ev.ApprovalRequested) -> Answer:
    return Answer(False, "This is an exercise, and nobody can be asked.")


def _lay_out(
    system: System, settings: RunSettings, case: Case, folder: Path, attach: bool
) -> tuple[dict[str, bytes], Sequence[ev.Event]]:
    for stale in older_than(STALE_SECONDS, folder.parent):
        remove(stale)
    folder.mkdir(0o700, parents=True)
    files = dict(case.files)
    inputs.save(folder, laid := _of_checks(system, settings, case) | files)
    for path in (folder / name for name, data in laid.items() if data.startswith(b"#!")):  # a case keeps no modes
        path.chmod(0o755)
    names = case.attached if attach else ()
    sent = preparing.attach(system, [folder / name for name in names]) if names else []
    return files, [replace(each, name=name) for each, name in zip(sent, names, strict=True)]


def _of_checks(system: System, settings: RunSettings, case: Case) -> dict[str, bytes]:
    """The files that its checks run or declare, from the workspace or else from beside the case file."""
    specialist, found = system.staff.find(settings.agent), dict[str, bytes]()
    checks = [each for each in (*(specialist.position.checks if specialist else ()), *case.checks) if each.is_program]
    folders = [*([Path(case.source).parent] if case.source else []), Path(settings.workspace)]
    if system.confined:  # who has no other folder to look in
        folders = [each for each in folders if each == system.workspace or under(each, system.home / "work")]
    for folder in (each for each in folders if checks and each.is_dir() and each != system.home):
        boundary = system.boundary(replace(settings, workspace=str(folder), desk=None, hidden=()), "")
        names = [name for each in checks for name in each.files or declared.reliance(each, boundary).scripts]
        names = [name for name in names if Path(name).name not in case.input]  # the agent is to write such a one
        found |= inputs.read(boundary, seal.declared_files(guarding(boundary, names)))
    return found


def _confined(system: System, settings: RunSettings, case: Case, folder: Path, scored: bool) -> RunSettings:
    withheld = _NO_USE if scored else (*_NO_USE, *_LASTING)
    tools = system.toolbox.tools if settings.only_tools is None else settings.only_tools
    return replace(
        settings,
        workspace=str(folder),
        desk=Desk("copy", str(folder), origin=str(folder)),
        tier="student",
        mode=settings.mode if scored or settings.mode == "plan" else "auto",
        only_tools=tuple(name for name in tools if name not in withheld),
        hidden=tuple(sorted({*settings.hidden, *([case.source] if Path(case.source).is_file() else [])})),
        rehearsal=True,
        trusted=settings.trusted and not case.tainted,
        untrusted_task=settings.untrusted_task or case.tainted,
    )


async def _perform(
    system: System, surface: Surface, settings: RunSettings, task: str, terms: Terms, call: Call, run: str, session: str
) -> Launched:
    def assigned() -> tuple[RunSettings, ev.Assigned | None]:
        specialist = system.staff.find(settings.agent)
        return assign(system, run, task, settings, terms, specialist=specialist, term=0, no_credit=TRIAL)

    own, assignment = await asyncio.to_thread(assigned)
    made = ToolCall("call_1", call[0], json.dumps(call[1], ensure_ascii=False))
    opening = [*filter(None, [assignment]), ev.Continued("task"), ev.Replied(AssistantMessage(calls=(made,)), Usage())]
    own = replace(own, direct=True)
    launched = await launch.start(system, surface, task, own, opening=opening, new_run=run, new_session=session)
    launched.run.verbatim = {made.id: made.arguments}
    return launched


class _Clock:
    """From the first request to the last reply or result."""

    def __init__(self, surface: Surface) -> None:
        self.seconds = 0.0
        self._surface = surface
        self._began = 0.0

    def watch(self, event: ev.Event | Progress) -> None:
        if isinstance(event, ev.Continued):
            self._began = self._began or time.monotonic()
        elif isinstance(event, ev.Replied | ev.CallFinished):
            self.seconds = time.monotonic() - self._began
        self._surface.watch(event)
