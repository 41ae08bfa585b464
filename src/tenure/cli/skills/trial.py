"""`tenure skills trial`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import judgements
from tenure.cli.command import INTERRUPTED, AsJson, with_system
from tenure.cli.running import ModelOption
from tenure.cli.skills.library import Whose
from tenure.cli.stopping import unless_stopped
from tenure.cli.terminal import announce, inert, out, out_json
from tenure.core.paths import expanded

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.learning.candidates import Judgement

AGAIN = "The same command carries on from here."


def trial(
    name: str,
    candidate: Annotated[Path, typer.Option(metavar="DIR", help="The folder of the new version.")],
    cases: Annotated[Path, typer.Option(metavar="FILE", help='Lines of {"input": ..., "expected": ...}.')],
    agent: Whose = None,
    model: ModelOption = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that the trial may cost.")] = None,
    budget_tokens: Annotated[int | None, typer.Option(metavar="N", help="The most tokens in the trial.")] = None,
    as_json: AsJson = False,
) -> None:
    """Try a new version of a skill against the one in use, and keep it if it wins."""
    from tenure.app.learning.by_hand import try_folder

    watch, code = (lambda _: None) if as_json else judgements.progress, 0

    async def trying(system: "System") -> None:
        nonlocal code
        places = Path.cwd(), name, expanded(candidate), expanded(cases)
        done = await try_folder(system, *places, agent=agent, budget=budget, budget_tokens=budget_tokens, watch=watch)
        out_json({"name": next(iter(done.after))} | vars(done)) if as_json else _print(done)
        code = judgements.exit_code(done.cause)

    async def work(system: "System") -> int:
        if await unless_stopped(trying(system)):
            return code
        out_json({"error": f"Interrupted. {AGAIN}"}) if as_json else announce(f"Interrupted. {AGAIN}")
        return INTERRUPTED

    with_system(work, model=model)


def _print(judgement: "Judgement") -> None:
    name, version = next(iter(judgement.after)), next(iter(judgement.versions.values()), 0)
    out(f"{inert(name)}: {judgements.state(judgement)}; {judgements.evidence(judgement)}.")
    for line in judgements.reason(judgement):
        out(line)
    if judgement.halted:
        out(f"The trial stopped early. {AGAIN}")
    elif judgement.serves:
        out(f"It is in use as version {version}." + " Further cases can prove it." * (judgement.state == "probation"))
    else:
        out("Nothing was changed." + " Further cases add to the evidence." * judgement.waits)
