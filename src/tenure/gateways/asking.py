"""Approvals in a chat. One can be answered only by the sender to whom it was shown, and where it was shown.

The journal does the rest: a request's id stands for one exact call, and is answered once.
"""

import asyncio
import json
from dataclasses import replace
from functools import partial

from tenure.app.approvals import Answer, may_answer, run_of
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.app.users import approving
from tenure.core.errors import InputError
from tenure.core.events import ApprovalRequested
from tenure.core.runs import ASSISTANT
from tenure.gateways.contract import Button
from tenure.gateways.line import Line
from tenure.gateways.posting import Mailbox, outgoing, verbatim
from tenure.gateways.remarks import say


def offer(box: Mailbox, key: str, sender: str, request: ApprovalRequested, owner: str = "") -> None:
    """`owner` is that of the run, if it is another user. Blocks."""
    who = "The assistant" if request.agent == ASSISTANT else request.agent
    call = request.preview or json.dumps(request.arguments, ensure_ascii=False, indent=2)
    facts = [request.summary] * (request.summary not in call) + [f"Why it asks: {request.reason}"]
    facts += [f"Danger: {each}" for each in request.dangers]
    buttons, rules = (
        [Button("Deny", f"/deny {request.id}")],
        "" if owner or box.place.group else ", ".join(request.always),
    )
    if owner or may_answer(box.system, request):
        facts += [say("always", rules=rules)] * bool(rules)
        buttons[:0] = [
            Button("Approve", f"/approve {request.id}"),
            *[Button("Always allow", f"/always {request.id}")] * bool(rules),
        ]
    else:
        facts.append(say("needs_role", role=request.role))
    shown = f"{verbatim(call, 'diff' * call.startswith('---'))}\n\n{verbatim(chr(10).join(facts))}"
    text = say("ask", who=who + f", for {owner}," * bool(owner), tool=request.tool, shown=shown)
    box.say(f"ask {sender} {request.id} {key}", text, buttons, _purpose(sender, request.id), "A request for approval")


async def answer(line: Line, me: System, box: Mailbox, sender: str, approval: str, given: Answer) -> str:
    """Returns the run that goes on."""
    place = box.place
    asked = await asyncio.to_thread(
        box.post.pieces, chat=place.chat, owner=box.owner, purpose=_purpose(sender, approval)
    )
    shown = [each for each in asked if each.attempts and place.thread in (each.thread, each.remote or each.thread)]
    if not shown or (given.always and place.group):
        raise InputError(say("not_offered"))
    if launched := await approving.answer(me, Surface(), approval, given, queued=True):
        await launched.done
    for piece in shown if line.gateway.edits else ():
        if piece.remote and (message := outgoing(piece)).buttons:
            settled = replace(message, text=f"{message.text}\n\n{verdict(given)}", buttons=())
            await line.courtesy(place, partial(line.gateway.edit, piece.remote, settled))
    return launched.run.context.run if launched else run_of(approval)


def verdict(given: Answer) -> str:
    return say("approved" if given.approved else "denied")


def _purpose(sender: str, approval: str) -> str:
    return f"ask {sender} {approval}"
