"""Posts how a chat's run came out, whichever process ended it. Only its final text is posted."""

import asyncio

from tenure.app import approvals
from tenure.app.canvas import board
from tenure.app.result import Result
from tenure.app.system import System
from tenure.core.events import RunEnded
from tenure.gateways import asking
from tenure.gateways.posting import mailbox_of, own_chat, verbatim
from tenure.gateways.remarks import say


async def ended(system: System, id: str, result: Result) -> None:
    await asyncio.to_thread(_post, system, id, result.run, result.changes)


def _post(system: System, id: str, run: str, changes: str) -> None:
    """It may be told twice of one end. A run that is resumed has another."""
    if not (chat := own_chat(system, id)):
        return
    ends = [each.seq for each in system.journal.records(run=run) if isinstance(each.event, RunEnded)]
    result, box = approvals.result_on_record(system, system.journal.run(run)), mailbox_of(system, chat)
    if result.status == "running":
        return
    for request in result.approvals if result.status == "waiting" else ():
        asking.offer(box, "", chat.sender, request)
    shown = board.as_text(system, result.session, run) if result.status == "done" or result.forms else ""
    box.say(
        f"end {run} {ends[-1:]}", f"{_text(result, changes, box.place.group)}\n\n{verbatim(shown) if shown else ''}"
    )


def _text(result: Result, changes: str, group: bool) -> str:
    if result.status == "done":
        return "\n\n".join(filter(None, [result.output, *(f"Warning: {e}" for e in result.warnings), changes]))
    if result.status == "waiting" or result.stop_reason == "superseded":
        return ""
    if result.stop_reason == "interrupted":
        return say("stopped")
    error = result.error or f"It ended with {result.stop_reason}."
    return say("failed_in_group") if group else say("failed" if result.status == "failed" else "cut_short", error=error)
