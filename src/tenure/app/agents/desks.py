"""Gives a run the folder in which it works, and clears that away.

work/desks/SESSION/NAME is the desk, named like the workspace. Beside it lies the record of what it first held.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from tenure.agents.desks import copying, files
from tenure.agents.desks.baseline import Baseline
from tenure.agents.desks.diffs import diff_of, shown
from tenure.app.system import System
from tenure.core.errors import ToolError
from tenure.core.runs import Desk, RunSettings
from tenure.core.sandbox import Boundary
from tenure.sandbox.boundary import real
from tenure.sandbox.protected import entries
from tenure.store import locks

LONGEST_DIFF = 20_000  # characters
LIFETIME = 14 * 86400
_DRAFT_LIFETIME = 86400


@dataclass(frozen=True)
class Changes:
    paths: tuple[str, ...] = ()  # relative to the desk
    diff: str = ""

    def __bool__(self) -> bool:
        return bool(self.paths)


def desk_for(system: System, session: str, kind: Literal["copy", "worktree"], origin: Path | str) -> Desk:
    """Only names it."""
    name = Path(origin).name.lstrip(".") or "desk"
    return Desk(kind, str(_root(system) / _folder_name(session) / name), str(origin))


def ready(system: System, settings: RunSettings) -> None:
    """Make the run's desk if it is missing, and reach its host if it has one. Blocks."""
    if settings.host:
        _ = system.sandbox.on(settings.host).gap  # raises if it cannot be used
    if not (desk := _own(system, settings)):
        return
    place = Path(desk.path)
    if place.is_dir():
        os.utime(place.parent)
        return
    source = _source(system, settings, desk)
    borrow = not settings.host and system.config.sandbox.kind not in ("docker", "podman", "ssh")
    try:
        files.remove(place.parent)
        with files.drafted(place.parent) as draft:
            (made := draft / place.name).mkdir()
            copying.fill(source, made, borrow=borrow)
            Baseline(replace(source, workspace=made, hidden=(), veiled=()), Path(desk.origin)).take()
    except (OSError, ToolError) as error:
        raise copying.failure(source.workspace, error) from error
    for stale in islice(_stale(system), 2):  # which keeps pace without making one start slow
        files.remove(stale)


def baseline_of(system: System, settings: RunSettings) -> Baseline | None:
    """None if the run has no desk that could hold changes."""
    if not (desk := _own(system, settings)) or not Path(desk.path).is_dir():
        return None
    return Baseline(system.boundary(settings, ""), Path(desk.origin))


def changes(system: System, settings: RunSettings, longest: int | None = LONGEST_DIFF) -> Changes:
    """What has changed on the desk since it was made, and has not been applied. Blocks."""
    found = baseline.changes() if (baseline := baseline_of(system, settings)) else []
    return Changes(tuple(shown(change.path) for change in found), diff_of(found, longest))


def put_away(system: System, settings: RunSettings) -> None:
    """At a run's end. A desk with changes stays. Blocks."""
    if (baseline := baseline_of(system, settings)) and not baseline.changes():
        discard(system, settings)


def discard(system: System, settings: RunSettings) -> None:
    if desk := _own(system, settings):
        files.remove(Path(desk.path).parent)


def _root(system: System) -> Path:
    return real(system.home) / "work" / "desks"


def _folder_name(session: str) -> str:
    plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", session)
    return session if plain else hashlib.sha256(os.fsencode(session)).hexdigest()[:16]


def _own(system: System, settings: RunSettings) -> Desk | None:
    """Whoever lays a run's files out elsewhere also clears them away."""
    desk = settings.desk
    return desk if desk and desk.path != desk.origin and Path(desk.path).parent.parent == _root(system) else None


def _source(system: System, settings: RunSettings, desk: Desk) -> Boundary:
    """The desk of a run that delegated is cleared away once it holds nothing that the workspace lacks."""
    inner = desk.origin != settings.workspace and Path(desk.origin).is_dir()
    return system.boundary(replace(settings, desk=Desk("copy", desk.origin, settings.workspace) if inner else None), "")


def _stale(system: System) -> Iterator[Path]:
    wanted = None
    for entry in entries(_root(system)):
        with suppress(FileNotFoundError):  # another process is sweeping too
            age = time.time() - entry.stat(follow_symlinks=False).st_mtime
            if age < (_DRAFT_LIFETIME if entry.name.startswith(files.DRAFT) else LIFETIME):
                continue
            if wanted is None:
                desks = (info.settings.desk for info in system.journal.runs(status=("running", "waiting")))
                wanted = {Path(path).parent.name for desk in desks if desk for path in (desk.path, desk.origin)}
            if entry.name not in wanted and not locks.is_held(system.locks, entry.name):
                yield Path(entry.path)
