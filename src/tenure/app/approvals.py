"""Who may answer a request for approval, and what an answer leaves behind."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from tenure.app.canvas.plugin import canvases
from tenure.app.result import Result, result_of
from tenure.app.system import System
from tenure.core.errors import ConflictError, ForbiddenError, InputError, NotFoundError, TenureError
from tenure.core.events import ApprovalAnswered, ApprovalRequested, CallFinished
from tenure.core.runs import Status
from tenure.kernel.state import State
from tenure.store.journal import RunInfo
from tenure.store.users import Account

OPEN: tuple[Status, ...] = ("running", "waiting")


@dataclass(frozen=True)
class Answer:
    approved: bool
    reason: str = ""  # the model is told the reason for a denial
    always: bool = False  # also save the request's `always` rules for this workspace


@dataclass(frozen=True)
class Signed(Answer):
    """The answer of somebody other than the run's owner."""

    by: Account = field(kw_only=True)


# Returns None to leave the request open, which parks the run.
Approver = Callable[[ApprovalRequested], Awaitable[Answer | bool | None]]


def state_of(system: System, run: str) -> State:
    return State.of(record.event for record in system.journal.records(run=run))


def waiting(system: System) -> list[tuple[RunInfo, ApprovalRequested]]:
    """Oldest first. A run that was killed at its question counts too."""
    asked = pending(system)
    return [(info, each) for info in reversed(system.journal.runs(status=OPEN)) for each in asked.get(info.id, ())]


def pending(system: System) -> dict[str, list[ApprovalRequested]]:
    """By run. Thousands may wait, so this reads only the events that open or settle a question."""
    found = {}
    for run, events in system.journal.since_asking(OPEN).items():
        state = State()
        try:
            for event in events:
                if isinstance(event, CallFinished):
                    state.requests.pop(event.call_id, None)
                else:
                    state.apply(event)
            found[run] = state.pending
        except TenureError as error:  # one run that cannot be read must not hide the others
            system.announce(f"Run {run}: {error}")
    return found


def of_children(system: System, run: str) -> list[ApprovalRequested]:
    """What the runs that it delegated, directly or not, wait for."""
    parked = [each.id for each in system.journal.runs(parent=run, status=["waiting"]) if each.delegator]
    return [asked for each in parked[::-1] for asked in (*state_of(system, each).pending, *of_children(system, each))]


def result_on_record(system: System, info: RunInfo) -> Result:
    """How a run came out that is not at work here. Blocks."""
    state = state_of(system, info.id)
    result = with_forms(system, result_of(info.id, info.session, info.settings.model, state))
    return with_children(system, result) if state.children else result


def with_forms(system: System, result: Result) -> Result:
    """Blocks."""
    if result.status != "waiting":
        return result
    return replace(result, forms=tuple(canvases(system).awaited(result.session)))


def with_children(system: System, result: Result) -> Result:
    """Blocks."""
    asked = of_children(system, result.run)
    return replace(result, approvals=(*result.approvals, *asked), usage=system.meter.used(result.run))


def run_of(approval: str) -> str:
    return approval.rpartition("-")[0]


def open_request(state: State, approval: str) -> ApprovalRequested:
    if earlier := state.answers.get(approval):
        raise ConflictError(f"{approval} was already {'approved' if earlier.approved else 'denied'} by {earlier.by}.")
    for request in state.pending:
        if request.id == approval:
            return request
    raise NotFoundError(f"No approval {approval[:80]!r} is waiting. `tenure approvals` lists those that are.")


def may_answer(system: System, request: ApprovalRequested) -> bool:
    """Whether this user may approve a request of their own run."""
    return request.role is None or (system.account.holds(request.role) and not system.config.four_eyes)


def check_may_approve(system: System, request: ApprovalRequested) -> None:
    if not may_answer(system, request):
        held = system.account.holds(request.role or "")
        why = "other than you, since it is your own request" if held else "which you don't have"
        raise ForbiddenError(f"{request.id} needs an approver with the role `{request.role}`, {why}.")


def check(system: System, request: ApprovalRequested, answer: Answer) -> None:
    """A run's owner may deny any request of it."""
    if isinstance(answer, Signed):
        if not (request.role and answer.by.holds(request.role)):
            raise ForbiddenError(f"{request.id} is not for {answer.by.name} to answer.")
    elif answer.approved:
        check_may_approve(system, request)
    if answer.approved:
        if request.expires is not None and time.time() > request.expires:
            raise InputError(
                f"{request.id} has expired. `tenure resume {run_of(request.id)}` goes on without the call."
            )
        if answer.always and not request.always:
            raise InputError(f"No standing rule would safely cover {request.id}. Approve it once instead.")


def accept(system: System, request: ApprovalRequested, answer: Answer, workspace: str) -> ApprovalAnswered:
    """Check an answer, save its rules, and return it as an event."""
    check(system, request, answer)
    if answer.approved and answer.always:
        system.rulebook.allow(request.always, Path(workspace))
    by = answer.by.name if isinstance(answer, Signed) else system.principal.user
    return ApprovalAnswered(request.id, answer.approved, by, answer.reason)
