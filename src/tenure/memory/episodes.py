"""Past conversations as searchable turns, under /sessions/AGENT/SESSION. They are derived from the journal."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from tenure.core import events as ev
from tenure.core.errors import TenureError
from tenure.core.memory import Memory
from tenure.core.runs import NO_CONVERSATIONS
from tenure.core.text import one_line
from tenure.memory import paths
from tenure.memory.keeper import Keeper
from tenure.policy.taint import taint_of
from tenure.store.journal import Record

READER = "episodes"
ERASED = "[forgotten]"
USER, CALLS = "user", "calls"  # speakers, beside the agent
OWN_TOOLS = ("remember", "recall", "search_sessions", "forget", "extract_facts", "history")  # they only repeat words
LONGEST_TURN = 2000  # characters; a longer one is stored in parts
MOST_PARTS = 50
BATCH = 25  # conversations in one transaction


@dataclass(frozen=True)
class Turn:
    record: Record
    speaker: str
    text: str
    tainted: bool


def turns(records: Iterable[Record]) -> Iterator[Turn]:
    """What was said in a conversation, and a line for each call. Whatever follows untrusted content is tainted."""
    tainted, agent, asker = False, "", USER
    for record in records:
        tainted |= bool(taint_of(record.event))
        match record.event:
            case ev.RunStarted(task=task, settings=settings) as started:
                agent, asker = settings.agent, settings.ancestors[-1].agent if settings.ancestors else USER
                if not started.forked:
                    yield Turn(record, asker, task, settings.untrusted_task)
            case ev.Steered(text=text, sender=sender):
                yield Turn(
                    record, "another agent" if sender else asker, text, tainted and bool(sender or asker != USER)
                )
            case ev.Replied(message=message) if message.text.strip():
                yield Turn(record, agent, message.text, tainted)
            case ev.CallFinished(outcome="ok" | "error") as call if call.tool not in OWN_TOOLS:
                failed = " (failed)" * (call.outcome == "error")
                yield Turn(record, CALLS, f"{call.tool}{failed}: {one_line(call.summary, 200)}", tainted)


def unread(keeper: Keeper, reader: str) -> dict[str, dict[str, int]]:
    """By conversation, newest first: the runs that have events new to a reader, each with the last that it has had."""
    behind, sessions = keeper.trail.behind(reader), dict[str, dict[str, int]]()
    for run, session in reversed(keeper.journal.sessions_of(behind, without=NO_CONVERSATIONS).items()):
        sessions.setdefault(session, {})[run] = behind[run]
    return sessions


def catch_up(keeper: Keeper, but: str = "", stop: Callable[[], bool] = lambda: False) -> None:
    waiting = [(session, runs) for session, runs in unread(keeper, READER).items() if session != but]
    while waiting and not (stop() or keeper.memories.database.refusal):
        batch, waiting = waiting[:BATCH], waiting[BATCH:]
        new, reached = list[Memory](), dict[str, int]()
        # All under the lock that forgetting takes, so that nothing is written back, or passed over, meanwhile.
        with keeper.memories.changing() as change:
            behind = keeper.trail.behind(READER, [run for _, runs in batch for run in runs])
            for session, _ in batch:
                with suppress(TenureError):  # `audit verify` reports it; it must not hide the other conversations
                    records = keeper.journal.records(session=session)
                    own = [each for each in records if each.session == session and each.run in behind]
                    new += _rows(records, {each.run: behind[each.run] for each in own})
                    reached |= {each.run: each.seq for each in own}
            keeper.added |= bool(change.add(new))
            keeper.trail.advance(READER, reached, change.connection)


def _rows(records: Sequence[Record], behind: dict[str, int]) -> Iterator[Memory]:
    agents = {each.run: each.event.settings.agent for each in records if isinstance(each.event, ev.RunStarted)}
    new = (turn for turn in turns(records) if turn.record.seq > behind.get(turn.record.run, turn.record.seq))
    for _, group in groupby(new, lambda turn: turn.record.run if turn.speaker == CALLS else id(turn.record)):
        together = list(group)
        first = replace(together[0], tainted=together[-1].tainted)
        record, text = first.record, paths.storable("\n".join(turn.text for turn in together))
        if not text.replace(ERASED, "").strip():
            continue
        for number, part in zip(range(MOST_PARTS), parts(text), strict=False):
            yield Memory(
                folder=f"{paths.SESSIONS}/{agents[record.run]}/{record.session}",
                name=f"{record.run}-{record.seq}{f'.{number}' * bool(number)}",
                text=part,
                speaker=first.speaker,
                thread=record.session,
                time=datetime.datetime.fromtimestamp(record.at).isoformat(timespec="seconds"),
                created=record.at,
                used=record.at,
                run=record.run,
                tainted=first.tainted,
            )


def parts(text: str) -> Iterator[str]:
    while len(text) > LONGEST_TURN:
        gaps = (text.rfind(gap, LONGEST_TURN // 2, LONGEST_TURN) + 1 for gap in ("\n", ". ", " "))
        end = next(filter(None, gaps), LONGEST_TURN)
        yield text[:end].rstrip()
        text = text[end:].lstrip()
    yield text
