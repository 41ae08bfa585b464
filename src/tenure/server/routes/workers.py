"""The workers, their jobs, and whether the set-up is sound."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from tenure.app import doctor
from tenure.app.services import overview, working
from tenure.app.services.overview import Overview
from tenure.server.access import Admin, Me
from tenure.server.shapes import Body

router = APIRouter(prefix="/api", tags=["workers"])


class JobRetry(Body):
    job: str | None = Field(None, description="By default, all that failed.")


@dataclass(frozen=True)
class Availability:
    working: bool  # a new job would be taken up


@dataclass(frozen=True)
class Diagnosis:
    ok: bool
    checks: list[doctor.Check]


@router.get("/workers")
def list_workers(me: Admin) -> Overview:
    """The live workers, each user's queues, and the jobs that failed or that no worker can take."""
    return overview.overview(me)


@router.get("/workers/availability")
def worker_availability(me: Me) -> Availability:
    return Availability(not working.warning(me))


@router.post("/workers/retry")
def retry_jobs(me: Admin, body: JobRetry) -> Overview:
    """Put failed jobs back in line."""
    overview.retry(me, body.job)
    return overview.overview(me)


@router.get("/doctor")
async def examine_set_up(me: Admin) -> Diagnosis:
    checks = await doctor.examine_in(me.server)
    return Diagnosis(all(each.status != "error" for each in checks), checks)
