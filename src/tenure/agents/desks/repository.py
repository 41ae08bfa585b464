"""Gives a copy a git repository of its own, without running git."""

import os
import re
from pathlib import Path

from tenure.agents.desks.files import copy_all
from tenure.agents.desks.walking import Found, everything, listed
from tenure.core.sandbox import Boundary
from tenure.sandbox.boundary import is_hidden, real
from tenure.sandbox.protected import git_directory_of, small_text
from tenure.sandbox.repositories import harmless_config

_OF_THE_WORK_TREE = re.compile(r"HEAD|index|sharedindex\.\w+")
_SHARED = re.compile(r"packed-refs|shallow|refs|reftable|info")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


def directories(boundary: Boundary, folder: Path) -> tuple[Path, Path] | None:
    """The git directory of `folder`, and the one that it shares with other work trees. Often they are the same."""
    if not (own := git_directory_of(folder)):
        return None
    shared = real(own / small_text(f"{own}/commondir").strip())
    if is_hidden(boundary, own) or is_hidden(boundary, shared) or not os.path.lexists(own / "HEAD"):
        return None
    return own, shared


def objects_of(boundary: Boundary, shared: Path) -> list[Found]:
    return _plain(boundary, shared, re.compile("objects"))


def copy_repository(boundary: Boundary, own: Path, shared: Path, to: Path, *, borrow: bool) -> None:
    """With `borrow` it reads the original's objects where they are. It gets no hooks, and no setting that runs code."""
    to.mkdir()
    copy_all(own, _plain(boundary, own, _OF_THE_WORK_TREE), to)
    copy_all(shared, _plain(boundary, shared, _SHARED) + ([] if borrow else objects_of(boundary, shared)), to)
    for name in ("refs", "objects/info"):
        (to / name).mkdir(parents=True, exist_ok=True)
    if borrow:
        lend_objects(shared, to)
    config = "" if is_hidden(boundary, real(shared / "config")) else small_text(f"{shared}/config")
    kept = _LOGIN.sub("", harmless_config(config, lambda _: False))
    (to / "config").write_bytes(os.fsencode(f"{kept}\n[core]\n\tbare = false\n[commit]\n\tgpgsign = false\n"))


def lend_objects(lender: Path, borrower: Path) -> None:
    (borrower / "objects/info/alternates").write_bytes(os.fsencode(f"{lender}/objects\n"))


def _plain(boundary: Boundary, top: Path, names: re.Pattern[str]) -> list[Found]:
    """No link, through which git would read or write elsewhere, and no lock of a git that is at work."""
    found = [each for each in listed(boundary, top, "") if names.fullmatch(each.name)]
    found += [inner for each in found if each.is_folder for inner in everything(boundary, top, each.path)]
    return [each for each in found if not (each.is_link or each.name.endswith(".lock"))]
