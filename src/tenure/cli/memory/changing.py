"""The memory commands that add, label and erase."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from tenure.cli.command import FAILED, AsJson, open_system, with_system
from tenure.cli.memory.browsing import Wanted, listing
from tenure.cli.terminal import err, inert, out, out_json, paint
from tenure.core.errors import InputError
from tenure.core.memory import Priority

if TYPE_CHECKING:
    from tenure.app.live import Launched
    from tenure.app.memory_changing import ToForget
    from tenure.app.result import Result
    from tenure.app.system import System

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
    from tenure.app import memory_changing
    from tenure.memory import facts

    text = sys.stdin.read(facts.LONGEST_FACT + 10).lstrip("\ufeff") if text == "-" else text
    with open_system() as system:
        only_in = Path.cwd() if here else None
        kept = memory_changing.add(
            system, text, to=to, only_in=only_in, priority=_priority(priority), replaces=replaces
        )
        said = {"added": "Stored as", "merged": "Already known, as", "replaced": "Replaced"}[kept.outcome]
        out_json(kept) if as_json else out(f"{said} {kept.path}.")
    if kept.crowded_out:
        err(paint(f"The profile is full, so this is recalled only when relevant. {facts.MAKE_ROOM}", "yellow"))
    if kept.disputes:
        err(paint(f"It may conflict with {kept.disputes}. `tenure memory review` shows both.", "yellow"))


def forget(
    memories: Annotated[list[str], typer.Argument(metavar="MEMORY...", help="Paths, ids or whole texts.")],
    recursive: Annotated[bool, typer.Option("--recursive", "-r", help="Erase a folder and all in it.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be erased.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase memories for good: their versions, their index entries, and the sentences that state them in past runs."""
    from tenure.app import memory_changing
    from tenure.cli import view
    from tenure.cli.front import only_asking
    from tenure.cli.running import exit_code

    async def work(system: "System") -> int:
        if dry_run:
            _show_plan(memory_changing.to_forget(system, memories, recursive), as_json)
            return 0
        launched = await memory_changing.forget(system, only_asking(as_json), Path.cwd(), memories, recursive)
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


def _show_plan(plan: "ToForget", as_json: bool) -> None:
    if as_json:
        out_json(plan)
        return
    said = ["\nAnd from conversations:", *(f"  {inert(each)}" for each in plan.sentences)] if plan.sentences else []
    out("\n".join([listing(plan.memories), *said, *(paint(each, "yellow") for each in plan.warnings)]))


def review(
    accepted: Annotated[list[str] | None, typer.Argument(metavar="[MEMORY]...", help="Those to vouch for.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the memories that are untrusted or may conflict, or accept some as they stand."""
    from tenure.app import memory_changing

    with open_system() as system:
        done = memory_changing.review(system, accepted or ())
        warn_of_overflow(system)
    chosen, waiting = done.accepted, done.waiting
    if as_json:
        out_json(done)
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
    from tenure.app import memory_changing

    if not priority and archive is None:
        raise InputError("Give --priority, --archive or --restore.")
    with open_system() as system:
        marked = memory_changing.mark(system, memory, _priority(priority), archive)
        warn_of_overflow(system)
    out_json(marked) if as_json else out(inert(f"{marked.path} is {marked.state}, of {marked.priority} priority."))


def extract(as_json: AsJson = False) -> None:
    """Draw facts from recent conversations now, as a chat does in the background."""
    from tenure.app import memory_changing
    from tenure.cli.front import stopped_by_signals

    async def follow(launched: "Launched") -> "Result":
        with stopped_by_signals(launched):
            return await launched.done

    async def work(system: "System") -> int:
        done = await memory_changing.extract(system, Path.cwd(), follow)
        if done.error:
            err(paint(done.error, "red"))
        out_json(done) if as_json else out(listing(done.memories) if done.memories else "There are no new facts.")
        return FAILED if done.error else 0

    with_system(work)


def warn_of_overflow(system: "System") -> None:
    from tenure.memory import facts

    if warning := facts.overflow(system.memory, str(Path.cwd())):
        err(paint(warning, "yellow"))


def _priority(given: str | None) -> Priority | None:
    if not given:
        return None
    if given.lower() not in get_args(Priority):
        raise InputError(f"A priority is low, normal or high, not {given!r}.")
    return cast(Priority, given.lower())
