"""Empties the outbox, each chat's pieces in order.

A piece is marked before it is sent, so one that a crash cut short is known. Such a piece, like one that got no clear
answer, may have arrived. It is sent again with a mark that says so, at most twice.
"""

import asyncio
import time
from dataclasses import replace

from tenure.app.services import notifying
from tenure.app.services.channels import INBOX
from tenure.gateways import kinds
from tenure.gateways.contract import GatewayError
from tenure.gateways.line import Line
from tenure.gateways.posting import NOTICE, outgoing
from tenure.gateways.remarks import say
from tenure.store.gateways_post import Piece

MOST_RESENDS = 2
SEND_SECONDS = 180
LONGEST_WAIT = 300  # seconds between two attempts, unless the platform asks for more
PATIENCE = 86400  # seconds for which a platform may be away


def is_due(line: Line, piece: Piece) -> bool:
    return max(piece.due, line.paused.get(piece.chat, 0)) <= time.time()


async def drain(line: Line, chat: str) -> None:
    """Until nothing is due. The caller holds the gateway, and nothing else of its is sending to that chat."""
    while due := [e for e in await asyncio.to_thread(line.post.heads) if e.chat == chat and is_due(line, e)]:
        if (piece := due[0]).state == "sending":
            await _failed(line, piece, GatewayError("Tenure stopped while it was being sent", "unknown", 0))
        else:
            await _attempt(line, piece)


async def _attempt(line: Line, waiting: Piece) -> None:
    message = outgoing(waiting)
    if message.file:
        message = outgoing(waiting, await asyncio.to_thread(line.post.data, waiting))
    if waiting.doubts:
        if message.text and not line.gateway.idempotent:
            message = replace(message, text=say("again") + message.text)
        if fault := await _is_away(line):  # so that an outage does not use up the resends
            await _failed(line, waiting, fault, attempts=waiting.attempts + 1)
            return
    if not (piece := await asyncio.to_thread(line.post.move, waiting, state="sending", attempts=waiting.attempts + 1)):
        return
    try:
        async with asyncio.timeout(SEND_SECONDS):
            remote = str(await line.gateway.send(message) or "")
    except Exception as error:
        known = (
            error if isinstance(error, GatewayError) else GatewayError(kinds.explained(line.system, error), "unknown")
        )
        await _failed(line, piece, known)
    else:
        blank = {} if piece.owner else {"body": "{}"}  # a stranger's holds a code
        await asyncio.to_thread(line.post.move, piece, state="sent", remote=remote, due=time.time(), error="", **blank)


async def _is_away(line: Line) -> GatewayError | None:
    try:
        async with asyncio.timeout(SEND_SECONDS):
            await line.gateway.check()
    except Exception as error:
        return GatewayError(kinds.explained(line.system, error), "later")
    return None


async def _failed(line: Line, piece: Piece, fault: GatewayError, **more: int) -> None:
    why, now, doubts = kinds.explained(line.system, fault), time.time(), piece.doubts + (fault.fault == "unknown")
    hopeless = fault.fault == "refused" or doubts > MOST_RESENDS or now - piece.number / 1e6 > PATIENCE
    if not hopeless:
        wait = (
            min(0.25 * 2 ** min(piece.attempts, 20), LONGEST_WAIT) if fault.retry_after is None else fault.retry_after
        )
        line.paused[piece.chat] = due = now + wait
        await asyncio.to_thread(line.post.move, piece, state="pending", due=due, doubts=doubts, error=why, **more)
        return
    if piece.owner and piece.purpose != NOTICE:  # a notification tells of its own failure
        await asyncio.to_thread(_alert, line, piece, why)
    await asyncio.to_thread(line.post.move, piece, state="failed", doubts=doubts, error=why, **more)
    await line.warn(f"A message could not be sent: {why}.")


def _alert(line: Line, piece: Piece, why: str) -> None:
    if not (owner := line.system.acting_for(piece.owner)).account.works:
        return
    parts = map(outgoing, line.post.pieces(batch=piece.batch))
    whole = "\n\n".join(each.file.name if each.file else each.text for each in parts)
    text = say("undelivered", gateway=line.record.name, error=why, text=whole)
    notifying.outbox(owner).add(notifying.compose(owner, f"gateway:{piece.batch}", "Not delivered", text, INBOX))
