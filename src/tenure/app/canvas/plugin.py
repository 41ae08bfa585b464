"""Joins the canvas to a run. What does the work is imported at the first call."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.events import Continued
from tenure.core.jsontext import from_json
from tenure.core.plugins import Plugin
from tenure.core.text import one_line
from tenure.core.tools import ToolResult, tool
from tenure.kernel.notes import Remarks
from tenure.kernel.run import Run
from tenure.kernel.steps import Step
from tenure.store.canvas import Canvases, Head

if TYPE_CHECKING:
    from tenure.app.system import System

NAME = "canvas"

say = Remarks(Path(__file__).with_name("prompts.toml"))


def _unwrapped(value: object) -> object:
    """Some models send an object as a text that holds its JSON."""
    return from_json(value, strict=False) if isinstance(value, str) else value


Object = Annotated[dict[str, Any], BeforeValidator(_unwrapped)]
Id = Annotated[str, "The block's id"]
_FORMAT = """{type, title} and, by type (? is optional):
chart: kind (line|bar|scatter|area|pie), x (numbers, ISO dates or labels), series [{name, y, x?, labels?}], x_label?, \
y_label?, stacked?. Up to 10 series and 5000 points.
table: columns [a name, or FIELD with editable?], rows [[cell, ...]]. Up to 2000 rows.
form: fields [FIELD with value?, help?, placeholder?], description?, submit_label?.
document: text (Markdown), editable? (true).
status: items [{label, value?, state? (info|ok|warning|error|running|pending), detail?, progress? (0 to 1)}].
FIELD: {name, label?, type? (text|textarea|number|integer|boolean|select|multiselect|date|email|url), required?, \
options? (texts), min?, max? (of a number, a date, or a text's length), pattern?, pattern_error?}"""


def canvases(system: "System") -> Canvases:
    return Canvases(system.database, system.principal.user)


def present(system: "System", context: Context, id: str, block: Mapping[str, Any]) -> ToolResult:
    """For `Host.present`."""
    from tenure.app.canvas import tools

    return tools.present(system, context, id, block)


def takers(system: "System") -> dict[str, Callable[[Mapping[str, Any]], Mapping[str, Any]]]:
    """By id, the forms that plugins answer."""
    return {id: take for each in system.plugins.values() for id, take in each.forms.items()}


def plugin(system: "System") -> Plugin:
    def again(id: str | None) -> Effects:
        return Effects(effect=Effect.NONE, idempotent=True, summary=one_line(id or "all blocks"))

    def once(id: str) -> Effects:
        return Effects(effect=Effect.NONE, summary=one_line(id))

    @tool(effect=again, rare=True)
    def canvas_present(
        context: Context,
        id: Annotated[str, "A short name of your choice. The same one again replaces the block"],
        block: Annotated[Object, _FORMAT],
        discard_edits: Annotated[bool, "Replace it even if that drops the user's edits"] = False,
    ) -> ToolResult:
        """Show the user a chart (plot, graph), table, form, document or status panel on the canvas."""
        from tenure.app.canvas import tools

        return tools.present(system, context, id, block, discard=discard_edits)

    @tool(effect=once, rare=True)
    def canvas_update(
        context: Context,
        id: Id,
        values: Annotated[Object | None, 'By field name, or by cell as "ROW.COLUMN": {"3.price": 9}'] = None,
        errors: Annotated[dict[str, str] | None, "Your own errors, shown at those fields or cells"] = None,
        add_rows: list[Any] | None = None,
        remove_rows: Annotated[list[int] | None, "Their numbers"] = None,
        old: Annotated[str | None, "A passage that occurs once in a document"] = None,
        new: Annotated[str | None, "What takes its place"] = None,
        properties: Annotated[Object | None, "Keys of the block to replace: title, series, items"] = None,
    ) -> ToolResult:
        """Change part of a canvas block and keep the user's edits: mend a field or cell, or revise a passage."""
        from tenure.app.canvas import tools

        change = tools.Change(values, errors, add_rows, remove_rows, old, new, properties)
        return tools.update(system, context, id, change)

    @tool(effect=again, rare=True)
    def canvas_read(
        context: Context,
        id: Annotated[str | None, "Leave it out for an overview"] = None,
        offset: Annotated[int, "Rows or points to skip"] = 0,
    ) -> ToolResult:
        """See the canvas as the user does: what they selected, filtered, sorted, edited or typed, and their errors."""
        from tenure.app.canvas import tools

        return tools.read(system, context, id, max(offset, 0))

    @tool(effect=again, rare=True)
    def canvas_wait(context: Context, id: Id) -> ToolResult:
        """Wait until the user submits a form on the canvas, and get its values. A message from them ends the wait."""
        from tenure.app.canvas import tools

        return tools.wait(system, context, id)

    @tool(effect=once, rare=True)
    def canvas_remove(context: Context, id: Id) -> ToolResult:
        """Take a block off the canvas."""
        from tenure.app.canvas import tools

        return tools.remove(system, context, id)

    def sections(context: Context) -> dict[str, str]:
        offered = context.settings.canvas and canvas_present.name in system.toolbox_for(context.settings).tools
        return {NAME: say("section")} if offered else {}

    offered = [canvas_present, canvas_update, canvas_read, canvas_wait, canvas_remove]
    return Plugin(tools=offered, sections=sections)


class Lookout:
    """Before each request, tells the model what the person has done. The note is appended, so requests only grow."""

    def __init__(self, system: "System") -> None:
        self._system = system
        self._heads: list[Head] = []

    async def oversee(self, run: Run, step: Step) -> None:
        if not isinstance(step, Continued):
            return
        system, context = self._system, run.context
        heads = await asyncio.to_thread(self._look, context.session)
        if changed := [each.id for each in heads if each not in self._heads]:
            from tenure.app.canvas import tools

            note, told = await asyncio.to_thread(tools.news, system, context, changed)
            if note:
                await run.record(note)
                await asyncio.to_thread(tools.mark_told, system, context, told)  # a crash only has it told twice
        self._heads = heads

    def _look(self, session: str) -> list[Head]:
        with canvases(self._system).reading(session) as sheet:
            return sheet.heads()
