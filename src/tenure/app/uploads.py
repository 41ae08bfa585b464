"""Files sent from afar. Each waits in the home until a message takes it into the workspace."""

import asyncio
import os
import re
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from tenure.app import preparing
from tenure.app.system import System
from tenure.app.users import quotas
from tenure.app.users.confinement import check_may_act
from tenure.core.errors import DatabaseAwayError, InputError, NotFoundError, ToolError
from tenure.core.events import Attached
from tenure.core.text import valid_unicode
from tenure.sandbox.boundary import open_folder

FOLDER = "uploads"  # in the home, and in a workspace
KEPT_SECONDS = 86400
MOST_BYTES, MOST_FILES = 500_000_000, 200  # that wait, for one user


@dataclass(frozen=True)
class Upload:
    id: str
    name: str
    size: int


def keep(system: System, name: str, data: BinaryIO) -> Upload:
    check_may_act(system)
    quotas.check_storage(system, data.seek(0, os.SEEK_END))
    data.seek(0)
    waiting = list(_shelf(system).glob("*/*"))
    if len(waiting) >= MOST_FILES or sum(each.stat().st_size for each in waiting) >= MOST_BYTES:
        raise InputError("Too many of your uploads wait for a message. Send or delete some; they lapse after a day.")
    (folder := _shelf(system) / secrets.token_hex(8)).mkdir(0o700, parents=True)
    try:
        with (path := folder / plain_name(name)).open("wb") as file:
            shutil.copyfileobj(data, file)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return Upload(folder.name, path.name, path.stat().st_size)


def path_of(system: System, id: str) -> Path:
    """Of the file as it waits, under its own name."""
    if re.fullmatch("[0-9a-f]{16}", id) and (found := next((_shelf(system) / id).glob("*"), None)):
        return found
    raise NotFoundError(f"There is no upload {id[:40]!r}. One is used once, and lapses after a day. Upload it again.")


def remove(system: System, id: str) -> None:
    shutil.rmtree(path_of(system, id).parent, ignore_errors=True)


def prune(home: Path) -> None:
    for folder in (*home.glob(f"{FOLDER}/*"), *home.glob(f"users/*/{FOLDER}/*")):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder)


@asynccontextmanager
async def delivering(system: System, waiting: Sequence[Path], workspace: Path) -> AsyncIterator[list[Attached]]:
    """Copy files to the workspace's `uploads`. If their message is refused, the copies go and the files wait on."""
    attached: list[Attached] = []
    try:
        for path in waiting:
            attached.append(await asyncio.to_thread(_deliver, system, path, workspace))
        yield attached
    except DatabaseAwayError:  # the message may have been stored all the same
        raise
    except Exception:
        for each in attached:
            with suppress(OSError, InputError), _opened(workspace) as folder:
                os.unlink(each.name.rpartition("/")[2], dir_fd=folder)
        raise
    for path in waiting:
        await asyncio.to_thread(shutil.rmtree, path.parent, ignore_errors=True)


def _deliver(system: System, path: Path, workspace: Path) -> Attached:
    """It goes beside any file of the same name. What a model cannot read is only named."""
    with _opened(workspace) as folder:
        name = f"{FOLDER}/{_copy(path, folder)}"
    try:
        return replace(preparing.attach(system, [path])[0], name=name)
    except InputError:
        return Attached(name, f"[{path.stat().st_size:,} bytes that cannot be shown. Use a command.]")


@contextmanager
def _opened(workspace: Path) -> Iterator[int]:
    """By descriptor, since a command could put a link in the folder's place at any time."""
    with ExitStack() as held:
        try:
            if not workspace.is_dir():
                raise InputError(f"The workspace {workspace} is gone. Start a new conversation.")
            folder = held.enter_context(open_folder(workspace / FOLDER, create=True))
        except (OSError, ToolError):
            raise InputError(f"{workspace / FOLDER} must be a folder that can be written, and no link.") from None
        yield folder


def _copy(path: Path, folder: int) -> str:
    for number in count(1):
        name = path.name if number == 1 else f"{path.stem}-{number}{path.suffix}"
        with suppress(FileExistsError), path.open("rb") as source:
            made = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            try:
                with os.fdopen(made, "wb") as copy:
                    shutil.copyfileobj(source, copy)
            except OSError:
                os.unlink(name, dir_fd=folder)
                raise
            break
    return name


def plain_name(given: str) -> str:
    """The last part of a name, with nothing that hides it or breaks a prompt, and short enough for any disk."""
    name = valid_unicode(given).replace("\\", "/").rpartition("/")[2]
    path = PurePosixPath("".join(c if c.isprintable() and c not in '"<>' else "_" for c in name).strip(". ") or "file")
    return path.stem.encode()[:150].decode(errors="ignore") + path.suffix[:16]


def _shelf(system: System) -> Path:
    return system.home / FOLDER
