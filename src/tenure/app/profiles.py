"""Profiles: separate homes, kept inside the usual one."""

import re
from pathlib import Path

from tenure.core.errors import InputError
from tenure.sandbox.boundary import PROFILES_MARK, outer_home

DEFAULT = "default"


def homes(home: Path) -> dict[str, Path]:
    """Every profile of which `home` is one, by name."""
    top = outer_home(home)
    inside = sorted(each for each in (top / "profiles").glob("[!.]*") if each.is_dir())
    return {DEFAULT: top} | {each.name: each for each in inside}


def enter(home: Path, name: str) -> tuple[Path, bool]:
    """The profile's home, and whether it has only now been made."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name := name.strip().lower()):
        raise InputError("A profile's name has up to 40 letters, digits, _ and -, such as work.")
    top = outer_home(home)
    if name == DEFAULT:
        return top, False
    own = top / "profiles" / name
    is_new = not own.exists()
    try:
        for folder in (top, own.parent, own):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (own.parent / PROFILES_MARK).touch()
    except OSError as error:
        raise InputError(f"Cannot use {own} as a profile's home: {error.strerror}.") from None
    return own, is_new
