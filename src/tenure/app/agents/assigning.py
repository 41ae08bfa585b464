"""Fixes what will judge a task, before its agent sees it. The assistant's plain task imports little of it."""

import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.agents.terms import Terms
from tenure.app.agents.articles import may_bind
from tenure.app.system import System
from tenure.core.events import Assigned
from tenure.core.runs import RunSettings
from tenure.sandbox.protected import entries

if TYPE_CHECKING:
    from tenure.agents.position import Specialist

STALE_SECONDS = 30 * 86400
GIVEN, AROUND = "given", "around"  # a task's inputs, and what else of the workspace it takes to repeat it


def assign(
    system: System,
    run: str,
    task: str,
    settings: RunSettings,
    terms: Terms | None,
    *,
    specialist: "Specialist | None",
    term: int,
    no_credit: str,
) -> tuple[RunSettings, Assigned | None]:
    """Blocks."""
    terms = terms or Terms()
    if not (specialist or terms.checks or may_bind(system.home, settings)):
        return settings, None
    from tenure.app.agents.assignment import draw_up

    _sweep(system)
    try:
        return draw_up(system, run, task, settings, terms, specialist, term, no_credit)
    except BaseException:
        discard_inputs(system, run)
        raise


def inputs_of(system: System, run: str) -> Mapping[str, bytes]:
    """The files that a case needs to repeat the run, as they were before it. Blocks."""
    from tenure.agents.checks.inputs import load

    return load(inputs_folder(system, run) / AROUND) | load(inputs_folder(system, run) / GIVEN)


def inputs_folder(system: System, run: str) -> Path:
    return system.home / "work" / "inputs" / run


def discard_inputs(system: System, run: str) -> None:
    shutil.rmtree(inputs_folder(system, run), ignore_errors=True)


def _sweep(system: System) -> None:
    for entry in entries(inputs_folder(system, "")):
        with suppress(FileNotFoundError):  # another process is sweeping too
            if entry.stat().st_mtime < time.time() - STALE_SECONDS:
                discard_inputs(system, entry.name)
