"""Approvals across users. A request that names a role goes to its holders, whoever's run made it."""

import asyncio
from dataclasses import dataclass

from tenure.app import approvals, launch
from tenure.app.approvals import Answer, Signed
from tenure.app.live import Launched, Surface
from tenure.app.system import System
from tenure.core.errors import InputError, NotFoundError
from tenure.core.events import ApprovalRequested
from tenure.core.text import storable
from tenure.store import users_census
from tenure.store.journal import RunInfo


@dataclass(frozen=True)
class Waiting:
    owner: str  # whose run asks
    run: RunInfo
    request: ApprovalRequested
    may_approve: bool  # if not, it is this user's own and needs somebody else: they can only withdraw it


def waiting_for(system: System) -> list[Waiting]:
    """This user's own requests, oldest first; then others' that name a role that they hold. Blocks."""
    me, account = system.principal.user, system.account
    found = [Waiting(me, *each, approvals.may_answer(system, each[1])) for each in approvals.waiting(system)]
    roles = [role for role in (*account.approves, "admin") if account.holds(role)]
    owners = users_census.asking_for(system.database, roles) if roles else []
    others = [each for owner in owners if owner != me for each in _addressed_to(system, owner)]
    return found + sorted(others, key=lambda each: each.run.updated)


def find(system: System, approval: str) -> Waiting:
    """One of `waiting_for`. Blocks."""
    for each in waiting_for(system):
        if each.request.id == approval:
            return each
    raise _unknown(approval)


async def answer(
    system: System, surface: Surface, approval: str, given: Answer, *, queued: bool = False
) -> Launched | None:
    """Carries one's own run on. Another's is left to a worker, as its owner, and None is returned."""
    owner = await asyncio.to_thread(owner_of, system, approval)
    if owner == system.principal.user:
        return await launch.answer(system, surface, approval, given, queued=queued)
    if given.always:
        raise InputError("Another user's request can be approved only once.")
    signed = Signed(given.approved, system.redact(given.reason), by=system.account)
    await (await launch.answer(system.acting_for(owner), Surface(), approval, signed, queued=True)).done
    return None


def owner_of(system: System, approval: str) -> str:
    """Whose run asked, if that is this user or they may answer it. Blocks."""
    run = storable(approvals.run_of(approval))
    owner = users_census.owner_of(system.database, run)
    if owner == system.principal.user:
        return owner
    if owner and _works(system, owner):
        asked = (each.event for each in system.acting_for(owner).journal.records(run=run))
        if any(isinstance(e, ApprovalRequested) and e.id == approval and _is_for(system, e) for e in asked):
            return owner
    raise _unknown(approval)


def _addressed_to(system: System, owner: str) -> list[Waiting]:
    waiting = approvals.waiting(system.acting_for(owner)) if _works(system, owner) else []
    return [Waiting(owner, info, request, True) for info, request in waiting if _is_for(system, request)]


def _is_for(system: System, request: ApprovalRequested) -> bool:
    return request.role is not None and system.account.holds(request.role)


def _works(system: System, owner: str) -> bool:
    return bool((account := system.directory.find(owner)) and account.works)


def _unknown(approval: str) -> NotFoundError:
    return NotFoundError(f"There is no approval {approval[:80]!r}. `tenure approvals` lists those that wait.")
