"""How the workers and their jobs stand."""

from dataclasses import dataclass

from tenure.app.services.working import workers
from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.core.errors import NotFoundError
from tenure.store.jobs import Depth, Entry, Jobs, Line, Offer

MOST_LISTED = 100


@dataclass(frozen=True)
class Seen:
    id: str
    machine: str
    pid: int
    started: float
    jobs: int
    concurrency: int
    workspaces: list[str]
    group: str | None


@dataclass(frozen=True)
class Trouble:
    job: str
    owner: str
    kind: str
    why: str


@dataclass(frozen=True)
class Overview:
    workers: list[Seen]
    queues: list[Depth]
    stranded: list[Trouble]  # workers are running, and none of them can take these
    failed: list[Trouble]


def overview(system: System) -> Overview:
    """Blocks."""
    admins_only(system, "see the workers and everybody's jobs")
    line, live = Line(system.database), [(each, each.offer) for each in workers(system) if each.offer]
    loads, offers = line.loads(), [offer for _, offer in live]
    seen = [
        Seen(p.id, p.machine, p.pid, p.started, loads.get(p.id, 0), o.concurrency, list(o.workspaces), o.group)
        for p, o in live
    ]
    full = [each for each in offers if each.group is None]
    stranded = [_trouble(each, _why(each, full)) for each in line.unwanted(offers, MOST_LISTED)] if full else []
    return Overview(seen, line.depths(), stranded, [_trouble(each, each.error) for each in line.failed(MOST_LISTED)])


def _trouble(entry: Entry, why: str) -> Trouble:
    return Trouble(entry.job.id, entry.owner, entry.job.kind, why)


def _why(entry: Entry, offers: list[Offer]) -> str:
    job = entry.job
    if not any(job.kind in each.kinds for each in offers):
        return "No worker knows this kind of job. Upgrade Tenure where they run, and restart them."
    return f"It needs {job.workspace}. Start a worker on {job.machine}, or one with --workspaces that holds it."


def retry(system: System, job: str | None) -> None:
    """Put a failed job back in line, whoever's it is; or all of them. Blocks."""
    admins_only(system, "put failed jobs back in line")
    owners = {each.owner for each in Line(system.database).depths() if each.state == "failed"}
    if not sum(Jobs(system.database, owner).retry(job) for owner in owners) and job is not None:
        raise NotFoundError(f"There is no failed job {job!r}. `tenure workers` lists them.")
