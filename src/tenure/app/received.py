"""Uploads, laid out as one folder for the code that reads folders. All of this blocks."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from tenure.app import uploads
from tenure.app.system import System
from tenure.core.errors import InputError, TenureError

KEPT_SECONDS = 30 * 86400  # for what a crash, or a job that was given up, has left


@contextmanager
def received(system: System, files: Mapping[str, str], *, keep: bool = False) -> Iterator[Path]:
    """`files` are uploads' ids by relative path, and are used up. The folder is in the home, where no run sees it.

    It goes at the end; with `keep`, only after an error.
    """
    waiting = {_checked(path): uploads.path_of(system, id) for path, id in files.items()}
    if clash := next((path for path in waiting if any(str(each) in waiting for each in Path(path).parents)), None):
        raise InputError(f"The folder of {clash!r} is also the name of a file.")
    folder = system.home / "work" / "received" / secrets.token_hex(8)
    _sweep(folder.parent)
    try:
        folder.mkdir(0o700, parents=True)
        for path, source in waiting.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / path)
        for id in set(files.values()):
            uploads.remove(system, id)
        yield folder
    except BaseException as error:
        keep = False
        if isinstance(error, TenureError):
            error.args = (as_sent(str(error), folder),)
        raise
    finally:
        if not keep:
            clear(folder)


def clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def as_sent(text: str, folder: Path) -> str:
    """With paths as their sender knows them."""
    for place in dict.fromkeys((folder.resolve(), folder)):
        text = text.replace(f"{place}/", "").replace(str(place), "the upload")
    return text


def _sweep(place: Path) -> None:
    for each in place.glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - each.stat().st_mtime > KEPT_SECONDS:
                clear(each)


def _checked(path: str) -> str:
    odd = {"", ".", ".."} & set(path.split("/")) or re.search(r"[\0-\x1f\\\ud800-\udfff]", path)
    if odd or len(path.encode()) > 255:
        raise InputError(f"{path[:80]!a} must be a short relative path, with no `..` in it.")
    return path
