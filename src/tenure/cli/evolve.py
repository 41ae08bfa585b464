"""`tenure evolve`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import command
from tenure.cli.command import AsJson, with_system
from tenure.cli.terminal import announce, err, inert, out, out_json, paint, table
from tenure.core.errors import InputError, StopError, TenureError
from tenure.core.text import counted, one_line

if TYPE_CHECKING:
    from tenure.app.learning.evolving import Evolution
    from tenure.app.system import System
    from tenure.learning.candidates import Judgement
    from tenure.learning.evolution.population import Variant

_AIMS = {"fix": "to fix failures", "cost": "to cost less", "cross": "crossed"}
SAY_EVERY = 10  # cases, where there is no terminal


def evolve(
    name: Annotated[str, typer.Argument(help="A specialist, or a skill that only one specialist has.")],
    skill: Annotated[str | None, typer.Argument(help="By default, its only one.")] = None,
    variants: Annotated[int | None, typer.Option(min=1, max=200, help="How many to breed in all: 8.")] = None,
    sample: Annotated[int, typer.Option(min=4, max=500, help="Development cases to measure each on.")] = 20,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="For it all, the trial included.")] = None,
    budget_tokens: Annotated[int | None, typer.Option(metavar="N", help="With neither budget: 1,000,000.")] = None,
    concurrency: Annotated[int, typer.Option("--concurrency", "-j", min=1, max=64, help="Runs at once.")] = 4,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over, and not where it stopped.")] = False,
    as_json: AsJson = False,
) -> None:
    """Breed variants of a skill, and put the best on trial. The same command again carries on where it stopped."""
    from tenure.app import preparing
    from tenure.app.learning import pedigree
    from tenure.app.learning.evolving import Evolution
    from tenure.app.learning.studbook import Limits, subject
    from tenure.cli.stopping import unless_stopped

    async def work(system: "System") -> int:
        agent, stored = subject(system, name, skill)
        preparing.check_set_up(system)
        settings = await preparing.prepare(system, Path.cwd(), agent=agent)
        preparing.check_budget(budget, budget_tokens)
        evolution = Evolution(system, settings, stored, concurrency=concurrency)
        progress, code, error = _Progress(evolution), 0, ""
        if not as_json:
            evolution.watch = progress.watch
        try:
            if not await unless_stopped(evolution.run(Limits(variants, budget, budget_tokens), sample, fresh)):
                code, error = command.INTERRUPTED, "Interrupted."
        except InputError:
            raise
        except TenureError as fault:
            code, error = command.STOPPED if isinstance(fault, StopError) else command.FAILED, system.redact(str(fault))
        finally:
            progress.clear()
        if not evolution.variants:
            raise TenureError(error) if code == command.FAILED else typer.Exit(code)
        out_json(pedigree.of(evolution, error)) if as_json else _conclude(evolution, error)
        return code

    with_system(work)


class _Progress:
    """A line for each variant, and on a terminal one more that counts its cases."""

    def __init__(self, evolution: "Evolution") -> None:
        self._evolution = evolution
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._began = False
        self._told: set[int] = set()

    def watch(self, each: "Variant | Judgement") -> None:
        from tenure.cli.judgements import evidence
        from tenure.learning.candidates import Judgement

        plan = self._evolution.plan
        self.clear()
        if not self._began:
            self._began = True
            limits = [f"${plan.usd or 0:g}"] * (plan.usd is not None) + [f"{plan.tokens or 0:,} tokens"] * bool(
                plan.tokens
            )
            announce(
                f"{'Carrying on with' if self._evolution.resumed else 'Evolving'} {self._evolution.name}: "
                f"{counted(plan.variants, 'variant')} on {len(plan.sample.ids)} cases, within {' and '.join(limits)}."
            )
        if isinstance(each, Judgement):
            self._count(each.cases, f"Trial: {evidence(each)}")
        elif each.state == "screened":
            done, due = len(each.scores), len(plan.sample.ids)
            self._count(done % due, f"{_title(each)}: {done} of {due} cases")
        elif each.number in self._told:
            self._count(0, f"{_title(each)}: further cases, {len(each.scores)} in all")
        elif each.state != "proposed":
            self._told.add(each.number)
            figures = _figures(self._evolution, each)
            outcome = ", ".join(figures) if figures else f"{each.state}. {one_line(each.reason, 200)}"
            err(f"{paint(_title(each), 'bold')}: {inert(outcome)}")
            if each.why:
                announce(f"  {each.why}")

    def clear(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _count(self, count: int, text: str) -> None:
        if self._live:
            print(text[: (os.get_terminal_size(2).columns or 80) - 1], end="", file=sys.stderr, flush=True)
        elif count and count % SAY_EVERY == 0:
            announce(text)


def _title(variant: "Variant") -> str:
    bred = f"from {' and '.join(map(str, variant.parents))}, {_AIMS.get(variant.aim)}"
    return f"Variant {variant.number} ({bred if variant.parents else 'in use'})"


def _figures(evolution: "Evolution", variant: "Variant") -> list[str]:
    if variant.state != "measured":
        return []
    accuracy, tokens, seconds = variant.objectives(evolution.plan.sample.ids)
    return [f"{accuracy:.0%} right", f"{tokens:,.0f} tokens", f"{seconds:.2f} s"]


def _conclude(evolution: "Evolution", error: str) -> None:
    from tenure.cli import judgements, view

    judgement, agent, winner = evolution.judgement, evolution.settings.agent, evolution.plan.winner
    if evolution.front:
        marks = {0: "(in use before)", winner: "(the winner)"}
        rows = [(f"{each.number} {marks.get(each.number, '')}", *_figures(evolution, each)) for each in evolution.front]
        out(table(["Pareto set", "Accuracy", "Tokens a case", "Time a case"], rows))
    if evolution.cut_short and not error:
        announce(evolution.cut_short)
    if judgement and not error:
        verdict = f"Trial: {judgements.state(judgement)}; {judgements.evidence(judgement)}."
        out("\n".join(["", *judgements.diff(judgement.diff), "", verdict, *judgements.reason(judgement)]))
        advice = {
            "proven": f"{evolution.name} is now version {judgement.versions.get(evolution.name)}.",
            "probation": f"Version {judgement.versions.get(evolution.name)} of {evolution.name} serves on probation.",
            "proposed": f"Nothing has changed. To decide on the diff: tenure agents proposals {agent}",
            "open": "The version in use stays. `tenure learn` carries the trial on as sealed cases come.",
        }
        out(advice.get(judgement.state, "The version in use stays."))
    elif not error:
        out(f"No variant beat the version in use, so {evolution.name} stays as it is.")
    announce(view.spend(evolution.usage()))
    if error:
        err(paint(error, "yellow"))
        announce("To carry on, run the same command again. Nothing is paid for twice.")
