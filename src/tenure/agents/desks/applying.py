"""Carries a desk's changes over to another folder: all of them, or none."""

import errno
import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tenure.agents.desks.baseline import LARGEST_FILE, MOST_READ, Change, Version, as_carried, version_at
from tenure.agents.desks.diffs import shown
from tenure.agents.desks.files import put
from tenure.agents.desks.walking import everything
from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary
from tenure.sandbox.boundary import is_hidden, open_folder
from tenure.sandbox.guarded import is_guarded
from tenure.sandbox.protected import is_protected
from tenure.skills.bundle import File
from tenure.skills.hub.merge import merge
from tenure.undo.entries import status_at

_MOST_NAMED = 10


class _ObstacleError(Exception):
    """Why one path cannot be changed."""


def plan(changes: Sequence[Change], target: Boundary, guarded: Sequence[str]) -> list[Change]:
    """What must change in the target, as it is now. Raises ToolError if any of it cannot."""
    deleted = {change.path for change in changes if not change.after}
    writes, obstacles = [], []
    for change in changes:
        try:
            _check_place(change.path, target, guarded, deleted)
            now = _present(change, target, deleted)
            if (wanted := _outcome(change, now, target.workspace)) != now:
                writes.append(Change(change.path, now, wanted))
        except _ObstacleError as error:
            obstacles.append(f"{shown(change.path)} {error}")
    if obstacles:
        more = f"; and {len(obstacles) - _MOST_NAMED:,} more" * (len(obstacles) > _MOST_NAMED)
        raise ToolError(f"Nothing was applied: {'; '.join(obstacles[:_MOST_NAMED])}{more}.")
    return writes


def carry_out(writes: Sequence[Change], target: Boundary, desk: Path) -> None:
    """If a write fails, those before it are taken back."""
    top, done = target.workspace, []
    made = {top / folder for each in writes for folder in Path(each.path).parents if not status_at(top / folder)}
    for write in sorted(writes, key=lambda each: each.after is not None):  # deletions make room
        try:
            # Files that are harmless one by one can add up to a repository, with a config.
            if is_protected(target, top / write.path):
                raise ToolError("it is protected")
            _set(top / write.path, write.after)
            done.append(write)
        except (OSError, ToolError) as error:
            left = _take_back(done, top, made)
            fate = f"These could not be put back: {', '.join(left)}" if left else "Nothing was applied"
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise ToolError(f"{shown(write.path)} could not be written ({cause}). {fate}.") from None
    emptied = {folder for each in writes if not each.after for folder in Path(each.path).parents[:-1]}
    _remove_if_empty({top / folder for folder in emptied if not status_at(desk / folder)})


def _check_place(name: str, target: Boundary, guarded: Sequence[str], deleted: set[str]) -> None:
    top = target.workspace
    for folder in reversed(Path(name).parents[:-1]):
        if (status := status_at(top / folder)) and not stat.S_ISDIR(status.st_mode) and str(folder) not in deleted:
            raise _ObstacleError(f"lies in {shown(str(folder))}, which is now a link or a file")
    if is_hidden(target, top / name):
        raise _ObstacleError("is hidden from agents")
    if is_guarded(top, guarded, top / name):
        raise _ObstacleError("belongs to a check")
    if is_protected(target, top / name):
        raise _ObstacleError("is protected")


def _present(change: Change, target: Boundary, deleted: set[str]) -> Version | None:
    """A folder that the changes empty counts as gone."""
    now = version_at(target.workspace / change.path)
    if now and stat.S_ISDIR(now.mode):
        inside = everything(target, target.workspace, change.path)
        if change.before or not all(each.is_folder or each.path in deleted for each in inside):
            raise _ObstacleError("is now a folder that holds other things")
        return None
    if any(version and version.data is None for version in (change.before, change.after, now)):
        limits = f"{LARGEST_FILE / 1e6:g} MB a file and {MOST_READ / 1e6:g} MB in all"
        raise _ObstacleError(f"cannot be read, or is past the limits of {limits}")
    return now


def _outcome(change: Change, now: Version | None, top: Path) -> Version | None:
    before, after = change.before, change.after
    same = (now, as_carried(now, top, change.path)) if now and now.is_link else (now,)
    if after in same:
        return now
    if before in same:
        return after
    if before and after and now and not (before.is_link or after.is_link or now.is_link):
        mode = now.mode if before.mode == after.mode else after.mode
        if (data := _merged(before.data or b"", now.data or b"", after.data or b"")) is not None:
            return Version(mode, data)
    elif before and now and not after and replace(before, mode=now.mode) == now and before.is_link == now.is_link:
        return None
    raise _ObstacleError(f"has been {'deleted' if not now else 'edited' if before else 'made'} here meanwhile")


def _merged(before: bytes, now: bytes, after: bytes) -> bytes | None:
    if before == after or now in (before, after):
        return now if before == after else after
    # The merge writes UTF-8 with one kind of line end, so it would change more than it should in any other text.
    if not any(all(_is_plain(each, end) for each in (before, now, after)) for end in (b"\n", b"\r\n")):
        return None
    merged, conflicts = merge({"file": File(before)}, {"file": File(now)}, {"file": File(after)})
    return None if conflicts else merged["file"].data


def _is_plain(data: bytes, line_end: bytes) -> bool:
    same_text = (File(data).text or "").encode() == data.replace(line_end, b"\n")
    return same_text and data.endswith(line_end) and set(re.findall(rb"\r\n?|\n", data)) == {line_end}


def _set(path: Path, version: Version | None) -> None:
    if (status := status_at(path)) and stat.S_ISDIR(status.st_mode):
        _remove_if_empty({Path(folder) for folder, _, _ in os.walk(path)})
        if status_at(path):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
    elif not version:
        with open_folder(path.parent) as folder:
            os.unlink(path.name, dir_fd=folder)
    if version:
        put(path, version.mode, version.data or b"")


def _take_back(done: list[Change], top: Path, made: set[Path]) -> list[str]:
    left = []
    for write in reversed(done):
        try:
            _set(top / write.path, write.before)
        except (OSError, ToolError):
            left.append(shown(write.path))
    _remove_if_empty(made)
    return left


def _remove_if_empty(folders: set[Path]) -> None:
    for path in sorted(folders, reverse=True):
        with suppress(OSError, ToolError), open_folder(path.parent) as parent:
            os.rmdir(path.name, dir_fd=parent)
