"""What an agent does to a block. It never writes over an edit that it has not been told of."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tenure.canvas.block import Block, BlockEdit, BlockView, State
from tenure.canvas.by_person import check_size, fitted
from tenure.canvas.content import Chart, Content, Document, Form, Table, parse
from tenure.canvas.fields import Value, error_of, is_blank, tidy
from tenure.core.errors import ConflictError, InputError
from tenure.core.text import counted, one_line


class UnseenError(ConflictError):
    """The person has changed something that the agent is about to change."""


def new(id: str, content: Content, revision: int) -> Block:
    block = Block(id, content, State(made=revision, drawn=revision), revision)
    _number_rows(block)
    return block


def check_seen(block: Block, session: str, keys: Iterable[str]) -> None:
    if block.by_person(block.state.told.get(session, 0)).keys() & set(keys):
        raise UnseenError


def replace(block: Block, content: Content, session: str, *, discard: bool = False) -> None:
    """Edits and the view stay wherever they still make sense."""
    state, before = block.state, Block(block.id, block.content, block.state.model_copy(deep=True), block.revision)
    same = _same_frame(before.content, content)
    block.content, state.drawn, state.objections = content, block.revision, {}
    if not same:
        _number_rows(block)
    if not same or _presented(before) != _presented(block):
        state.made = block.revision
    state.edits, lost = {}, []
    for key, edit in before.state.edits.items():
        was, now = before.locate(key), block.locate(key) if same else None
        if not (was and now):
            lost += [key] * (key in before.by_person() and not is_blank(edit.value))
        elif now[1] in (was[1], edit.value):
            state.edits[key] = edit
        else:
            check_seen(before, session, [key])
            state.edits[key] = _written(block, now[1], edit)
    check_seen(before, session, lost)
    if lost and not discard:
        raise ConflictError(
            f"That would drop {counted(len(lost), 'edit')} that the user made ({one_line(', '.join(lost))}). "
            "Change the block with canvas_update, or carry the edits over and send discard_edits: true."
        )
    state.dropped, state.view = len(lost), fitted(block, _carried(before, block))
    _reopen(block)


def start_afresh(block: Block, content: Content) -> bool:
    """A form whose answers the agent has had is used up, so one that takes its place starts empty."""
    if used := bool(block.state.submission and block.state.submission.taken):
        fresh = new(block.id, content, block.revision)
        block.content, block.state = content, fresh.state
    return used


def _reopen(block: Block) -> None:
    if block.state.submission and not block.state.submission.taken:
        raise UnseenError
    block.state.submission = None


def set_values(block: Block, values: Mapping[str, Value], session: str) -> None:
    check_seen(block, session, values)
    for key, value in values.items():
        if not (found := block.locate(key)):
            raise InputError(_no_such(block, key))
        check_size(block, key, value)
        if isinstance(block.content, Document) and not isinstance(value, str):
            raise InputError("A document's `text` is a text.")
        if not is_blank(value) and value is not False and (error := error_of(found[0], value)):
            raise InputError(f"{key}: {error} Nothing changed.")
        if (value := tidy(found[0], value)) != block.value(key):
            block.state.edits[key] = _written(block, value, block.state.edits.get(key))
            block.state.objections.pop(key, None)
    _reopen(block)


def object_to(block: Block, errors: Mapping[str, str], session: str) -> None:
    check_seen(block, session, errors)
    for key, text in errors.items():
        if not block.locate(key):
            raise InputError(_no_such(block, key))
        block.state.objections[key] = one_line(text, 300)
    block.state.objections = {key: text for key, text in block.state.objections.items() if text}
    _reopen(block)


def rewrite(block: Block, old: str, new: str, session: str) -> None:
    """In the document as it is now, so what the person has changed elsewhere in it stays."""
    if not isinstance(block.content, Document):
        raise InputError(f"`old` and `new` are for a document, and {block.id} is a {block.content.type}.")
    text = str(block.value("text"))
    if (count := text.count(old) if old else 0) != 1:
        check_seen(block, session, ["text"])
        raise InputError(f"`old` must occur once in the document, and occurs {count} times. canvas_read shows it.")
    check_size(block, "text", changed := text.replace(old, new))
    if block.by_person(block.state.told.get(session, 0)):
        block.state.viewed = block.revision  # their edit is still news
    block.state.edits["text"] = _written(block, changed, block.state.edits.get("text"))


def change_rows(block: Block, added: Sequence[Any], removed: Collection[int], session: str) -> None:
    if not isinstance(block.content, Table):
        raise InputError(f"Only a table has rows, and {block.id} is a {block.content.type}.")
    state, gone = block.state, set(removed)
    if unknown := gone - set(state.rows):
        raise InputError(f"The table has no row {min(unknown)}. canvas_read gives each row's number.")
    doomed = [key for key in (*state.edits, *state.objections) if int(key.partition(".")[0]) in gone]
    check_seen(block, session, doomed)
    kept = {number: row for number, row in zip(state.rows, block.content.rows, strict=True) if number not in gone}
    state.dropped = len(block.by_person().keys() & set(doomed)) or state.dropped
    block.content = parse(as_given(block.content) | {"rows": [*kept.values(), *added]})
    state.rows = [*kept, *range(state.last_row + 1, state.last_row + len(added) + 1)]
    state.last_row, state.drawn = state.last_row + len(added), block.revision
    for key in doomed:
        state.edits.pop(key, None)
        state.objections.pop(key, None)
    block.recount()
    state.view = fitted(block, state.view)


def as_given(content: Content) -> dict[str, Any]:
    """With no defaults spelled out, but for a column's type, which would otherwise be guessed anew."""
    given = content.model_dump(mode="json", exclude_defaults=True)
    if isinstance(content, Table):
        for column, each in zip(given["columns"], content.columns, strict=True):
            column["type"] = each.type
    return given


