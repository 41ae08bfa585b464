"""Fixes what will judge a task before its agent sees it: its checks, their files, and its inputs. It blocks."""

import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tenure.agents.checks import declared, inputs, seal
from tenure.agents.desks.files import older_than
from tenure.agents.position import Specialist
from tenure.agents.terms import Terms
from tenure.app.agents.articles import binding
from tenure.app.agents.judging import needs_expected
from tenure.app.system import System
from tenure.app.users.confinement import check_checks
from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.core.events import Assigned
from tenure.core.runs import IN_A_COPY, RunSettings
from tenure.core.sandbox import Boundary
from tenure.sandbox.guarded import guarding

STALE_SECONDS = 30 * 86400
GIVEN, AROUND = "given", "around"  # a task's inputs, and what else of the workspace it takes to repeat it


def assign(
    system: System,
    run: str,
    task: str,
    settings: RunSettings,
    terms: Terms,
    *,
    specialist: Specialist | None,
    term: int,
    no_credit: str,
) -> tuple[RunSettings, Assigned | None]:
    boundary = system.boundary(settings if Path(settings.place).is_dir() else replace(settings, desk=None), "")
    wanted = tuple(dict.fromkeys([*(specialist.position.checks if specialist else ()), *terms.checks]))
    own_articles = specialist.position.constitution if specialist else ()
    check_checks(system, [*wanted, *(check for article in own_articles for check in article.must_pass)])
    answered = any(check.kind == "expected" for check in wanted)
    checks = tuple(check for check in wanted if answered or not needs_expected(check, boundary))
    if checks != wanted and not specialist:
        raise InputError(
            "The check reads $TENURE_EXPECTED, but this task has no expected answer. Give one with --expect."
        )
    standing = [check for article in binding(system, settings) for check in article.must_pass]
    own, self_made = _declared(system, boundary, task, checks)
    standing += [check for check in wanted if check not in checks]  # left out today, but they judge other tasks
    guarded = dict.fromkeys([*settings.guarded, *own, *_declared(system, boundary, "", standing)[0]])
    settings = replace(settings, guarded=tuple(guarded))
    if not (specialist or checks):
        return settings, None
    named = inputs.named_in(task, boundary)
    given = {**inputs.read(boundary, named), **terms.files}
    around = {}
    if specialist and any(check.is_program for check in checks):
        whole = inputs.small_tree(boundary, boundary.workspace) or []
        around = inputs.read(boundary, [*seal.declared_files(guarding(boundary, own)), *whole])
    _keep(system, run, given, {name: around[name] for name in around.keys() - given})
    usual = specialist.position.retries if specialist else Assigned.retries
    return settings, Assigned(
        checks=checks,
        retries=usual if terms.retries is None else terms.retries,
        inputs=tuple(given),
        fingerprint=inputs.fingerprint(task, terms.files, named),
        drawn=bool(specialist and _drawn(specialist, checks, whole=checks == wanted)),
        term=term,
        no_credit=no_credit or terms.no_credit or self_made,
    )


def _drawn(specialist: Specialist, checks: Sequence[Check], *, whole: bool) -> bool:
    if specialist.standing.tier in IN_A_COPY:
        return not (checks and whole)
    return not whole or secrets.SystemRandom().random() < specialist.position.review


def _declared(system: System, boundary: Boundary, task: str, checks: Sequence[Check]) -> tuple[list[str], str]:
    """The files to guard; and why the task earns nothing, if its agent is to write all that would judge it."""
    names: list[str] = []
    self_made = []
    for check in checks:
        if check.kind == "command":
            names += declared.program_folders(boundary.workspace, system.environ)
        if check.files is not None:
            names += check.files
            continue
        relied = declared.reliance(check, boundary)
        ordered = [
            each
            for each in relied.scripts
            if Path(each).name in task and not os.path.lexists(boundary.workspace / each)
        ]
        names += [each for each in (*relied.scripts, *relied.implied) if each not in ordered]
        self_made += ordered[:1] if relied.alone else []
    alone = self_made and len(self_made) == len(checks)
    return names, f"its check only runs {self_made[0]}, which the agent itself writes" if alone else ""


def inputs_of(system: System, run: str) -> Mapping[str, bytes]:
    """The files that a case needs to repeat the run, as they were before it."""
    return inputs.load(inputs_folder(system, run) / AROUND) | inputs.load(inputs_folder(system, run) / GIVEN)


def inputs_folder(system: System, run: str) -> Path:
    return system.home / "work" / "inputs" / run


def discard_inputs(system: System, run: str) -> None:
    shutil.rmtree(inputs_folder(system, run), ignore_errors=True)


def _keep(system: System, run: str, given: Mapping[str, bytes], around: Mapping[str, bytes]) -> None:
    for stale in older_than(STALE_SECONDS, inputs_folder(system, "")):
        discard_inputs(system, stale.name)
    try:
        inputs_folder(system, run).mkdir(mode=0o700, parents=True, exist_ok=True)
        inputs.save(inputs_folder(system, run) / GIVEN, given)
        inputs.save(inputs_folder(system, run) / AROUND, around)
    except BaseException:
        discard_inputs(system, run)
        raise
