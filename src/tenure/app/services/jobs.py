"""Work for whichever worker can take it, and the lists of what workers do. Each entry is "module:function"."""

import asyncio
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tenure.app.live import TURN
from tenure.store.jobs import Job, Jobs

if TYPE_CHECKING:
    from tenure.app.system import System

__all__ = ["Job"]

# By kind: `async handler(system, job)`. It may be called again for the same job, so it must be idempotent.
HANDLERS: dict[str, str] = {
    "workflow": "tenure.app.services.workflows.queueing:handle",
    "inbox": "tenure.app.services.upkeep:work_inbox",
    "learn": "tenure.app.services.upkeep:learn",
    "errand": "tenure.app.services.errands.book:handle",
    "batch": "tenure.app.batch.working:handle",
    "hook": "tenure.app.services.hooks.acting:handle",
    "form": "tenure.app.canvas.forms:handle",
    "run": "tenure.app.services.carrying:carry_on",
    "ended": "tenure.app.services.carrying:tell_again",
    "schedule": "tenure.app.services.schedules.firing:handle",
}

# By what `store.users_census` finds due: `async tick(system)`, for each user who has some, about once a second.
WHEN_DUE: dict[str, str] = {
    "workflows": "tenure.app.services.workflows.queueing:tick",
    "schedules": "tenure.app.services.schedules.ticking:tick",
    "notifications": "tenure.app.services.notifying:tick",
}

# `async tick(system)`, about once a second on every full worker. This and the next two get the owner's system, and
# reach other users' through `app.users.serving`.
TICKS: tuple[str, ...] = ("tenure.app.users.serving:stop_the_barred",)

# `async serve(system)`, for as long as a full worker runs.
SERVICES: tuple[str, ...] = (
    "tenure.app.users.serving:serve_hooks",
    "tenure.app.services.upkeep:offer_inboxes",
    "tenure.app.services.upkeep:keep_retention",
)

# The same, but only under `tenure serve`.
UPKEEP: tuple[str, ...] = (
    "tenure.gateways.serving:serve",
    "tenure.app.services.upkeep:offer_learning",
    "tenure.app.services.upkeep:do_chores",
    "tenure.app.services.upkeep:do_others_chores",
    "tenure.app.users.serving:send_records",
)

# By the KIND of a run's `service`: `async ended(system, id, result)`, at least once whenever it ends or parks.
ENDINGS: dict[str, str] = {
    "chat": "tenure.gateways.answering:ended",
    "hook": "tenure.app.services.hooks.acting:ended",
    "workflow": "tenure.app.services.workflows.queueing:ended",
    "schedule": "tenure.app.services.schedules.outcomes:ended",
}

# By the KIND of a workflow's `service`: `async changed(system, id)`, when it ends, waits or is run again.
# A crash can lose that call, so the service must also look now and then.
FOLLOWERS: dict[str, str] = {"schedule": "tenure.app.services.schedules.flows:changed"}


class LaterError(Exception):
    """Raised by a handler to give up its place and be called again. It does not count as a failure."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def load(entry: str) -> Any:
    return resolve_name(entry)


def jobs_of(system: "System") -> Jobs:
    return Jobs(system.database, system.principal.user)


def placed(system: "System", job: Job) -> Job:
    """A job that another submits stays in that one's group, and with its workspace."""
    above = turn.job if (turn := TURN.get()) else Job("", "")
    machine = above.machine if above.workspace == job.workspace else ""
    return replace(job, group=job.group or above.group, machine=job.machine or machine or system.machine)


async def submit(system: "System", job: Job) -> bool:
    """False if one with its id was submitted before. No worker need be running."""
    added = await asyncio.to_thread(jobs_of(system).add, placed(system, job))
    system.bell.set()
    return added
