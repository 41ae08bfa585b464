"""The places that a run on a case must not see, since they may hold its answer."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tenure.app.learning.bank import bank
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import ASSISTANT, RunSettings
from tenure.core.sandbox import under
from tenure.learning.cases import Case
from tenure.sandbox.boundary import real
from tenure.sandbox.protected import entries

MOST_PLACES = 1000  # each is a mount

_PATH = re.compile(r"""(?<![^\s'"=])/[^\s'";|&)/][^\s'";|&)]*""")
_OF_A_PREFIX = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "etc", "pyvenv.cfg")


def shielded(system: System, settings: RunSettings, cases: Sequence[Case], also: Iterable[Path] = ()) -> RunSettings:
    """Hides the files that the cases were read from, `also` these, and all that lies beside them. Blocks.

    The workspace is hidden too: it may hold what earlier runs made of these very tasks.
    """
    if system.confined:  # whose copy of a case is all that a run sees
        return replace(settings, host="")
    specialist = None if settings.agent == ASSISTANT else system.staff.find(settings.agent)
    checks = {*(specialist.position.checks if specialist else ()), *(check for each in cases for check in each.checks)}
    needed = [Path(path) for check in checks if check.kind == "command" for path in _PATH.findall(check.value)]
    sources = {*(Path(each.source) for each in cases if each.source), *also}
    folders = {Path(settings.workspace), *(each.parent for path in sources for each in (path.absolute(), real(path)))}
    places = {*(str(real(path)) for path in sources if path.is_file()), *_within(folders, system.environ, needed)}
    return replace(settings, hidden=tuple(sorted({*settings.hidden, *places})), host="")


def from_its_bank(system: System, settings: RunSettings) -> RunSettings:
    """For runs on development cases: every case file may hold sealed answers, whichever a case came from. Blocks."""
    return shielded(system, settings, bank(system, settings.agent).for_owner())


def _within(folders: Iterable[Path], environ: Mapping[str, str], needed: Iterable[Path]) -> set[str]:
    """All in these folders but installed programs and what is `needed`."""
    kept = {real(each) for each in (*_programs(environ), *needed) if each.exists()}
    places: set[str] = set()
    for folder in set(map(real, folders)):
        places.update(map(str, _cover(folder, kept)))
        if len(places) > MOST_PLACES:
            raise InputError(f"{folder} holds too much to hide from a trial. Use a folder that is only for this.")
    return places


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
    prefixes = [
        *map(Path, ("/", "/usr", sys.prefix, sys.base_prefix)),
        *(each.parent for each in folders + python if each.name == "bin"),
    ]
    yield from (Path(prefix, name) for prefix in prefixes for name in _OF_A_PREFIX)
    yield from (each.parent if each.name == "shims" else each for each in folders)  # as of pyenv
    yield from map(Path, ("/dev", "/proc", "/sys", "/nix"))
