"""Schedules as a program keeps them: by name, and the same however often it asks. All of this blocks."""

import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tenure.app.services.schedules import keeping, planning, showing
from tenure.app.services.schedules.planning import Wishes
from tenure.app.system import System
from tenure.core.errors import NotFoundError
from tenure.store.schedules import Schedule


def ensure(system: System, workspace: Path, name: str, when: str, options: Mapping[str, Any]) -> dict[str, Any]:
    wishes, now = Wishes(when=when, **options), time.time()
    if not (had := _find(system, name)):
        return _shown(system, keeping.add(system, keeping.draft(system, replace(wishes, name=name), workspace, now)))
    if wishes.when == had.plan.when:  # an interval would be counted anew
        wishes = replace(wishes, when=None)
    if planning.planned(system, had.plan, wishes, now) != had.plan:
        had = keeping.edit(system, had.id, wishes, now)
    return _shown(system, keeping.resume(system, had.id, now) if had.state == "paused" else had)


def remove(system: System, name: str) -> bool:
    return bool((had := _find(system, name)) and keeping.remove(system, had.id))


def listed(system: System) -> list[dict[str, Any]]:
    return [asdict(showing.listed(*each)) for each in showing.with_latest(system)]


def _find(system: System, name: str) -> Schedule | None:
    try:
        return keeping.get(system, "-".join(name.split()))
    except NotFoundError:
        return None


def _shown(system: System, schedule: Schedule) -> dict[str, Any]:
    return asdict(showing.listed(schedule, next(iter(keeping.store(system).history(schedule.id, 1)), None)))
