"""The cases that a specialist learns from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app.learning import casebook
from tenure.app.learning.casefile import read_cases
from tenure.app.received import received
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.learning.bank import MOST_CASES
from tenure.server.access import Me
from tenure.server.parcels import Parcel, Parcels, UploadId, by_path
from tenure.server.shapes import Body

router = APIRouter(prefix="/api/agents/{agent}/cases", tags=["cases"])

WithSealed = Annotated[bool, Query(description="Sealed cases too. Keep them where no agent can read them.")]


class CaseFile(Body):
    upload: UploadId = Field(description="JSON lines of {input, expected}, a JSON array, CSV or TSV.")
    files: Parcels = Field([], description="The files that its cases name.")

    def by_path(self, me: System, below: str = "") -> dict[str, str]:
        """The case file is the first."""
        return by_path(me, [Parcel(upload=self.upload), *self.files], below)

    @contextmanager
    def opened(self, me: System, *, keep: bool = False) -> Iterator[Path]:
        files = self.by_path(me)
        with received(me, files, keep=keep) as folder:
            yield folder / next(iter(files))


class CaseImport(CaseFile):
    pin: bool = False


class CaseIds(Body):
    ids: list[str] = Field(min_length=1, max_length=MOST_CASES, description="Or how they begin.")


class CaseDeletion(Body):
    ids: list[str] = Field([], max_length=MOST_CASES)
    all: bool = False


@router.get("")
def list_cases(
    me: Me, agent: str, sealed: WithSealed = False, limit: Annotated[int, Query(ge=1, le=MOST_CASES)] = MOST_CASES
) -> casebook.Casebook:
    """Counts, failures by cause, and the latest cases."""
    book = casebook.listed(me, agent, sealed)
    return replace(book, cases=book.cases[-limit:])


@router.post("")
def import_cases(me: Me, agent: str, body: CaseImport) -> casebook.CasesImported:
    """Add the cases of a file. None is run."""
    agent = me.staff.get(agent).position.name
    with body.opened(me) as file:
        cases = [replace(each, source="") for each in read_cases(file, sent=True)]
    return casebook.take_in(me, agent, cases, file.name, body.pin)


@router.get("/export")
def export_cases(me: Me, agent: str, sealed: WithSealed = False) -> list[dict[str, Any]]:
    """A case file: tasks and what judges them, without outcomes."""
    return casebook.exported(me, agent, sealed)[0]


@router.get("/{case}")
def get_case(me: Me, agent: str, case: str) -> casebook.ShownCase:
    """One case in full."""
    return casebook.one(me, agent, case)


@router.post("/pin")
def pin_cases(me: Me, agent: str, body: CaseIds) -> dict[str, list[str]]:
    """Keep cases for good, and let no change to a skill break them."""
    return {"pinned": casebook.change(me, agent, "pinned", body.ids)}


@router.post("/unpin")
def unpin_cases(me: Me, agent: str, body: CaseIds) -> dict[str, list[str]]:
    """Make pinned cases ordinary development cases."""
    return {"unpinned": casebook.change(me, agent, "unpinned", body.ids)}


@router.post("/delete")
def delete_cases(me: Me, agent: str, body: CaseDeletion) -> dict[str, list[str]]:
    """Delete cases and their files. The ledger stays as it is."""
    agent = me.staff.get(agent).position.name
    if bool(body.ids) == body.all:
        raise InputError("Give the `ids` of the cases to delete, or else `all`.")
    return {"deleted": casebook.change(me, agent, "deleted", body.ids or None)}
