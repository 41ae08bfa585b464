"""Has the summariser condense collapsed turns, in as many pieces as its window needs."""

from collections.abc import Sequence
from functools import partial

from tenure.core.errors import ModelError
from tenure.core.events import CallFinished
from tenure.core.messages import AssistantMessage, UserMessage
from tenure.core.model import Request
from tenure.kernel.calling import aside, window_of, with_fallback
from tenure.kernel.notes import note
from tenure.kernel.pieces import BYTES_PER_TOKEN, Piece, cut, tokens
from tenure.kernel.run import Run
from tenure.kernel.services import Engine

USUAL_REQUESTS = 3  # results are trimmed to fit about this many, which bounds what a summary costs
LEAST_KEPT = 300  # characters of each


async def summarise(run: Run, pieces: Sequence[Piece], most_tokens: int) -> str:
    """Raises ModelError if no summary can be had."""
    return await with_fallback(run, "summariser", partial(_summarise, run, pieces, most_tokens))


async def _summarise(run: Run, pieces: Sequence[Piece], most_tokens: int, engine: Engine, patient: bool) -> str:
    window, summary = window_of(run, engine), run.transcript.summary
    most_tokens = min(most_tokens, window // 6)
    task = cut(run.state.task, window * BYTES_PER_TOKEN // 4, run.transcript.task_ref)
    room = max((window * 2 // 3 - most_tokens - tokens(task)) * BYTES_PER_TOKEN, LEAST_KEPT)
    each = max(USUAL_REQUESTS * room // max(len(pieces), 1), LEAST_KEPT)
    written = (_written_out(piece, USUAL_REQUESTS * room if piece.is_users else each) for piece in pieces)
    record = "\n\n".join(written).encode()
    for start in range(0, len(record), room):
        part = record[start : start + room].decode(errors="ignore")
        ask = note("summarise", task=task, summary=summary or "(none yet)", record=part, words=most_tokens // 2)
        reply = await aside(run, "summariser", Request(note("summariser"), (UserMessage(ask),)), engine, patient)
        if reply.message.calls or reply.finish == "refused" or not reply.message.text.strip():
            raise ModelError(f"{engine.model.name} answered with no summary.", "rejected")
        summary = reply.message.text.strip().encode()[: most_tokens * BYTES_PER_TOKEN].decode(errors="ignore")
    return summary


def _written_out(piece: Piece, keep: int) -> str:
    if isinstance(piece.event, CallFinished):
        who = f"{piece.event.tool} {piece.event.summary} -> {piece.event.outcome}"
    else:
        who = "assistant" if isinstance(piece.original, AssistantMessage) else "user"
    text = piece.original.text
    if len(text) > keep:
        text = f"{text[: keep * 3 // 4]} ... {text[-keep // 4 :]}"
    return f"#{piece.ref} {who}:\n{text}"
