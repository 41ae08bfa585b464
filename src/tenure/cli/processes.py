"""`ps`, `kill` and `send`."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system, with_system
from tenure.cli.running import MOST_WAITING, AllOption
from tenure.cli.terminal import out, out_json, table
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.control import Process
    from tenure.app.system import System

RunId = Annotated[str, typer.Argument(metavar="RUN", help="From `tenure ps`; the start of the id is enough.")]


def ps(everything: AllOption = False, as_json: AsJson = False) -> None:
    """Show the runs that are at work or waiting, each with its children and its cost."""
    from tenure.app.control import processes

    with open_system() as system:
        found = processes(system)
    if as_json:
        out_json(found)
        return
    idle = [each.run for each in found if each.state in ("waiting", "queued")]
    hidden = set() if everything else set(idle[MOST_WAITING:])
    rows = _rows([each for each in found if each.run not in hidden])
    out(table(["Run", "Agent", "State", "Idle", "Cost", "Task"], rows) if found else "Nothing is at work.")
    if hidden:
        out(f"And {len(hidden):,} more that wait or are queued. --all lists them.")


def kill(run: RunId, as_json: AsJson = False) -> None:
    """Stop a run and its children, in whichever terminal they are. `resume` can carry it on."""
    from tenure.app import control, locating
    from tenure.app.services.workflows import naming

    async def work(system: "System") -> int:
        if flow := naming.to_kill(system, run):
            from tenure.cli.workflow.following import cancel

            return await cancel(system, flow, as_json)
        info = control.named(system, run)
        await control.kill(system, info)
        status = system.journal.run(info.id).status
        top = locating.outermost(system, info).id
        hint = f" To carry on the run that waits for it: tenure resume {top}" * (top != info.id)
        out_json({"run": info.id, "status": status}) if as_json else out(f"Run {info.id} is {status}.{hint}")
        return 0

    with_system(work)


def send(run: RunId, text: Annotated[str, typer.Argument(help="What to tell it.")], as_json: AsJson = False) -> None:
    """Steer a run from another terminal. The model reads it at its next step."""
    from tenure.app import control

    async def work(system: "System") -> int:
        info = control.named(system, run)
        delivered = await control.send(system, info, text)
        said = f"Run {info.id} has it." if delivered else f"Run {info.id} gets it when it is carried on."
        out_json({"run": info.id, "delivered": delivered}) if as_json else out(said)
        return 0

    with_system(work)


def _rows(found: Sequence["Process"], stem: str | None = None) -> Iterator[list[str]]:
    for each in found:
        last, usage = each is found[-1], each.usage
        branch = "" if stem is None else stem + ("└ " if last else "├ ")
        state = f"asks {each.approvals[0]}" if each.approvals else each.state
        state = f"waiting for form {each.forms[0]}" if each.forms and not each.approvals else state
        cost = f"${usage.cost_usd:.4f}" if usage.cost_usd else f"{usage.input_tokens + usage.output_tokens:,} tokens"
        yield [branch + each.run, each.agent, state, _age(time.time() - each.updated), cost, one_line(each.task, 50)]
        yield from _rows(each.children, "" if stem is None else stem + ("  " if last else "│ "))


def _age(seconds: float) -> str:
    size, unit = next(((n, u) for n, u in ((86400, "d"), (3600, "h"), (60, "m")) if seconds >= n), (1, "s"))
    return f"{max(seconds, 0) // size:.0f}{unit}"
