"""Draws a session's boundary, and holds the file tools to it."""

import errno
import os
import pwd
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO, Protocol

from tenure.core.effects import Effect
from tenure.core.errors import InputError, ToolError
from tenure.core.sandbox import Boundary, under
from tenure.sandbox.guarded import is_guarded
from tenure.sandbox.protected import is_protected, linked_from, within
from tenure.sandbox.scratch import make_scratch

PROFILES_MARK = ".tenure-profiles"  # lies in the folder that holds the profiles of a home
# A command gets its own of these, so what Tenure sees there is not what the sandbox shows.
_NOT_SHOWN = (Path("/proc"), Path("/dev"))
# O_PATH lets a folder be passed through without the right to list it.
_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW | os.O_RDONLY
_PASSAGE = _FOLDER | getattr(os, "O_PATH", 0)


class Places(Protocol):
    """The config's changes to the boundary."""

    @property
    def readable(self) -> Sequence[str]: ...
    @property
    def writable(self) -> Sequence[str]: ...
    @property
    def hidden(self) -> Sequence[str]: ...


def boundary_for(
    workspace: Path,
    session: str,
    home: Path,
    environ: Mapping[str, str],
    config: Places | None = None,
    originals: Iterable[Path] = (),
) -> Boundary:
    """`originals` are the folders that the workspace is a copy of."""
    workspace, home = real(workspace), real(home)
    user_home = real(environ.get("HOME") or Path.home())

    originals = tuple(dict.fromkeys(place for place in map(real, originals) if place != workspace))

    def resolved(names: Iterable[str], starts: Sequence[Path] = (workspace,)) -> list[Path]:
        return [real(start / expand(name, user_home)) for name in names for start in starts]

    readable = {workspace, *resolved(config.readable if config else ())}
    secret = [path for path in _credentials(user_home, environ) if path not in readable]
    chosen = resolved(config.hidden if config else (), (workspace, *originals))
    secret = list(dict.fromkeys([home, outer_home(home), *secret, *chosen]))
    if workspace in set(secret):
        raise InputError(f"{workspace} is hidden from agents, so it cannot be the workspace. Start in another folder.")
    scratch = make_scratch(real(environ.get("TMPDIR") or tempfile.gettempdir()), f"{home}\0{session}")
    above = {workspace, *workspace.parents, scratch, *scratch.parents}
    git_settings = ("~/.gitconfig", f"{environ.get('XDG_CONFIG_HOME') or '~/.config'}/git")
    writable = resolved(config.writable if config else ())
    return Boundary(
        workspace=workspace,
        scratch=scratch,
        hidden=tuple(path for path in secret if path not in above),
        veiled=(*(path for path in secret if path in above), scratch.parent),
        writable=tuple(place for place in writable if not _overlaps(place, originals)),
        protected=(*resolved(git_settings), Path("/etc/gitconfig"), *linked_from(home)),
        user_home=user_home,
        originals=originals,
    )


def outer_home(home: Path) -> Path:
    """The home that holds this one as a profile, and the other profiles with it; or else itself."""
    return home.parent.parent if os.path.lexists(home.parent / PROFILES_MARK) else home


def _overlaps(place: Path, others: Iterable[Path]) -> bool:
    return any(within(place, other) or within(other, place) for other in others)


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def expand(path: str, user_home: Path | None) -> str:
    if user_home and (path == "~" or path.startswith("~/")):
        return f"{user_home}{path[1:]}"
    return os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for a file named ~draft)


