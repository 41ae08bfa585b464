"""Canvases that a command opens, and forms that a plugin answers in the agent's stead. All of it blocks."""

from collections.abc import Mapping
from typing import Any

from tenure.app import conversations
from tenure.app.canvas import board
from tenure.app.canvas.plugin import canvases, takers
from tenure.app.system import System
from tenure.canvas import by_agent
from tenure.canvas.block import Block
from tenure.canvas.content import check_id, parse


def open_canvas(system: System, title: str, blocks: Mapping[str, Mapping[str, Any]]) -> str:
    """For `Host.open_canvas`."""
    for id in blocks:
        check_id(id)
    contents = {id: parse(board.clean(system, dict(each))) for id, each in blocks.items()}
    session = conversations.begin(system, title).id
    with canvases(system).changing(session) as sheet:
        for id, content in contents.items():
            board.add(sheet, _sealed(board.begun(id, content)))
    return f"{system.address}/chat/{session}"


def offer(system: System, session: str, form: Block) -> None:
    """If a plugin takes this form, no agent gets the submission. The id alone could be an agent's choice."""
    submission = form.state.submission
    if submission and not submission.taken and form.state.sealed and (take := takers(system).get(form.id)):
        content = parse(board.clean(system, dict(take(submission.values))))
        with canvases(system).changing(session) as sheet, board.changing(sheet, form.id) as block:
            if (now := block.state.submission) and now.version == submission.version:
                block.content, block.state = content, _sealed(by_agent.new(block.id, content, block.revision)).state


def _sealed(block: Block) -> Block:
    block.state.untrusted = block.state.sealed = True
    return block
