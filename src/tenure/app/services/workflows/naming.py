"""Which run of a workflow is meant. `resume`, `approve` and `kill` ask this first, so it imports little. It blocks."""

import time
import zlib
from contextlib import suppress

from tenure.app import control, locating
from tenure.app.system import System
from tenure.app.task_calls import SERVICE
from tenure.core.errors import InputError, NotFoundError
from tenure.store import locks
from tenure.store.workflow_runs import WorkflowRuns

UNFINISHED = ("running", "waiting", "stopped", "failed")


def runs_of(system: System) -> WorkflowRuns:
    return WorkflowRuns(system.database, system.principal.user)


def lock_name(run: str) -> str:
    return f"workflow-{zlib.crc32(run.encode()):08x}"


def service(run: str, key: tuple[str, int], attempt: int) -> str:
    return f"{SERVICE}:{run}/{key[0]}/{key[1]}/{attempt}"


def served_by(id: str) -> tuple[str, tuple[str, int], int]:
    """The run, step and attempt, from what follows the colon in a `service`."""
    run, task, item, attempt = id.rsplit("/", 3)
    return run, (task, int(item)), int(attempt)


def named(system: System, given: str | None) -> str:
    """A run by its id, the start of its id, or its workflow's name; by default the latest."""
    runs, given = runs_of(system), (given or "").strip()
    if given and runs.has(given):
        return given
    found = runs.heads(name=given.lower(), limit=1) or runs.heads(start=given.lower(), limit=5)
    if len(found) > 1:
        raise InputError(f"{given!r} could mean {', '.join(each.id for each in found)}. Give more of the id.")
    if not found:
        which = f" {given[:80]!r}" * bool(given)
        raise NotFoundError(f"There is no workflow run{which}. `tenure workflow runs` lists them.")
    return found[0].id


def behind(system: System, run: str) -> str | None:
    """The workflow run that the run with this id works for, directly or not."""
    info = system.journal.find(run)
    while info and info.delegator:
        info = system.journal.find(info.delegator)
    kind, _, id = (info.settings.service if info else "").partition(":")
    return served_by(id)[0] if kind == SERVICE else None


def to_resume(system: System, given: str | None) -> str | None:
    """None if a plain run is meant. With no id, that is whichever of the two kinds changed last."""
    runs = runs_of(system)
    if given:
        return given if runs.has(given) else behind(system, given)
    idle = (each for each in runs.heads(status=UNFINISHED) if not locks.is_held(system.locks, lock_name(each.id)))
    if not (head := next(idle, None)):
        return None
    with suppress(InputError):
        if locating.latest_unfinished(system).updated > head.updated:
            return None
    if (seconds := time.time() - head.updated) > locating.STALE_SECONDS:
        raise InputError(
            f"The latest unfinished workflow ({head.name}) has been idle for {seconds / 3600:.0f} hours. "
            f"If you still want it, name it: tenure resume {head.id}"
        )
    return head.id


def to_kill(system: System, given: str) -> str | None:
    """A task's own run stands for its workflow, which would only carry it on again."""
    try:
        info = control.named(system, given)
    except InputError:
        if given and runs_of(system).heads(start=given, limit=1):
            return named(system, given)
        raise
    return None if info.delegator else behind(system, info.id)
