"""A block as the API, the socket and `--json` give it."""

from typing import Literal

from pydantic import BaseModel

from tenure.canvas.block import Block, BlockEdit, BlockView
from tenure.canvas.content import AnyContent, Table


class CanvasBlock(BaseModel):
    id: str
    type: Literal["chart", "table", "form", "document", "status"]
    title: str
    revision: int  # rises with every change
    content_revision: int
    content: AnyContent | None  # as presented; None where the receiver has it already
    row_numbers: list[int]  # of a table's rows, in the content's order
    shown_rows: list[int]  # those that pass the filters, as they are sorted
    edits: dict[str, BlockEdit]
    dropped_edits: int
    view: BlockView
    errors: dict[str, str]
    submitted: bool
    waiting: bool  # a run waits for it to be submitted


def of(block: Block, known: int = 0) -> CanvasBlock:
    """`known` is the revision that the receiver has."""
    state = block.state
    return CanvasBlock(
        id=block.id,
        type=block.content.type,
        title=block.title,
        revision=block.revision,
        content_revision=state.drawn,
        content=None if state.drawn <= known <= block.revision else block.content,
        row_numbers=state.rows,
        shown_rows=list(block.shown_rows()) if isinstance(block.content, Table) else [],
        edits=state.edits,
        dropped_edits=state.dropped,
        view=state.view,
        errors=block.errors(),
        submitted=bool(state.submission),
        waiting=bool(block.waiter and not state.submission),
    )
