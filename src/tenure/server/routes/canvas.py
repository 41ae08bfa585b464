"""A conversation's canvas. Changes go in as requests, and come out on a socket to every tab."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Response, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field

from tenure.app import conversations
from tenure.app.canvas import board, forms
from tenure.app.canvas.plugin import canvases
from tenure.app.live import Launched, Surface
from tenure.app.system import System
from tenure.canvas import shown
from tenure.canvas.block import BlockView
from tenure.canvas.fields import Value
from tenure.canvas.shown import CanvasBlock
from tenure.core.errors import RunLostError
from tenure.server.access import Here, Me
from tenure.server.shapes import Body
from tenure.server.site import Site
from tenure.store.canvas import Head
from tenure.store.locks import BusyError

LOOK_SECONDS = 1  # between looks for what no run and no request to this server has changed

router = APIRouter(prefix="/api", tags=["canvas"])

Revision = Annotated[int, Field(ge=0, le=2**53, description="The block's revision as the person saw it.")]
Tab = Annotated[str, Field(max_length=64, description="Names the client, whose own edits never conflict.")]


class ValueEdit(Body):
    value: Value
    seen: Revision


class BlockChange(Body):
    edits: dict[str, ValueEdit] = Field(default={}, max_length=1000, description="By field, ROW.COLUMN or text.")
    view: Annotated[BlockView, Field(description="Only the keys that are given change.")] = BlockView()
    tab: Tab = ""


class BlockChanged(BaseModel):
    block: CanvasBlock
    conflicts: list[str] = Field(description="The keys that kept a value newer than `seen`.")


class FormSubmission(Body):
    seen: Revision
    tab: Tab = ""


class CanvasUpdate(BaseModel):
    blocks: list[str]  # all their ids, in order
    changed: list[CanvasBlock]


@dataclass(frozen=True)
class WaitingForm:
    conversation: str
    id: str
    title: str
    run: str
    since: float


def _own(me: Me, conversation: str) -> str:
    return conversations.row_of(me, conversation).id


Session = Annotated[str, Depends(_own)]


@router.get("/forms")
def waiting_forms(me: Me) -> list[WaitingForm]:
    """The forms for which a run waits, oldest first."""
    return [WaitingForm(each.session, each.id, each.title, each.run, each.since) for each in forms.waiting(me)]


@router.get("/canvas/{conversation}")
def blocks(me: Me, session: Session) -> list[CanvasBlock]:
    """Oldest first. A WebSocket at this path and `/socket` sends them too, and then each change."""
    return [shown.of(each) for each in board.blocks(me, session)]


@router.patch("/canvas/{conversation}/blocks/{block}")
async def change(me: Me, site: Here, session: Session, block: str, body: BlockChange) -> BlockChanged:
    """Edit values, or select, filter and sort. The answer leaves the content out."""
    values = {key: (each.value, each.seen) for key, each in body.edits.items()}
    view = body.view.model_dump(exclude_unset=True)
    edited = await asyncio.to_thread(board.edit, me, session, block, values, body.tab, view)
    site.hub.wake(me, session)
    brief = await asyncio.to_thread(shown.of, edited.block, edited.block.revision)
    return BlockChanged(block=brief, conflicts=edited.conflicts)


@router.post("/canvas/{conversation}/blocks/{block}/submit")
async def submit(me: Me, site: Here, session: Session, block: str, body: FormSubmission) -> CanvasBlock:
    """Give a form to the agent, whose run goes on in the background. With `errors`, it is not `submitted`."""
    form = await asyncio.to_thread(forms.submit, me, session, block, body.seen, body.tab)
    site.hub.wake(me, session)

    async def begin(surface: Surface) -> Launched:
        if launched := await forms.hand_over(me, surface, session, block):
            return launched
        raise RunLostError

    if form.state.submission:
        with suppress(BusyError, RunLostError):  # the run is told at its next step, or a worker sees to it
            await site.running.carry(me, begin)
    return await asyncio.to_thread(shown.of, form, form.revision)


@router.delete("/canvas/{conversation}/blocks/{block}", status_code=204)
async def remove(me: Me, site: Here, session: Session, block: str) -> None:
    await asyncio.to_thread(board.remove, me, session, block)
    site.hub.wake(me, session)


@router.get(
    "/canvas/{conversation}/blocks/{block}/csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def export(me: Me, session: Session, block: str) -> Response:
    """A table as it is filtered, sorted and edited, or a chart's points."""
    found = board.get(me, session, block)
    headers = {"Content-Disposition": f'attachment; filename="{found.id}.csv"'}
    return Response(board.csv_of(found), headers=headers, media_type="text/csv")


@router.websocket("/canvas/{conversation}/socket")
async def socket(socket: WebSocket, me: Me, site: Here, session: Session) -> None:
    await socket.accept()
    sending = asyncio.create_task(_send_changes(socket, me, site, session))
    leaving = asyncio.create_task(_until_it_leaves(socket))
    try:
        for done in (await asyncio.wait([sending, leaving], return_when=asyncio.FIRST_COMPLETED))[0]:
            with suppress(WebSocketDisconnect):
                done.result()
    finally:
        sending.cancel()
        leaving.cancel()


async def _until_it_leaves(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass


async def _send_changes(socket: WebSocket, me: System, site: Site, session: str) -> None:
    known: list[Head] | None = None
    with site.hub.listening(me, session) as listener:
        while True:
            listener.stale, due = False, time.monotonic() + LOOK_SECONDS
            known, update = await asyncio.to_thread(_update, me, session, known)
            if update:
                await socket.send_text(update)
            while not listener.stale and await listener.wait(due - time.monotonic()) and time.monotonic() < due:
                pass


def _update(me: System, session: str, known: list[Head] | None) -> tuple[list[Head], str]:
    had = {each.id: each for each in known or ()}
    with canvases(me).reading(session) as sheet:
        if (heads := sheet.heads()) == known:
            return heads, ""
        found = [board.load(sheet, each.id) for each in heads if each != had.get(each.id)]
    changed = [shown.of(each, had[each.id].revision if each.id in had else 0) for each in found]
    return heads, CanvasUpdate(blocks=[each.id for each in heads], changed=changed).model_dump_json()
