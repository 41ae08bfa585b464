"""A person's verdict on specialists' work, and on the changes that it left in a copy."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from tenure.app import direct
from tenure.app.agents import leftovers, reviews
from tenure.app.result import Result
from tenure.server import running
from tenure.server.access import Here, Me
from tenure.server.shapes import Body, Limit

router = APIRouter(prefix="/api", tags=["reviews"])


class Review(Body):
    verdict: Literal["good", "bad"]
    correction: str = Field("", max_length=reviews.LONGEST_CORRECTION, description="What would have been right.")
    expected: str | None = Field(None, max_length=50_000, description="The one right answer, for trials.")


@dataclass(frozen=True)
class Applied:
    run: str  # that applied them, for `undo`
    applied: str
    paths: list[str]


@dataclass(frozen=True)
class Discarded:
    discarded: str


@router.get("/reviews")
def list_reviews(me: Me, agent: str | None = None, limit: Limit = 100) -> list[reviews.Piece]:
    """The work that was drawn for review, oldest first."""
    return [reviews.piece(me, run) for run in reviews.waiting(me, agent)[:limit]]


@router.get("/reviews/{run}")
def get_review(me: Me, run: str) -> reviews.Piece:
    """A run's work, as a reviewer needs it."""
    return reviews.piece(me, run)


@router.post("/reviews/{run}")
def review_work(me: Me, run: str, body: Review) -> reviews.Reviewed:
    """Mark a specialist's run good or bad. A bad mark cannot be taken back."""
    return reviews.review(me, run, body.verdict, body.correction, body.expected)


@router.get("/runs/{run}/changes")
def get_changes(me: Me, run: str) -> leftovers.Leftovers:
    """The changes that a run left in its copy."""
    return leftovers.of(me, run)


@router.post("/runs/{run}/changes/apply")
async def apply_changes(me: Me, site: Here, run: str) -> Applied | Result:
    """Apply them to the workspace: all, or none. If a rule asks first or they clash, it gives that result."""
    launched = await site.running.carry(me, partial(leftovers.apply, me, run=run))
    result, call = await running.result(me, launched.run.context.run, wait=True), direct.call_of(launched)
    return Applied(result.run, run, list(call.display["paths"])) if call and result.status == "done" else result


@router.post("/runs/{run}/changes/discard")
def discard_changes(me: Me, run: str) -> Discarded:
    """Delete the copy, with the changes in it."""
    return Discarded(leftovers.discard(me, run))
