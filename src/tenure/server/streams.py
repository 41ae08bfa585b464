"""Server-sent events: a conversation's journal and what is being written, and what has changed for a user."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Annotated, Any

from fastapi import Depends, Header, Query
from starlette.responses import StreamingResponse

from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.errors import InputError
from tenure.core.progress import FromChild, Notice, Progress, Retrying, TextDelta
from tenure.server.hub import Draft, Hub
from tenure.store.journal import Record

QUIET_SECONDS = 15  # after which a comment keeps proxies from hanging up
GATHER_SECONDS = 0.025  # so that a burst of tokens goes out as one
ALIVE = ": alive\n\n"


class Events(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterator[str], status_code: int = 200) -> None:
        super().__init__(content, status_code, {"X-Accel-Buffering": "no"})


async def _after(
    after: Annotated[str, Query(description="The id of the last event that you have.")] = "",
    last_event_id: Annotated[str, Header(description="The same; it wins over `after`.")] = "",
) -> str:
    return last_event_id or after


After = Annotated[str, Depends(_after)]
Follow = Annotated[bool, Query(description="If false, the stream ends once it has caught up.")]


def frame(data: object, id: str = "") -> str:
    return f"id: {id}\n" * bool(id) + f"data: {json.dumps(data, default=vars, separators=(',', ':'))}\n\n"


def id_of(record: Record) -> str:
    return f"{record.run}:{record.seq}"


def shown(event: ev.Event) -> dict[str, Any]:
    return {"kind": event.kind, **vars(event)} | ({"status": event.status} if isinstance(event, ev.RunEnded) else {})


async def following(hub: Hub, me: System, session: str, after: str, follow: bool, run: str | None = None) -> Events:
    """With `run` it has that run's events alone, and ends when the run ends or parks."""
    records = await asyncio.to_thread(me.journal.records, run=run, session=None if run else session)
    ids = [id_of(each) for each in records]
    if after and after not in ids:
        raise InputError(
            f"This stream has no event {after[:80]!r}. Ask without Last-Event-ID to get it from the start."
        )
    teller = _Teller(records[-1] if records else None, run)
    opening = await asyncio.to_thread("".join, map(_stored, records[ids.index(after) + 1 if after else 0 :]))
    return Events(_stream(hub, me, session, teller, [opening + frame({"kind": "caught_up"})], follow))


async def _stream(
    hub: Hub, me: System, session: str, teller: "_Teller", opening: list[str], follow: bool
) -> AsyncIterator[str]:
    with hub.listening(me, session) as listener:
        listener.stale = True
        yield opening.pop()
        while follow and not teller.is_over:
            # Taken before the journal is read, which then has all that came before this draft.
            draft, stale, listener.stale = hub.draft(me, session), listener.stale, False
            told = [_passing(*listener.passing.popleft()) for _ in range(len(listener.passing))]
            told += teller.stored(await asyncio.to_thread(teller.read, me, session)) if stale else ()
            told += teller.drafted(draft) if draft and draft is hub.draft(me, session) else ()
            if text := "".join(told):
                yield text
            if teller.is_over:
                return
            if await listener.wait(QUIET_SECONDS):
                await asyncio.sleep(GATHER_SECONDS)
            else:
                yield ALIVE


async def changes(hub: Hub, me: System, follow: bool) -> AsyncIterator[str]:
    with hub.listening(me) as listener:
        await hub.look_for(me)
        listener.kinds.clear()
        yield frame({"kind": "caught_up"})
        while follow:
            await listener.wait(QUIET_SECONDS)
            kinds, listener.kinds = listener.kinds, set()
            yield "".join(frame({"kind": kind}) for kind in sorted(kinds)) or ALIVE


class _Teller:
    """How far one listener has got. The deltas that it sends for a reply add up to that reply's text."""

    def __init__(self, last: Record | None, run: str | None) -> None:
        self._last, self._run = last, run
        self._answered = False  # the journal has the reply that a draft may still be of
        self._draft: Draft | None = None
        self._taken = 0  # of the draft's deltas
        self._sent = {"text_delta": "", "thinking_delta": ""}

    @property
    def is_over(self) -> bool:
        return bool(self._run and self._last and isinstance(self._last.event, ev.RunEnded))

    def read(self, me: System, session: str) -> list[Record]:
        if not self._last:
            return me.journal.records(session=session)
        records = me.journal.records_after(session, self._last.run, self._last.seq)
        return [each for each in records if self._run in (None, each.run)]

    def stored(self, records: Sequence[Record]) -> Iterator[str]:
        for record in records:
            self._last, event = record, record.event
            if isinstance(event, ev.Replied):
                if not event.message.text.startswith(self._sent["text_delta"]):
                    self._sent["text_delta"] = ""
                yield self._delta(record.run, "text_delta", event.message.text[len(self._sent["text_delta"]) :])
            if isinstance(event, ev.Continued | ev.Replied | ev.RunEnded):
                self._answered = not isinstance(event, ev.Continued)
                self._begin(None)
            yield _stored(record)

    def drafted(self, draft: Draft) -> Iterator[str]:
        if self._answered or self._run not in (None, draft.run):
            return
        if draft is not self._draft:
            self._begin(draft)
        new, self._taken = draft.deltas[self._taken :], len(draft.deltas)
        yield self._delta(draft.run, "thinking_delta", "".join(e.text for e in new if not isinstance(e, TextDelta)))
        yield self._delta(draft.run, "text_delta", "".join(e.text for e in new if isinstance(e, TextDelta)))

    def _begin(self, draft: Draft | None) -> None:
        self._draft, self._taken, self._sent = draft, 0, dict.fromkeys(self._sent, "")

    def _delta(self, run: str, kind: str, text: str) -> str:
        offset = len(self._sent[kind])
        self._sent[kind] += text
        return frame({"kind": kind, "run": run, "text": text, "offset": offset}) if text else ""


def _stored(record: Record) -> str:
    """The prompt is left out: it is large, and nobody said it."""
    if isinstance(record.event, ev.Briefed):
        return ""
    return frame(
        shown(record.event) | {"run": record.run, "seq": record.seq, "at": record.at} | _child(record), id_of(record)
    )


def _child(record: Record) -> dict[str, str]:
    """That event has a `run` of its own."""
    return {"child": record.event.run} if isinstance(record.event, ev.Delegated) else {}


def _passing(run: str, progress: Progress) -> str:
    match progress:
        case FromChild(event=event) if not isinstance(event, ev.Briefed):
            return frame({"kind": "from_child", "run": progress.run, "agent": progress.agent, "event": shown(event)})
        case Retrying() | Notice():
            return frame({"kind": type(progress).__name__.lower(), "run": run, **vars(progress)})
    return ""