def _credentials(user_home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """The names are worked out once. Links are followed every time, since one may have been made meanwhile."""
    given = (*_variables(), "XDG_CONFIG_HOME", "XDG_DATA_HOME")
    real_folder, temp = cache(os.path.realpath), os.path.realpath("/tmp")  # most share a folder, and start-up waits
    for folder, name in _names(user_home, tuple((each, environ.get(each, "")) for each in given)):
        path = f"{real_folder(folder).rstrip('/')}/{name}"
        if name in ("", ".", "..") or os.path.islink(path):  # noqa: PTH114 (no Path is made for each)
            path = os.path.realpath(path)
        if path != temp and (place := _worth_hiding(path, user_home)):
            yield place


@lru_cache(4096)
def _worth_hiding(path: str, user_home: Path) -> Path | None:
    """Not, for one, a history file that links to /dev/null."""
    return None if under(path, "/dev") or under(user_home, path) else Path(path)


@cache
def _listed() -> list[str]:
    return Path(__file__).with_name("credentials.txt").read_text().splitlines()


@cache
def _variables() -> list[str]:
    return [line[1:] for line in _listed() if line.startswith("$")]


@lru_cache(8)
def _names(user_home: Path, variables: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """Each as its folder and its last part."""
    homes, environ = {user_home}, dict(variables)
    with suppress(KeyError):  # $HOME may have been pointed elsewhere, and ssh, for one, does not go by it
        homes.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
    moved = {"~/.config/": environ["XDG_CONFIG_HOME"], "~/.local/share/": environ["XDG_DATA_HOME"]}
    names = [f"/run/user/{os.getuid()}"]
    for line in _listed():
        if line.startswith("~"):
            names += [expand(line, each) for each in sorted(homes)]
            names += [
                f"{to}/{line.removeprefix(usual)}" for usual, to in moved.items() if to and line.startswith(usual)
            ]
        else:
            names += environ[line[1:]].split(os.pathsep) if line.startswith("$") else [line]
    return [os.path.split(each) for each in names if each.startswith("/")]


def is_hidden(boundary: Boundary, path: Path) -> bool:
    """Whether a resolved path is one that neither a command nor a file tool may see."""
    if f"{path}/".casefold().startswith(boundary.hidden_starts):
        return True
    own = [place for place in (boundary.workspace, boundary.scratch) if path.is_relative_to(place)]
    if boundary.shown is not None and not own and not any(under(path, place) for place in boundary.shown):
        return True
    veils = (veil for veil in (*boundary.veiled, *_NOT_SHOWN) if within(path, veil))
    return any(not any(place.is_relative_to(veil) for place in own) for veil in veils)


def locate(boundary: Boundary, path: str, *, write: bool) -> tuple[Path, Effect]:
    """Resolve a path that a model gave, and say what touching it amounts to. Raises ToolError if it is off limits."""
    for name in ("$TMPDIR", "${TMPDIR}"):
        if path == name or path.startswith(f"{name}/"):
            path = f"{boundary.scratch}{path.removeprefix(name)}"
    try:
        given = boundary.workspace / expand(path, boundary.user_home)
        found = real(given)
    except (ValueError, OSError) as error:
        raise ToolError(f"{path!r} is not a usable path: {error}.") from None
    if is_hidden(boundary, found):
        raise ToolError(
            f"{path} is hidden from agents: it may hold credentials or Tenure's own state. "
            "This is final, and no other tool reaches it either."
        )
    if write:
        _spare_originals(boundary, found)
    written = (found, real(given.parent) / given.name) if write else ()
    if boundary.guarded and any(is_guarded(boundary.workspace, boundary.guarded, each) for each in written):
        raise ToolError(f"{path} is protected: a check relies on it. This is final; mend the work, not the check.")
    if any(is_protected(boundary, each) for each in written):
        raise ToolError(
            f"{path} is protected: agents cannot change git's hooks and config, or Tenure's settings. "
            "This is final; ask the user to make the change."
        )
    if is_inside(boundary, found):
        return found, Effect.WRITE if write else Effect.READ
    if any(map(found.is_relative_to, boundary.originals)):  # as a copy's link to a large file is
        return found, Effect.READ
    return found, Effect.EXTERNAL if write else Effect.EXECUTE


def grantable(boundary: Boundary, path: str) -> Path:
    """Resolve a place that a command asks to write to. Raises ToolError if nobody can grant that."""
    if path.rstrip("/") == "/dev/shm":  # which Landlock cannot give a private copy of
        return Path(path)
    found, _ = locate(boundary, path, write=False)
    _spare_originals(boundary, found)
    if found.name == ".git" and found.is_dir():  # to commit from a subfolder; its hooks and config stay protected
        return found
    return locate(boundary, path, write=True)[0]


def _spare_originals(boundary: Boundary, path: Path) -> None:
    if not is_inside(boundary, path) and _overlaps(path, boundary.originals):
        raise ToolError(
            f"{path} would reach the user's own files, which this run cannot change. "
            f"It works in a copy, {boundary.workspace}: make the change there, by a relative path."
        )


def is_inside(boundary: Boundary, path: Path) -> bool:
    """Whether a resolved path is in a place that every run may change."""
    return any(path.is_relative_to(place) for place in (boundary.workspace, boundary.scratch, *boundary.writable))


@contextmanager
def open_folder(folder: Path, *, create: bool = False) -> Iterator[int]:
    """A descriptor of a located folder, for `dir_fd` and `os.scandir`. No link on the way is followed.

    `create` makes the missing folders. Raises OSError as `os.open` does, and ToolError on meeting a link.
    """
    descriptor = os.open("/", _PASSAGE if folder.name else _FOLDER)
    try:
        for depth, name in enumerate(folder.parts[1:], 2):
            flags = _FOLDER if depth == len(folder.parts) else _PASSAGE
            try:
                inner = _open_in(descriptor, name, flags, folder)
            except FileNotFoundError:
                if not create:
                    raise
                _make_folder(descriptor, name)
                inner = _open_in(descriptor, name, flags, folder)
            os.close(descriptor)
            descriptor = inner
        yield descriptor
    finally:
        os.close(descriptor)


def open_file(path: Path) -> BinaryIO:
    """Open a located regular file for reading. No link on the way is followed, and a pipe is never waited for."""
    with open_folder(path.parent) as folder:
        descriptor = _open_in(folder, path.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, path)
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        return os.fdopen(descriptor, "rb")
    os.close(descriptor)
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    raise ToolError(f"{path} is a pipe or a device, not a file.")


def _make_folder(parent: int, name: str) -> None:
    try:
        os.mkdir(name, dir_fd=parent)
    except FileExistsError:  # a concurrent call made it first
        return


def _open_in(folder: int, name: str, flags: int, whole: Path) -> int:
    try:
        return os.open(name, flags, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR) and stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            raise ToolError(f"{whole} leads through a link that loops or has just changed. Check the path.") from None
        error.filename = str(whole)
        raise
