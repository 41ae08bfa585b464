"""Reads and changes a conversation's blocks. All of it blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import time_ns
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from tenure.app.canvas.plugin import canvases
from tenure.app.spreadsheets import as_csv
from tenure.canvas import by_agent, by_person, telling, text
from tenure.canvas.block import Block, State
from tenure.canvas.content import MOST_BLOCKS, AnyContent, Chart, Content, Table, check_id, parse
from tenure.canvas.fields import Value, shown
from tenure.core.errors import ConflictError, InputError, NotFoundError
from tenure.core.text import map_text, storable
from tenure.store.canvas import Sheet, Stored

if TYPE_CHECKING:
    from tenure.app.system import System

T = TypeVar("T")
_CONTENT = TypeAdapter[Content](AnyContent)


@dataclass(frozen=True)
class Edited:
    block: Block
    conflicts: list[str]  # the keys that kept another's newer value


def blocks(system: "System", session: str, ids: Sequence[str] | None = None) -> list[Block]:
    """Oldest first."""
    with canvases(system).reading(session) as sheet:
        return [load(sheet, each.id) for each in sheet.heads() if ids is None or each.id in ids]


def get(system: "System", session: str, id: str) -> Block:
    with canvases(system).reading(session) as sheet:
        return load(sheet, id)


def present(system: "System", session: str, id: str, given: Mapping[str, Any]) -> Block:
    """For a command that shows a result. It takes the place of a block with that id."""
    check_id(id)
    content = parse(clean(system, dict(given)))
    with canvases(system).changing(session) as sheet:
        sheet.remove(id)
        add(sheet, block := begun(id, content))
    return block


def edit(
    system: "System",
    session: str,
    id: str,
    values: Mapping[str, tuple[Value, int]],
    tab: str = "",
    view: Mapping[str, Any] | None = None,
) -> Edited:
    """For the person. Each value comes with the revision that they saw when they began to change it."""
    values, view = clean(system, (dict(values), dict(view or {})))
    with canvases(system).changing(session) as sheet, changing(sheet, id) as block:
        refused = [key for key, (value, seen) in values.items() if not by_person.edit(block, key, value, seen, tab)]
        by_person.look(block, view)
    return Edited(block, refused)


def remove(system: "System", session: str, id: str) -> None:
    """For the person."""
    with canvases(system).changing(session) as sheet:
        if load(sheet, id).waiter:
            raise ConflictError("The agent waits for this form. Submit it, or write to the agent instead.")
        sheet.remove(id)


def as_text(system: "System", session: str, run: str | None = None) -> str:
    """The canvas for a surface that has only text: all of it, or what one run showed, changed or waits for."""
    return "\n\n".join(text.render(each) for each in blocks(system, session) if run in (None, each.state.run))


def csv_of(block: Block) -> str:
    """A table as the person has filtered, sorted and edited it; or a chart's points."""
    match block.content:
        case Table(columns=columns):
            rows = ([shown(v) if isinstance(v, list) else v for v in row] for row in block.shown_rows().values())
            return "".join(as_csv([each.title for each in columns], rows))
        case Chart() as chart:
            points = telling.points(chart, [list(range(len(each.y))) for each in chart.series])
            names = {"series": "series", "label": "label", "x": chart.x_label or "x", "y": chart.y_label or "y"}
            keys = [key for key in names if any(key in each for each in points)]
            return "".join(as_csv(map(names.__getitem__, keys), (map(each.get, keys) for each in points)))
    raise InputError(f"{block.id} is a {block.content.type}. Only a table or a chart can be saved as CSV.")


def erase(system: "System", erased: Callable[[str], str]) -> None:
    """For forgetting. A block that no longer holds together without those words goes whole."""
    store = canvases(system)
    for session in store.sessions():
        with store.changing(session) as sheet:
            for block in [load(sheet, each.id) for each in sheet.heads()]:
                had = block.content.model_dump(), block.state.model_dump()
                if (left := map_text(had, erased)) == had:
                    continue
                try:
                    with changing(sheet, block.id) as block:
                        block.content, block.state = _CONTENT.validate_python(left[0]), State.model_validate(left[1])
                        block.state.drawn = block.revision
                        block.state.view = by_person.fitted(block, block.state.view)
                        block.state.edits = {key: e for key, e in block.state.edits.items() if block.locate(key)}
                except ValidationError:
                    sheet.remove(block.id)


def clean(system: "System", value: T) -> T:
    system.secrets.refresh()
    return map_text(map_text(value, storable), system.redact)


def begun(id: str, content: Content) -> Block:
    """Revisions start from the clock, so that a tab cannot take a new block for a removed one of the same id."""
    return by_agent.new(id, content, time_ns() // 1_000_000)


def load(sheet: Sheet, id: str) -> Block:
    if not (stored := sheet.get(id)):
        ids = ", ".join(each.id for each in sheet.heads())
        raise NotFoundError(f"The canvas has no block {id[:80]!r}. " + (f"It has: {ids}." if ids else "It is empty."))
    content, state = _CONTENT.validate_json(stored.content), State.model_validate_json(stored.state)
    return Block(id, content, state, stored.revision, stored.waiter)


def add(sheet: Sheet, block: Block) -> None:
    if len(heads := sheet.heads()) >= MOST_BLOCKS:
        ids = ", ".join(each.id for each in heads)
        raise InputError(f"The canvas holds {MOST_BLOCKS} blocks at most. Replace or remove one of: {ids}.")
    state, content = block.state.model_dump_json(), block.content.model_dump_json()
    sheet.add(Stored(block.id, block.revision, "", block.title, state, content))


@contextmanager
def changing(sheet: Sheet, id: str) -> Iterator[Block]:
    """The block comes with its next revision, which it keeps only if something that a person sees has changed."""
    block = load(sheet, id)

    def seen() -> tuple[str, str]:
        return block.state.model_dump_json(exclude={"told"}), block.waiter

    before, told = seen(), dict(block.state.told)
    block.revision += 1
    yield block
    changed = seen() != before
    content = {"content": block.content.model_dump_json()} if block.state.drawn == block.revision else {}
    block.revision -= not changed
    block.state.told = {session: min(revision, block.revision) for session, revision in block.state.told.items()}
    if changed or told != block.state.told:
        state = block.state.model_dump_json()
        sheet.change(id, revision=block.revision, waiter=block.waiter, title=block.title, state=state, **content)
