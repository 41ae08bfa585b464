"""`tenure cron`: tasks and workflows that run at set times."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from tenure.cli import command
from tenure.cli.command import AsJson, ModeOption, listing_of, open_system, with_system
from tenure.cli.running import AgentOption, BudgetOption, ModelOption
from tenure.cli.terminal import announce, err, inert, out, out_json, paint, table
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.services.schedules.planning import Wishes
    from tenure.app.system import System
    from tenure.store.outbox import Notification
    from tenure.store.schedules import Firing, Schedule

app = typer.Typer(help="Run tasks and workflows at set times.", rich_markup_mode=None)

_WHEN = 'Such as "every weekday at 9am", "every 2h", "tomorrow at 9" or "0 9 * * MON-FRI".'
When = Annotated[str, typer.Argument(metavar="SCHEDULE", help=_WHEN)]
Which = Annotated[str, typer.Argument(metavar="NAME", help="A schedule's name or id.")]
Zone = Annotated[str | None, typer.Option("--tz", metavar="ZONE", help="An IANA name; by default this machine's.")]
Name = Annotated[str | None, typer.Option("--name", metavar="NAME")]
Workflow = Annotated[str | None, typer.Option("--workflow", metavar="NAME", help="Or its file, in place of a task.")]
Inputs = Annotated[list[str] | None, typer.Option("--input", metavar="K=V", help="For the workflow.")]
Learn = Annotated[bool, typer.Option("--learn", help="A round of the agent's learning, in place of a task.")]
Evolve = Annotated[str | None, typer.Option(metavar="SKILL", help="Evolve the agent's skill, in place of a task.")]
Allow = Annotated[list[str] | None, typer.Option("--allow", metavar="RULE", help="Approved now, for every run.")]
Deliver = Annotated[str | None, typer.Option(metavar="TO", help="inbox, desktop, file:PATH or webhook:NAME.")]
Overlap = Annotated[str | None, typer.Option(metavar="skip|queue|allow", help="While the last run is not over.")]
Missed = Annotated[str | None, typer.Option(metavar="skip|run", help="What to do after the grace period.")]
Grace = Annotated[str | None, typer.Option(metavar="TIME", help="How late a run may start; by default 4h.")]


@app.command()
def add(
    when: When,
    task: Annotated[str | None, typer.Argument(help="What to do, in this folder.")] = None,
    zone: Zone = None,
    name: Name = None,
    agent: AgentOption = None,
    mode: ModeOption = None,
    allow: Allow = None,
    deliver: Deliver = None,
    model: ModelOption = None,
    budget: BudgetOption = None,
    workflow: Workflow = None,
    inputs: Inputs = None,
    learn: Learn = False,
    evolve: Evolve = None,
    overlap: Overlap = None,
    missed: Missed = None,
    grace: Grace = None,
    as_json: AsJson = False,
) -> None:
    """Make a schedule, and show its next runs."""
    given = _wishes(locals())
    from tenure.app.services.schedules import keeping

    _change(lambda system: keeping.add(system, keeping.draft(system, given, Path.cwd(), time.time())), as_json)


@app.command()
def edit(
    which: Which,
    when: Annotated[str | None, typer.Option("--schedule", metavar="SCHEDULE", help=_WHEN)] = None,
    task: Annotated[str | None, typer.Option("--task", metavar="TASK")] = None,
    zone: Zone = None,
    name: Name = None,
    agent: AgentOption = None,
    mode: ModeOption = None,
    allow: Annotated[list[str] | None, typer.Option(metavar="RULE", help='In place of those it has; "": none.')] = None,
    deliver: Deliver = None,
    model: ModelOption = None,
    budget: BudgetOption = None,
    workflow: Workflow = None,
    inputs: Inputs = None,
    overlap: Overlap = None,
    missed: Missed = None,
    grace: Grace = None,
    as_json: AsJson = False,
) -> None:
    """Change a schedule."""
    given = _wishes(locals())
    from tenure.app.services.schedules import keeping

    _change(lambda system: keeping.edit(system, which, given, time.time()), as_json)


@listing_of(app)
def list_schedules(as_json: AsJson = False) -> None:
    """List the schedules."""
    from tenure.app.services.schedules import keeping, showing

    with open_system() as system:
        found = showing.with_latest(system)
        if as_json:
            out_json([showing.listed(*each) for each in found])
        elif found:
            rows = (
                [
                    each.name,
                    each.plan.when,
                    _spelled(each, each.next) if each.next else each.state,
                    _outcome(last) if last else "",
                    one_line(keeping.subject(each.plan), 40),
                ]
                for each, last in found
            )
            out(table(["NAME", "SCHEDULE", "NEXT", "LAST", "TASK"], rows))
        else:
            out('There are no schedules yet. Add one with: tenure cron add "every weekday at 9am" TASK')
        _warn(system, any(each.next for each, _ in found))


@app.command()
def show(which: Which, as_json: AsJson = False) -> None:
    """Show a schedule in full."""
    from tenure.app.services.schedules import keeping

    _change(lambda system: keeping.get(system, which), as_json)


@app.command("next")
def next_runs(
    when: When,
    zone: Zone = None,
    after: Annotated[str | None, typer.Option(metavar="ISO", help="By default, now.")] = None,
    count: Annotated[int, typer.Option(min=1, max=10_000, metavar="N")] = 5,
    as_json: AsJson = False,
) -> None:
    """Show when a schedule would run, without making it."""
    from tenure.triggers import preview, zones

    place = zones.zone_named(zone, os.environ)
    found = preview.coming(when, place, after, count)
    if as_json:
        out_json([zones.local(each, place).isoformat() for each in found])
    else:
        out("\n".join(zones.spelled(each, place) for each in found))


@app.command()
def pause(which: Which, as_json: AsJson = False) -> None:
    """Stop a schedule until it is resumed."""
    from tenure.app.services.schedules import keeping

    with open_system() as system:
        paused = keeping.pause(system, which, time.time())
    out_json(_as_json(paused)) if as_json else out(inert(f"Paused {paused.name}."))


@app.command()
def resume(which: Which, as_json: AsJson = False) -> None:
    """Let a schedule go on, from its next time."""
    from tenure.app.services.schedules import keeping

    _change(lambda system: keeping.resume(system, which, time.time()), as_json)


@app.command()
def remove(which: Which, as_json: AsJson = False) -> None:
    """Delete a schedule and its history. Its runs stay in the journal."""
    from tenure.app.services.schedules import keeping

    with open_system() as system:
        gone = keeping.remove(system, which)
    out_json({"id": gone.id, "name": gone.name, "removed": True}) if as_json else out(inert(f"Removed {gone.name}."))


@app.command()
def run(which: Which, as_json: AsJson = False) -> None:
    """Run a schedule now, just as a worker would. Its next run stays where it is."""
    from tenure.app.live import Surface
    from tenure.app.services import notifying
    from tenure.app.services.schedules import firing, keeping, showing
    from tenure.cli.stopping import unless_stopped

    async def work(system: "System") -> int:
        schedule = keeping.get(system, which)
        announce(f"Running {schedule.name}.")
        running = asyncio.create_task(firing.run_now(system, schedule.id, Surface()))
        if not await unless_stopped(asyncio.wait_for(running, None)):
            return command.INTERRUPTED
        came = running.result()
        sent = next(iter(notifying.outbox(system).find([came.notification])), None)
        if as_json:
            output = sent.text if sent and came.outcome == "done" else ""
            out_json(vars(showing.slot(schedule, came, sent)) | {"output": output})
        else:
            (out if came.outcome == "done" else err)(inert(sent.text if sent else came.detail))
            announce(" · ".join(filter(None, [_outcome(came), came.run and f"run {came.run}", _delivery(sent)])))
        if came.outcome in ("done", "nothing_to_report"):
            return command.FAILED if sent and sent.error else 0
        return command.WAITING if came.outcome == "waiting" else command.FAILED

    with_system(work)


@app.command()
def history(
    which: Which, limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N")] = 20, as_json: AsJson = False
) -> None:
    """Show what came of each slot, newest first, and of its delivery."""
    from tenure.app.services.schedules import keeping, showing

    with open_system() as system:
        schedule = keeping.get(system, which)
        found = showing.history(system, schedule, limit)
    if as_json:
        out_json([showing.slot(schedule, *each) for each in found])
        return
    rows = [
        [
            _spelled(schedule, each.slot),
            _outcome(each),
            each.run,
            _delivery(sent) if each.outcome == "done" else "",
            f"Through {_spelled(schedule, each.through)}. " * (each.slots > 1) + each.detail,
        ]
        for each, sent in found
    ]
    out(table(["SLOT", "OUTCOME", "RUN", "DELIVERY", "NOTE"], rows) if rows else "It has not run yet.")


def _wishes(given: dict[str, Any]) -> "Wishes":
    from tenure.app.services.schedules.planning import Wishes

    named = {name: value for name, value in given.items() if name not in ("which", "as_json")}
    named["inputs"] = command.inputs(given["inputs"]) or None
    return Wishes(**named)


def _change(work: Callable[["System"], "Schedule"], as_json: bool) -> None:
    from tenure.app.services.schedules import keeping

    with open_system() as system:
        schedule = work(system)
        if as_json:
            out_json(_as_json(schedule))
        else:
            facts = keeping.facts(system, schedule, 3) | ({} if schedule.next else {"State": schedule.state})
            out("\n".join(f"{paint(f'{label:<10}', 'dim')}  {inert(value)}" for label, value in facts.items()))
        _warn(system, schedule.next is not None)


def _warn(system: "System", matters: bool) -> None:
    from tenure.app.services import working

    if matters and (warning := working.warning(system)):
        err(paint(warning, "yellow"))


def _as_json(schedule: "Schedule") -> object:
    from tenure.app.services.schedules.showing import shown

    return shown(schedule)


def _outcome(firing: "Firing") -> str:
    return firing.outcome.replace("_", " ") + f" ({firing.slots:,})" * (firing.slots > 1)


def _delivery(sent: "Notification | None") -> str:
    from tenure.cli.notifications import delivery

    return delivery(sent) if sent else ""


def _spelled(schedule: "Schedule", at: float) -> str:
    from tenure.triggers.zones import spelled

    return spelled(at, ZoneInfo(schedule.plan.zone))
