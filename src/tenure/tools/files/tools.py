"""The three file tools, and what each call to them would do."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.text import counted
from tenure.core.tools import ToolResult, tool
from tenure.sandbox.boundary import locate, open_file
from tenure.tools.files.changes import Change, Document, edited, load, overwritten
from tenure.tools.files.diffs import Diff, compare
from tenure.tools.files.disk import explained, label, replace
from tenure.tools.files.folders import listing, missing
from tenure.tools.files.reading import read_page

MAX_DISPLAYED_DIFF = 200_000

_REASONS = {
    Effect.READ: "reads inside the workspace",
    Effect.WRITE: "changes a file in the workspace",
    Effect.EXECUTE: "reads outside the workspace",
    Effect.EXTERNAL: "changes a file outside the workspace",
}

Plan = Callable[[Context, Path], Change]


def reads(context: Context, path: str) -> Effects:
    found, effect = locate(context.boundary, path, write=False)
    return Effects(
        effect=effect,
        concurrent=True,
        idempotent=True,
        paths=(found,),
        summary=label(context.workspace, found),
        reason=_REASONS[effect],
        source="workspace" if effect is Effect.READ else "outside",
    )


def _writes(context: Context, path: str, content: str) -> Effects:
    if path.endswith("/"):
        raise ToolError(f"{path} names a folder. Give a file's path; missing folders are made for it.")
    return _changes(context, path, partial(_plan_write, content=content), quotes=False)


def _edits(context: Context, path: str, old: str, new: str, all: bool) -> Effects:
    return _changes(context, path, partial(_plan_edit, old=old, new=new, every=all), quotes=True)


def _changes(context: Context, path: str, plan: Plan, *, quotes: bool) -> Effects:
    found, effect = locate(context.boundary, path, write=True)

    def preview() -> str:
        try:
            return _diff(plan(context, found)).text
        except ToolError as error:
            if effect is Effect.WRITE:
                raise
            # The error would tell the model about a file that nobody has allowed it to read.
            return f"This call will fail: {error}"

    return Effects(
        effect=effect,
        concurrent=True,
        paths=(found,),
        summary=label(context.workspace, found),
        reason=_REASONS[effect],
        preview=preview,
        source="workspace" if quotes else None,
    )


@tool(effect=reads)
def read_file(
    context: Context,
    path: str,
    offset: Annotated[int | None, "First line, or page of a PDF, from 1"] = None,
    limit: Annotated[int | None, "How many lines or pages"] = None,
) -> ToolResult:
    """Read a text file (each line after its number and a tab), a PDF or an image, or list a folder."""
    if (offset or 0) < 0 or (limit or 0) < 0:
        raise ToolError("offset and limit cannot be negative. Lines count from 1.")
    found, first = context.effects.paths[0], min(offset or 1, 10**12)
    name = label(context.workspace, found)
    with explained(name):
        try:
            with open_file(found) as file:
                return read_page(file, name, first, limit)
        except IsADirectoryError:
            return listing(context.boundary, found, first, limit)
        except FileNotFoundError:
            raise missing(context.boundary, found) from None


@tool(effect=_writes)
def write_file(context: Context, path: str, content: str) -> ToolResult:
    """Create a text file, and its folders, or replace all of one. To change a part, use edit_file."""
    change = _plan_write(context, context.effects.paths[0], content)
    document, diff = change.document, _diff(change)
    if document.stat and change.body == document.body:
        kept = " It keeps its own line endings." * (content != document.text)
        return ToolResult(f"{document.name} already has this content.{kept}", {"note": "unchanged"})
    _save(context, change)
    lines = counted(_line_count(change.after), "line")
    if document.stat:
        return _result(f"Replaced {document.name}: {lines}, was {_line_count(change.before)}.", diff)
    return _result(f"Created {document.name}: {lines}.", diff)


@tool(effect=_edits)
def edit_file(
    context: Context,
    path: str,
    old: str,
    new: str,
    all: Annotated[bool, "Replace every match"] = False,
) -> ToolResult:
    """Replace `old` with `new` in a file. `old` must match one place exactly, without line numbers."""
    change = _plan_edit(context, context.effects.paths[0], old, new, all)
    _save(context, change)
    diff, places = _diff(change), f" in {change.places} places" * (change.places > 1)
    return _result(f"Edited {change.document.name}{places}.\n{diff.excerpt}".rstrip("\n"), diff)


def _plan_write(context: Context, path: Path, content: str) -> Change:
    name = label(context.workspace, path)
    with explained(name):
        try:
            document = load(path, name)
        except FileNotFoundError:
            document = Document(name)
    return overwritten(document, content)


def _plan_edit(context: Context, path: Path, old: str, new: str, every: bool) -> Change:
    name = label(context.workspace, path)
    with explained(name):
        try:
            return edited(load(path, name), old, new, every)
        except FileNotFoundError:
            raise ToolError(f"{missing(context.boundary, path)} To create it, use write_file.") from None


def _save(context: Context, change: Change) -> None:
    document = change.document
    with explained(document.name):
        replace(context.effects.paths[0], document.encoding.bom + change.body, document.stat)


def _diff(change: Change) -> Diff:
    return compare(change.document.name, change.before if change.document.stat else None, change.after)


def _result(text: str, diff: Diff) -> ToolResult:
    cut = "\n[The rest of the diff is too long to show.]\n" * (len(diff.text) > MAX_DISPLAYED_DIFF)
    return ToolResult(text, {"note": diff.note, "diff": diff.text[:MAX_DISPLAYED_DIFF] + cut})


def _line_count(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))
