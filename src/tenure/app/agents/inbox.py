"""Tasks that wait for a specialist. Each has a session of its own, which the journal lets begin only once."""

import asyncio
import secrets
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from tenure.agents.terms import Terms
from tenure.app import launch, preparing
from tenure.app.approvals import state_of
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.system import System
from tenure.app.users.confinement import read_own
from tenure.core.errors import InputError, NotFoundError, RunLostError
from tenure.core.events import Attached, RunEnded
from tenure.core.text import storable
from tenure.store import locks
from tenure.store.inbox import Inbox, Item

MOST_BYTES = 20_000_000  # of one task's files


@dataclass
class Shift:
    """One pass through an inbox."""

    results: list[Result] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why tasks could not start, by id; they stay
    busy: bool = False  # another process is working through it
    left: int = 0


def inbox_of(system: System, name: str) -> Inbox:
    return Inbox(system.database, system.principal.user, system.staff.get(name).position.name)


def assign(system: System, name: str, task: str, workspace: Path, files: Sequence[Path] = ()) -> Item:
    """The files are kept as they are now. Blocks."""
    if (specialist := system.staff.get(name)).standing.state == "retired":
        raise InputError(f"{specialist.position.name} is retired, and takes no tasks.")
    preparing.check_text(task)
    if storable(str(workspace)) != str(workspace):
        raise InputError(f"The path of the workspace {workspace} is not valid UTF-8. Rename the folder.")
    preparing.attach(system, files)  # refuses now what could not be attached later
    if len({path.name for path in files}) < len(set(files)):
        raise InputError("Two of the files have the same name. Rename one.")
    if sum(path.stat().st_size for path in files) > MOST_BYTES:
        raise InputError(f"A task's files hold up to {MOST_BYTES:,} bytes. Name larger ones in the task instead.")
    system.secrets.refresh()
    inbox, kept = inbox_of(system, name), {path.name: read_own(system, path) for path in files}
    with system.database.together():
        item = inbox.add(secrets.token_hex(6), system.redact(task), str(workspace), kept)
        system.staff.note(inbox.agent, "task assigned", item.id)
    return item


def drop(system: System, name: str, ids: Sequence[str]) -> None:
    """Blocks."""
    inbox = inbox_of(system, name)
    if unknown := set(ids) - {item.id for item in inbox.items()}:
        raise NotFoundError(f"{inbox.agent}'s inbox has no task {min(unknown)[:40]!r}, so nothing was dropped.")
    with system.database.together():
        for id in ids:
            if inbox.remove(id):
                system.staff.note(inbox.agent, "task dropped", id)


async def work(
    system: System, name: str, surface: Surface, follow: Callable[[Launched], Awaitable[Result]] = lambda it: it.done
) -> Shift:
    """Run the tasks in order, those that arrive meanwhile too. One whose process was killed is carried on.

    It stops early at what would stop the next task as well, and keeps the task that was under way.
    """
    inbox, shift, seen = inbox_of(system, name), Shift(), set()
    if (state := system.staff.get(name).standing.state) != "active":
        raise InputError(f"{inbox.agent} is {state}. `tenure agents resume {inbox.agent}` puts it back to work.")
    with ExitStack() as held:
        try:
            held.enter_context(locks.hold(system.locks, f"inbox.{inbox.agent}"))
        except locks.BusyError:
            return Shift(busy=True, left=len(inbox.items()))
        while system.staff.get(name).standing.state == "active":
            if not (item := next((each for each in inbox.items() if each.id not in seen), None)):
                break
            seen.add(item.id)
            if launched := await _begin(system, inbox, item, surface, shift):
                shift.results.append(await follow(launched))
                if _cut_short(launched.run.state.ended):
                    break
                inbox.remove(item.id)
    shift.left = len(inbox.items())
    return shift


def _cut_short(ended: RunEnded | None) -> bool:
    """By something that is not the task's own doing."""
    if ended is None or ended.stop_reason == "interrupted" or ended.is_outage:
        return True
    return ended.stop_reason == "budget" and ended.cause != "run"


async def _begin(system: System, inbox: Inbox, item: Item, surface: Surface, shift: Shift) -> Launched | None:
    session = f"inbox-{item.id}"
    runs = system.journal.runs(session=session, limit=2)
    if runs and (runs[1:] or not _cut_short(state_of(system, runs[0].id).ended)):
        inbox.remove(item.id)  # it ended, and its process died before it could say so; or a person carried it on
        return None
    try:
        if runs:
            return await launch.resume(system, surface, runs[0].id)
        files = inbox.files(item.id)
        attached = await asyncio.to_thread(_attached, system, files)
        settings = await preparing.prepare(system, Path(item.workspace), agent=inbox.agent)
        terms = Terms(files=files)
        return await launch.start(
            system, surface, item.task, settings, None, attached, new_session=session, terms=terms
        )
    except (InputError, RunLostError) as error:
        shift.refused[item.id] = str(error)
        return None


def _attached(system: System, files: Mapping[str, bytes]) -> list[Attached]:
    with tempfile.TemporaryDirectory(dir=system.home) as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        attached = preparing.attach(system, [Path(folder, name) for name in files])
    return [replace(each, name=name) for each, name in zip(attached, files, strict=True)]
