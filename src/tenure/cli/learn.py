"""`tenure learn`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import command
from tenure.cli.command import AsJson, with_system
from tenure.cli.stopping import unless_stopped
from tenure.cli.terminal import announce, inert, out, out_json, paint

if TYPE_CHECKING:
    from tenure.app.learning.rounds import Round
    from tenure.app.system import System


def learn(
    agent: Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, every active specialist.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="In place of the day's allowance.")] = None,
    budget_tokens: Annotated[int | None, typer.Option(metavar="N", help="In place of the day's allowance.")] = None,
    queue: Annotated[bool, typer.Option("--queue", help="Leave it to a worker.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have specialists turn their failures into lessons, and mastered work into scripts. Each change goes to trial."""
    from tenure.app.learning.rounds import learn_all
    from tenure.cli import judgements

    watch = judgements.progress
    rounds: list[Round] = []

    async def go(system: "System") -> None:
        async for each in learn_all(system, Path.cwd(), agent, budget, budget_tokens, tell=announce, watch=watch):
            rounds.append(each)
            if not as_json:
                out(_told(each))

    async def work(system: "System") -> int:
        if not await unless_stopped(go(system)):
            return command.INTERRUPTED
        if as_json:
            out_json(rounds)
        elif not rounds:
            out("There are no specialists. `tenure agents new` hires one.")
        return min((judgements.exit_code(each.cause) for each in rounds if each.halted), default=0)

    async def leave(system: "System") -> int:
        from tenure.app.services import upkeep, working

        names = await upkeep.queue_learning(system, Path.cwd(), agent, budget, budget_tokens)
        out_json({"queued": names}) if as_json else out(f"Queued: {', '.join(names) or 'nobody'}.")
        if warning := working.warning(system):
            announce(warning)
        return 0

    with_system(leave if queue else work)


def _told(done: "Round") -> str:
    from tenure.cli import judgements
    from tenure.cli.view import spend

    lines = [paint(done.agent, "bold") + (f"  {paint(spend(done.usage), 'dim')}" if done.usage.model_calls else "")]
    for each in done.judgements:
        state = {"open": "waits for more cases", "proposed": "waits for you"}.get(each.state, each.state)
        colour = "green" if each.serves else "yellow" if each.waits else "dim"
        lines.append(f"  {each.kind} {inert(', '.join(each.after))}: {paint(state, colour)}")
        details = [*each.lessons, *[f"Trial: {judgements.evidence(each)}."] * bool(each.cases), each.reason]
        lines += [f"    {inert(text)}" for text in details if text]
    if any(each.state == "proposed" for each in done.judgements):
        lines.append(f"  See `tenure agents proposals {done.agent}`.")
    if done.halted:
        lines.append(f"  {paint(done.halted, 'yellow')}")
    elif not done.judgements:
        lines.append("  Nothing changed.")
        if not done.usage.model_calls:
            lines.append("  A lesson needs a correction, or two like failures that are not sealed away for trials.")
            lines.append(f"  See `tenure cases list {done.agent}`.")
    return "\n".join(lines)
