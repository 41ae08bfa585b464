"""Sees a request through for a run. Sampling spends that run's budget, and a question becomes a call of its own."""

import asyncio
import hashlib
import json
from dataclasses import dataclass
from typing import Any

import mcp_types as types

from tenure.core.context import Context
from tenure.core.errors import DatabaseAwayError, TenureError, ToolError
from tenure.core.text import map_text
from tenure.mcp.connection import Connection
from tenure.mcp.exchange import Asked, Exchange
from tenure.mcp.questions import Question, kept_answer

MOST_SAMPLES = 10  # for one call
LONGEST_SAMPLE = 400_000  # characters
LONGEST_QUESTION = 20_000
QUESTION_SECONDS = 1800  # for which a request is held open for its answer


@dataclass(frozen=True)
class Attended:
    """A request has ended with a `result` or a `fault`, or waits for the answer to a `question`."""

    result: Any = None
    fault: str = ""
    question: Question | None = None
    used: tuple[str, ...] = ()  # the ids of the kept answers that it took


async def attend(connection: Connection, exchange: Exchange, context: Context, about: str) -> Attended:
    """`about` is the call, as a person is shown it beside a question."""
    used: tuple[str, ...] = ()
    exchange.attended = True
    try:
        while asked := await connection.next(exchange):
            if isinstance(asked.params, types.CreateMessageRequestParams):
                exchange.sampled += 1
                asked.answer(await _sample(context, asked.params, exchange.sampled))
            elif context.settings.direct or not (question := _question(connection, asked.params, about)):
                asked.answer(types.ElicitResult(action="cancel"))  # no model is there to put it to anyone
            elif question.id not in used and (values := kept_answer(context, question.id)) is not None:
                used += (question.id,)
                asked.answer(reply(question, values))
            else:
                _hold(connection, exchange, asked, (context.session, question.id))
                return Attended(question=question, used=used)
        return Attended(connection.result(exchange), used=used)
    except ToolError as error:
        exchange.task.cancel()
        return Attended(fault=str(error), used=used)
    except BaseException:
        exchange.task.cancel()
        raise


def reply(question: Question, values: dict[str, Any] | None) -> types.ElicitResult:
    if values is None:
        return types.ElicitResult(action="decline")
    return types.ElicitResult(action="accept", content=None if question.url else values)


def _question(connection: Connection, params: Any, about: str) -> Question | None:
    asked: list[Any] = [params.message, getattr(params, "requested_schema", {}), getattr(params, "url", "")]
    if len(text := json.dumps([connection.name, about, *asked], sort_keys=True)) > LONGEST_QUESTION + len(about):
        return None
    message, schema, url = map_text(asked, connection.masks)
    return Question(hashlib.sha256(text.encode()).hexdigest()[:12], connection.name, about, message, schema, url)


def _hold(connection: Connection, exchange: Exchange, asked: Asked, key: tuple[str, str]) -> None:
    def give_up(held: tuple[Exchange, Asked]) -> None:
        if connection.questions.get(key) is held:
            del connection.questions[key]
            held[1].answer(types.ElicitResult(action="cancel"))
            held[0].task.cancel()

    if earlier := connection.questions.get(key):
        give_up(earlier)
    exchange.attended, connection.questions[key] = False, (exchange, asked)
    asyncio.get_running_loop().call_later(QUESTION_SECONDS, give_up, connection.questions[key])


async def _sample(context: Context, params: Any, count: int) -> object:
    """The model gets what the server wrote and nothing else: no conversation, memory or tool."""
    blocks = [(each.role, block) for each in params.messages for block in each.content_as_list]
    if params.tools or any(block.type != "text" for _, block in blocks):
        return _refusal("Tenure samples text only, with no tools.")
    turns = [block.text if len(blocks) == 1 else f"{role}: {block.text}" for role, block in blocks]
    prompt = "\n\n".join(filter(None, [params.system_prompt, *turns]))
    if count > MOST_SAMPLES or len(prompt) > LONGEST_SAMPLE:
        return _refusal(f"One call may sample {MOST_SAMPLES} times, with {LONGEST_SAMPLE:,} characters each.")
    try:
        text = await context.ask(prompt, most_tokens=max(params.max_tokens, 1))
    except DatabaseAwayError:
        raise
    except TenureError:  # whose message is not the server's business
        return _refusal("The user's model is not available, or their budget is spent.")
    model = context.settings.small_model or context.settings.model
    return types.CreateMessageResult(role="assistant", content=types.TextContent(type="text", text=text), model=model)


def _refusal(why: str) -> types.ErrorData:
    return types.ErrorData(code=-1, message=why)  # the protocol's code for a request that the user rejected
