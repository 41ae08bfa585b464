"""The journal as an audit trail. Its records say who did what, and nothing of what was said, read or written."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from fastapi.responses import StreamingResponse

from tenure.app import auditing
from tenure.app.auditing import AuditPage, Flushed, Severity, Topic, Verified
from tenure.app.spreadsheets import as_csv
from tenure.audit import ocsf
from tenure.server.access import Admin, Me
from tenure.server.downloads import CSV, JSON_LINES, download, offering

router = APIRouter(prefix="/api/audit", tags=["audit"])


def _whose(
    me: Me, everyone: Annotated[bool, Query(description="For admins: every user's journal.")] = False
) -> list[str]:
    return auditing.owners(me, everyone)


def _sieve(
    run: str | None = None,
    since: Annotated[str | None, Query(description="An ISO date or time, or an age such as 12h.")] = None,
    severity: Annotated[Severity, Query(description="The least.")] = "informational",
    topic: Topic | None = None,
    user: Annotated[str | None, Query(description="Who acted.")] = None,
    q: Annotated[str, Query(max_length=500, description="Words that a record must all hold.")] = "",
) -> auditing.Sieve:
    return auditing.Sieve(run, auditing.moment(since), severity, topic, user, q)


Whose = Annotated[list[str], Depends(_whose)]
Sieve = Annotated[auditing.Sieve, Depends(_sieve)]


@router.get("")
def search_audit(
    me: Me, whose: Whose, sieve: Sieve, before: str | None = None, limit: Annotated[int, Query(ge=1, le=500)] = 50
) -> AuditPage:
    """OCSF records, the latest first. Give `next` as `before` until it is null: a page may be short, or empty."""
    return auditing.page(me, whose, sieve, before, limit)


@router.get("/verify")
def verify_audit(me: Me, whose: Whose) -> Verified:
    """Find events that were edited, removed, added or reordered."""
    return auditing.verify(me, whose)


@router.get("/export", **offering(JSON_LINES, CSV))
def export_audit(
    me: Me, whose: Whose, sieve: Sieve, form: Annotated[Literal["ocsf", "csv"], Query(alias="format")] = "ocsf"
) -> StreamingResponse:
    """Run by run: one OCSF record a line, or a table."""
    records = auditing.export(me, whose, sieve)
    if form == "csv":
        return download("audit.csv", CSV, as_csv(auditing.COLUMNS, map(auditing.row, records)))
    return download("audit.jsonl", JSON_LINES, (f"{ocsf.line(each)}\n" for each in records))


@router.post("/flush")
def flush_audit(me: Admin) -> list[Flushed]:
    """Send each configured sink the events that it lacks."""
    return list(auditing.flush(me))
