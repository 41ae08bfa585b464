"""Puts prepared files in a home's place. It is finished after a crash, and what it replaces is moved, never deleted.

The folder `.swap` holds the plan, and the files: as `ready` until the old ones are out of the way, then as `going`.
"""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from tenure.app.keeping.backup import REPLACED, unused
from tenure.app.system import DATABASE
from tenure.core.errors import DatabaseAwayError, TenureError
from tenure.store import copying, occupancy
from tenure.store.database import Database

READY, _GOING, _PLAN = "ready", "going", "plan.json"


def aside(home: Path) -> Path:
    """A new folder for what is about to be replaced."""
    (home / REPLACED).mkdir(0o700, exist_ok=True)
    (folder := unused(home / REPLACED, "")).mkdir(0o700)
    return folder


def swap(home: Path, stage: Path, leaving: Iterable[str], kept: Path, url: str = "") -> None:
    """Hold the home alone. With a `url`, `stage/tenure.db` is loaded there; `stage/ready` has the files."""
    (stage / _PLAN).write_text(json.dumps({"leaving": list(leaving), "kept": kept.name, "url": url}))
    _sync(stage)
    stage.rename(home / occupancy.UNFINISHED)
    _sync_one(home)
    finish(home, resumed=False)


def finish(home: Path, *, resumed: bool = True) -> Path | None:
    """Returns where the old files are, if a swap was under way."""
    if not (stage := home / occupancy.UNFINISHED).exists():
        return None
    if not (stage / _PLAN).exists():
        shutil.rmtree(stage)
        return None
    plan = json.loads((stage / _PLAN).read_text())
    kept = home / REPLACED / plan["kept"]
    if (stage / READY).exists():
        try:
            for name in plan["leaving"]:
                if os.path.lexists(home / name):
                    (home / name).rename(kept / name)
            if plan["url"]:
                with closing(Database(stage / DATABASE)) as source, closing(Database(plan["url"])) as target:
                    copying.copy(source, target, replace=True)
        except (OSError, TenureError) as error:
            # Once a load may have been stored, the only way is forward.
            if plan["url"] and (resumed or isinstance(error, DatabaseAwayError)):
                raise TenureError(f"{error} Then finish the restore: tenure database repair") from None
            for name in plan["leaving"]:
                if os.path.lexists(kept / name):
                    (kept / name).rename(home / name)
            _discard(stage)
            raise TenureError(f"{str(error).rstrip('.')}. The home is as it was.") from None
        _sync_one(kept)
        (stage / READY).rename(stage / _GOING)
        _sync_one(stage)
    for each in sorted((stage / _GOING).iterdir()):
        each.rename(home / each.name)
    _sync_one(home)
    _discard(stage)
    return Path(kept)


def _discard(stage: Path) -> None:
    (stage / _PLAN).unlink()
    shutil.rmtree(stage)


def _sync(folder: Path) -> None:
    for place, _, names in os.walk(folder):
        for path in (Path(place, name) for name in names):
            if not path.is_symlink() and os.access(path, os.R_OK):
                _sync_one(path)
        _sync_one(Path(place))


def _sync_one(path: Path) -> None:
    opened = os.open(path, os.O_RDONLY)
    try:
        os.fsync(opened)
    finally:
        os.close(opened)
