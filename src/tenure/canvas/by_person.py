"""What a person does to a block. Each function changes it in place, or raises and leaves it to be thrown away."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from tenure.canvas.block import Block, BlockEdit, BlockView, Submission
from tenure.canvas.content import LARGEST_BLOCK, LONGEST_DOCUMENT, Chart, Document, Form, Table
from tenure.canvas.fields import LONGEST_VALUE, Value, shown, tidy
from tenure.core.errors import ConflictError, InputError


def edit(block: Block, key: str, value: Value, seen: int, tab: str) -> bool:
    """`seen` is the revision that the tab showed when the edit began. False if another has changed the value since."""
    found = block.locate(key)
    if not (found and found[0].editable):
        if seen < block.state.drawn:
            return False
        raise InputError(f"{block.title} has nothing called {key[:80]!r} that can be edited.")
    is_typed = isinstance(block.content, Table) and found[0].type == "multiselect"  # and may end in a comma for now
    check_size(block, key, value := value if is_typed else tidy(found[0], value))
    state, last = block.state, block.state.edits.get(key)
    if value == block.value(key) and (last or not isinstance(block.content, Form)):
        return True
    if state.submission or (block.version(key) > seen and not (tab and last and last.tab == tab)):
        return False
    state.edits[key] = BlockEdit(value=value, version=block.revision, by="person", tab=tab)
    state.objections.pop(key, None)
    state.dropped = 0
    return True


def check_size(block: Block, key: str, value: Value) -> None:
    longest = LONGEST_DOCUMENT if isinstance(block.content, Document) else LONGEST_VALUE
    if (size := len(shown(value))) > longest:
        raise InputError(f"That is {size:,} characters, and the limit is {longest:,}.")
    if size + sum(len(shown(each.value)) for at, each in block.state.edits.items() if at != key) > LARGEST_BLOCK:
        raise InputError(f"The edits of one block hold up to {LARGEST_BLOCK:,} characters.")


def look(block: Block, changes: Mapping[str, Any]) -> None:
    try:
        view = fitted(block, BlockView.model_validate(block.state.view.model_dump() | dict(changes)))
    except ValidationError:  # redaction can lengthen a text
        raise InputError("That is too long to search for or to select.") from None
    if view != block.state.view:
        block.state.view, block.state.viewed = view, block.revision


def fitted(block: Block, view: BlockView) -> BlockView:
    """Without what the block does not have, or no longer has."""
    match block.content:
        case Chart(series=series):
            chosen = zip(view.points, series, strict=False)
            points = [sorted({at for at in places if 0 <= at < len(each.y)}) for places, each in chosen]
            hidden = sorted({at for at in view.hidden if 0 <= at < len(series)})
            return BlockView(points=points if any(points) else [], hidden=hidden)
        case Table(columns=columns):
            names = {each.name for each in columns}
            return BlockView(
                rows=sorted(set(view.rows) & set(block.state.rows)),
                search=view.search,
                filters={name: text for name, text in view.filters.items() if name in names and text},
                sort=view.sort if view.sort and view.sort.column in names else None,
            )
        case Document():
            return BlockView(passage=view.passage)
    return BlockView()


def submit(block: Block, seen: int, tab: str) -> bool:
    """False if it has errors, which now show. Nobody submits a value that they have not seen."""
    state = block.state
    if not isinstance(block.content, Form):
        raise InputError(f"{block.title} is a {block.content.type}. Only a form can be submitted.")
    if state.submission and state.submission.taken:
        raise ConflictError(f"{block.title} has been submitted already.")
    if state.submission:
        return True
    if state.drawn > seen or any(e.version > seen and not (tab and e.tab == tab) for e in state.edits.values()):
        raise ConflictError(f"{block.title} has just been changed. Look it over, and submit it again.")
    state.attempted, state.viewed = True, block.revision
    if not block.errors():
        state.submission = Submission(values=block.answers(), version=block.revision)
    return state.submission is not None
