"""Carries out an approved plan: record it, act, look at the machine, and record what is there. It blocks."""

import hashlib
import time
from dataclasses import replace

from tenure import Host, TenureError, ToolError
from tenure.packs.soc.levels import Approval
from tenure.packs.soc.remedies import planning
from tenure.packs.soc.remedies.ledger import OPEN, Action, Ledger, State
from tenure.packs.soc.remedies.machine import Machine
from tenure.packs.soc.remedies.planning import Plan, Request
from tenure.packs.soc.targets import Response


def apply(host: Host, options: Response, request: Request, approval: Approval) -> Action:
    ledger = Ledger(host)
    with ledger.alone():
        plan = _as_approved(planning.plan(host, options, request), approval)
        if earlier := ledger.open_like(plan.action):
            _settle(ledger, plan.machine, earlier)
        if plan.action.kind != "lock" and planning.holds(plan.machine, plan.action):
            raise ToolError(f"That is already in force on {plan.machine}, though not by an action of this home.")
        action = replace(
            plan.action,
            id=hashlib.sha256(approval.id.encode()).hexdigest()[:10],
            at=time.time(),
            by=host.user,
            run=approval.run,
            approved_by=approval.by,
            commands=plan.commands,
        )
        return _carry_out(ledger, plan, ledger.put(action))


def revert(host: Host, id: str, approval: Approval) -> Action:
    ledger = Ledger(host)
    with ledger.alone():
        plan = _as_approved(planning.plan_revert(host, id), approval)
        action = plan.action
        if action.state == "started":  # so that the SIEM hears of it before it hears of its end
            action = _settle(ledger, plan.machine, action)
        action = replace(action, state="reverting", revert_by=host.user, revert_approved_by=approval.by, error="")
        return _carry_out(ledger, plan, ledger.put(action))


def check(host: Host) -> list[str]:
    """Bring each open action in line with its machine. Returns why any could not be looked at."""
    ledger, faults = Ledger(host), []
    with ledger.alone():
        for action in (each for each in ledger.all() if each.state in OPEN):
            try:
                _settle(ledger, Machine.at(host, action.place, bool(action.host)), action)
            except TenureError as error:
                faults.append(f"{action.id}: {error}")
    return faults


def _as_approved(plan: Plan, approval: Approval) -> Plan:
    if plan.mark not in approval.preview:
        raise ToolError("The machine has changed since the approval, so nothing was done. Ask again.")
    return plan


def _carry_out(ledger: Ledger, plan: Plan, action: Action) -> Action:
    try:
        for step in plan.steps:
            plan.machine.take(step)
    except TenureError as error:
        action = ledger.put(replace(action, error=str(error)))
    try:
        return _settle(ledger, plan.machine, action)
    except TenureError as error:
        raise ToolError(
            f"It is not known how the action {action.id} came out. {error} `tenure soc actions --check` looks again."
        ) from None


def _settle(ledger: Ledger, machine: Machine, action: Action) -> Action:
    """The machine has the last word, not an exit code or a record."""
    state: State
    if planning.holds(machine, action):
        state = "active"
    elif action.state == "reverting":
        state = "reverted"
    elif action.state == "started" and (action.error or not action.is_past):
        state = "failed"
    else:
        state = "expired" if action.is_past else "lapsed"
    return action if state == action.state else ledger.report(replace(action, state=state))
