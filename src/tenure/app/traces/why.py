"""Traces an action to what led to it and what let it happen."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from tenure.app.system import System
from tenure.app.traces.past import Past, check_step
from tenure.app.traces.tree import Call, Step, tree_of
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.effects import Effect
from tenure.core.errors import InputError
from tenure.core.messages import AssistantMessage
from tenure.core.sandbox import Boundary
from tenure.core.text import one_line
from tenure.kernel.pieces import Piece
from tenure.policy.taint import taint
from tenure.store.journal import Record, RunInfo

EXCERPT = 300  # characters


@dataclass(frozen=True)
class Said:
    kind: str  # task or steer
    text: str
    run: str
    at: float


@dataclass(frozen=True)
class Seen:
    ref: int  # its place in the conversation
    source: str
    excerpt: str
    digest: str
    untrusted: bool


@dataclass(frozen=True)
class Section:
    name: str
    digest: str


@dataclass(frozen=True)
class Why:
    step: int
    call: Call | None  # None for a reply without calls
    at: float
    message: Said  # the user's latest that the model had
    task: Said
    seen: tuple[Seen, ...]  # what was new in the request
    model: str
    said: str
    thinking: str
    sections: tuple[Section, ...]
    cites: tuple[ev.Cited, ...]  # the memories and skills that the conversation had been given
    mode: str
    taint: str
    verdicts: tuple[str, ...] = ()  # what the checks and the constitution made of its step


def why(system: System, info: RunInfo, target: str | None) -> list[Why]:
    """`target` is a step's number, or a call's label, id or approval.

    None means all that was judged, or more than a read.
    """
    history = system.journal.history(info.id)
    steps = tree_of([record for record in history if record.run == info.id]).steps
    chosen = _chosen(info.id, steps, target)
    workspace, past = Path(info.settings.workspace), Past()
    context = Context(
        run=info.id,
        session=info.session,
        principal=system.principal,
        settings=info.settings,
        boundary=Boundary(workspace, workspace),
    )
    found: list[Why] = []
    tainted, digest = "", cache(_digest)
    decided: dict[str, str] = {}  # the taint when the gate first ruled on each call
    cited: dict[ev.Cited, None] = {}
    for record in past.walk(history):
        event = record.event
        if isinstance(event, ev.Recalled | ev.CallFinished):
            cited |= dict.fromkeys(event.cites)
        if isinstance(event, ev.ApprovalRequested | ev.CallStarted | ev.CallFinished):
            decided.setdefault(event.call_id, tainted)
        if record.run == info.id and isinstance(event, ev.Replied) and past.step in chosen:
            pieces, reply = past.transcript.pieces, event.message
            spoken = [piece.ref for piece in (*past.transcript.kept, *pieces) if piece.is_users]
            cause = Why(
                step=past.step,
                call=None,
                at=record.at,
                message=_said(history[max(spoken)]),
                task=_said(history[past.transcript.task_ref]),
                seen=tuple(map(_seen, _newest(pieces))),
                model=reply.model,
                said=reply.text,
                thinking=reply.thinking,
                sections=tuple(Section(name, digest(text)) for name, text in past.transcript.sections.items() if text),
                cites=tuple(cited),
                mode=(past.state.settings or info.settings).mode,
                taint=tainted,
                verdicts=_verdicts(steps[past.step - 1]),
            )
            found += [replace(cause, call=call) for call in chosen[past.step]] or [cause]
        tainted = tainted or taint(replace(context, events=[event]))
    return [replace(each, taint=decided.get(each.call.id, each.taint)) if each.call else each for each in found]


def cited_in(system: System, info: RunInfo) -> list[ev.Cited]:
    """The memories and skills that the conversation had been given by the run's end."""
    events = (record.event for record in system.journal.history(info.id))
    return list(
        dict.fromkeys(c for each in events if isinstance(each, ev.Recalled | ev.CallFinished) for c in each.cites)
    )


def _chosen(run: str, steps: list[Step], target: str | None) -> dict[int, list[Call]]:
    if target and target.isascii() and target.isdigit() and len(target) < 10:
        check_step(run, int(target), 1, len(steps))
        if (step := steps[int(target) - 1]).finish is None:
            raise InputError(f"Step {target} got no reply, so nothing came of it. `tenure runs show {run}` says why.")
        return {step.number: step.calls}

    def wanted(call: Call) -> bool:
        if target is not None:
            return target in (call.label, call.id, *(approval.id for approval in call.approvals))
        acted = call.tool == "delegate" or call.effect not in (None, Effect.NONE, Effect.READ)
        return call.outcome == "denied" or bool(call.approvals) or acted

    chosen = {
        step.number: calls
        for step in steps
        if (calls := list(filter(wanted, step.calls))) or (target is None and _verdicts(step))
    }
    if target is not None and not chosen:
        raise InputError(f"Run {run} has no step or call {target!r}. `tenure runs show {run}` numbers them, as in 3.1.")
    return chosen


def _verdicts(step: Step) -> tuple[str, ...]:
    judging = ("checked", "violated", "tier_changed", "intervened")
    return tuple(each.text for each in step.incidents if each.kind in judging)


def _said(record: Record) -> Said:
    event = record.event
    if isinstance(event, ev.Steered):
        return Said("steer", event.text, record.run, record.at)
    assert isinstance(event, ev.RunStarted)
    return Said("task", event.task, record.run, record.at)


def _newest(pieces: list[Piece]) -> list[Piece]:
    replies = [place for place, piece in enumerate(pieces) if isinstance(piece.original, AssistantMessage)]
    return [piece for piece in pieces[replies[-1] + 1 if replies else 0 :] if not piece.is_users]


def _seen(piece: Piece) -> Seen:
    match event := piece.event:
        case ev.CallFinished():
            source, untrusted = f"{event.tool} {event.summary}".strip(), event.untrusted
        case ev.Attached():
            source, untrusted = f"attachment {event.name}", True
        case ev.Recalled():
            source, untrusted = f"recalled by {event.plugin}", event.untrusted
        case ev.Continued(reason="failed_check"):
            source, untrusted = "the check's verdict", False
        case ev.Briefed():
            source, untrusted = "a changed prompt section", event.untrusted
        case _:
            source, untrusted = "a digest of earlier steps" if isinstance(event, ev.Compacted) else "a note", False
    return Seen(piece.ref, source, one_line(piece.message.text, EXCERPT), _digest(piece.original.text), untrusted)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
