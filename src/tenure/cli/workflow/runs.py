"""The commands that start a workflow, and look after its runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tenure.cli import command
from tenure.cli.command import AsJson, ModeOption, open_system, with_system
from tenure.cli.running import BudgetOption, ModelOption, TokensOption
from tenure.cli.terminal import err, out, out_json, table
from tenure.cli.workflow import definitions
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.system import System

_RUN = "Its id or the start of that, or a workflow's name for its latest run."
Run = Annotated[str, typer.Argument(metavar="RUN", help=_RUN)]
AnyRun = Annotated[str | None, typer.Argument(metavar="[RUN]", help=f"{_RUN} By default, the latest.")]
Queue = Annotated[bool, typer.Option("--queue", help="Leave it to the workers, and return at once.")]


def run(
    given: definitions.Given,
    inputs: Annotated[list[str] | None, typer.Option("--input", "-i", metavar="NAME=VALUE")] = None,
    mode: ModeOption = None,
    allow: Annotated[list[str] | None, typer.Option(metavar="RULE", help="Allow such calls in this run.")] = None,
    grant: definitions.Grant = False,
    model: ModelOption = None,
    budget: BudgetOption = None,
    budget_tokens: TokensOption = None,
    queue: Queue = False,
    as_json: AsJson = False,
) -> None:
    """Run a workflow in the current folder."""
    from tenure.app.services.workflows.starting import start
    from tenure.cli.workflow.following import Follower

    async def work(system: "System") -> int:
        found, values, rules = definitions.named(system, given), command.inputs(inputs), tuple(allow or ())
        follower = Follower(system, as_json, queue)
        id = await start(
            system,
            found,
            values,
            workspace=Path.cwd(),
            allowed=(*rules, *definitions.granted(found, grant, rules, as_json)),
            budget=budget,
            budget_tokens=budget_tokens,
            leased=not queue,
        )
        return await follower.follow(id)

    with_system(work, model=model, mode=mode)


def rerun(
    run: Run,
    mode: ModeOption = None,
    budget: BudgetOption = None,
    budget_tokens: TokensOption = None,
    queue: Queue = False,
    as_json: AsJson = False,
) -> None:
    """Go on from the task that failed, and keep those that are done."""
    from tenure.app.services.workflows import naming
    from tenure.cli.workflow.following import Follower

    async def work(system: "System") -> int:
        chosen = system.config.mode if mode else None
        return await Follower(system, as_json, queue).rerun(naming.named(system, run), chosen, budget, budget_tokens)

    with_system(work, mode=mode)


def settle(
    run: Run,
    task: Annotated[str, typer.Argument(help="Its id; for an item, ID[N].")],
    verdict: Annotated[Literal["again", "done", "failed"], typer.Argument(case_sensitive=False)],
    output: Annotated[str, typer.Option(metavar="TEXT", help="Its output, if you count it done.")] = "",
    queue: Queue = False,
    as_json: AsJson = False,
) -> None:
    """Run a task again whose outcome a crash left unknown, or count it done or failed. Then carry on."""
    from tenure.app.services.workflows import control, naming
    from tenure.cli.workflow.following import Follower

    async def work(system: "System") -> int:
        id, follower = naming.named(system, run), Follower(system, as_json, queue)
        follower.skip_the_past(id)
        await control.settle(system, id, task, verdict, output, follower.leased)
        return await follower.follow(id)

    with_system(work)


def cancel(run: Run, as_json: AsJson = False) -> None:
    """Stop a run and its tasks, wherever they are."""
    from tenure.app.services.workflows import naming
    from tenure.cli.workflow.following import cancel

    with_system(lambda system: cancel(system, naming.named(system, run), as_json))


def runs(
    name: Annotated[str | None, typer.Argument(help="Only those of this workflow.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000)] = 20,
    as_json: AsJson = False,
) -> None:
    """List the runs of workflows, latest first."""
    from tenure.app.services.workflows import showing
    from tenure.cli.view import moment

    with open_system() as system:
        found = showing.runs(system, name, limit)
    if as_json:
        out_json(found)
    else:
        rows = [[each.run, each.name, each.status, moment(each.created), moment(each.updated)] for each in found]
        out(table(["Run", "Workflow", "Status", "Started", "Changed"], rows) if rows else "No workflow has run yet.")


def status(run: AnyRun = None, as_json: AsJson = False) -> None:
    """Show how each task of a run stands."""
    from tenure.app.services.workflows import naming, reports
    from tenure.cli.workflow import view

    with open_system() as system:
        report = reports.status(system, naming.named(system, run))
    if as_json:
        out_json(report)
    else:
        out(view.tasks(report))
        err("\n".join(view.outcome(report)))


def log(run: AnyRun = None, as_json: AsJson = False) -> None:
    """Show every attempt of a run. `tenure runs show` has the whole of each."""
    import datetime

    from tenure.app.services.workflows import naming, reports

    with open_system() as system:
        found = reports.log(system, naming.named(system, run))
    rows = [
        [
            f"{datetime.datetime.fromtimestamp(e.at):%F %T}",
            e.step,
            str(e.attempt or ""),
            e.run or "",
            e.what,
            one_line(e.detail, 200),
        ]
        for e in found
    ]
    out_json(found) if as_json else out(table(["Time", "Task", "Attempt", "Run", "Event", "Detail"], rows))
