"""What was spent, and how much of each budget is used."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from tenure.app import usage
from tenure.app.spreadsheets import as_csv
from tenure.server.access import Me
from tenure.server.downloads import CSV, download, offering

router = APIRouter(prefix="/api/usage", tags=["usage"])


class Figures(BaseModel):
    model_calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None  # None if any call had no price
    known_cost_usd: float
    unpriced_calls: int
    cache_hit_rate: float


class UsageRow(Figures):
    """It has the one key that `by` names."""

    model: str = ""
    day: str = ""
    agent: str = ""
    run: str = ""
    user: str = ""


class BudgetUse(BaseModel):
    budget: str
    usd: float | None
    tokens: int | None
    used_usd: float
    used_tokens: int


class UsageStatement(Figures):
    since: str
    rows: list[UsageRow]
    budgets: list[BudgetUse]


def _statement(
    me: Me,
    days: Annotated[int, Query(ge=1, le=36_500, description="How many days back, today (UTC) included.")] = 30,
    by: usage.By = "model",
    everyone: Annotated[bool, Query(description="For admins: all users' spend. `by=user` implies it.")] = False,
) -> usage.Statement:
    return usage.statement(me, days, by, everyone=everyone or by == "user")


Asked = Annotated[usage.Statement, Depends(_statement)]


@router.get("", response_model=UsageStatement, response_model_exclude_unset=True)
def get_usage(found: Asked) -> Any:
    return found.as_json()


@router.get("/export", **offering(CSV))
def export_usage(found: Asked) -> StreamingResponse:
    rows = ([line.key, *usage.figures(line).values()] for line in found.lines)
    return download(f"usage-by-{found.by}.csv", CSV, as_csv([found.by, *usage.figures(found.total)], rows))
