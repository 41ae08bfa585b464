"""An errand is a job, and how it came out is a notification, so it has no table of its own."""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

from tenure.app import received
from tenure.app.services import notifying, working
from tenure.app.services.jobs import Job, jobs_of, load, submit
from tenure.app.system import System
from tenure.core.errors import ConflictError, DatabaseAwayError, NotFoundError, TenureError
from tenure.store.jobs import OPEN, Entry

Kind = Literal["learn", "train", "evolve", "trial", "extract", "reindex"]
State = Literal["waiting", "running", "done", "failed", "stopped"]

JOB = "errand"
MOST_LISTED = 50
LOOK_SECONDS = 1  # between looks for a request to stop

_ENDS: tuple[State, ...] = ("done", "failed")
_WORDS: dict[Kind, str] = {
    "learn": "Learning",
    "train": "Training",
    "evolve": "Evolution",
    "trial": "A trial",
    "extract": "Extraction of facts",
    "reindex": "Reindexing",
}


@dataclass(frozen=True)
class Errand:
    id: str
    kind: Kind
    agent: str
    state: State
    updated: float  # Unix time
    outcome: str  # in words; while it waits, that no worker is running if none is


async def start(system: System, kind: Kind, agent: str, workspace: Path, arguments: Mapping[str, Any]) -> Errand:
    """An agent has one of a kind at a time. A `folder` among the arguments is cleared away at the end."""
    id = f"{kind}.{agent}.{secrets.token_hex(6)}"  # a job that is done keeps only its id
    job = Job(JOB, f"{JOB}:{id}", dict(arguments), str(workspace))
    try:
        if any(each.kind == kind and each.state in OPEN for each in await asyncio.to_thread(listed, system, agent)):
            raise ConflictError(f"{_title(kind, agent)} is under way already. Wait for it, or stop it.")
        await submit(system, job)
    except TenureError:
        await asyncio.to_thread(_clear, job)
        raise
    return await asyncio.to_thread(get, system, id)


def listed(system: System, agent: str | None = None) -> list[Errand]:
    """The latest first. Blocks."""
    entries = [each for each in jobs_of(system).of_kind(JOB) if agent in (None, _parts(each.job)[2])]
    return _errands(system, entries[::-1][:MOST_LISTED])


def get(system: System, id: str) -> Errand:
    """Blocks."""
    return _errands(system, [_entry(system, id)])[0]


def stop(system: System, id: str) -> Errand:
    """What it has done so far stays, and the same request carries on from there. Blocks."""
    entry = _entry(system, id)
    if jobs_of(system).call_off(entry.job.id) and entry.state == "waiting":
        _clear(entry.job)
    return get(system, id)


async def handle(system: System, job: Job) -> None:
    id, kind, agent = _parts(job)
    doing = load(f"tenure.app.services.errands.doing:{kind}")
    given = job.arguments | {"pool": id}  # so that a restart does not renew its budget
    work = asyncio.create_task(doing(system, agent, Path(job.workspace), given))
    try:
        while not work.done() and (await asyncio.to_thread(_entry, system, id)).state in OPEN:
            await asyncio.wait([work], timeout=LOOK_SECONDS)
    finally:
        work.cancel()
        await asyncio.wait([work])
    if not work.cancelled():
        try:
            end, text = "done", work.result()
        except DatabaseAwayError:
            raise
        except TenureError as error:
            end, text = "failed", str(error)
        text = received.as_sent(text, Path(folder)) if (folder := job.arguments.get("folder")) else text
        title = f"{_title(kind, agent)} {'has finished' if end == 'done' else 'could not finish'}"
        await notifying.notify(system, f"{job.id}:{end}", title, text)
    await asyncio.to_thread(_clear, job)


def _entry(system: System, id: str) -> Entry:
    if found := jobs_of(system).find(f"{JOB}:{id}"):
        return found
    raise NotFoundError(f"There is no errand {id[:80]!r}. One that has ended is kept for a week.")


def _errands(system: System, entries: list[Entry]) -> list[Errand]:
    keys = {notifying.id_of(f"{each.job.id}:{end}"): (each.job.id, end) for each in entries for end in _ENDS}
    told = {keys[each.id][0]: (keys[each.id][1], each.text) for each in notifying.outbox(system).find(list(keys))}
    idle = working.warning(system) if any(each.state == "waiting" for each in entries) else ""
    errands = []
    for each in entries:
        untold = "stopped" if each.state == "done" else cast(State, each.state)
        state, outcome = told.get(each.job.id, (untold, each.error or idle * (untold == "waiting")))
        errands.append(Errand(*_parts(each.job), state, each.updated, outcome))
    return errands


def _parts(job: Job) -> tuple[str, Kind, str]:
    id = job.id.removeprefix(f"{JOB}:")
    kind, agent, _ = id.split(".")
    return id, cast(Kind, kind), agent


def _title(kind: Kind, agent: str) -> str:
    return _WORDS[kind] + f" for {agent}" * (kind not in ("extract", "reindex"))


def _clear(job: Job) -> None:
    if folder := job.arguments.get("folder"):
        received.clear(Path(folder))
