"""A task's files as they were before it. It blocks."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from tenure.agents.checks.seal import content_hash
from tenure.core.errors import InputError, ToolError
from tenure.core.sandbox import Boundary
from tenure.core.text import storable
from tenure.sandbox.boundary import is_hidden, open_file, real
from tenure.sandbox.guarded import CACHES
from tenure.tools.files.walk import Walk

MOST_FILES = 200
MOST_BYTES = 5_000_000
MOST_WORDS = 5000  # different ones, of a prompt, that are tried as paths

_QUOTED = re.compile(r"`([^`\n]{1,300})`|\"([^\"\n]{1,300})\"|(?<!\w)'([^'\n]{1,300})'")
_WORD = re.compile(r"[^\s`\"'()<>\[\]{},;:!?*=]+")
_CREDENTIAL = re.compile(
    r"(?i).*\.(?:pem|key|p12|pfx|jks|env|tfvars|tfstate)|id_[a-z0-9]+|(?:credentials|secrets?)\b.*"
)


def named_in(task: str, boundary: Boundary) -> list[Path]:
    """The workspace's files that a prompt names, and those of a folder that it names with a slash."""
    quoted = ("".join(groups) for groups in _QUOTED.findall(task))
    words = dict.fromkeys([*quoted, *(word.rstrip(".").lstrip("@") for word in _WORD.findall(task))])
    found: list[Path] = []
    for word in list(words)[:MOST_WORDS]:
        if "\0" in word or not os.path.lexists(given := boundary.workspace / word):
            continue
        if boundary.workspace in (path := real(given)).parents and not is_hidden(boundary, path):
            found += [path] if not path.is_dir() else (small_tree(boundary, path) or []) if "/" in word else []
    return list(dict.fromkeys(found))


def small_tree(boundary: Boundary, top: Path) -> list[Path] | None:
    """Its files that git would not ignore. None if they are past the limits."""
    found, size = [], 0
    try:
        for each in Walk(boundary, top):
            if _may_keep(boundary, path := Path(each.path)):
                found.append(path)
                size += path.lstat().st_size
            if len(found) > MOST_FILES or size > MOST_BYTES:
                return None
    except (OSError, ToolError):
        return None
    return found


def read(boundary: Boundary, paths: Iterable[Path]) -> dict[str, bytes]:
    """As many as the limits allow."""
    files: dict[str, bytes] = {}
    room = MOST_BYTES
    for path in paths:
        name = str(path.relative_to(boundary.workspace))
        if len(files) == MOST_FILES or name in files or not _may_keep(boundary, path):
            continue
        try:
            with open_file(path) as file:
                data = file.read(room + 1)
        except (OSError, ToolError):
            continue
        if len(data) <= room:
            files[name], room = data, room - len(data)
    return files


def fingerprint(task: str, given: Mapping[str, bytes], named: Iterable[Path]) -> str:
    """Alike for prompts that differ only in case, spacing or end punctuation, if their files hold the same."""
    packed = "".join(unicodedata.normalize("NFKC", task).casefold().split())
    prompt = "".join(each for each in packed if each.isprintable()).rstrip(".!?…,;:。")
    contents = {*(hashlib.sha256(data).hexdigest() for data in given.values()), *map(content_hash, named)}
    return hashlib.sha256(storable("\n".join([prompt, *sorted(contents - {""})])).encode()).hexdigest()[:32]


def save(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise InputError(f"An input file cannot be named {name!r}. Use a relative path without `..`.")
        try:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
        except OSError as error:
            raise InputError(f"Cannot keep the input file {name!r}: {error.strerror}.") from error


def load(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def _may_keep(boundary: Boundary, path: Path) -> bool:
    steps = path.relative_to(boundary.workspace).parts
    private = any(step.startswith(".") or step in CACHES for step in steps) or _CREDENTIAL.fullmatch(path.name)
    return not private and storable(str(path)) == str(path) and not is_hidden(boundary, path)
