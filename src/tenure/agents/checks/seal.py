"""Tells whether the files that checks declare are still as they were. It blocks."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary
from tenure.sandbox import snapshot
from tenure.sandbox.boundary import open_file, real
from tenure.sandbox.guarded import CACHES, matched, named
from tenure.sandbox.protected import entries


def digest(boundary: Boundary) -> str:
    whole = hashlib.sha256()
    for path in sorted(declared_files(boundary)):
        whole.update(os.fsencode(f"{path.relative_to(boundary.workspace)}\0{_content(path)}\0"))
    return whole.hexdigest()


def drop_bytecode(boundary: Boundary) -> None:
    """It is no part of the digest, and Python would run it in place of a declared file. Raises OSError or ToolError."""
    for folder in {path.parent for path in declared_files(boundary) if path.suffix == ".py"}:
        if os.path.lexists(folder / "__pycache__"):
            snapshot.remove(folder / "__pycache__")


def declared_files(boundary: Boundary) -> Iterator[Path]:
    """Links too, and what they lead to within the workspace."""
    top, seen = boundary.workspace, set()
    queue = [*named(top, boundary.guarded), *matched(top, boundary.guarded)]
    for given in queue:
        path = real(given.parent) / given.name
        if path in seen or path.name in CACHES or top not in path.parents or not os.path.lexists(path):
            continue
        seen.add(path)
        if path.is_symlink():
            queue.append(real(path))
            yield path
        elif path.is_dir():
            queue += [Path(entry.path) for entry in entries(path)]
        else:
            yield path


def content_hash(path: Path) -> str:
    """Empty for what is not a readable file."""
    whole = hashlib.sha256()
    try:
        with open_file(path) as file:
            while chunk := file.read(1 << 20):
                whole.update(chunk)
    except (OSError, ToolError):
        return ""
    return whole.hexdigest()


def _content(path: Path) -> str:
    return f"link {path.readlink()}" if path.is_symlink() else f"file {os.access(path, os.X_OK)} {content_hash(path)}"
