"""`tenure runs`: what has been run, and why."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import running
from tenure.cli.command import FAILED, AsJson, ModeOption, group, open_system, with_system
from tenure.cli.terminal import out, out_json, table
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.system import System

app = group("List, explain, replay, fork and export runs.")

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or `last`.")]


@app.command("list")
def list_runs(
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only this conversation's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 20,
    every: Annotated[bool, typer.Option("--all", help="Also runs on cases, and Tenure's own chores.")] = False,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from tenure.app.traces import showing
    from tenure.cli import view

    with open_system() as system:
        found = showing.listed(system, limit, session, every)
    if as_json:
        out_json(found)
    elif found:
        rows = [
            (
                info.id,
                info.session,
                view.moment(info.updated),
                info.settings.agent,
                "killed" if info.killed else info.state,
                one_line(info.task, 50),
            )
            for info in found
        ]
        out(table(["Run", "Session", "When", "Agent", "Status", "Task"], rows))
    else:
        out("There are no runs yet.")


@app.command()
def show(
    run: RunId,
    steps: Annotated[str | None, typer.Option(metavar="N[-M]", help="Only these steps.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Fold no steps, and cut no message.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run as a tree of steps, with times, tokens and cost. With --json, also every event of its journal."""
    from tenure.app.traces import past, showing, tree
    from tenure.cli.runs import drawing

    with open_system() as system:
        shown = showing.shown(system, info := past.find(system, run))
    span = drawing.span(info.id, steps, len(shown.steps)) if steps is not None else None
    if as_json:
        out_json(vars(shown) | {"steps": [step for step in shown.steps if span is None or step.number in span]})
        return
    grown = tree.Tree(shown.opening, shown.steps, shown.seconds, shown.idle_seconds)
    status = "killed" if shown.killed else shown.state
    out("\n".join(drawing.run(info, status, shown.started, shown, grown, shown.children, span, every)))


@app.command()
def why(
    run: RunId,
    target: Annotated[str | None, typer.Argument(metavar="[STEP|CALL]", help="Such as 3, 3.1 or an id.")] = None,
    as_json: AsJson = False,
) -> None:
    """Trace an action to the message, model, prompt, rule and approver behind it. By default, all but reads."""
    from tenure.app.traces import past
    from tenure.app.traces import why as tracing
    from tenure.cli.runs import reasons

    with open_system() as system:
        info = past.find(system, run)
        found, cites = tracing.why(system, info, target), tracing.cited_in(system, info)
    if as_json:
        out_json({"run": info.id, "actions": found, "cites": cites})
    else:
        out(reasons.why(info.id, found, cites))


@app.command()
def replay(
    run: RunId,
    request: Annotated[int | None, typer.Option(metavar="STEP", help="Print that step's request instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Go through a run again with no model and no effects, and report what would differ today."""
    from tenure.app.traces import export, past
    from tenure.app.traces import replay as replaying
    from tenure.cli.runs import reasons

    with open_system() as system:
        info = past.find(system, run)
        if request is not None:
            body = export.request_at(system, info, request)
            out_json(body) if as_json else out(reasons.request(body))
            return
        found = replaying.replay(system, info)
    out_json(found) if as_json else out(reasons.replay(found))
    if not found.ok:
        raise typer.Exit(FAILED)


@app.command()
def fork(
    run: RunId,
    message: Annotated[str | None, typer.Argument(help="Said to the model at that point.")] = None,
    step: Annotated[
        int | None, typer.Option("--step", "--at", metavar="N", help="The last step to keep; 0 is the start.")
    ] = None,
    model: running.ModelOption = None,
    mode: ModeOption = None,
    max_steps: running.MaxStepsOption = None,
    budget: running.BudgetOption = None,
    as_json: AsJson = False,
) -> None:
    """Carry on from a step in a new session, by default from just before the answer. Files are not rewound."""
    from tenure.app.traces import fork as forking
    from tenure.app.traces import past

    async def work(system: "System") -> int:
        begin = partial(
            forking.fork,
            system,
            info=past.find(system, run),
            step=step,
            message=message,
            model=system.config.model if model else None,
            mode=system.config.mode if mode else None,
            max_steps=max_steps,
            budget=budget,
        )
        return await running.follow(system, as_json, begin)

    with_system(work, model=model, mode=mode)


@app.command()
def export(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="By default, all.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="This conversation's runs.")] = None,
    events: Annotated[bool, typer.Option("--events", help="The journal's events in place of messages.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print runs as JSONL trajectories in the chat format, one run a line."""
    from tenure.app.traces import export as exporting

    with open_system() as system:
        for info in exporting.chosen(system, runs or (), session):
            out_json((exporting.raw if events else exporting.trajectory)(system, info))
