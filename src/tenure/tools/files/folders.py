"""Lists a folder, and finds the file that a wrong path was meant to name."""

import difflib
import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tenure.core.encoding import readable
from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary
from tenure.core.text import counted, size_of
from tenure.core.tools import ToolResult
from tenure.sandbox.boundary import is_hidden, open_folder
from tenure.tools.files.disk import label
from tenure.tools.files.walk import Walk

MAX_ENTRIES = 500
_FILES_TO_TRY = 20_000


def listing(boundary: Boundary, path: Path, offset: int, limit: int | None) -> ToolResult:
    name = label(boundary.workspace, path)
    with open_folder(path) as folder, os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: (not entry.is_dir(follow_symlinks=False), entry.name))
        page = entries[offset - 1 :][: min(limit or MAX_ENTRIES, MAX_ENTRIES)]
        lines = [readable(_entry(entry)) for entry in page if not is_hidden(boundary, path / entry.name)]
    last, note = offset - 1 + len(page), counted(len(entries), "entry", "entries")
    if last < len(entries):
        lines.append(f"[Entries {offset}-{last} of {len(entries)}. Continue with offset={last + 1}.]")
    return ToolResult("\n".join([f"{name} is a folder with {note}.", *lines]), {"note": note})


def _entry(entry: os.DirEntry[str]) -> str:
    if entry.is_dir(follow_symlinks=False):
        return f"{entry.name}/"
    with suppress(OSError):  # it may have gone since it was listed
        return f"{entry.name}\t{'link' if entry.is_symlink() else size_of(entry.stat().st_size)}"
    return entry.name


def missing(boundary: Boundary, path: Path) -> ToolError:
    near = [each for each in dict.fromkeys(_candidates(boundary, path)) if not is_hidden(boundary, each)][:3]
    names = " or ".join(label(boundary.workspace, each) for each in near)
    advice = f"Did you mean {names}?" if near else "Read its folder to see what is there."
    return ToolError(f"{label(boundary.workspace, path)} does not exist. {advice}")


def _candidates(boundary: Boundary, path: Path) -> Iterator[Path]:
    if not path.is_relative_to(boundary.workspace):
        return  # the gate allowed this one path, and no look around it
    with suppress(OSError, ToolError):  # a suggestion is not worth a second error
        lost = next((each for each in (path, *path.parents) if each.parent.is_dir()), path)
        with open_folder(lost.parent) as folder, os.scandir(folder) as found:
            names = {_folded(entry.name): entry.name for entry in islice(found, _FILES_TO_TRY)}
        reordered = [name for name in names if sorted(name) == sorted(_folded(lost.name))]  # test_a.py for a_test.py
        for close in (*reordered, *difflib.get_close_matches(_folded(lost.name), names, cutoff=0.7)):
            if (mended := lost.with_name(names[close]) / path.relative_to(lost)).exists():
                yield mended
        wanted = _folded(path.name)
        files = islice(Walk(boundary, boundary.workspace), _FILES_TO_TRY)
        yield from islice((Path(file.path) for file in files if _folded(file.name) == wanted), 3)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
