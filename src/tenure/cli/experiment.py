"""`tenure experiment`."""

import asyncio
import sys
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import command
from tenure.cli.command import AsJson, with_system
from tenure.cli.running import ModelOption
from tenure.cli.stopping import unless_stopped
from tenure.cli.terminal import announce, err, inert, is_attended, out, out_json, paint, table
from tenure.core.errors import InputError, StopError, TenureError

if TYPE_CHECKING:
    from tenure.app.learning.experiment.notebook import Notebook
    from tenure.app.system import System
    from tenure.learning.experiment.design import Plan, Record
    from tenure.learning.experiment.findings import Findings

PLAIN_SECONDS = 10  # between lines of progress
THIN = 10_000  # tokens for each task, which leave a capable model little for learning
WRITTEN = 60  # cases of each family, by default


def experiment(
    output: Annotated[
        Path, typer.Option("--output", "--out", "-o", metavar="DIR", help="For its state and its report.")
    ] = Path("tenure-experiment"),
    cases: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="A family of your own: a case file, or Loghub's CSV.")
    ] = None,
    family: Annotated[
        list[str] | None, typer.Option("--family", "--families", metavar="NAME", help="logs, tables or orders.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="small|normal", help="Of the generated tasks.")] = "normal",
    attach: Annotated[bool, typer.Option("--attach", help="Send generated files with their tasks.")] = False,
    seeds: Annotated[int, typer.Option(min=1, max=30, help="How many streams.")] = 3,
    tasks: Annotated[int | None, typer.Option(min=2, max=3000, help="In a stream; by default 40 a family.")] = None,
    learn_every: Annotated[int | None, typer.Option(min=1, help="Tasks between rounds of learning.")] = None,
    held_out: Annotated[int, typer.Option(min=1, max=500, help="Cases on which a kept change is retested.")] = 20,
    max_steps: Annotated[int, typer.Option(min=1, help="The most replies in one task.")] = 12,
    model: ModelOption = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that it may cost in all.")] = None,
    budget_tokens: Annotated[int | None, typer.Option(metavar="N", help="The most tokens in all.")] = None,
    minutes: Annotated[float | None, typer.Option(metavar="N", help="Stop after this long, and report.")] = None,
    parallel: Annotated[
        int | None, typer.Option("--parallel", "-j", min=1, max=64, help="Arms at once; by default 4, or 1 if local.")
    ] = None,
    write_cases: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write each family as a case file, of --tasks cases.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do, and may spend.")] = False,
    as_json: AsJson = False,
) -> None:
    """Test whether persistent specialists learn better than a generalist. The same command again carries on."""
    from tenure.app.learning.experiment import notebook, runner, sources

    if (size := size.lower()) not in ("small", "normal"):
        raise InputError("--size is small or normal.")
    if not (minutes is None or 0 < minutes < 1e6):
        raise InputError("--minutes is a number above 0.")
    families = sources.gather(family or [], cases or [], small=size == "small", attach=attach)
    if write_cases:
        written = {str(path): n for path, n in sources.write_cases(families, write_cases, tasks or WRITTEN).items()}
        out_json(written) if as_json else out(inert("\n".join(f"{path}: {n} cases" for path, n in written.items())))
        return

    async def work(system: "System") -> int:
        plan = await runner.make_plan(
            system,
            families,
            seeds=seeds,
            tasks=tasks,
            learn_every=learn_every,
            held_out=held_out,
            max_steps=max_steps,
            size=size,
            usd=budget,
            tokens=budget_tokens,
        )
        begun, cost = notebook.has_begun(output, plan), await runner.likely_cost(system, plan.model, plan.most_tokens)
        if dry_run:
            most = {"most_tokens": plan.most_tokens, "most_usd": budget, "likely_usd_at_most_tokens": cost}
            out_json({"plan": plan, **most}) if as_json else out(inert(_outline(plan, budget, cost)))
            return 0
        err(inert(_outline(plan, budget, cost)))
        unbounded = cost != 0 and budget is None and budget_tokens is None
        if unbounded and not (begun or as_json) and is_attended(sys.stdin, sys.stderr):
            typer.confirm("Go on?", abort=True, err=True)
        with notebook.open_notebook(output, plan) as book:
            at_once, watch = parallel or (1 if plan.model.startswith("local") else 4), Progress(book, as_json).add
            running = runner.run(system, book, families, parallel=at_once, watch=watch)
            code, why = await _follow(running, minutes)
        _conclude(book, output, system.redact(why), as_json)
        return code

    with_system(work, model=model)


def _outline(plan: "Plan", budget: float | None, cost: float | None) -> str:
    if budget is not None:
        money = f" and ${budget:,.2f}"
    elif cost is None:
        money = ", at a price that is unknown"
    else:
        money = f", which would cost about ${cost:,.2f} (--budget sets a limit in money)" if cost else ""
    each = int(plan.tokens / plan.tasks * (min(budget / cost, 1) if cost and budget is not None else 1))
    advice = " That may be too few: raise the budget, or lower --tasks or --seeds." * (each < THIN)
    return (
        f"Four arms on {plan.model}: {plan.seeds} seed{'s' * (plan.seeds > 1)} of {plan.tasks} tasks "
        f"({', '.join(plan.families)}), learning after every {plan.learn_every}.\n"
        f"It may spend at most {plan.most_tokens:,} tokens{money}.\n"
        f"An arm has about {each:,} tokens for each task, learning included.{advice}"
    )


async def _follow(running: Awaitable[None], minutes: float | None) -> tuple[int, str]:
    """The exit code, and why it stopped early if it did."""
    try:
        finished = await unless_stopped(asyncio.wait_for(running, None if minutes is None else minutes * 60))
    except TimeoutError:
        return command.STOPPED, "The time is up."
    except InputError:
        raise
    except TenureError as error:
        return command.STOPPED if isinstance(error, StopError) else command.FAILED, str(error)
    return (0, "") if finished else (command.INTERRUPTED, "Interrupted.")


class Progress:
    """Says how far the experiment has come, and what the arms keep."""

    def __init__(self, book: "Notebook", quiet: bool) -> None:
        self._book, self._quiet = book, quiet
        self._said = 0.0

    def add(self, record: "Record") -> None:
        from tenure.cli.view import spend
        from tenure.learning.experiment.design import ARMS
        from tenure.learning.experiment.findings import spent

        records, who = self._book.records, f"{record.arm}, seed {record.seed}"
        if self._quiet:
            return
        if record.step == "retest":
            effect = f"gained {record.gained} and lost {record.lost} of {record.cases} held-out cases"
            err(inert(f"Kept by {who}, and {effect}. {record.summary}"))
        elif time.monotonic() - self._said >= PLAIN_SECONDS:
            self._said = time.monotonic()
            tasks = [each for each in records if each.step == "task"]
            passes = {arm.name: [each.passed for each in tasks if each.arm == arm.name] for arm in ARMS}
            scores = ", ".join(f"{name} {sum(passed)}/{len(passed)}" for name, passed in passes.items())
            doing = "Task" if record.step == "task" else "Learning after task"
            announce(f"{doing} {record.at} of {self._book.plan.tasks} · passed: {scores} · {spend(spent(records))}")


def _conclude(book: "Notebook", folder: Path, why: str, as_json: bool) -> None:
    from tenure.app.learning.experiment import notebook
    from tenure.learning.experiment.findings import findings

    found = findings(book.plan, book.records)
    if as_json:
        out_json({**notebook.as_json(found), "report": str(book.folder / notebook.REPORT), "stopped": why or None})
        return
    out(f"{_summary(found)}\n\n{inert(f'Report: {folder / notebook.REPORT}')}")
    if why:
        err(paint(f"{why} To carry on, run the same command again.", "yellow"))


def _summary(found: "Findings") -> str:
    from tenure.learning.experiment.design import tokens_of
    from tenure.learning.experiment.verdict import harm, percent, span, verdict

    said = verdict(found)
    rows = [
        (
            arm.title,
            f"{percent(arm.final.value)} ({span(arm.final)})",
            f"{tokens_of(arm.working + arm.learning) / arm.tasks:,.0f}",
            percent(arm.without_model),
            f"{arm.changes.kept} of {arm.changes.tried}" if arm.rounds else "",
            harm(arm.changes) if arm.rounds else "",
        )
        for arm in found.arms
    ]
    header = ("Arm", "Final accuracy", "Tokens a task", "No model", "Changes kept", "Harmful")
    lines = [paint(f"{said.headline}.", "bold"), said.detail, *(f"- {each}" for each in said.cautions)]
    return "\n".join([*([table(header, rows), ""] if rows else []), *lines])
