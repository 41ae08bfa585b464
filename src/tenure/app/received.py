"""Files that came over the network, laid out for the code that reads folders. All of this blocks."""

import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tenure.app.system import System
from tenure.core.errors import InputError, TenureError

Files = Mapping[str, bytes]  # by relative path


def lay_out(system: System, files: Files) -> Path:
    """A new folder in the home, where no run can see it."""
    folder = system.home / "work" / "received" / secrets.token_hex(8)
    folder.mkdir(0o700, parents=True)
    try:
        for path, data in files.items():
            parts = path.split("/")
            if {"", ".", ".."} & set(parts) or re.search(r"[\0-\x1f\\\ud800-\udfff]", path) or len(path.encode()) > 255:
                raise InputError(f"{path[:80]!a} must be a short relative path, with no `..` in it.")
            try:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data)
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                raise InputError(f"{path!r} clashes with another file's path. Rename one.") from None
    except BaseException:
        clear(folder)
        raise
    return folder


def clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def as_sent(text: str, folder: Path) -> str:
    """With paths as their sender knows them."""
    for place in dict.fromkeys((folder.resolve(), folder)):
        text = text.replace(f"{place}/", "").replace(str(place), "the upload")
    return text


@contextmanager
def received(system: System, files: Files, *, keep: bool = False) -> Iterator[Path]:
    """The folder goes at the end; with `keep`, only after an error."""
    folder = lay_out(system, files)
    try:
        yield folder
    except BaseException as error:
        keep = False
        if isinstance(error, TenureError):
            error.args = (as_sent(str(error), folder),)
        raise
    finally:
        if not keep:
            clear(folder)
