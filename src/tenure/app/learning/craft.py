"""An agent's shelf, and the record of every candidate for it. All of this blocks."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from tenure.app import skills
from tenure.app.system import System
from tenure.core.errors import ConflictError
from tenure.learning.betting import Pair
from tenure.learning.candidates import Judgement, State
from tenure.skills.bundle import Bundle, File
from tenure.skills.library import Library
from tenure.store.skills import Version
from tenure.store.trials import Docket

Changes = dict[str, Bundle | None]


@dataclass(frozen=True)
class Result:
    """Of one candidate on one case."""

    case: str
    key: str  # which its duplicates share
    pair: Pair | None  # None if a script did not accept the case, or it could not be judged
    runs: tuple[str, ...] = ()


def library(system: System, agent: str) -> Library:
    """A specialist's private shelf. The assistant's is the owner's."""
    return skills.library_of(system, agent)


def author(agent: str) -> str:
    """Of the versions that it writes. No person has such a name."""
    return f"agent:{agent}"


def history(system: System, agent: str, *states: State) -> list[Judgement]:
    """Every candidate, or those in some states, oldest first."""
    return [_reader(Judgement).validate_json(each) for each in _docket(system, agent).judgements(states)]


def is_in_place(judgement: Judgement, now: Mapping[str, Version]) -> bool:
    """Whether the versions in use are those that it became, or ones that a rollback has brought back."""
    return all(
        (now[name].digest, now[name].origin, now[name].state) == (digest, judgement.origin, judgement.state)
        if name in now
        else not digest
        for name, digest in judgement.after.items()
    )


def results(system: System, judgement: Judgement) -> list[Result]:
    return [_reader(Result).validate_json(each) for each in _docket(system, judgement.agent).results(judgement.id)]


def files(system: System, judgement: Judgement, side: Literal["before", "after"]) -> Changes:
    stored = _docket(system, judgement.agent).files(judgement.id, side)
    return {name: {path: File(*file) for path, file in each.items()} or None for name, each in stored.items()}


def enter(system: System, judgement: Judgement, before: Changes, after: Changes) -> None:
    sides = {
        side: {
            name: {path: (file.data, file.executable) for path, file in (bundle or {}).items()}
            for name, bundle in changes.items()
        }
        for side, changes in (("before", before), ("after", after))
    }
    _docket(system, judgement.agent).add(judgement.id, judgement.state, json.dumps(asdict(judgement)), sides)


def amend(system: System, judgement: Judgement, **fields: Any) -> Judgement:
    new = replace(judgement, **fields)
    if new.state != judgement.state:
        new = replace(new, changed=time.time())
    if not _docket(system, new.agent).update(new.id, judgement.state, new.state, json.dumps(asdict(new))):
        raise DecidedError(
            f"Candidate {new.id} was decided elsewhere meanwhile. See `tenure agents craft {new.agent}`."
        )
    return new


def add_result(system: System, judgement: Judgement, result: Result) -> None:
    _docket(system, judgement.agent).add_result(judgement.id, result.key, json.dumps(asdict(result)))


class DecidedError(ConflictError):
    """Another process has changed a candidate's state."""


def _docket(system: System, agent: str) -> Docket:
    return Docket(system.database, system.principal.user, agent)


@cache
def _reader(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
