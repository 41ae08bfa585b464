"""What workers do for specialists and memory with nobody asking: inboxes, learning when idle, chores, retention."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from tenure.app import preparing
from tenure.app.budgets import today
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.services.jobs import Job, LaterError, submit
from tenure.app.services.notifying import notify
from tenure.app.system import OWNER, System
from tenure.app.users import serving
from tenure.core.errors import InputError
from tenure.core.runs import CASE_SESSIONS, CHORE_SESSIONS, RECORD_SESSIONS, RunSettings
from tenure.store import users_census
from tenure.store.cases import CaseRows
from tenure.store.inbox import Inbox
from tenure.store.locks import BusyError

IDLE_SECONDS = 120  # without anybody's work, before learning begins
LOOK_SECONDS = 60
RETENTION_SECONDS = 3600


async def offer_inboxes(server: System) -> None:
    await serving.for_each(server, await asyncio.to_thread(users_census.with_inboxes, server.database), _offer_inboxes)


async def _offer_inboxes(system: System) -> None:
    """An inbox that could not be emptied, as in an outage, is offered again each hour."""

    def due() -> list[Job]:
        boxes = [Inbox(system.database, system.principal.user, name) for name in _active(system)]
        hour = int(time.time() // 3600)
        return [
            Job("inbox", f"inbox:{items[-1].id}:{hour}", {"agent": box.agent}, items[0].workspace)
            for box in boxes
            if (items := box.items())
        ]

    for job in await asyncio.to_thread(due):
        await submit(system, job)


async def work_inbox(system: System, job: Job) -> None:
    from tenure.app.agents import inbox

    name = job.arguments["agent"]
    if name not in await asyncio.to_thread(_active, system):
        return

    async def follow(launched: Launched) -> Result:
        result = await launched.finish()
        text = result.output or result.error or "It waits for an approval. See `tenure approvals`."
        title = f"{name}: {launched.run.state.task[:80]}"
        await notify(
            system,
            f"inbox:{result.run}:{result.status}",
            title,
            f"{text}\n{result.changes}".strip(),
            session=result.session,
        )
        return result

    shift = await inbox.work(system, name, Surface(), follow)
    for id, why in shift.refused.items():
        await notify(system, f"inbox:{id}:refused", f"{name} cannot start task {id}", why)
    if shift.busy:
        raise LaterError(10)


async def offer_learning(server: System) -> None:
    """Once for each state of a specialist's cases, and once a day in case a budget cut the last round short."""

    async def offer(system: System) -> None:
        for job in await asyncio.to_thread(learning_due, system):
            await submit(system, job)

    await serving.for_each(server, await asyncio.to_thread(users_census.with_cases, server.database), offer)
    await asyncio.sleep(LOOK_SECONDS)


def learning_due(system: System) -> list[Job]:
    latest = system.journal.runs(without=(CASE_SESSIONS, CHORE_SESSIONS, RECORD_SESSIONS), limit=20)
    if not system.config.learning.idle or any(time.time() - each.updated < IDLE_SECONDS for each in latest):
        return []
    due = []
    for name in _active(system):
        if not (system.config.model or system.staff.get(name).position.model):  # unasked, it must not pick one
            continue
        with CaseRows(system.database, system.principal.user, name).reading() as drawer:
            cases = list(drawer.entries().values())
        if cases:
            failed = sum(each.passed is False for each in cases)
            due.append(Job("learn", f"learn:{name}:{today()}:{cases[-1].id}:{failed}", {"agent": name}))
    return due


async def learn(system: System, job: Job) -> None:
    from tenure.app.learning.rounds import learn_all

    name, workspace = job.arguments["agent"], Path(job.workspace) if job.workspace else _nowhere(system)
    if name not in await asyncio.to_thread(_active, system):
        return
    async for done in learn_all(system, workspace, name, job.arguments.get("usd"), job.arguments.get("tokens")):
        if done.cause == "busy":
            raise LaterError(60)
        news = [each for each in done.judgements if each.serves or each.state in ("proposed", "rolled back")]
        for each in news:
            text = f"{each.why}\nSee `tenure agents {'proposals' if each.waits else 'craft'} {name}`."
            await notify(
                system, f"learn:{each.id}:{each.state}", f"{name}: {', '.join(each.after)} is {each.state}", text
            )
        if done.halted:
            await notify(system, f"learn:{name}:{today()}:halted", f"{name} could not finish learning", done.halted)


async def queue_learning(
    system: System, workspace: Path, agent: str | None, usd: float | None, tokens: int | None
) -> list[str]:
    """Returns whose rounds were queued."""
    preparing.check_budget(usd, tokens)
    names = [system.staff.get(agent).position.name] if agent else _active(system)
    if len(names) > 1 and (usd, tokens) != (None, None):
        raise InputError("Queued rounds cannot share a budget of their own. Name one specialist, or give no budget.")
    for name in names:
        arguments = {"agent": name, "usd": usd, "tokens": tokens}
        await submit(system, Job("learn", f"learn:{name}:{time.time_ns()}", arguments, str(workspace)))
    return names


async def do_chores(system: System) -> None:
    """Unless a model is configured, it extracts no facts and downloads nothing."""
    from tenure.app.chores import Chores

    chores = Chores(system, system.announce)
    async with chores.running():
        await chores.during(asyncio.Event().wait(), _for_chores(system), ())


async def do_others_chores(server: System) -> None:
    """One user after another, and only those who may have left something since their last round."""
    from tenure.app.chores import Chores
    from tenure.app.extracting import FINISHED_AFTER

    chores: dict[System, Chores] = {}
    settled: dict[str, float] = {}  # by user: the latest activity that a round has seen to, conversations and all

    async def one_round(system: System) -> None:
        name, began = system.principal.user, time.time()
        own = chores.setdefault(system, Chores(system, lambda text: server.announce(f"{name}: {text}")))
        await own.one_round(await asyncio.to_thread(_for_chores, system))
        if began - active[name] > FINISHED_AFTER:
            settled[name] = active[name]

    while True:
        active = await asyncio.to_thread(users_census.last_active, server.database)
        await serving.for_each(server, [e for e in active if e != OWNER and settled.get(e) != active[e]], one_round)
        await asyncio.sleep(LOOK_SECONDS)


async def keep_retention(server: System) -> None:
    if ages := [age for age in dict(server.config.retention).values() if age]:
        from tenure.app.keeping.retention import prune

        with suppress(BusyError):  # another worker is at it
            await asyncio.to_thread(prune, server, server.config.retention)
        await asyncio.sleep(min(RETENTION_SECONDS, *ages))


def _for_chores(system: System) -> RunSettings | None:
    return system.settings(_nowhere(system), model) if (model := system.config.model) else None


def _active(system: System) -> list[str]:
    return [each.position.name for each in system.staff.all() if each.standing.state == "active"]


def _nowhere(system: System) -> Path:
    """An empty workspace, for work that needs none."""
    (place := system.home / "work" / "nowhere").mkdir(0o700, parents=True, exist_ok=True)
    return place
