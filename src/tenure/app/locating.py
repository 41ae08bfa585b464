"""Finds a run, and says whether any process has it."""

import time
from functools import partial

from tenure.app.system import System
from tenure.core.errors import InputError, NotFoundError
from tenure.core.runs import ASSISTANT, BATCH_SESSIONS, NOT_THE_USERS
from tenure.store import locks
from tenure.store.conversations import Conversations
from tenure.store.journal import RunInfo

STALE_SECONDS = 24 * 3600


def outermost(system: System, info: RunInfo) -> RunInfo:
    """The furthest run that waits for this one and is not at work; or else itself."""
    above = system.journal.run(info.delegator) if info.delegator else None
    return outermost(system, above) if above and (above.status == "waiting" or is_dead(system, above)) else info


def last_run(system: System, session: str) -> RunInfo:
    if found := system.journal.runs(session=session, limit=1):
        return found[0]
    raise NotFoundError(
        f"There is no session {session!r}. `tenure runs list` shows them; name none to start a new one."
    )


def agent_of(system: System, session: str) -> str:
    """Whose a conversation is, even one that has only a canvas so far."""
    if not system.journal.runs(session=session, limit=1) and (
        row := Conversations(system.database, system.principal.user).find(session)
    ):
        return row.agent or ASSISTANT
    return last_run(system, session).settings.agent


def is_dead(system: System, info: RunInfo) -> bool:
    return state_of(system, info) == "dead"


def state_of(system: System, info: RunInfo) -> str:
    """Its status; or, if that is running and no process has it, queued or dead."""
    if info.status != "running" or locks.is_held(system.locks, info.session):
        return info.status
    if is_promised(system, info.id):
        return "queued"
    now = system.journal.run(info.id)  # it may have ended since `info` was read
    return "dead" if now.status == "running" else now.status


def latest_unfinished(system: System) -> RunInfo:
    """The run that `resume` means when it names none. Old work and a batch's rows are revived only by name."""
    unfinished = partial(system.journal.runs, status=("running", "waiting", "stopped", "failed"), last_of_session=True)
    for info in unfinished(without=NOT_THE_USERS, joined=True, limit=100):
        if locks.is_held(system.locks, info.session) or state_of(system, info) == "queued":
            continue
        if (idle := time.time() - info.updated) > STALE_SECONDS:
            raise InputError(
                f"The latest unfinished run ({info.task[:60]!r}) has been idle for {idle / 3600:.0f} hours. "
                f"If you still want it, name it: tenure resume {info.id}"
            )
        return info
    if any(info.session.startswith(BATCH_SESSIONS) for info in unfinished(limit=1)):
        raise InputError("Only rows of a batch are unfinished. Run the same `tenure batch` command again.")
    raise InputError("There is no unfinished run to resume.")


def is_promised(system: System, run: str) -> bool:
    from tenure.app.services.jobs import jobs_of

    return jobs_of(system).will_carry(run)
