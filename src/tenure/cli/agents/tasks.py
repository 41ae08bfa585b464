"""The commands of a specialist's inbox."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import BAD_INPUT, INTERRUPTED, AsJson, ModeOption, open_system, with_system
from tenure.cli.running import exit_code
from tenure.cli.terminal import out, out_json, paint, table
from tenure.core.text import counted, one_line

if TYPE_CHECKING:
    from tenure.app.live import Launched
    from tenure.app.result import Result
    from tenure.app.system import System


def assign(
    name: str,
    task: Annotated[str, typer.Argument(help="What to do in this folder; - reads it from standard input.")],
    file: Annotated[list[Path] | None, typer.Option("--file", "-f", help="Attach a file, as it is now.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put a task in a specialist's inbox, for `work` to run."""
    from tenure.app.agents import inbox
    from tenure.app.preparing import LONGEST_TASK

    text = sys.stdin.read(LONGEST_TASK + 1).removeprefix("\ufeff") if task == "-" else task
    with open_system() as system:
        item = inbox.assign(system, name, text, Path.cwd(), file or ())
        queue = inbox.inbox_of(system, name)
        waiting = counted(len(queue.items()), "task")
    out_json(item) if as_json else out(f"Queued as {item.id}. To run its {waiting}: tenure agents work {queue.agent}")


def inbox(
    name: str,
    drop: Annotated[list[str] | None, typer.Option(metavar="ID", help="Take this task out.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the tasks that wait for a specialist."""
    from tenure.app.agents import inbox
    from tenure.cli.view import moment

    with open_system() as system:
        inbox.drop(system, name, drop or ())
        items = inbox.inbox_of(system, name).items()
    if as_json:
        out_json(items)
    elif items:
        rows = [(each.id, moment(each.at), each.workspace, one_line(each.task, 60)) for each in items]
        out(table(["Id", "Assigned", "Workspace", "Task"], rows))
    else:
        out("The inbox is empty.")


def work(name: str, mode: ModeOption = None, as_json: AsJson = False) -> None:
    """Run the tasks in a specialist's inbox, in order."""
    from tenure.app.agents import inbox
    from tenure.cli import view
    from tenure.cli.front import Plain, stopped_by_signals

    front = Plain(as_json)

    async def follow(launched: "Launched") -> "Result":
        if as_json:
            with stopped_by_signals(launched):
                return await launched.done
        front.say(paint(f"▸ {one_line(launched.run.state.task)}", "bold"))
        result = await front.follow(launched)
        for line in view.outcome(result, f"tenure resume {result.run}"):
            front.say(line)
        front.say(paint(f"run {result.run} · {view.spend(result.usage)}", "dim"))
        return result

    async def through(system: "System") -> int:
        shift = await inbox.work(system, name, front.surface, follow)
        if as_json:
            out_json(shift)
        for id, why in shift.refused.items():
            front.say(paint(f"Task {id} could not start, and stays in the inbox. {why}", "red"))
        ran = f"Ran {counted(len(shift.results), 'task')}; {shift.left or 'none'} left."
        front.say("Another process is working through this inbox." if shift.busy else ran)
        codes = [*map(exit_code, shift.results), *[BAD_INPUT] * bool(shift.refused)]
        return INTERRUPTED if INTERRUPTED in codes else next(filter(None, codes), 0)

    with_system(through, mode=mode)
