"""Keeps a folder and its copy on another host alike. The local folder is the truth.

All that runs on the far side runs inside its sandbox, and all that comes back is treated as a command's own work.
"""

import asyncio
import os
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from tenure.core.errors import ToolError
from tenure.sandbox import snapshot
from tenure.sandbox.boundary import open_file, open_folder
from tenure.sandbox.protected import entries

# Runs a script in the far copy, with one file as its input and another for its output.
Remote = Callable[[str, IO[bytes], IO[bytes]], Awaitable[None]]

_LIST = r"find . -mindepth 1 {prune} -printf '%y %m %s %T@ %C@ %P\0%l\0'"
_KINDS = {stat.S_IFREG: "f", stat.S_IFDIR: "d", stat.S_IFLNK: "l"}


class State(NamedTuple):
    kind: str
    mode: int = 0
    size: int = 0
    modified: int = 0
    target: str = ""
    changed: str = ""  # means nothing on the other side, but shows a change that kept the size and time


Listing = dict[str, State]


class Mirror:
    def __init__(self, root: Path, left_out: Callable[[Path], bool], remote: Remote, *, far_only: str = "") -> None:
        self._root, self._left_out, self._remote = root, left_out, remote
        self._list = _LIST.format(prune=f"-path ./{far_only} -prune -o" if far_only else "")
        self._agreed: tuple[Listing, Listing] | None = None

    def forget(self) -> None:
        """The copy is not the one that we knew, so nothing missing from it counts as deleted."""
        self._agreed = None

    async def reconcile(self) -> list[str]:
        """Returns the files that both sides changed, in which the local change won."""
        here, there = await asyncio.gather(asyncio.to_thread(self._list_here), self._list_there())
        names = sorted(here.keys() | there.keys())
        if self._agreed is None:
            ours, theirs = [name for name in names if _portable(here.get(name)) != _portable(there.get(name))], []
        else:
            ours = [name for name in names if here.get(name) != self._agreed[0].get(name)]
            theirs = [name for name in names if there.get(name) != self._agreed[1].get(name)]
        both = set(ours).intersection(theirs)
        # A folder that was deleted there stays if something in it has changed here.
        needed = {str(folder) for name in ours if name in here for folder in PurePosixPath(name).parents}
        theirs = [name for name in theirs if name not in both and not (name in needed and _kind(there, name) != "d")]
        if theirs:
            await self._pull(theirs, here, there)
            here = _updated(here, await asyncio.to_thread(self._list_here), theirs)
        if ours:
            await self._push(ours, here, there)
            there = _updated(there, await self._list_there(), [*ours, *needed])
        self._agreed = here, there
        return sorted(name for name in both if _kind(here, name) != "d")

    def _list_here(self) -> Listing:
        found, queue = {}, [str(self._root)]
        for folder in queue:
            for entry in entries(folder):
                try:
                    status = entry.stat(follow_symlinks=False)
                    target = str(Path(entry.path).readlink()) if entry.is_symlink() else ""
                except OSError:
                    continue
                kind = _KINDS.get(stat.S_IFMT(status.st_mode))
                if kind and not self._left_out(Path(entry.path)):
                    name = entry.path[len(str(self._root)) :].lstrip("/")
                    times = int(status.st_mtime), str(status.st_ctime_ns)
                    found[name] = _state(kind, status.st_mode, status.st_size, target, *times)
                    queue += [entry.path] * (kind == "d")
        return found

    async def _list_there(self) -> Listing:
        with tempfile.TemporaryFile() as nothing, tempfile.TemporaryFile() as printed:
            await self._remote(self._list, nothing, printed)
            printed.seek(0)
            fields = os.fsdecode(printed.read()).split("\0")
        found = {}
        for line, target in zip(fields[::2], fields[1::2], strict=False):
            kind, mode, size, modified, changed, name = line.split(" ", 5)
            plain = not {"", ".", ".."}.intersection(name.split("/"))
            if kind in "fdl" and plain and not self._left_out(self._root / name):
                found[name] = _state(kind, int(mode, 8), int(size), target, int(modified.partition(".")[0]), changed)
        return found

    async def _push(self, names: list[str], here: Listing, there: Listing) -> None:
        if stale := [name for name in names if name in there and _kind(here, name) != there[name].kind]:
            with _names(stale) as listed, tempfile.TemporaryFile() as ignored:
                await self._remote("xargs -0 rm -rf --", listed, ignored)
        with tempfile.TemporaryFile() as archive, tempfile.TemporaryFile() as ignored:
            await asyncio.to_thread(self._pack, {name: here[name] for name in names if name in here}, archive)
            await self._remote("tar -xpf - --no-same-owner --warning=no-timestamp", archive, ignored)

    def _pack(self, states: Listing, archive: IO[bytes]) -> None:
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            for name, state in states.items():
                member = tarfile.TarInfo(name)
                member.mode, member.mtime, member.linkname = state.mode, state.modified, state.target
                if state.kind != "f":
                    member.type = tarfile.DIRTYPE if state.kind == "d" else tarfile.SYMTYPE
                    tar.addfile(member)
                    continue
                try:
                    file = open_file(self._root / name)
                except (FileNotFoundError, PermissionError):  # a local command could not read it either
                    continue
                with file:
                    member.size = os.fstat(file.fileno()).st_size
                    tar.addfile(member, file)

    async def _pull(self, names: list[str], here: Listing, there: Listing) -> None:
        files = [name for name in names if _kind(there, name) == "f"]
        with _names(files) as listed, tempfile.TemporaryFile() as archive:
            if files:  # tar ends with 1 if a file changed meanwhile, and the next round fetches that again
                pack = "tar -cf - --null --no-recursion --hard-dereference --ignore-failed-read -T - || [ $? = 1 ]"
                await self._remote(pack, listed, archive)
            await asyncio.to_thread(self._unpack, names, here, there, archive if files else None)

    def _unpack(self, names: list[str], here: Listing, there: Listing, archive: IO[bytes] | None) -> None:
        for name in reversed(names):
            if name in here and (here[name].kind != _kind(there, name) or here[name].kind == "l"):
                self._remove(name, here[name])
        for name in names:
            path, state = self._root / name, there.get(name)
            if state and state.kind == "d":
                with open_folder(path, create=True) as folder:
                    os.fchmod(folder, state.mode)
            elif state and state.kind == "l":
                with open_folder(path.parent, create=True) as folder:
                    os.symlink(state.target, path.name, dir_fd=folder)
        if archive:
            archive.seek(0)
            asked = set(names)
            with tarfile.open(fileobj=archive, mode="r:") as tar:
                for member in tar:
                    name = member.name.removeprefix("./")
                    if name in asked and member.isfile() and (content := tar.extractfile(member)):
                        _write(self._root / name, content, member)

    def _remove(self, name: str, state: State) -> None:
        path = self._root / name
        if state.kind != "d" or not entries(path):  # what is left in a folder was never sent, so it is not theirs
            snapshot.remove(path)


