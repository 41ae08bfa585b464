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

from tenure.agents.desks import copying, files, worktree
from tenure.agents.desks.baseline import Baseline
from tenure.agents.desks.diffs import diff_of, shown
from tenure.app.system import System
from tenure.app.traces.past import find
from tenure.app.users.confinement import READ_ONLY
from tenure.core.context import Context
from tenure.core.errors import ForbiddenError, InputError, TenureError, ToolError
from tenure.core.runs import CHILD_SESSIONS, IN_A_COPY, Desk, RunSettings
from tenure.core.sandbox import Boundary
from tenure.core.text import counted
from tenure.kernel.notes import Remarks
from tenure.sandbox.boundary import real
from tenure.sandbox.protected import entries
from tenure.store import locks
from tenure.store.journal import RunInfo

LONGEST_DIFF = 20_000  # characters
LIFETIME = 14 * 86400
_DRAFT_LIFETIME = 86400
_remark = Remarks(Path(__file__).with_suffix(".toml"))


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
        if settings.desk and settings.desk.path != settings.desk.origin and not Path(settings.place).is_dir():
            raise InputError(
                f"The run worked in {settings.place}, which is not here. Resume it from the home that has it."
            )
        return
    place = Path(desk.path)
    if place.is_dir():
        os.utime(place.parent)
        return
    source = origin_of(system, settings)
    borrow = may_borrow(system, settings)
    try:
        files.remove(place.parent)
        with files.drafted(place.parent) as draft:
            (made := draft / place.name).mkdir()
            if desk.kind == "worktree":
                label = f"{settings.agent}-{place.parent.name.removeprefix(CHILD_SESSIONS)}"
                worktree.check_out(source, made, label, system.environ, borrow=borrow)
            else:
                copying.fill(source, made, borrow=borrow)
            Baseline(replace(source, workspace=made, hidden=(), veiled=()), Path(desk.origin)).take()
    except (OSError, ToolError) as error:
        raise copying.failure(source.workspace, error) from error
    for stale in islice(_stale(system), 2):  # which keeps pace without making one start slow
        files.remove(stale)


def may_borrow(system: System, settings: RunSettings) -> bool:
    """Whether its commands see this machine's files, so that a copy can refer to them."""
    return not (settings.host or system.confined) and system.config.sandbox.kind not in ("docker", "podman", "ssh")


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
    """At a run's end. A desk with changes stays, and a worktree's become a branch in the workspace. Blocks."""
    try:
        if not (baseline := baseline_of(system, settings)):
            return
        if not (found := baseline.changes()):
            discard(system, settings)
        elif _gets_branch(settings) and worktree.branch_of(Path(settings.place)):  # or it began as a copy
            paths, origin = [change.path for change in found], origin_of(system, settings)
            worktree.publish(baseline.boundary, origin, paths, settings.agent, system.environ)
    except (OSError, TenureError) as error:  # which must not cost the run its answer
        system.announce(f"Warning: the work in {settings.place} was left as it is. {error}")


def discard(system: System, settings: RunSettings, *, keep_branch: bool = False) -> bool:
    """Whether there was a desk."""
    if system.role == "viewer":
        raise ForbiddenError(READ_ONLY)
    if not (desk := _own(system, settings)) or not Path(desk.path).parent.is_dir():
        return False
    if _gets_branch(settings) and not keep_branch:
        worktree.withdraw(Path(desk.path), origin_of(system, settings), system.environ)
    files.remove(Path(desk.path).parent)
    return True


def briefing(context: Context) -> str:
    """What the prompt says about the desk."""
    settings, place = context.settings, context.workspace
    if not (desk := settings.desk) or desk.path == desk.origin:
        return ""
    branch = worktree.branch_of(place) if desk.kind == "worktree" else None
    text = _remark("worktree" if branch else "copy", workspace=settings.workspace)
    text += _remark("may_apply") * (settings.tier == "intern")
    return text + _remark("lent") * any(os.path.lexists(place / name) for name in (".venv", "venv", "node_modules"))


def notice(system: System, settings: RunSettings, run: str) -> str:
    """One line for the user after `put_away`. Empty if the run left no changes. Blocks."""
    try:
        count = len(baseline.changes()) if (baseline := baseline_of(system, settings)) else 0
    except (OSError, TenureError):  # `put_away` has said so
        return ""
    if not count:
        return ""
    branch = worktree.branch_of(Path(settings.place))
    where = f"on the branch {branch.name}" if branch and branch.tip else "in a copy"
    return (
        f"{settings.agent} changed {counted(count, 'file')} {where}. "
        f"See it with `tenure agents diff {run}`, then `tenure agents apply {run}` or `tenure agents discard {run}`."
    )


def run_with_desk(system: System, run: str) -> RunInfo:
    info = find(system, run)
    if not is_sessions_own(system, info.settings, info.session):
        raise InputError(
            f"Run {info.id} had no copy or worktree of its own. Its changes are where it worked: {info.settings.place}"
        )
    return info


def is_sessions_own(system: System, settings: RunSettings, session: str) -> bool:
    """A run may also work on the desk of the one that delegated to it."""
    return bool(_own(system, settings)) and Path(settings.place).parent.name == _folder_name(session)


def check_idle(system: System, info: RunInfo) -> None:
    """A desk serves a whole session, so its latest run counts."""
    last = system.journal.runs(session=info.session, limit=1)[0]
    if last.status == "waiting" or locks.is_held(system.locks, info.session):
        raise InputError(f"Run {last.id} has not finished. Wait for it, or stop it: tenure kill {last.id}")


def origin_of(system: System, settings: RunSettings) -> Boundary:
    """The desk of a run that delegated is cleared away once it holds nothing that the workspace lacks."""
    origin = settings.desk.origin if settings.desk else settings.workspace
    inner = origin != settings.workspace and Path(origin).is_dir()
    return system.boundary(replace(settings, desk=Desk("copy", origin, settings.workspace) if inner else None), "")


def _gets_branch(settings: RunSettings) -> bool:
    """A branch is a real change. And in another desk, git would run in a repository that an agent has just had."""
    desk, may = settings.desk, settings.tier not in IN_A_COPY
    return bool(may and desk and desk.kind == "worktree" and desk.origin == settings.workspace)


def _root(system: System) -> Path:
    return real(system.home) / "work" / "desks"


def _folder_name(session: str) -> str:
    plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", session)
    return session if plain else hashlib.sha256(os.fsencode(session)).hexdigest()[:16]


def _own(system: System, settings: RunSettings) -> Desk | None:
    """Whoever lays a run's files out elsewhere also clears them away."""
    desk = settings.desk
    return desk if desk and desk.path != desk.origin and Path(desk.path).parent.parent == _root(system) else None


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
