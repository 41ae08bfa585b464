"""The calls that wait for a person."""

import asyncio
from dataclasses import dataclass
from functools import partial

from fastapi import APIRouter
from pydantic import Field

from tenure.app import approvals, launch, locating
from tenure.app.live import Surface
from tenure.app.result import Result
from tenure.app.services.workflows import naming
from tenure.app.system import System
from tenure.app.users import approving
from tenure.core.events import ApprovalRequested
from tenure.core.runs import NO_CONVERSATIONS
from tenure.server import running
from tenure.server.access import Here, Me
from tenure.server.shapes import Body, Limit, Wait

router = APIRouter(prefix="/api/approvals", tags=["approvals"])


@dataclass(frozen=True, kw_only=True)
class Approval(ApprovalRequested):
    """`preview` is the diff or the command, `rule` what asks, and `always` the rules that would be saved."""

    run: str
    conversation: str  # of the outermost run, if it has one; this and the workspace are empty for another user's
    task: str
    owner: str
    at: float
    workspace: str
    may_approve: bool


class Answering(Body):
    approved: bool = Field(strict=True)
    reason: str = Field("", max_length=10_000, description="The model is told the reason for a denial.")
    always: bool = Field(False, description="Also save the request's `always` rules for its workspace.")
    wait: Wait = False


@dataclass(frozen=True)
class Answered:
    run: str
    session: str
    status: str  # queued if it is left to a worker, as another user's is
    result: Result | None = None  # if it is yours, and you waited


@router.get("")
def listed(me: Me, limit: Limit = 200) -> list[Approval]:
    """Your own, oldest first; then others' that name a role which you hold."""
    return [_described(me, each) for each in approving.waiting_for(me)[:limit]]


@router.get("/{approval}")
def show(me: Me, approval: str) -> Approval:
    """One that still waits."""
    return _described(me, approving.find(me, approval))


@router.post("/{approval}")
async def answer(me: Me, site: Here, approval: str, given: Answering) -> Answered:
    """Approve or deny a call. Its run goes on in the background."""
    waiting = await asyncio.to_thread(_open, me, approval)
    info, said = waiting.run, approvals.Answer(given.approved, given.reason, given.always)
    if given.approved and not waiting.may_approve:
        approvals.check_may_approve(me, waiting.request)
    flow = await asyncio.to_thread(naming.behind, me, info.id)
    if flow or waiting.owner != me.principal.user:
        if queued := await approving.answer(me, Surface(), approval, said, queued=True):
            await queued.done
        return Answered(info.id, info.session if waiting.owner == me.principal.user else "", "queued")
    await running.let_go(me, info)
    top = await asyncio.to_thread(locating.outermost, me, info)
    await site.running.carry(me, partial(launch.answer, me, approval=approval, given=said), top.id)
    result = await running.result(me, top.id, True) if given.wait else None
    return Answered(top.id, top.session, result.status if result else "running", result)


def _open(me: System, approval: str) -> approving.Waiting:
    """Thousands may wait, so this reads the one run."""
    asker = me.acting_for(owner := approving.owner_of(me, approval))
    request = approvals.open_request(approvals.state_of(asker, run := approvals.run_of(approval)), approval)
    may_approve = owner != me.principal.user or approvals.may_answer(me, request)
    return approving.Waiting(owner, asker.journal.run(run), request, may_approve)


def _described(me: System, waiting: approving.Waiting) -> Approval:
    info, own = waiting.run, waiting.owner == me.principal.user
    above = info.settings.ancestors
    top = me.journal.run(above[0].run) if own and above else info
    return Approval(
        **vars(waiting.request),
        run=info.id,
        conversation=top.session if own and not top.session.startswith(NO_CONVERSATIONS) else "",
        task=info.task,
        owner=waiting.owner,
        at=info.updated,
        workspace=info.settings.workspace if own else "",
        may_approve=waiting.may_approve,
    )
