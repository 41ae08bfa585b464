"""A user's stored workflows. Every function here blocks."""

import difflib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from tenure.app.direct import note_change
from tenure.app.services.workflows.records import decode, encode
from tenure.app.system import System
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import NotFoundError
from tenure.store.workflows import Definitions, Version
from tenure.workflows.definition import Workflow


@dataclass(frozen=True)
class Definition:
    workflow: Workflow
    source: str = ""  # its text, as it was written
    version: int | None = None  # if it is stored
    granted: tuple[str, ...] = ()  # the rules that a person approved for this version
    at: float = 0  # Unix time
    removed: bool = False

    @property
    def ungranted(self) -> tuple[str, ...]:
        return tuple(rule for rule in self.workflow.allow if rule not in self.granted)


def add(system: System, definition: Definition, granted: Sequence[str] | None = None) -> Definition:
    """A change makes a new version, which has only the rules that are `granted` now."""
    name, rules = definition.workflow.name, None if granted is None else json.dumps(list(granted))
    with system.database.together():
        version = _shelf(system).add(name, encode(definition.workflow), system.redact(definition.source), rules)
        what = f"{name} v{version}" + f", allowing {', '.join(granted or ())}" * bool(granted)
        note_change(system, "workflow stored", what, f"workflow add {what}")
    return get(system, name, version)


def holds(system: System, definition: Definition) -> bool:
    """It is the current version already, with all the rules that it asks for."""
    return any(each.workflow == definition.workflow and not each.ungranted for each in current(system))


def get(system: System, name: str, version: int | None = None) -> Definition:
    """An old version is found even after a removal."""
    found = history(system, name)
    if version is None and found[-1].removed:
        raise NotFoundError(f"The workflow {name} was removed. `tenure workflow history {name}` has its versions.")
    if not (chosen := [each for each in found if version in (None, each.version)]):
        raise NotFoundError(f"{name} has no version {version}. `tenure workflow history {name}` lists them.")
    return chosen[-1]


def history(system: System, name: str) -> list[Definition]:
    """Oldest first."""
    if found := _shelf(system).history(name.strip().lower()):
        return list(map(_definition, found))
    names = [each.name for each in _shelf(system).current()]
    advice = did_you_mean(name, names) if names else "`tenure workflow add FILE` stores one."
    raise NotFoundError(f"There is no file or stored workflow named {name[:200]!r}. {advice}")


def changes(system: System, name: str, version: int | None = None) -> str:
    """A unified diff from the version before."""
    new = get(system, name, version)
    earlier = [each.source for each in history(system, name) if (each.version or 0) < (new.version or 0)]
    file = f"{new.workflow.name}.yaml"
    lines = difflib.unified_diff("".join(earlier[-1:]).splitlines(), new.source.splitlines(), file, file, lineterm="")
    return "\n".join(lines)


def knows(system: System, name: str) -> bool:
    return bool(_shelf(system).history(name.strip().lower()))


def current(system: System) -> list[Definition]:
    return list(map(_definition, _shelf(system).current()))


def remove(system: System, name: str) -> str:
    """Runs that have begun go on. Returns the name as it was stored."""
    with system.database.together():
        _shelf(system).remove(name := get(system, name).workflow.name)
        note_change(system, "workflow removed", name, f"workflow remove {name}")
    return name


def _shelf(system: System) -> Definitions:
    return Definitions(system.database, system.principal.user)


def _definition(row: Version) -> Definition:
    granted = tuple(json.loads(row.granted))
    return Definition(decode(Workflow, row.definition), row.source, row.version, granted, row.at, row.removed)
