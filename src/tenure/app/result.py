"""How a run came out."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tenure.core.events import ApprovalRequested, Checked
from tenure.core.model import Usage
from tenure.core.runs import ASSISTANT, Status, StopReason
from tenure.kernel.state import State
from tenure.store.canvas import OpenForm


@dataclass(frozen=True, kw_only=True)
class Result:
    run: str
    session: str
    status: Status
    stop_reason: StopReason | None  # None while it is running
    output: str
    usage: Usage
    approvals: tuple[ApprovalRequested, ...]
    model: str
    error: str
    warnings: tuple[str, ...]
    data: Any  # the answer as a value, if the run had a schema and is done
    agent: str = ASSISTANT
    checks: tuple[Checked, ...] = ()  # the verdict on each attempt
    changes: str = ""  # says what it left in a copy or a worktree, and how to apply that
    forms: tuple[OpenForm, ...] = ()  # those on the canvas that it waits for


def result_of(run: str, session: str, model: str, state: State, parse: Callable[[str], Any] = json.loads) -> Result:
    ended = state.ended
    structured = state.settings and state.settings.schema is not None
    return Result(
        run=run,
        session=session,
        status=ended.status if ended else "running",
        stop_reason=ended.stop_reason if ended else None,
        output=ended.output if ended else "",
        usage=state.usage,
        approvals=tuple(state.pending),
        model=state.model or model,
        error=ended.error if ended else "",
        warnings=ended.warnings if ended else (),
        data=parse(ended.output) if structured and ended and ended.status == "done" else None,
        agent=state.settings.agent if state.settings else ASSISTANT,
        checks=tuple(state.verdicts),
    )
