"""`tenure batch`."""

import asyncio
import json
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, aclosing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from tenure.cli import command
from tenure.cli.command import AsJson, ModeOption, with_system
from tenure.cli.running import AgentOption, MaxStepsOption, ModelOption, SchemaOption
from tenure.cli.stopping import on_signal
from tenure.cli.terminal import announce, err, inert, out, paint
from tenure.core.errors import InputError
from tenure.core.text import counted, one_line

if TYPE_CHECKING:
    from tenure.app.batch.runner import Batch, Outcome
    from tenure.app.batch.tasks import Task
    from tenure.app.system import System
    from tenure.core.events import Event
    from tenure.core.progress import Progress

STATUSES = ("done", "failed", "waiting", "stopped", "running", "pending")
PLAIN_SECONDS = 10  # between lines of progress, where there is no terminal
BAR_WIDTH = 20


def batch(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSONL, a JSON array, or a task a line; - is standard input.")],
    template: Annotated[str | None, typer.Argument(help="The task, with {{ column }} for a row's values.")] = None,
    prompt: Annotated[str | None, typer.Option("--prompt", "--task", "--template", "-p", help="The template.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "--out", "-o", help="A .jsonl, .json or .csv file.")
    ] = None,
    schema: SchemaOption = None,
    no_tools: Annotated[bool, typer.Option("--no-tools", help="Offer the model no tools.")] = False,
    parallel: Annotated[
        int, typer.Option("--parallel", "--concurrency", "-j", min=1, max=64, help="Rows at once.")
    ] = 4,
    rate: Annotated[str | None, typer.Option("--rate", "--rate-limit", help="Rows a minute, or 2/s, 500/h.")] = None,
    model: ModelOption = None,
    mode: ModeOption = None,
    agent: AgentOption = None,
    max_steps: MaxStepsOption = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that the whole batch may cost.")] = None,
    budget_tokens: Annotated[int | None, typer.Option(metavar="N", help="The most tokens in the whole batch.")] = None,
    row_budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that a row may cost.")] = None,
    row_budget_tokens: Annotated[int | None, typer.Option(metavar="N", help="The most tokens in a row.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Run every row again, even those that are done.")] = False,
    queue: Annotated[bool, typer.Option("--queue", help="Have the workers run the rows.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print each row's task, and run none.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a task for each row of a file. The same command again carries on where it stopped."""
    from tenure.app import preparing
    from tenure.app.batch import runner
    from tenure.app.batch.output import check_output
    from tenure.app.batch.source import open_source
    from tenure.app.batch.tasks import bind, tasks_of, wanted_columns
    from tenure.app.live import Surface
    from tenure.app.structured import load_shape
    from tenure.core.runs import SharedBudget

    if template is not None and prompt is not None:
        raise InputError("Give the template once: after the file, or with --prompt.")
    text, interval = prompt if template is None else template, runner.seconds_apart(rate)
    output = None if str(output) == "-" else output
    if output:
        check_output(output, [Path("/dev/stdin") if str(file) == "-" else file, *filter(None, [schema])])
    shape = load_shape(schema) if schema else None

    async def work(system: "System") -> int:
        preparing.check_set_up(system)
        if queue:
            from tenure.app.services.working import warning

            if warning(system):
                raise InputError("No worker is running. Start one with `tenure worker`, or leave out --queue.")
        settings = await preparing.prepare(
            system, Path.cwd(), agent=agent, budget=row_budget, budget_tokens=row_budget_tokens
        )
        preparing.check_budget(budget, budget_tokens)
        settings = replace(settings, schema=shape.schema if shape else None, tools=not no_tools, untrusted_task=True)
        name = runner.batch_name(system, str(file.resolve()) if file.is_file() else "-", text, settings)
        with runner.alone(system, name):
            id, earlier = runner.latest_round(system, name, fresh)
            settings = replace(settings, shared_budget=SharedBudget(id, budget, budget_tokens))
            tally = Tally(source.count, quiet=as_json)
            surface = Surface(tally.watch)
            job = runner.Batch(system, surface, id, earlier, settings, shape, parallel, interval, tally.add, queue)
            return await _follow(job, tasks, tally, output, as_json, fresh)

    with open_source(file, wanted_columns(text)) as source:
        tasks = tasks_of(source, bind(text, source))
        if source.note:
            announce(source.note)
        if dry_run:
            raise typer.Exit(_preview(tasks, as_json))
        with_system(work, model=model, mode=mode, max_steps=max_steps)


class Tally:
    """Counts rows as they end, and shows how far the batch has come."""

    def __init__(self, total: int, quiet: bool) -> None:
        from tenure.core.model import Usage

        self.total = total
        self.counts = Counter[str]()
        self.reused = 0
        self.usage = Usage()
        self._quiet = quiet
        self._bar = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._began = time.monotonic()
        self._said = ""

    def add(self, outcome: "Outcome") -> None:
        self.counts[outcome.status] += 1
        self.reused += outcome.reused
        self.usage += outcome.usage
        if self._quiet or outcome.status == "pending" or outcome.stop_reason == "interrupted":
            return
        place = f"Row {outcome.row} (line {outcome.line})"
        for each in outcome.approvals:
            self.say(f"{place} waits to use {each.tool} {one_line(each.summary)}: tenure approve {each.id}", "yellow")
        if outcome.error:
            self.say(f"{place}: {one_line(outcome.error, 400)}", "red" if outcome.status == "failed" else "yellow")

    def watch(self, event: "Event | Progress") -> None:
        from tenure.core.events import FailedOver
        from tenure.core.progress import Notice, Retrying

        text = event.reason if isinstance(event, Retrying | FailedOver) else ""
        text = event.text if isinstance(event, Notice) else text
        if text and text != self._said:  # every row would say the same
            self._said = text
            self.say(text, "yellow")

    def say(self, text: str, style: str) -> None:
        self.clear()
        err(paint(text, style))

    def clear(self) -> None:
        if self._bar:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    async def show(self) -> None:
        while True:
            if self._bar:
                filled = BAR_WIDTH * self.counts.total() // self.total
                line = f"{'█' * filled}{'░' * (BAR_WIDTH - filled)} {self._progress()}"
                width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                print(f"\r{line[: width - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
            await asyncio.sleep(0.1 if self._bar else PLAIN_SECONDS)
            if not (self._bar or self._quiet):
                err(self._progress())

    def summary(self) -> str:
        from tenure.cli.view import spend

        parts = [f"{self.counts[status]:,} {status}" for status in STATUSES if self.counts[status]]
        earlier = f" ({self.reused:,} done earlier)" if self.reused else ""
        return f"{counted(self.total, 'row')}: {', '.join(parts)}{earlier} · {spend(self.usage)}"

    def _progress(self) -> str:
        from tenure.providers.faults import duration

        ended = self.counts.total()
        parts = [f"{ended:,}/{self.total:,} rows"]
        parts += [f"{self.counts[status]:,} {status}" for status in STATUSES[1:] if self.counts[status]]
        if worked := ended - self.reused:
            parts.append(f"{duration((time.monotonic() - self._began) / worked * (self.total - ended))} left")
        return " · ".join(parts)


async def _follow(
    job: "Batch", tasks: Iterable["Task"], tally: Tally, output: Path | None, as_json: bool, fresh: bool
) -> int:
    from tenure.app.batch.output import Results, save, spool

    with ExitStack() as stack:
        file = stack.enter_context(spool()) if output or as_json else sys.stdout
        results = Results(file, output.suffix.lower() if output else ".json" * as_json, job.settings.schema)
        stack.enter_context(on_signal(job.interrupt, lambda: job.interrupted))
        showing = asyncio.create_task(tally.show())
        try:
            async with aclosing(job.outcomes(tasks)) as outcomes:
                async for outcome in outcomes:
                    if file.isatty():
                        tally.clear()
                    results.add(outcome)
        finally:
            showing.cancel()
            tally.clear()
        results.finish()
        saved = output and save(file, output, job.id, worthy=tally.counts["done"] > 0 and not job.halted)
        if as_json:
            _print_json(job, tally, str(output) if saved else None, None if output else file)
    if output and not saved:
        err(paint(f"{output} was left as it was, since this batch did not get through.", "yellow"))
    if not as_json:
        if job.halted:
            err(paint(job.halted if job.interrupted else f"Stopped early. {job.halted}", "yellow"))
        err(inert(tally.summary() + (f" · results in {output}" if saved else "")))
        if tally.counts["done"] < tally.total:
            announce(f"To carry on, run the same command again{' without --fresh' * fresh}. Done rows are kept.")
    return _exit_code(job, tally)


def _print_json(job: "Batch", tally: Tally, output: str | None, results: TextIO | None) -> None:
    counts = {status: tally.counts[status] for status in STATUSES}
    summary = {"batch": job.id, "rows": tally.total, **counts, "reused": tally.reused, "usage": vars(tally.usage)}
    text = json.dumps({**summary, "error": job.halted, "output": output})
    if results:  # copied, since they may be too many to hold
        results.seek(0)
        sys.stdout.write(f'{text[:-1]}, "results": ')
        shutil.copyfileobj(results, sys.stdout)
    print("}" if results else text, flush=True)


def _exit_code(job: "Batch", tally: Tally) -> int:
    if job.interrupted:
        return command.INTERRUPTED
    codes = {"failed": command.FAILED, "stopped": command.STOPPED, "waiting": command.WAITING}
    otherwise = 0 if tally.counts["done"] == tally.total else command.FAILED
    return next((code for status, code in codes.items() if tally.counts[status]), otherwise)


def _preview(tasks: Iterable["Task"], as_json: bool) -> int:
    code = 0
    for task in tasks:
        if as_json:
            record = {"row": task.row, "line": task.line, "id": task.id, "task": task.text, "error": task.problem}
            print("[" if task.row == 1 else ",", json.dumps(record), sep="")
        else:
            out(paint(f"Row {task.row} (line {task.line}){'' if task.id is None else f', id {task.id}'}", "dim"))
            out(paint(task.problem, "red") if task.problem else inert(task.text))
        code = command.FAILED if task.problem else code
    if as_json:
        print("]")
    return code
