"""The memory commands that add, label and erase."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast, get_args

import typer

from tenure.cli.command import FAILED, AsJson, open_system, with_system
from tenure.cli.memory.browsing import Wanted, as_data, listing
from tenure.cli.terminal import err, inert, out, out_json, paint
from tenure.core.errors import InputError
from tenure.core.memory import Memory, Priority, Scope, space_of

if TYPE_CHECKING:
    from tenure.app.live import Launched
    from tenure.app.result import Result
    from tenure.app.system import System
    from tenure.memory.forgetting import Plan

PriorityOption = Annotated[str | None, typer.Option(help="low, normal or high. Unused low ones get archived.")]


def add(
    text: Annotated[str, typer.Argument(help="One fact. With -, it comes from stdin.")],
    to: Annotated[str | None, typer.Option(metavar="FOLDER", help="Such as /user/profile, always loaded.")] = None,
    here: Annotated[bool, typer.Option("--here", help="It holds only in this workspace.")] = False,
    priority: PriorityOption = None,
    replaces: Annotated[str, typer.Option(metavar="MEMORY", help="The memory that it corrects.")] = "",
    as_json: AsJson = False,
) -> None:
    """Store a fact, or correct one."""
    from tenure.memory import facts, paths

    text = sys.stdin.read(facts.LONGEST_FACT + 10).lstrip("\ufeff") if text == "-" else text
    with open_system() as system:
        system.secrets.refresh()
        with system.memory.memories.reading() as shelf:
            old = paths.current(shelf, replaces) if replaces else Memory(folder=paths.USER, name="", text="")
        draft = Memory(
            folder=paths.writable(to or old.folder),
            name="",
            text=text,
            author=system.principal.user,
            workspace=str(Path.cwd()) if here else old.workspace,
            priority=_priority(priority or old.priority),
        )
        scope = Scope((space_of(draft.folder), space_of(old.folder)), workspace=draft.workspace or None)
        kept = facts.keep(system.memory, draft, scope, old.path if replaces else "")
        said = {"added": "Stored as", "merged": "Already known, as", "replaced": "Replaced"}[kept.outcome]
        out_json(as_data(kept.memory) | {"outcome": kept.outcome}) if as_json else out(f"{said} {kept.memory.path}.")
    if kept.crowded_out_by is not None:
        err(paint(f"The profile is full, so this is recalled only when relevant. {facts.MAKE_ROOM}", "yellow"))
    if kept.conflict:
        err(paint(f"It may conflict with {kept.conflict.path}. `tenure memory review` shows both.", "yellow"))


def forget(
    memories: Annotated[list[str], typer.Argument(metavar="MEMORY...", help="Paths, ids or whole texts.")],
    recursive: Annotated[bool, typer.Option("--recursive", "-r", help="Erase a folder and all in it.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be erased.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase memories for good: their versions, their index entries, and the sentences that state them in past runs."""
    from tenure.app.direct import perform
    from tenure.app.live import Surface
    from tenure.cli import view
    from tenure.cli.front import Plain
    from tenure.cli.running import exit_code
    from tenure.memory import forgetting

    async def work(system: "System") -> int:
        chosen = forgetting.chosen(system.memory, memories, recursive)
        if dry_run:
            _show_plan(forgetting.plan(system.memory, forgetting.together(chosen)), as_json)
            return 0
        if "forget" not in system.toolbox.tools:
            raise InputError("Memory's `forget` is disabled. Take it out of `disable` in config.yaml for this.")
        surface, settings = Surface(approver=Plain(as_json).surface.approver), system.settings(Path.cwd(), "")
        arguments = {
            "memories": list(chosen),
            "recursive": recursive,
        }  # as paths, to keep their text out of the journal
        launched = await perform(system, surface, "memory forget", settings, "forget", arguments)
        result, call = await launched.done, launched.run.state.result
        if result.status != "done" or not call:
            out_json(result) if as_json else err("\n".join(view.outcome(result, "")))
            return exit_code(result)
        report = dict(call.display)
        note = report.pop("note")
        out_json(report) if as_json else out(note)
        for warning in report["warnings"]:
            err(paint(warning, "yellow"))
        return 0

    with_system(work)


