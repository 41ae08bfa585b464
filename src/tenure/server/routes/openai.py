"""OpenAI's chat API, with agents as its models, so that existing chat clients work."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from tenure.agents.position import plain_name
from tenure.app import conversations, launch, preparing
from tenure.app.canvas import board
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.structured import Shape
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.errors import RunLostError
from tenure.core.progress import Progress, Retrying, TextDelta, ThinkingDelta
from tenure.core.runs import ASSISTANT
from tenure.server import completions, running, streams
from tenure.server.access import Here, Me
from tenure.server.completions import Asked, ChatMessage, ChatRequest
from tenure.server.errors import RefusedError, for_openai
from tenure.server.site import Site
from tenure.store.journal import RunInfo
from tenure.store.locks import BusyError
from tenure.store.serving import Histories


class Fault(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAIProblem(BaseModel):
    error: Fault


router = APIRouter(prefix="/v1", tags=["openai"], responses={"4XX": {"model": OpenAIProblem, "description": "Refused"}})

Json = dict[str, Any]
# The official clients send a request again after most errors, which would do the agent's work twice.
ONCE = {"X-Should-Retry": "false"}


@dataclass(frozen=True)
class Model:
    id: str
    description: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "tenure"


@dataclass(frozen=True)
class Models:
    data: list[Model]
    object: Literal["list"] = "list"


@dataclass(frozen=True)
class Choice:
    message: Json
    finish_reason: Literal["stop", "length", "content_filter"]
    index: int = 0
    logprobs: None = None


@dataclass(frozen=True)
class Completion:
    id: str
    created: int
    model: str
    choices: list[Choice]
    usage: Json
    tenure: Json  # run, session, status, stop_reason, and approvals with their links
    object: Literal["chat.completion"] = "chat.completion"


@router.get("/models")
def models(me: Me) -> Models:
    """The assistant, and your specialists that take tasks."""
    active = [each.position for each in me.staff.all() if each.standing.state == "active"]
    return Models([Model(ASSISTANT, "The built-in agent"), *(Model(each.name, each.charter) for each in active)])


@router.get("/models/{agent}")
def model(me: Me, agent: str) -> Model:
    """One agent, as a model."""
    known = models(me).data
    if found := next((each for each in known if each.id == plain_name(agent)), None):
        return found
    text = f"There is no model {agent[:80]!r}. A model is an agent here: {', '.join(each.id for each in known[:20])}."
    raise RefusedError(404, text, code="model_not_found", param="model")


@router.post("/chat/completions", response_model=Completion, responses={200: {"content": {"text/event-stream": {}}}})
async def complete(me: Me, site: Here, given: ChatRequest, request: Request) -> Completion | streams.Events:
    """One run of an agent. A call that needs an approval comes back as a link. Hanging up stops the run."""
    agent = (await asyncio.to_thread(model, me, given.model)).id
    asked, shape = completions.asked_in(given), completions.shape_in(given)
    preparing.check_text(asked.task)
    # An answer that a schema or a check may yet turn down is not shown until it stands.
    turn = _Turn(me, agent, asked, partial(site.link, request), live=agent == ASSISTANT and not shape)
    launched = await _start(me, site, turn, shape)
    request.scope["tenure.acted"] = True
    if given.stream:
        with_usage = bool(given.stream_options and given.stream_options.include_usage)
        return streams.Events(_chunks(turn, launched, site, with_usage))
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([launched.done, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        _abandon(launched, site)
    completion = await asyncio.to_thread(turn.completion, await _result(launched))
    await turn.remember(launched, completion.choices[0].message["content"])
    return completion


@dataclass
class _Turn:
    me: System
    agent: str
    asked: Asked
    link: Callable[[str], str]
    live: bool
    created: int = field(default_factory=lambda: int(time.time()))
    unsent: dict[str, str] = field(default_factory=dict)  # by the field of a delta
    bell: asyncio.Event = field(default_factory=asyncio.Event)
    shown: str = ""  # all the content so far
    latest: str = ""  # that of the latest reply

    def watch(self, event: ev.Event | Progress) -> None:
        match event:
            case TextDelta() if self.live:
                self.add(event.text)
            case ThinkingDelta():
                self.unsent["reasoning_content"] = self.unsent.get("reasoning_content", "") + event.text
                self.bell.set()
            case ev.Continued(reason="cut_off"):
                pass
            case ev.Continued() | Retrying():
                self.latest = ""

    def add(self, text: str) -> None:
        piece = "\n\n" * bool(text and self.shown and not self.latest) + text
        self.shown, self.latest = self.shown + piece, self.latest + text
        self.unsent["content"] = self.unsent.get("content", "") + piece
        self.bell.set()

    def finish(self, content: str) -> None:
        """Add what is left of the answer."""
        had = self.latest.strip()
        if not content.startswith(had):
            self.latest = had = ""
        if (rest := content[len(had) :]).strip():
            self.add(rest)

    def completion(self, result: Result) -> Completion:
        """Blocks."""
        if result.status == "failed" and result.stop_reason not in ("refused", "declined"):
            status = {"model_error": 502, "internal_error": 500}.get(result.stop_reason or "", 400)
            raise RefusedError(status, f"Run {result.run} failed. {result.error}", ONCE, code=result.stop_reason or "")
        asks = [
            {"id": each.id, "tool": each.tool, "arguments": each.arguments, "url": self.link(f"/approvals/{each.id}")}
            for each in result.approvals
        ]
        notes = [
            f"This needs an approval: {f'{each.tool} {each.summary}'.strip()}\n\nAnswer it at {ask['url']}"
            for each, ask in zip(result.approvals, asks, strict=True)
        ]
        if asks or result.forms:
            notes.append(f"The work goes on at {self.link(f'/chat/{result.session}')} once you have answered.")
        elif result.status != "done":
            notes.append(result.error or f"The run stopped: {result.stop_reason}.")
        if result.data is None:
            drawn = board.as_text(self.me, result.session, result.run)
            notes = [drawn, *notes, *(f"Warning: {each}" for each in result.warnings), result.changes]
        message = {"role": "assistant", "content": "\n\n".join(filter(None, [result.output, *notes])), "refusal": None}
        choice = Choice(message, "length" if result.status == "stopped" else "stop")
        choice = replace(choice, finish_reason="content_filter") if result.stop_reason == "refused" else choice
        about = {name: getattr(result, name) for name in ("run", "session", "status", "stop_reason")}
        id = f"chatcmpl-{result.run}"
        return Completion(id, self.created, self.agent, [choice], _usage(result), about | {"approvals": asks})

    async def remember(self, launched: Launched, content: str) -> None:
        turns = [*self.asked.earlier, *self.asked.latest, ChatMessage(role="assistant", content=content)]
        digest = await asyncio.to_thread(completions.digest, self.agent, turns)
        await asyncio.to_thread(
            Histories(self.me.database, self.me.principal.user).keep, digest, launched.run.context.run
        )


async def _start(me: System, site: Site, turn: _Turn, shape: Shape | None) -> Launched:
    """In the session that the history came from, which has its tool results and cached prompt; or else in a new one."""

    async def start(last: RunInfo | None) -> Launched:
        opening = await asyncio.to_thread(completions.opening, me, turn.asked, bool(last))
        workspace = Path(last.settings.workspace) if last else me.workspace
        settings = replace(
            await preparing.prepare(me, workspace, agent=turn.agent), instructions=turn.asked.instructions
        )
        begin = partial(
            launch.start, me, Surface(turn.watch), turn.asked.task, settings, last.session if last else None
        )
        run = running.new_id()
        return await site.running.carry(me, lambda _: begin(opening, shape, new_run=run), run)

    if turn.asked.earlier and (last := await asyncio.to_thread(_led_to, me, turn)):
        await running.result(me, last.id, True)  # an approval may have set it going again
        with suppress(BusyError, RunLostError):
            return await start(last)
    return await start(None)


def _led_to(me: System, turn: _Turn) -> RunInfo | None:
    run = Histories(me.database, me.principal.user).take(completions.digest(turn.agent, turn.asked.earlier))
    info = me.journal.find(run) if run else None
    row = conversations.rows_of(me).find(info.session) if info else None
    return info if info and row and row.last == run and Path(info.settings.workspace).is_dir() else None


async def _chunks(turn: _Turn, launched: Launched, site: Site, with_usage: bool) -> AsyncIterator[str]:
    head: Json = {"id": f"chatcmpl-{launched.run.context.run}", "object": "chat.completion.chunk"}
    head |= {"created": turn.created, "model": turn.agent, **({"usage": None} if with_usage else {})}

    def chunk(delta: Json, finish: str | None = None, **more: object) -> str:
        return streams.frame({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more})

    def news() -> str:
        unsent, turn.unsent = turn.unsent, {}
        turn.bell.clear()
        return chunk(unsent) if unsent else ""

    launched.done.add_done_callback(lambda _: turn.bell.set())
    try:
        yield chunk({"role": "assistant", "content": ""})
        while not launched.done.done():
            with suppress(TimeoutError):
                await asyncio.wait_for(turn.bell.wait(), streams.QUIET_SECONDS)
            yield news() or streams.ALIVE
            await asyncio.wait([launched.done], timeout=streams.GATHER_SECONDS)
        completion = await asyncio.to_thread(turn.completion, await _result(launched))
    except RefusedError as refused:
        yield news() + streams.frame(for_openai(refused))
        return
    finally:
        _abandon(launched, site)
    turn.finish(completion.choices[0].message["content"])
    await turn.remember(launched, turn.shown)
    usage = streams.frame({**head, "choices": [], "usage": completion.usage}) if with_usage else ""
    yield news() + chunk({}, completion.choices[0].finish_reason, tenure=completion.tenure) + usage + "data: [DONE]\n\n"


async def _result(launched: Launched) -> Result:
    await asyncio.wait([launched.done])
    if launched.done.cancelled() or launched.done.exception():
        text = f"The server lost hold of run {launched.run.context.run}. A worker will carry it on."
        raise RefusedError(502, text, ONCE, code="run_lost")
    return launched.done.result()


def _abandon(launched: Launched, site: Site) -> None:
    """Hanging up is the only stop button that these clients have."""
    if not (launched.done.done() or site.running.closing):
        launched.run.interrupt()


def _usage(result: Result) -> Json:
    used = result.usage
    return {
        "prompt_tokens": used.input_tokens,
        "completion_tokens": used.output_tokens,
        "total_tokens": used.input_tokens + used.output_tokens,
        "prompt_tokens_details": {"cached_tokens": used.cache_read_tokens},
    }
