"""Fills in a canvas's forms from the terminal: field by field, or from a command's arguments."""

import secrets
from collections.abc import Iterable

from tenure.app.canvas import board, forms
from tenure.app.live import Launched
from tenure.app.system import System
from tenure.app.yamlfile import did_you_mean, plain_key
from tenure.canvas import text
from tenure.canvas.block import Block
from tenure.canvas.content import Form
from tenure.canvas.fields import Input, Value, error_of, is_blank, shown
from tenure.cli.front import Front
from tenure.cli.terminal import inert, paint
from tenure.core.errors import ConflictError, InputError
from tenure.core.text import one_line
from tenure.store.locks import BusyError

LATER, CLEAR = "/later", "/clear"


def submit(system: System, session: str, id: str, pairs: Iterable[str]) -> None:
    """What was given is kept even if there are errors, so only those fields need giving again."""
    block, form = _open(system, session, id)
    names, tab = [each.name for each in form.fields], secrets.token_hex(4)
    values: dict[str, tuple[Value, int]] = {}
    for pair in pairs:
        given, equals, value = pair.partition("=")
        name = given if given in names else next((e for e in names if plain_key(e) == plain_key(given.strip())), None)
        if not equals or name in values:
            raise InputError(f"Give each field once, as NAME=VALUE. {given[:40]!r} is not given so.")
        if name is None:
            raise InputError(f"{block.title} has no field {given[:40]!r}. {did_you_mean(given, names)}")
        values[name] = value, block.revision
    if changed := board.edit(system, session, id, values, tab).conflicts:
        raise ConflictError(f"{', '.join(changed)} could not be changed: the form was edited or submitted meanwhile.")
    if errors := forms.submit(system, session, id, block.revision, tab).errors():
        listed = "".join(f"\n  {name}: {error}" for name, error in errors.items())
        raise InputError(f"{block.title} is not submitted yet. The other values are kept.{listed}")


async def fill(system: System, front: Front, session: str, id: str) -> Launched | None:
    """Ask for each field, submit the form, and set its run going. Each answer is stored as it is given."""
    block, form = _open(system, session, id)
    tab, asked = secrets.token_hex(4), [each.name for each in form.fields]
    keys = f"Enter keeps a value, {CLEAR} empties it, {LATER} leaves the form open."
    front.say(f"{paint(block.title, 'bold')} · {paint(keys, 'dim')}")
    seen = dict.fromkeys(asked, block.revision)
    while not block.state.submission:
        for name in asked:
            if not await _ask(system, front, session, id, name, tab, seen):
                return None
        block, form = _open(system, session, id)
        asked = [each.name for each in form.fields if _is_unseen(block, each.name, seen, tab)]
        if asked:
            front.say(paint("Meanwhile it was changed elsewhere.", "yellow"))
        else:
            asked = list((block := forms.submit(system, session, id, block.revision, tab)).errors())
    try:
        async with front.suspended():
            return await forms.hand_over(system, front.surface, session, id)
    except BusyError as error:
        front.say(paint(str(error), "dim"))
        return None


async def _ask(system: System, front: Front, session: str, id: str, name: str, tab: str, seen: dict[str, int]) -> bool:
    """False if the person leaves."""
    while True:
        block, form = _open(system, session, id)
        if block.state.submission or not (field := next((each for each in form.fields if each.name == name), None)):
            return True
        seen[name], had = block.revision, block.value(name)
        front.say(_question(field, had, block.errors().get(name, "")))
        if (line := await front.read(blank=True)) is None or line.strip() == LATER:
            return False
        value = "" if line.strip() == CLEAR else _chosen(field, line.strip()) or had
        if board.edit(system, session, id, {name: (value, block.revision)}, tab).conflicts:
            front.say(paint("Meanwhile it was changed elsewhere, so your answer was not stored.", "yellow"))
        elif not error_of(field, value):
            return True


def _question(field: Input, value: Value, error: str) -> str:
    had = "" if is_blank(value) else paint(f" [{one_line(shown(value), 60)}]", "dim")
    notes = [paint(f"  {each}", style) for each, style in ((field.help, "dim"), (error, "red")) if each]
    return "\n".join([f"{paint('?', 'yellow')} {inert(text.asking(field))}{had}", *notes])


def _chosen(field: Input, line: str) -> str:
    """The start of one option is enough."""
    begun = [each for each in field.options if line and each.casefold().startswith(line.casefold())]
    return begun[0] if len(begun) == 1 else line


def _is_unseen(block: Block, name: str, seen: dict[str, int], tab: str) -> bool:
    edit = block.state.edits.get(name)
    return block.version(name) > seen.get(name, -1) and not (edit and edit.tab == tab)


def _open(system: System, session: str, id: str) -> tuple[Block, Form]:
    block = board.get(system, session, id)
    if not isinstance(block.content, Form):
        raise InputError(f"{id} is a {block.content.type}, not a form. `tenure canvas show {session}` prints it.")
    return block, block.content