def _written(block: Block, value: Value, last: BlockEdit | None) -> BlockEdit:
    displaced = None if not last else last.value if last.by == "person" else last.displaced
    return BlockEdit(value=value, version=block.revision, by="agent", displaced=displaced)


def _number_rows(block: Block) -> None:
    block.state.last_row = len(block.content.rows) if isinstance(block.content, Table) else 0
    block.state.rows = list(range(1, block.state.last_row + 1))
    block.recount()


def _same_frame(old: Content, new: Content) -> bool:
    """Whether a key means in one what it meant in the other."""
    if isinstance(old, Table) and isinstance(new, Table):
        return old.rows == new.rows and [each.name for each in old.columns] == [each.name for each in new.columns]
    return old.type == new.type


def _presented(block: Block) -> object:
    content = block.content
    if isinstance(content, Form):
        return {each.name: each.value for each in content.fields if each.value is not None}
    return content.text if isinstance(content, Document) else None


def _carried(before: Block, block: Block) -> BlockView:
    """A selection stays only on what is still the same point, row or passage."""
    view, old, new = before.state.view, before.content, block.content
    if isinstance(old, Chart) and isinstance(new, Chart):
        pairs = list(zip(old.series, new.series, strict=False))

        def point(chart: Chart, series: int, at: int) -> object:
            each = chart.series[series]
            return each.name, chart.x_of(each)[at : at + 1], each.y[at : at + 1]

        points = [
            [at for at in places if point(old, series, at) == point(new, series, at)]
            for series, places in enumerate(view.points[: len(pairs)])
        ]
        hidden = [at for at, (one, other) in enumerate(pairs) if at in view.hidden and one.name == other.name]
        return BlockView(points=points, hidden=hidden)
    kept = _same_frame(old, new) and before.value("text") == block.value("text")
    return view if kept else view.model_copy(update={"rows": [], "passage": ""})


def _no_such(block: Block, key: str) -> str:
    match block.content:
        case Form(fields=fields):
            keys = f"Its fields are: {', '.join(each.name for each in fields)}."
        case Table(columns=columns):
            example = f"{block.state.rows[0] if block.state.rows else 1}.{columns[0].name}"
            keys = f'Name a cell as ROW.COLUMN, such as "{example}"; canvas_read gives the numbers of the rows.'
        case Document():
            keys = "Its one key is `text`."
        case _:
            keys = "Change it with `properties`."
    return f"The {block.content.type} {block.id} has no {key[:80]!r}. {keys}"
