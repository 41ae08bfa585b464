"""The places that a run on a case must not see, since they may hold its answer."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from tenure.core.errors import InputError
from tenure.core.sandbox import under
from tenure.sandbox.boundary import real
from tenure.sandbox.protected import entries

MOST_PLACES = 1000  # each is a mount

_OF_A_PREFIX = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "etc", "pyvenv.cfg")


def around(paths: Iterable[Path], environ: Mapping[str, str], needed: Iterable[Path] = ()) -> tuple[str, ...]:
    """These, and all else in their folders but installed programs and what is `needed`. Blocks."""
    named = {each for path in paths for each in (real(path), real(path.absolute().parent) / path.name)}
    files = {each for each in named if each.is_file() and not each.is_symlink()}
    return tuple(sorted({*map(str, files), *within((each.parent for each in named), environ, needed)}))


def within(folders: Iterable[Path], environ: Mapping[str, str], needed: Iterable[Path] = ()) -> tuple[str, ...]:
    """All in these folders but installed programs and what is `needed`. Blocks."""
    kept = {real(each) for each in (*_programs(environ), *needed) if each.exists()}
    places: set[str] = set()
    for folder in set(map(real, folders)):
        places.update(map(str, _cover(folder, kept)))
        if len(places) > MOST_PLACES:
            raise InputError(f"{folder} holds too much to hide from a trial. Use a folder that is only for this.")
    return tuple(sorted(places))


def _cover(place: Path, kept: Collection[Path]) -> Iterator[Path]:
    if any(under(place, each) for each in kept):
        return
    if not (inside := [each for each in kept if under(each, place)]):
        yield place
        return
    for entry in entries(place):
        if not entry.is_symlink():
            yield from _cover(Path(entry.path), inside)


def _programs(environ: Mapping[str, str]) -> Iterator[Path]:
    path = environ.get("PATH", os.defpath)
    folders = [Path(each) for each in path.split(os.pathsep) if each.startswith("/") and each.strip("/")]
    python = [real(found).parent] if (found := shutil.which("python3", path=path)) else []
    prefixes = ["/", "/usr", sys.prefix, sys.base_prefix, *(each.parent for each in folders + python if each.name == "bin")]
    yield from (Path(prefix, name) for prefix in prefixes for name in _OF_A_PREFIX)
    yield from (each.parent if each.name == "shims" else each for each in folders)  # as of pyenv
    yield from map(Path, ("/dev", "/proc", "/sys", "/nix"))
