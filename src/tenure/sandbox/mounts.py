"""The mounts that give a command its view of the files."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from tenure.core.sandbox import Command, under
from tenure.sandbox.backend import writable_places

Access = Literal["write", "read", "hide"]
Places = tuple[Path, ...]


def plan(command: Command, pinned: Sequence[Path], *, shown: Sequence[Path]) -> list[tuple[Path, Access]]:
    """What to mount over the `shown` folders, outermost first."""
    boundary = command.boundary
    writable = [place for place in (*writable_places(command), boundary.scratch) if os.path.lexists(place)]
    secret = [place for name, place in boundary.secret.items() if os.access(name, os.F_OK)]
    if boundary.shown is not None:  # a link that is swapped in at the right moment would mount any place
        secret = [place for place in secret if not any(under(place, each) for each in (boundary.workspace, *writable))]
    hidden = tuple(place for place in secret if place in boundary.hidden_set)
    return list(_arranged(boundary.workspace, tuple(writable), tuple(secret), hidden, tuple(pinned), tuple(shown)))


@lru_cache(16)  # it looks at no file, and one command's places are mostly the last one's
def _arranged(
    workspace: Path, writable: Places, secret: Places, hidden: Places, pinned: Places, shown: Places
) -> list[tuple[Path, Access]]:
    mounts: dict[Path, Access] = {workspace: "read", **dict.fromkeys(writable, "write")}
    visible = [*shown, *mounts]
    wanted: dict[Path, Access] = dict.fromkeys(pinned, "read")
    wanted.update((place, "hide") for place in secret if any(under(place, each) for each in visible))
    for place in sorted(wanted, key=_depth):
        around = max((each for each in mounts if under(place, each)), key=_depth, default=None)
        if around and mounts[around] == "hide":
            continue
        if around and mounts[around] == "write":
            # A mount point cannot be renamed. Without these, a folder on the way could be, and made anew.
            mounts.update((folder, "write") for folder in place.parents if under(folder, around))
        elif wanted[place] == "read":
            continue
        mounts[place] = wanted[place]
    closed = tuple(f"{place}/" for place in hidden if mounts.get(place) == "hide")
    allowed = [each for each in mounts.items() if not str(each[0]).startswith(closed)]
    return sorted(allowed, key=lambda each: _depth(each[0]))


def _depth(place: Path) -> int:
    return len(place.parts)
