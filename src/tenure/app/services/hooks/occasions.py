"""What happens in a run, as hooks see it."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.effects import Effects
from tenure.core.errors import TenureError
from tenure.core.plugins import ProposedCall
from tenure.core.runs import TIERS
from tenure.policy.taint import taint
from tenure.policy.tiers import as_in_the_workspace
from tenure.triggers.hooks import Occasion, On

LONGEST_OUTPUT = 100_000  # characters


def in_run(context: Context, on: On, key: object, **facts: Any) -> Occasion:
    settings = context.settings
    return Occasion(
        on=on,
        key=f"{context.run}:{key}",
        workspace=Path(settings.workspace),
        place=context.workspace,
        facts={"run": context.run, "session": context.session, "agent": settings.agent, **facts},
        plan=settings.mode == "plan",
    )


def tainted(occasion: Occasion, context: Context, result: ev.CallFinished | None = None) -> Occasion:
    return replace(occasion, untrusted=bool(taint(context) or (result and result.untrusted)))


def of_call(context: Context, on: On, call: ProposedCall, key: str = "", **facts: Any) -> Occasion:
    effects = call.effects
    facts |= {"tool": call.tool, "arguments": dict(call.arguments), "effect": effects.effect.value}
    facts |= {"summary": effects.summary, "files": list(map(str, effects.paths))}
    parts = [as_in_the_workspace(context.settings, part) for part in (*effects.parts, effects)]
    return replace(in_run(context, on, key or call.id, **facts), parts=parts)


def with_result(occasion: Occasion, result: ev.CallFinished) -> Occasion:
    return replace(occasion, facts={**occasion.facts, "status": result.outcome, "output": result.text[:LONGEST_OUTPUT]})


def of_event(system: System, context: Context, event: ev.Event) -> list[Occasion]:
    settings = context.settings
    own = not (settings.direct or settings.ancestors)
    match event:
        case ev.RunStarted() if own:
            return [in_run(context, "run_start", "", task=event.task)]
        case ev.RunEnded() if not settings.direct:
            return _of_end(context, event)
        case ev.ApprovalRequested():
            call = ProposedCall(event.call_id, event.tool, event.arguments, _effects(system, context, event))
            return [of_call(context, "approval_requested", call, event.id, approval=event.id, reason=event.reason)]
        case ev.TierChanged():
            return [of_tier(f"{context.run}:{len(context.events)}", Path(settings.workspace), event)]
    return []


def of_tier(key: str, workspace: Path, event: ev.TierChanged) -> Occasion:
    status = "demoted" if TIERS.index(event.tier) < TIERS.index(event.was) else "promoted"
    facts = {"agent": event.agent, "status": status, "was": event.was, "tier": event.tier, "reason": event.why}
    return Occasion(on="tier_changed", key=key, workspace=workspace, facts=facts)


def _of_end(context: Context, ended: ev.RunEnded) -> list[Occasion]:
    start = max(place for place, each in enumerate(context.events) if isinstance(each, ev.RunStarted))
    started, *rest = context.events[start:]
    assert isinstance(started, ev.RunStarted)
    facts = {"task": started.task, "status": ended.status, "stop_reason": ended.stop_reason}
    facts |= {"output": ended.output[:LONGEST_OUTPUT], "error": ended.error}
    settings = context.settings
    checked = any(isinstance(each, ev.Assigned) for each in rest)
    # A workflow reports its own tasks, once their retries are over.
    is_task = (settings.ancestors or checked) and not settings.service.startswith("workflow")
    events: dict[On, object] = {"run_stop": not settings.ancestors, "task_finished": is_task}
    return [in_run(context, on, len(context.events), **facts) for on, applies in events.items() if applies]


def _effects(system: System, context: Context, request: ev.ApprovalRequested) -> Effects:
    """A request holds less than patterns need."""
    with suppress(TenureError):
        tool, given = system.toolbox_for(context.settings).resolve(request.tool, json.dumps(request.arguments))
        return tool.assess(context, tool.validate(given))
    return Effects(effect=request.effect, summary=request.summary, paths=tuple(map(Path, request.paths)))
