"""Plans an experiment, and takes all its arms through their streams in step."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from tenure.app import preparing
from tenure.app.learning import bank
from tenure.app.learning.experiment import homes
from tenure.app.learning.experiment.lane import Lane
from tenure.app.learning.experiment.notebook import HOMES, Notebook
from tenure.app.learning.together import together
from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.core.errors import InputError
from tenure.core.model import Usage
from tenure.learning.experiment.design import ARMS, SHARES, Plan, Record
from tenure.learning.experiment.findings import findings
from tenure.learning.experiment.stream import Stream, most_tasks
from tenure.learning.families import Family

TOKENS_A_TASK = 40_000  # in the default budget: a task, and the four runs that a trial makes of every other one
TASKS_A_FAMILY, ROUNDS_APART = 40, 8  # by default; the second also in tasks for each family
_TYPICAL = Usage(1, 4_750, 250)


async def make_plan(
    system: System,
    families: Sequence[Family],
    *,
    seeds: int,
    tasks: int | None,
    learn_every: int | None,
    held_out: int,
    max_steps: int,
    size: str,
    usd: float | None,
    tokens: int | None,
) -> Plan:
    """`usd` and `tokens` are for the whole experiment. This opens the model, which may take a download."""
    admins_only(system, "run an experiment")
    preparing.check_set_up(system)
    most = most_tasks(families, held_out)
    if tasks and most and tasks > most:
        raise InputError(f"These cases make {most} tasks at most, with none repeated and some held out. Lower --tasks.")
    tasks = tasks or min(TASKS_A_FAMILY * len(families), most or TASKS_A_FAMILY * len(families))
    learn_every = learn_every or max(min(ROUNDS_APART * len(families), tasks // 3), 1)
    if learn_every >= tasks:
        raise InputError(f"Nothing could be learned in {tasks} tasks. --learn-every must be less than --tasks.")
    model = (await system.models.default()).name
    preparing.check_budget(usd, tokens)
    if usd is not None and await likely_cost(system, model, 1) is None:
        raise InputError(
            f"The price of {model} is unknown, so a budget in money cannot be kept. Use --budget-tokens, or give its "
            "`price` under `models` in config.yaml."
        )
    own = system.config.models.get(model)
    return Plan(
        model=model,
        families=tuple(family.name for family in families),
        seeds=seeds,
        tasks=tasks,
        learn_every=learn_every,
        held_out=held_out,
        max_steps=max_steps,
        tokens=tasks * TOKENS_A_TASK if tokens is None else tokens // (SHARES * seeds),
        usd=None if usd is None else usd / (SHARES * seeds),
        size=size if any(family.count is None for family in families) else None,
        guided=model == "local:small" and not (system.config.tool_calls or (own and own.tool_calls)),
        content=_digest(Stream(families, 1, held_out), tasks),
    )


async def likely_cost(system: System, model: str, tokens: int) -> float | None:
    """If they are spent in calls of a usual shape, with nothing cached."""
    price = (await system.models.engine(model)).priced(_TYPICAL).cost_usd
    return None if price is None else price * tokens / (_TYPICAL.input_tokens + _TYPICAL.output_tokens)


async def run(
    system: System,
    notebook: Notebook,
    families: Sequence[Family],
    *,
    parallel: int = 1,
    watch: Callable[[Record], None] = lambda _: None,
) -> None:
    """Cancel it to stop. However it ends, the report is written, and running it again carries on."""
    plan, slots = notebook.plan, asyncio.Semaphore(parallel)
    async with AsyncExitStack() as stack:
        stack.callback(lambda: notebook.publish(findings(plan, notebook.records)))
        if (reached := findings(plan, notebook.records).reached) == plan.tasks:
            return
        lanes = []
        for seed in range(1, plan.seeds + 1):
            for arm in ARMS:
                home = notebook.folder / HOMES / f"{arm.name}-{seed}"
                own = await stack.enter_async_context(homes.Throwaway(system, home, notebook.folder))
                bank.seed(own, seed)
                agents = homes.agents_of(arm, families)
                settings = {name: await homes.hire(own, name, agents[name], plan.max_steps) for name in agents}
                lanes.append(Lane(own, notebook, arm, Stream(families, seed, plan.held_out), agents, settings, watch))
        for at in range(max(reached, 1), plan.tasks + 1):
            await _all(slots, (partial(lane.work, at) for lane in lanes))
            if plan.learns_after(at):
                notebook.publish(findings(plan, notebook.records))
                await _all(slots, (partial(lane.learn, at) for lane in lanes if lane.arm.learns))


async def _all(slots: asyncio.Semaphore, steps: Iterable[Callable[[], Awaitable[None]]]) -> None:
    async def in_turn(step: Callable[[], Awaitable[None]]) -> None:
        async with slots:
            await step()

    await together(map(in_turn, steps))


def _digest(stream: Stream, tasks: int) -> str:
    cases = (stream.task(at)[1] for at in range(1, tasks + 1))
    said = [
        [family.count for family in stream.families],
        *((case.id, case.attached, case.expected, case.checks) for case in cases),
    ]
    return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]
