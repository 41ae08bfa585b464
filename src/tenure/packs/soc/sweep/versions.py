"""Each ecosystem's order of versions. A function gives a key to compare, or raises ValueError."""

import re
from collections.abc import Callable
from typing import Any

from packaging.version import Version

Order = Callable[[str], Any]

_APK = re.compile(r"(\d+)((?:\.\d+)*)([a-z]?)((?:_[a-z]+\d*)*)(?:~([0-9a-f]+))?(?:-r(\d+))?", re.ASCII)
_APK_SUFFIXES = {"alpha": -4, "beta": -3, "pre": -2, "rc": -1, "cvs": 1, "svn": 2, "git": 3, "hg": 4, "p": 5}
_SEMVER = re.compile(r"v?(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)


def debian(version: str) -> Any:
    epoch, upstream, revision = _split(version, r"[A-Za-z0-9.+~:-]+")
    return epoch, _debian_part(upstream), _debian_part(revision)


def rpm(version: str) -> Any:
    epoch, upstream, release = _split(version, r"[A-Za-z0-9.+~^_-]+")
    return epoch, _rpm_part(upstream), _rpm_part(release) if release else []


def apk(version: str) -> Any:
    """Where two differ in kind, the order is: pre-release, the end, revision, hash, later suffix, letter, number."""
    if not (found := _APK.fullmatch(version)):
        raise ValueError(version)
    first, numbers, letter, suffixes, commit, revision = found.groups()
    key: list[tuple[Any, ...]] = [(6, 1, int(first))]
    key += [(6, 0, each) if each[0] == "0" else (6, 1, int(each)) for each in numbers.split(".")[1:]]
    key += [(5, letter)] * bool(letter)
    for name, number in re.findall(r"_([a-z]+)(\d*)", suffixes):
        if not (rank := _APK_SUFFIXES.get(name)):
            raise ValueError(version)
        key += [(4 if rank > 0 else -1, rank), *([(3, int(number))] if number else [])]
    return [*key, *([(2, commit)] if commit else []), *([(1, int(revision))] if revision else []), (0,)]


def python(version: str) -> Any:
    """A local build, such as 2.0+cpu, has the faults of its release."""
    return Version(Version(version).public)


def semver(version: str) -> Any:
    if not (found := _SEMVER.fullmatch(version)):
        raise ValueError(version)
    early = [(0, int(each)) if each.isdigit() else (1, each) for each in found[4].split(".")] if found[4] else [(2,)]
    return int(found[1]), int(found[2]), int(found[3]), early


ORDERS: dict[str, Order] = {"dpkg": debian, "rpm": rpm, "apk": apk, "python": python}


def _split(version: str, characters: str) -> tuple[int, str, str]:
    if not (found := re.fullmatch(rf"(?:([0-9]+):)?({characters})", version)):
        raise ValueError(version)
    upstream, dash, revision = found[2].rpartition("-")
    return (int(found[1] or 0), upstream, revision) if dash else (int(found[1] or 0), revision, "")


def _debian_part(text: str) -> list[tuple[list[int], int]]:
    """A tilde comes before the end of the text, that before letters, and those before other signs."""
    pairs = re.findall(r"(\D*)(\d*)", text)[:-1] or [("", "")]
    return [
        ([*(-1 if each == "~" else ord(each) + 256 * (not each.isalpha()) for each in letters), 0], int(digits or 0))
        for letters, digits in [*pairs, ("", "")]
    ]


def _rpm_part(text: str) -> list[tuple[Any, ...]]:
    """A tilde comes before the end of the text, that before a caret, that before letters, and those before digits."""
    signs = {"~": (-1,), "^": (1,)}
    pieces = re.findall(r"[~^]|[A-Za-z]+|\d+", text)
    return [*(signs.get(each) or ((3, int(each)) if each.isdigit() else (2, each)) for each in pieces), (0,)]
