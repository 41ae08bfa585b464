"""What the canvas's tools do. A delegated run works on the canvas of the conversation that it serves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from tenure.app.canvas import board
from tenure.app.canvas.plugin import NAME, canvases, say
from tenure.canvas import by_agent, telling, text
from tenure.canvas.block import Block
from tenure.canvas.content import Form, check_id, parse
from tenure.canvas.fields import Value
from tenure.core.context import Context
from tenure.core.errors import InputError, NotFoundError, ParkedError, ToolError
from tenure.core.events import Recalled
from tenure.core.runs import CHILD_SESSIONS, NO_CONVERSATIONS, SCHEDULE_SERVICE, RunSettings
from tenure.core.tools import ToolResult
from tenure.policy.taint import taint

if TYPE_CHECKING:
    from tenure.app.system import System

MOST_AT_ONCE = 500
_VALUES = TypeAdapter(dict[str, Value], config={"allow_inf_nan": False})


@dataclass(frozen=True)
class Change:
    values: dict[str, Any] | None
    errors: dict[str, str] | None
    add_rows: list[Any] | None
    remove_rows: list[int] | None
    old: str | None
    new: str | None
    properties: dict[str, Any] | None


@dataclass(frozen=True)
class _Top:
    """The outermost run, whose conversation has the canvas."""

    run: str
    session: str
    settings: RunSettings


def present(
    system: "System", context: Context, id: str, given: Mapping[str, Any], *, discard: bool = False
) -> ToolResult:
    check_id(id)
    content, top = parse(board.clean(system, dict(given))), _top(system, context)
    with canvases(system).changing(top.session) as sheet:
        if fresh := not sheet.get(id):
            board.add(sheet, _signed(block := board.begun(id, content), context, top))

    def replace(block: Block) -> None:
        if not by_agent.start_afresh(block, content):
            by_agent.replace(block, content, context.session, discard=discard)

    block, news = (block, "") if fresh else _change(system, context, id, replace)
    hint = say(f"next_for_a_{content.type}") if content.type in ("form", "table") else ""
    seen = "" if content.type == "form" else say("seen" if top.settings.canvas else "seen_as_text")
    return _result(block, say("presented", type=content.type, id=id), seen, hint, news)


def update(system: "System", context: Context, id: str, change: Change) -> ToolResult:
    change, session = board.clean(system, change), context.session
    if (change.old is None) != (change.new is None) or all(each is None for each in vars(change).values()):
        raise ToolError("Give values, errors, add_rows, remove_rows, properties, or both old and new.")
    if max(len(change.values or ()), len(change.errors or ())) > MOST_AT_ONCE:
        raise ToolError(f"One call takes {MOST_AT_ONCE} values or errors at most. Split it, or present the block anew.")
    try:
        values = _VALUES.validate_python(change.values or {})
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise ToolError(f"values.{key}: give a text, a number, true, false, null or a list of texts.") from None

    def apply(block: Block) -> None:
        if change.properties:
            by_agent.replace(block, parse(by_agent.as_given(block.content) | change.properties), session)
        if change.add_rows or change.remove_rows:
            by_agent.change_rows(block, change.add_rows or (), change.remove_rows or (), session)
        if change.old is not None:
            by_agent.rewrite(block, change.old, change.new or "", session)
        by_agent.set_values(block, values, session)
        by_agent.object_to(block, change.errors or {}, session)

    block, news = _change(system, context, id, apply)
    added = block.state.rows[-len(change.add_rows) :] if change.add_rows else []
    numbers = f"The new rows are {added[0]} to {added[-1]}." if added else ""
    return _result(block, say("updated", type=block.content.type, id=id), numbers, news)


def read(system: "System", context: Context, id: str | None, offset: int) -> ToolResult:
    session = _top(system, context).session
    found = [board.get(system, session, id)] if id else board.blocks(system, session)
    told = [telling.whole(each, offset) if id else telling.news(each, context.session) for each in found]
    mark_told(system, context, found)
    said = "\n".join(map(telling.as_json, told)) or say("empty")
    return ToolResult(said, untrusted=any(each.state.untrusted for each in found))


def wait(system: "System", context: Context, id: str) -> ToolResult:
    """Parks the run, and is made again when that is resumed."""
    top, call = _top(system, context), f"{context.run} {context.call}"
    if top.session.startswith((*NO_CONVERSATIONS, CHILD_SESSIONS)) or top.settings.service.startswith(SCHEDULE_SERVICE):
        raise ToolError(say("unattended"))
    with canvases(system).changing(top.session) as sheet, board.changing(sheet, id) as block:
        state = _unsealed(block).state
        if not isinstance(block.content, Form):
            raise ToolError(f"{id} is a {block.content.type}, and only a form is submitted. Ask in your answer.")
        if state.submission and state.submission.taken in ("", call):
            state.submission.taken, state.told[context.session], block.waiter = call, block.revision, ""
        elif block.waiter in ("", context.run):
            state.submission, state.run, block.waiter = None, top.run, context.run
        else:
            raise ToolError(f"Run {block.waiter} waits for that form. Present one of your own.")
    if not state.submission:
        raise ParkedError
    said = say("submitted", id=id, values=telling.as_json(state.submission.values))
    return ToolResult(said, {"note": "submitted", NAME: id}, untrusted=state.untrusted)


def remove(system: "System", context: Context, id: str) -> ToolResult:
    with canvases(system).changing(_top(system, context).session) as sheet:
        block = _unsealed(board.load(sheet, id))
        if block.waiter not in ("", context.run):
            raise ToolError(f"Run {block.waiter} waits for that form.")
        unseen = block.by_person(block.state.told.get(context.session, 0))
        if not (unseen or (block.state.submission and not block.state.submission.taken)):
            sheet.remove(id)
            return ToolResult("It is removed.")
    raise _unseen(system, context, block)


def news(system: "System", context: Context, ids: Sequence[str]) -> tuple[Recalled | None, list[Block]]:
    """Between two steps, when the run waits for nothing."""
    found = board.blocks(system, context.session, ids)
    for block in (each for each in found if each.waiter == context.run):  # its wait was interrupted
        with canvases(system).changing(context.session) as sheet, board.changing(sheet, block.id) as stored:
            block.waiter = stored.waiter = ""
    if not (found := [each for each in found if each.has_news(context.session)]):
        return None, []
    told = "\n".join(_news_of(each, context) for each in found)
    return Recalled(say("news", blocks=told), untrusted=any(e.state.untrusted for e in found), plugin=NAME), found


def mark_told(system: "System", context: Context, told: Sequence[Block]) -> None:
    """Only as far as the model was shown: the person may have gone on since."""
    with canvases(system).changing(_top(system, context).session) as sheet:
        for shown in told:
            try:
                with board.changing(sheet, shown.id) as block:
                    _note_told(block, context, shown.revision)
            except NotFoundError:
                continue


def _top(system: "System", context: Context) -> _Top:
    if not context.settings.ancestors:
        return _Top(context.run, context.session, context.settings)
    info = system.journal.run(context.settings.ancestors[0].run)
    return _Top(info.id, info.session, info.settings)


def _change(system: "System", context: Context, id: str, apply: Callable[[Block], None]) -> tuple[Block, str]:
    """All of it or nothing. It also returns what the person has done meanwhile."""
    top = _top(system, context)
    try:
        with canvases(system).changing(top.session) as sheet, board.changing(sheet, id) as block:
            apply(_unsealed(block))
            touched = context.session in block.state.told and block.has_news(context.session)
            news = say("meanwhile", news=_news_of(block, context)) if touched else ""
            _signed(block, context, top)
    except by_agent.UnseenError:
        raise _unseen(system, context, board.get(system, top.session, id)) from None
    return block, news


def _unsealed(block: Block) -> Block:
    """An agent that could reword a plugin's form, or what stands beside it, would choose what a click does."""
    if block.state.sealed:
        raise ToolError(f"{block.id} is a plugin's, and only a person changes it. Present a block of your own.")
    return block


def _signed(block: Block, context: Context, top: _Top) -> Block:
    block.state.run, block.state.untrusted = top.run, block.state.untrusted or bool(taint(context))
    _note_told(block, context, block.revision)
    return block


def _note_told(block: Block, context: Context, revision: int) -> None:
    state = block.state
    state.told[context.session] = max(revision, state.told.get(context.session, 0))
    if state.submission and state.submission.version <= revision and not (block.waiter or context.settings.ancestors):
        state.submission.taken = state.submission.taken or context.run


def _news_of(block: Block, context: Context) -> str:
    """No text in it can pass for the end of the note."""
    return telling.as_json(telling.news(block, context.session)).replace("</canvas", "<\\/canvas")


def _unseen(system: "System", context: Context, block: Block) -> InputError:
    error = InputError(say("unseen", id=block.id, news=_news_of(block, context)))
    mark_told(system, context, [block])
    return error


def _result(block: Block, *said: str) -> ToolResult:
    errors = say("errors_shown", errors=telling.as_json(found)) if (found := block.errors()) else ""
    display = {"note": block.content.title or block.content.type, NAME: block.id, "rendering": text.render(block)}
    return ToolResult(" ".join(filter(None, [*said, errors])), display, untrusted=block.state.untrusted)