def _write(path: Path, content: IO[bytes], member: tarfile.TarInfo) -> None:
    partial = f".tenure-{os.urandom(6).hex()}"
    with open_folder(path.parent, create=True) as folder:
        made = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            with os.fdopen(made, "wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fchmod(file.fileno(), member.mode & 0o777)
                os.utime(file.fileno(), (member.mtime, member.mtime))
            os.rename(partial, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError as error:
            os.unlink(partial, dir_fd=folder)
            raise ToolError(f"{path} could not be brought back from the SSH host: {error.strerror}.") from error


def _state(kind: str, mode: int, size: int, target: str, modified: int, changed: str) -> State:
    if kind == "f":
        return State(kind, mode & 0o777, size, modified, changed=changed)
    return State(kind, mode & 0o777 | 0o700) if kind == "d" else State(kind, target=target)


def _portable(state: State | None) -> State | None:
    return state and state._replace(changed="")


def _kind(listing: Listing, name: str) -> str:
    return listing[name].kind if name in listing else ""


def _updated(listing: Listing, fresh: Listing, names: list[str]) -> Listing:
    """Only the names that we changed are taken as agreed: anything else that differs is somebody's new work."""
    touched = set(names)
    kept = {name: state for name, state in listing.items() if name not in touched}
    return kept | {name: fresh[name] for name in touched if name in fresh}


def _names(names: list[str]) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    file.write(b"".join(os.fsencode(f"./{name}\0") for name in names))
    return file
