"""Runs and requests in the common chat format."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tenure.app.locating import last_run
from tenure.app.result import result_of
from tenure.app.system import System
from tenure.app.traces.past import Past, check_step, find
from tenure.core import events as ev
from tenure.core.messages import ToolMessage
from tenure.core.model import Request
from tenure.kernel.state import State
from tenure.providers.chat.request import Quirks, encode
from tenure.store.journal import Record, RunInfo

Json = dict[str, Any]


def chosen(system: System, runs: Sequence[str], session: str | None) -> Iterator[RunInfo]:
    """Those named and the session's, or else all, oldest first. A wrong name is refused before any is given."""
    named = [find(system, run) for run in runs]
    if session is not None:
        last_run(system, session)
        named += reversed(system.journal.runs(session=session))
    yield from {info.id: info for info in named}.values() if named else map(system.journal.run, system.trail.runs())


def trajectory(system: System, info: RunInfo) -> Json:
    """The conversation as far as the run's end, with nothing compacted. The run's own part begins at `start`."""
    past, earlier = Past(), 0
    for record in system.journal.history(info.id):
        if not isinstance(record.event, ev.Compacted | ev.ImagesDropped):
            past.apply(record.event)
            earlier += record.run != info.id
    about, unanswered = _about(info, past.state), past.state.open_calls
    past.transcript.apply(ev.Continued("retry"))  # which takes in the last results
    pieces = past.transcript.pieces
    pieces[:] = [p for p in pieces if not (isinstance(p.original, ToolMessage) and p.original.call_id in unanswered)]
    body = _in_chat_format(past.transcript.request(), "")
    # Results wait for the next request and neighbours are joined, so only replies tell the runs apart.
    replies = sum(piece.ref < earlier for piece in pieces if isinstance(piece.event, ev.Replied))
    places = [place for place, message in enumerate(body["messages"]) if message["role"] == "assistant"]
    start = places[replies - 1] + 1 if replies else 0
    return about | {"start": start, "messages": body["messages"], "tools": body.get("tools", [])}


def raw(system: System, info: RunInfo) -> Json:
    records = system.journal.records(run=info.id)
    return _about(info, State.of(record.event for record in records)) | {"events": events_of(records)}


def events_of(records: Sequence[Record]) -> list[Json]:
    return [{"seq": each.seq, "at": each.at, "kind": each.event.kind, **vars(each.event)} for each in records]


def request_at(system: System, info: RunInfo, step: int) -> Json:
    """What the model was sent at a step, after any compaction."""
    history, past, model = system.journal.history(info.id), Past(), info.settings.model
    requests = sum(record.run == info.id and isinstance(record.event, ev.Continued) for record in history)
    check_step(info.id, step, 1, requests)
    for record in past.walk(history):
        if record.run == info.id and past.step == step and not isinstance(record.event, ev.RunStarted):
            model = record.event.message.model if isinstance(record.event, ev.Replied) else model
            if isinstance(record.event, ev.Replied | ev.Continued | ev.RunEnded | ev.RunResumed | ev.ImagesDropped):
                break
    schema = (past.state.settings or info.settings).schema
    return _in_chat_format(replace(past.transcript.request(), schema=schema, answer_now=past.state.correcting), model)


def _in_chat_format(request: Request, model: str) -> Json:
    body: Json = json.loads(encode(request, model, Quirks(stream_options=False), {}))
    del body["stream"]
    return body


def _about(info: RunInfo, state: State) -> Json:
    result = result_of(info.id, info.session, info.settings.model, state)
    kept = ("run", "session", "model", "status", "stop_reason", "output", "usage")
    return {name: getattr(result, name) for name in kept} | {"task": info.task, "parent": info.parent}
