"""`tenure agents train`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import command
from tenure.cli.agents.records import labelled, moved, record
from tenure.cli.command import AsJson, with_system
from tenure.cli.stopping import unless_stopped
from tenure.cli.terminal import announce, err, inert, out, out_json, paint
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.learning.sitting import Attempt
    from tenure.app.learning.training import Training
    from tenure.app.system import System
    from tenure.learning.cases import Case

_OUTCOMES = ("passed", "failed", "declined", "faults")


def train(
    name: str,
    cases: Annotated[Path, typer.Option("--cases", help="JSON lines of {input, expected}, a JSON array, CSV or TSV.")],
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that this may cost in all.")] = None,
    budget_tokens: Annotated[int | None, typer.Option(metavar="N", help="The most tokens in all.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Run at most so many cases.")] = None,
    concurrency: Annotated[int, typer.Option("--concurrency", "-j", min=1, max=64, help="Cases at once.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Let a specialist earn a tier on past work. The same command again carries on where it stopped."""
    from tenure.app.learning.casefile import read_cases
    from tenure.app.learning.training import prepared
    from tenure.app.live import Surface

    async def work(system: "System") -> int:
        agent, read = system.staff.get(name).position.name, read_cases(cases)
        training = await prepared(system, Path.cwd(), agent, budget, budget_tokens)
        if not as_json:
            training.report, training.surface = partial(_progress, training), Surface(_watch)
        ended = await unless_stopped(training.run(read, limit=limit, concurrency=concurrency))
        return _conclude(training, ended, as_json)

    with_system(work)


def _progress(training: "Training", case: "Case", attempt: "Attempt") -> None:
    place = f"{training.counts.total():>{len(str(training.due))}}/{training.due}"
    word, style = ("fault", "yellow") if attempt.fault else ("passed", "green") if attempt.passed else ("failed", "red")
    word, style = ("declined", "yellow") if attempt.stop_reason == "declined" else (word, style)
    about = inert(one_line(attempt.fault or case.input, 70))
    err(f"{paint(place, 'dim')} {paint(word.ljust(8), style)} {case.id}  {about}")


def _watch(event: object) -> None:
    from tenure.core.events import TierChanged
    from tenure.core.progress import Retrying

    if isinstance(event, TierChanged):
        err(moved(event))
    elif isinstance(event, Retrying):
        announce(event.reason)


def _conclude(training: "Training", ended: bool, as_json: bool) -> int:
    from tenure.app.agents.personnel import personnel_file
    from tenure.cli.view import spend

    file, counts, halted = personnel_file(training.system, training.settings.agent), training.counts, training.halted
    left = training.left
    error = "Interrupted." if not ended else halted.fault if halted else ""
    if as_json:
        figures = {"cases": training.total, "earlier": training.earlier} | {each: counts[each] for each in _OUTCOMES}
        out_json(vars(file) | {"training": figures | {"left": left, "usage": training.usage, "error": error}})
    else:
        out(inert(f"{training.summary} · {spend(training.usage)}"))
        rows = (row for row in record(file) if row[0] in ("Readiness", "Next tier", "Notices"))
        out("\n".join(labelled([("Tier", file.tier.title()), *rows])))
        if error:
            err(paint(f"Stopped early. {error}", "yellow"))
        if left:
            announce("To carry on, run the same command again.")
        if counts["failed"]:
            announce(f"Failures by cause: tenure cases list {file.name}")
    if not ended:
        return command.INTERRUPTED
    return command.STOPPED if halted and halted.stop_reason == "budget" else command.FAILED * bool(counts["faults"])
