"""What a person sees of a specialist's cases, and does with them. All of this blocks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from tenure.app.learning.bank import bank
from tenure.app.learning.casefile import as_row, given_case
from tenure.app.system import System
from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.learning.bank import Bank
from tenure.learning.cases import Case
from tenure.learning.clusters import clusters

Action = Literal["pinned", "unpinned", "deleted"]


@dataclass(frozen=True)
class ShownCase:
    """A `Case`, with its files by name only."""

    id: str
    agent: str
    input: str
    files: list[str]
    attached: tuple[str, ...]
    expected: str | None
    checks: tuple[Check, ...]
    source: str
    run: str
    passed: bool | None
    answer: str
    check_output: str
    solution: str
    stop_reason: str
    errors: tuple[str, ...]
    reviewed: bool
    correction: str
    cause: str
    transient: str
    tainted: bool
    unsound: bool
    incomplete: bool
    sealed: bool
    group: str
    pinned: bool
    created: float
    can_judge: bool

    @property
    def place(self) -> str:
        return "set aside" if self.transient else "sealed" if self.sealed else "development"


@dataclass(frozen=True)
class Cause:
    cause: str
    cases: list[str]


@dataclass(frozen=True)
class Casebook:
    name: str
    development: int
    sealed: int
    set_aside: int
    clusters: list[Cause]  # of development failures, the largest first
    cases: list[ShownCase]  # oldest first


@dataclass(frozen=True)
class CasesImported:
    imported: int
    updated: int
    development: int
    sealed: int
    cannot_judge: int


def listed(system: System, name: str, sealed: bool = False) -> Casebook:
    own = _bank(system, name)
    cases = own.for_owner()
    aside, hidden = sum(bool(each.transient) for each in cases), sum(map(_is_sealed, cases))
    causes = [Cause(each.cause, [case.id for case in each.cases]) for each in clusters(cases)]
    chosen = [_shown(own, each) for each in cases if sealed or not _is_sealed(each)]
    return Casebook(own.agent, len(cases) - aside - hidden, hidden, aside, causes, chosen)


def one(system: System, name: str, id: str) -> ShownCase:
    own = _bank(system, name)
    return _shown(own, own.named([id])[0])


def take_in(system: System, name: str, cases: Iterable[Case], origin: str, pin: bool = False) -> CasesImported:
    own = _bank(system, name)
    had = {each.id for each in own.for_owner()}
    added = own.add(replace(each, pinned=each.pinned or pin) for each in cases)
    system.staff.note(own.agent, "cases imported", f"{len(added):,} from {origin}")
    new, sealed = sum(each.id not in had for each in added), sum(each.sealed for each in added)
    mute = sum(not own.can_judge(each) for each in added)
    return CasesImported(new, len(added) - new, len(added) - sealed, sealed, mute)


def add(
    system: System,
    agent: str,
    task: str,
    *,
    expected: str | None = None,
    attach: Mapping[str, str] | None = None,
    correction: str = "",
    replaces: str = "",
) -> str:
    """For `Host.add_case`."""
    own, case = _bank(system, agent), given_case(task, expected, attach or {}, correction)
    if replaces:
        own.delete([replaces])
    (stored,) = own.add([case])
    system.staff.note(own.agent, "cases imported", f"{stored.id} from a plugin")
    return stored.id


def change(system: System, name: str, action: Action, ids: Sequence[str] | None) -> list[str]:
    """None stands for every case. Returns the whole ids."""
    own = _bank(system, name)
    cases = own.for_owner() if ids is None else own.named(ids)
    if action == "pinned" and (mute := [each.id for each in cases if not own.can_judge(each)]):
        raise InputError(f"Nothing could judge case {mute[0]}. Import it again with an `expected` answer.")
    whole = [each.id for each in cases]
    with system.database.together():
        own.delete(whole) if action == "deleted" else own.pin(whole, pinned=action == "pinned")
        system.staff.note(own.agent, f"cases {action}", " ".join(whole))
    return whole


def exported(system: System, name: str, sealed: bool = False) -> tuple[list[dict[str, object]], int]:
    """The rows of a case file, and how many sealed cases were left out."""
    cases = [each for each in _bank(system, name).for_owner() if not each.transient]
    rows = [as_row(each) for each in cases if sealed or not each.sealed]
    return rows, len(cases) - len(rows)


def _bank(system: System, name: str) -> Bank:
    return bank(system, system.staff.get(name).position.name)


def _is_sealed(case: Case) -> bool:
    return case.sealed and not case.transient


def _shown(own: Bank, case: Case) -> ShownCase:
    changed: dict[str, Any] = {"files": list(case.files), "can_judge": own.can_judge(case)}
    return ShownCase(**vars(case) | changed)
