"""Conversations, wherever they began."""

import asyncio
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app import approvals, conversations
from tenure.app.conversations import Conversation, Message
from tenure.app.system import System
from tenure.core.runs import Mode
from tenure.server import running, streams
from tenure.server.access import Here, Me
from tenure.server.shapes import Body, Limit, Name, Text, Uploads, Wait

router = APIRouter(prefix="/api/conversations", tags=["conversations"])


class Choices(Body):
    title: str | None = Field(None, max_length=200, description="If empty, its first message stands for it.")
    agent: Name | None = Field(None, description="`assistant`, a specialist's name, or `auto` to choose by charter.")
    mode: Mode | None = None


class Opening(Choices):
    text: Text | None = Field(None, description="Its first message.")
    uploads: Uploads = ()


class Saying(Body):
    text: Text
    uploads: Uploads = ()
    wait: Wait = False


@dataclass(frozen=True)
class Transcript:
    messages: list[Message]
    last_event: str | None  # from which its stream would go on


@router.get("")
def listed(
    me: Me,
    q: Annotated[str, Query(max_length=300, description="Words that its title, or one message, must all hold.")] = "",
    limit: Limit = 50,
    before: Annotated[
        float | None, Query(ge=0, le=10**11, description="`updated` of the last one that you have.")
    ] = None,
) -> list[Conversation]:
    """List or search conversations, the latest first."""
    return conversations.search(me, q, limit, before) if q.strip() else conversations.listed(me, limit, before)


@router.post("", status_code=201)
async def begin(me: Me, site: Here, given: Opening | None = None) -> Conversation:
    """Begin a conversation in your workspace."""
    given = given or Opening.model_construct()
    begun = await asyncio.to_thread(conversations.begin, me, given.title or "", given.agent, given.mode)
    if given.text is None:
        return begun
    try:
        await site.running.say(me, begun.id, given.text, given.uploads)
    except Exception:
        await asyncio.to_thread(conversations.delete, me, begun.id)
        raise
    return await asyncio.to_thread(conversations.find, me, begun.id)


@router.get("/{conversation}")
def show(me: Me, conversation: str) -> Conversation:
    """One conversation, with the state of its latest run."""
    return conversations.find(me, conversation)


@router.patch("/{conversation}")
def change(me: Me, conversation: str, given: Choices) -> Conversation:
    """Rename it, or choose the agent or mode of its next run."""
    return conversations.change(me, conversation, given.title, given.agent, given.mode)


@router.delete("/{conversation}", status_code=204)
async def delete(me: Me, conversation: str) -> None:
    """Stop it, and take it out of the list, the search and the agents' recall. Its runs stay in the audit trail."""
    await _stop(me, conversation)
    await asyncio.to_thread(conversations.delete, me, conversation)


@router.get("/{conversation}/messages")
def transcript(me: Me, conversation: str) -> Transcript:
    """What was said, and each tool call with its result."""
    records = me.journal.records(session=conversations.row_of(me, conversation).id)
    return Transcript(list(conversations.messages(records)), streams.id_of(records[-1]) if records else None)


@router.post("/{conversation}/messages")
async def send(me: Me, site: Here, conversation: str, given: Saying) -> running.Sent:
    """Send a message. It steers the run that is under way, or else starts the next, which ends one that waits."""
    sent = await site.running.say(me, conversation, given.text, given.uploads)
    return replace(sent, result=await running.result(me, sent.run, True)) if given.wait else sent


@router.post("/{conversation}/stop")
async def stop(me: Me, conversation: str) -> Conversation:
    """Stop its run, if one is at work or waits."""
    await _stop(me, conversation)
    return await asyncio.to_thread(conversations.find, me, conversation)


@router.get("/{conversation}/events", response_class=streams.Events)
async def events(
    me: Me, site: Here, conversation: str, after: streams.After, follow: streams.Follow = True
) -> streams.Events:
    """Its journal, then `caught_up`, then all that happens in it, with each reply as it is written."""
    row = await asyncio.to_thread(conversations.row_of, me, conversation)
    return await streams.following(site.hub, me, row.id, after, follow)


async def _stop(me: System, conversation: str) -> None:
    last = (await asyncio.to_thread(conversations.row_of, me, conversation)).last
    if last and (info := await asyncio.to_thread(me.journal.run, last)).status in approvals.OPEN:
        await running.stop(me, info)
