"""Keeps the conversation inside the model's window, cheapest step first. The journal keeps the originals."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from tenure.core.errors import ModelError, StopError
from tenure.core.events import Attached, Compacted, CompactionFailed, Replied
from tenure.kernel.calling import window_of
from tenure.kernel.digest import digest, retold
from tenure.kernel.interventions import before_compaction
from tenure.kernel.pieces import BYTES_PER_TOKEN, Piece, tokens
from tenure.kernel.run import Run
from tenure.kernel.services import Engine
from tenure.kernel.summary import summarise

MOST_FAILURES = 3  # overflows and failed summaries in a row
USABLE = 0.9  # of the window; the rest is for the reply, and for error in the estimate

# Shares of the room: the usable window, less the prompt and all that must stay word for word.
FULL = 0.85  # compaction starts here
ENOUGH = 0.5  # and aims for this, so that it is rare and the cached prefix lasts
FRESH = 0.25  # the latest turns, which are left alone; also the most that one turn's results may take
LOG, SUMMARY, EARLIER, OPEN = 0.15, 0.1, 0.15, 0.4  # the parts of the digest
WORTH_IT = 0.1  # the least that a step must free

LONGEST_RESULTS, LONGEST_SUMMARY = 25_000, 4_000  # tokens, however large the window
LEAST_KEPT = 400  # characters of a fresh result


def room_in(run: Run, engine: Engine) -> tuple[int, int]:
    """The tokens that the history may use, and those that must stay whatever happens."""
    transcript = run.transcript
    said = (
        piece for piece in (*transcript.kept, *transcript.pieces) if piece.is_users and piece.ref >= transcript.task_ref
    )
    fixed = transcript.prompt_size + sum(piece.size for piece in said) + sum(map(tokens, transcript.pins.values()))
    return max(int(USABLE * window_of(run, engine) / transcript.scale) - fixed, 0), fixed


def fits(run: Run, engine: Engine) -> bool:
    room, fixed = room_in(run, engine)
    return run.transcript.size - fixed <= FULL * room and not _spilled(run.transcript.pieces, room)


async def fit(run: Run, engine: Engine) -> int:
    """Make the next request fit `engine`, and return the room. Raises StopError if that is hopeless."""
    transcript, state = run.transcript, run.state
    if state.overflows >= MOST_FAILURES:
        raise _full(engine, f"it was rejected as too long {state.overflows} times in a row")
    room, fixed = room_in(run, engine)

    def used() -> float:
        return (transcript.size - fixed) / max(room, 1)

    if keep := _spilled(transcript.pieces, room):
        await run.record(Compacted("spill", keep))
    if used() > FULL:
        await before_compaction(run)
        await _clear(run, _stale(transcript.pieces, room), room)
        if used() > ENOUGH:
            await _collapse(run, _stale(transcript.pieces, room), room)
        # The latest turn is too large by itself: first its arguments go, and at the last all of it.
        if used() > FULL:
            await _clear(run, [piece for piece in transcript.pieces if isinstance(piece.event, Replied)], room)
        for everything in (False, True):
            failures = -1
            while used() > 1 and failures < state.failed_summaries:  # again only after a summary that failed
                failures = state.failed_summaries
                turns = transcript.pieces if everything else _stale(transcript.pieces, room)
                await _collapse(run, turns, room, again=True)
    if used() > 1 and state.failed_summaries >= MOST_FAILURES:
        raise _full(engine, f"summarising it failed {state.failed_summaries} times in a row")
    if state.rejected_by == engine.model.name:
        raise _full(engine, "the task, the prompt and what is pinned leave nothing more to remove")
    return room


def _spilled(pieces: Sequence[Piece], room: int) -> dict[int, int]:
    """How to cut what the model has not seen yet, which costs no cache. Small results leave their share to others."""
    unseen = takewhile(lambda piece: not isinstance(piece.event, Replied), reversed(pieces))
    latest = sorted((piece for piece in unseen if piece.is_material), key=lambda piece: piece.size)
    attached = any(isinstance(piece.event, Attached) for piece in latest)  # the user meant those to be read whole
    left, keep = 2 * FRESH * room if attached else min(FRESH * room, LONGEST_RESULTS), {}
    for done, piece in enumerate(latest):
        allowed = left / (len(latest) - done)
        left -= min(piece.size, allowed)
        text = piece.original.text
        characters = max(int(allowed * len(text) / max(tokens(text), 1)) - 100 * BYTES_PER_TOKEN, LEAST_KEPT)
        if piece.size > allowed and replace(piece, keep=characters).size < piece.size:
            keep[piece.ref] = characters
    return keep


async def _clear(run: Run, pieces: Sequence[Piece], room: int) -> None:
    old = [piece for piece in pieces if piece.keep != 0 and (piece.is_material or isinstance(piece.event, Replied))]
    freed = {piece.ref: gain for piece in old if (gain := piece.size - replace(piece, keep=0).size) > 0}
    if sum(freed.values()) > WORTH_IT * room:
        await run.record(Compacted("clear", dict.fromkeys(freed, 0)))


async def _collapse(run: Run, turns: Sequence[Piece], room: int, *, again: bool = False) -> None:
    """Turn whole turns into a log, and the log into a summary once it is long.

    With `again`, an earlier digest alone is reason enough: it may have been made for a larger window.
    """
    transcript = run.transcript
    removable = [piece for piece in turns if not (piece.is_users and piece.ref >= transcript.task_ref)]
    if sum(piece.size for piece in removable if again or not isinstance(piece.event, Compacted)) <= WORTH_IT * room:
        return
    logged = [*transcript.logged, *(piece for piece in turns if piece.line)]
    said = retold(
        [*transcript.kept, *(piece for piece in turns if piece.is_users)], transcript, OPEN * room, EARLIER * room
    )
    log, summary = "\n".join(piece.line for piece in logged), ""
    # Nothing that the user said is dropped before the summariser has read it: it may be a rule, in any language.
    if tokens(log) > LOG * room or any(piece.is_users and said[piece.ref] != piece.original.text for piece in logged):
        if run.state.failed_summaries >= MOST_FAILURES:
            return
        try:
            log, summary = "", await summarise(run, logged, max(min(int(SUMMARY * room), LONGEST_SUMMARY), 100))
        except ModelError as error:
            await run.record(CompactionFailed(str(error)))
            return
    text = digest(transcript, said, summary or transcript.summary, log)
    if not summary and tokens(text) >= sum(piece.size for piece in turns):
        return
    await run.record(Compacted("summarise" if summary else "collapse", {}, turns[-1].turn, text, summary))


def _stale(pieces: Sequence[Piece], room: int) -> list[Piece]:
    """All but the latest turns. The very latest is never stale: the model has yet to see its results."""
    size = 0
    for piece in reversed(pieces):
        size += piece.size
        if size > FRESH * room and piece.turn < pieces[-1].turn:
            return [each for each in pieces if each.turn <= piece.turn]
    return []


def _full(engine: Engine, why: str) -> StopError:
    advice = "Use a model with a larger window, check `context_window`, or start a new session."
    return StopError("context_full", f"The conversation does not fit {engine.model.name}: {why}. {advice}")
