"""Tells the model, when a conversation goes on, what the user has undone in it."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tenure.core.plugins import Quoted
from tenure.core.text import first_few, one_line
from tenure.undo.store import digest_of, make_private, root_of, write_whole

MOST_UNDOS = 5
MOST_NAMES = 20


def folder_of(home: Path) -> Path:
    return root_of(home) / "notes"


def section(home: Path, session: str) -> Mapping[str, Quoted]:
    if not (lines := _lines(_path(home, session))):
        return {}
    return {"undo": Quoted(Path(__file__).with_name("notes.txt").read_text() + "\n".join(lines), "workspace")}


def add(home: Path, session: str, task: str, paths: Mapping[str, Sequence[str]]) -> None:
    """`paths` is by what became of them."""
    path = _path(home, session)
    line = " ".join(f"{fate}: {_names(names)}." for fate, names in paths.items() if names)
    lines = [*_lines(path), f"- Your work on {json.dumps(one_line(task), ensure_ascii=False)}. {line}"]
    make_private(path.parent)
    write_whole(path, os.fsencode("\n".join(lines[-MOST_UNDOS:])), f"{path.name}.draft")


def _names(names: Sequence[str]) -> str:
    return first_few([json.dumps(name, ensure_ascii=False) for name in names], MOST_NAMES)


def _path(home: Path, session: str) -> Path:
    return folder_of(home) / digest_of(os.fsencode(session))[:16]


def _lines(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).split("\n")
    except FileNotFoundError:
        return []
