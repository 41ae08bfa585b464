"""Judges a read, a change or a removal by where its path leads."""

import os
import re
from collections.abc import Iterable

from tenure.core.effects import Effect
from tenure.core.sandbox import under
from tenure.policy.shell.disk import ODD_NAME, Disk
from tenure.policy.shell.known import places as known
from tenure.policy.shell.state import Arg, Part, Scope

HERE = Arg(".")
_MAX_PATH = 4096
_UNKNOWN = "a path that is not known until it runs"
_EVERY_ENTRY = re.compile(r"((?:.*?/)??)(?:(?:\.?[*?]*\*[*?]*|\.\[[!^]\.\]\*)(?:/+|\Z))+", re.DOTALL)


def locate(scope: Scope, arg: Arg, follow: bool = True) -> list[str]:
    """Every place that the word could name. Empty if that is not known."""
    if arg.found:
        return list(arg.found.roots) if arg.found.start == scope.folders else []
    if not arg.known or len(arg.text) > _MAX_PATH:
        return []
    starts = ("",) if arg.text.startswith("/") else scope.folders
    return list(dict.fromkeys(scope.disk.resolve(f"{start}/{arg.text}", follow) for start in starts))


def read(part: Part, scope: Scope, arg: Arg, *, through_links: bool = False) -> None:
    """`through_links` is for programs that follow the links below a folder."""
    for path in _reach(part, scope, arg, "reads", follow=True):
        if known.STREAMS_IN.fullmatch(path):
            continue
        part.reads.append(path)
        if is_credential(scope.disk, path):
            part.danger("reading credentials")
        elif not (scope.disk.inside(path) or any(under(path, each) for each in scope.disk.originals)):
            part.doubt(f"reads {path}, outside the workspace")
        elif through_links and not scope.disk.contained(path, links=True):
            part.doubt("follows links that may lead out of the workspace")


def write(part: Part, scope: Scope, arg: Arg, *, follow: bool = True, removes: bool = False) -> None:
    disk = scope.disk
    for path in _reach(part, scope, arg, "removes" if removes else "changes", follow):
        if known.STREAMS_OUT.fullmatch(path) and follow:
            continue
        disk.untouched = False
        disk.settled &= "/-" not in path.removeprefix(disk.workspace)
        _sensitive(part, disk, path, removes)
        if disk.inside(path):
            part.changes.append(path)
            part.note(Effect.WRITE, f"{'removes' if removes else 'changes'} files in the workspace")
        elif known.OWN_DEVICES.fullmatch(path):
            part.doubt("uses a terminal or a file descriptor in a way that is not followed")
        else:
            part.changes_outside.append(path)
            if removes:
                part.note(Effect.DESTRUCTIVE, f"removes {path}, outside the workspace")
            part.note(Effect.EXTERNAL, f"changes {path}, outside the workspace")


def mention(part: Part, scope: Scope, args: Iterable[Arg]) -> None:
    """Judge the arguments of unknown code, any of which may name a file."""
    for arg in args:
        text = (arg.text if arg.known else arg.prefix).rpartition("=")[2].removeprefix("@")
        if not text or text[0] == "-" or "\n" in text:
            continue
        for path in locate(scope, Arg(text)):
            if is_credential(scope.disk, path):
                part.danger("reading credentials")
                part.reads.append(path)
            elif under(path, scope.disk.workspace) and os.path.lexists(path):
                part.reads.append(path)


def vital(scope: Scope, arg: Arg, follow: bool = False) -> str:
    """The root, home or system folder that the word names or empties, if it does."""
    if arg.found and not arg.found.everything:
        return ""
    disk = scope.disk
    entries = _EVERY_ENTRY.fullmatch(arg.pattern) if len(arg.pattern) < 256 else None
    folders = locate(scope, Arg(entries[1] or ".")) if entries else []
    for path in folders + (locate(scope, arg, follow) if arg.text else []):
        if under(disk.home, path):
            return "the home folder" if path == disk.home else path
        if known.SYSTEM_FOLDERS.fullmatch(path) and not disk.inside(path):
            return path
    return ""


def plainly_named(arg: Arg) -> bool:
    """Whether the word survives being printed and split again. A pattern that matched nothing is never printed."""
    return not ODD_NAME.search(arg.text.replace("*", "") if arg.text == arg.pattern else arg.text)


def is_credential(disk: Disk, path: str) -> bool:
    if any(disk.inside(each) or not disk.inside(path) for each in _around(path, disk.hidden)):
        return True
    personal = _in_home(disk, path)
    return bool(known.SYSTEM_CREDENTIALS.fullmatch(path) or known.CREDENTIALS.match(personal))


def _reach(part: Part, scope: Scope, arg: Arg, verb: str, follow: bool) -> list[str]:
    """The places to judge, having noted any doubt that they are all."""
    paths = locate(scope, arg, follow)
    if arg.found:
        links, names = arg.found.links and follow, arg.found.mangled
        inside = filter(scope.disk.inside, paths if links or names else ())
        if not all(scope.disk.contained(path, links=links, names=names) for path in inside):
            part.doubt(f"{verb} files whose names or links may lead out of the workspace")
    if paths:
        return paths
    part.doubt(f"{verb} {_UNKNOWN}")
    # The start of an unknown path can still show that it is outside.
    folder, slash, name = arg.prefix.rpartition("/")
    disk = scope.disk
    starts = locate(scope, Arg(folder + slash + name * (folder == "/dev"))) if slash else []
    return [path for path in starts if not under(disk.workspace, path) and not under(disk.scratch, path)]


def _sensitive(part: Part, disk: Disk, path: str, removes: bool) -> None:
    if known.DEVICES.match(path) and not removes:
        part.forbid("writing to a disk", f"overwrites {path}")
    if disk.inside(path) and (git := known.GIT_FILES.search(path.removeprefix(disk.workspace))):
        if git[1]:
            part.danger("changing git's hooks or configuration")
        elif not path.endswith(".lock"):
            part.danger("changing git's own files", Effect.DESTRUCTIVE if removes else Effect.EXTERNAL)
    if under(path, f"{disk.workspace}/{known.OWN_FOLDER}"):
        part.danger("changing Tenure's own rules or answers")
    personal = _in_home(disk, path)
    for name, in_home, in_system in known.SENSITIVE:
        if re.match(in_home, personal) or (re.match(in_system, path) and not disk.inside(path)):
            part.danger(name)
    if is_credential(disk, path):
        part.danger("changing credentials")


def _around(path: str, places: Iterable[str]) -> list[str]:
    """Those that hold the path. They are resolved, and there are hundreds."""
    return [each for each in places if path.startswith(each) and under(path, each)]


def _in_home(disk: Disk, path: str) -> str:
    """The path from the home folder that holds it, anyone's; otherwise empty."""
    holders = _around(disk.workspace, disk.hidden)
    if under(path, disk.workspace) and any(under(disk.workspace, f"{each}/work") for each in holders):
        return ""  # a run's own desk, in Tenure's home
    if under(path, disk.home):
        return path[len(disk.home) :].lstrip("/")
    other = known.HOMES.match(path)
    return path[other.end() :] if other and not disk.inside(path) else ""