def _show_plan(plan: "Plan", as_json: bool) -> None:
    if as_json:
        out_json(
            {"memories": list(map(as_data, plan.memories)), "sentences": plan.sentences, "warnings": plan.warnings}
        )
        return
    said = ["\nAnd from conversations:", *(f"  {inert(each)}" for each in plan.sentences)] if plan.sentences else []
    out("\n".join([listing(plan.memories), *said, *(paint(each, "yellow") for each in plan.warnings)]))


def review(
    accepted: Annotated[list[str] | None, typer.Argument(metavar="[MEMORY]...", help="Those to vouch for.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the memories that are untrusted or may conflict, or accept some as they stand."""
    from tenure.memory import paths

    with open_system() as system:
        with system.memory.memories.changing() as change:
            chosen = [change.relabel(paths.current(change, each), tainted=False) for each in accepted or ()]
            change.settle(chosen)
            waiting = change.unsettled(paths.lasting(change.spaces()))
        warn_of_overflow(system)
    if as_json:
        out_json({"accepted": [each.path for each in chosen], "waiting": list(map(as_data, waiting))})
    elif chosen or not waiting:
        out(f"Accepted: {len(chosen)}. Still to review: {len(waiting):,}." if chosen else "Nothing needs review.")
    else:
        out(listing(waiting, whole=True))
        err(paint("Accept one with `tenure memory review PATH`, or erase it with `tenure memory forget PATH`.", "dim"))


def mark(
    memory: Wanted,
    priority: PriorityOption = None,
    archive: Annotated[bool | None, typer.Option("--archive/--restore", help="Keep it out of recall, or not.")] = None,
    as_json: AsJson = False,
) -> None:
    """Change a memory's priority, archive it, or bring it back."""
    from tenure.memory import paths

    labels: dict[str, Any] = {"priority": _priority(priority)} if priority else {}
    labels |= {} if archive is None else {"state": "archived" if archive else "active"}
    if not labels:
        raise InputError("Give --priority, --archive or --restore.")
    with open_system() as system:
        with system.memory.memories.changing() as change:
            marked = change.relabel(paths.current(change, memory), **labels)
            change.use([marked] if archive is False else [])  # or the next round would archive it again
        warn_of_overflow(system)
    out_json(as_data(marked)) if as_json else out(
        inert(f"{marked.path} is {marked.state}, of {marked.priority} priority.")
    )


def extract(as_json: AsJson = False) -> None:
    """Draw facts from recent conversations now, as a chat does in the background."""
    from tenure.app import extracting, preparing
    from tenure.cli.front import stopped_by_signals
    from tenure.memory import paths

    async def follow(launched: "Launched") -> "Result":
        with stopped_by_signals(launched):
            return await launched.done

    async def work(system: "System") -> int:
        if not extracting.is_on(system):
            raise InputError("Extraction is turned off in config.yaml, by memory.extract_tokens or by `disable`.")
        settings = await preparing.prepare(system, Path.cwd())
        sessions = extracting.finished(system, settings, lambda _: True)
        cited, error = await extracting.extract(system, settings, sessions, follow)
        if error:
            err(paint(error, "red"))
        with system.memory.memories.reading() as shelf:
            saved = [each for path in cited for each in paths.versions(shelf, path)[-1:]]
        if as_json:
            out_json({"memories": list(map(as_data, saved)), "error": error or None})
        else:
            out(listing(saved) if saved else "There are no new facts.")
        return FAILED if error else 0

    with_system(work)


def warn_of_overflow(system: "System") -> None:
    from tenure.memory import facts

    if warning := facts.overflow(system.memory, str(Path.cwd())):
        err(paint(warning, "yellow"))


def _priority(given: str) -> Priority:
    if given.lower() not in get_args(Priority):
        raise InputError(f"A priority is low, normal or high, not {given!r}.")
    return cast(Priority, given.lower())
