"""A skill's files, apart from where they are kept."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from tenure.core.encoding import text_of
from tenure.core.errors import InputError, NotFoundError

MAIN = "SKILL.md"
MOST_FILES = 1000
MOST_BYTES = 20_000_000
DEEPEST = 12  # folders inside a skill

# What version control, package managers, systems and editors leave in a folder.
_LITTER = re.compile(
    r"(?is)\.(?:git|hg|svn|venv|env|ds_store|\w+_cache)|node_modules|__pycache__|__macosx|thumbs\.db|desktop\.ini"
    r"|\._.*|\.#.*|#.*#|.*~|\..*\.sw[a-p]"
)


class SkillError(InputError):
    """Why something is not a usable skill."""


class MissingError(SkillError, NotFoundError):
    """There is no such skill, or no such version of it."""


@dataclass(frozen=True)
class File:
    data: bytes = field(repr=False)
    executable: bool = False

    @property
    def text(self) -> str | None:
        return text_of(self.data)


Bundle = Mapping[str, File]  # by path inside the skill, with / between its parts


def digest(bundle: Bundle) -> str:
    """Pins a skill's content. Stored pins depend on every byte of this."""
    whole = hashlib.sha256()
    for path, file in sorted(bundle.items()):
        whole.update(f"{path}\0{file.executable:d}\0{hashlib.sha256(file.data).hexdigest()}\n".encode())
    return f"sha256:{whole.hexdigest()}"


@lru_cache(256)  # a thousand skills have the same few names
def is_litter(name: str) -> bool:
    return bool(_LITTER.fullmatch(name))


def is_main(path: str) -> bool:
    return path.lower() == "skill.md"


def check_size(files: int, size: int) -> None:
    if files > MOST_FILES:
        raise SkillError(f"It has more than {MOST_FILES:,} files, the limit for a skill.")
    if size > MOST_BYTES:
        raise SkillError(f"Its files hold more than {MOST_BYTES:,} bytes, the limit for a skill.")


def tidy(bundle: Bundle) -> Bundle:
    """Without litter, and with SKILL.md spelled so. Refuses what could not be written to a folder as it is."""
    check_size(len(bundle), sum(len(file.data) for file in bundle.values()))
    kept: dict[str, File] = {}
    files: set[str] = set()
    folders: set[str] = set()
    for path, file in sorted(bundle.items()):
        parts = path.split("/")
        if {"", ".", ".."} & set(parts) or re.search(r"[\0-\x1f\x7f\\\ud800-\udfff]", path):
            raise SkillError(f"{path[:80]!a} is not a plain path inside the skill.")
        if len(parts) > DEEPEST + 1 or len(path.encode()) > 255:
            raise SkillError(f"{path[:80]!a} is too long, or more than {DEEPEST} folders deep.")
        if any(map(is_litter, parts)):
            continue
        above = {"/".join(parts[:end]).casefold() for end in range(1, len(parts))}
        if path.casefold() in files or path.casefold() in folders or above & files:
            raise SkillError(f"{path!a} clashes with another path in the skill. Rename one.")
        files.add(path.casefold())
        folders |= above
        kept[MAIN if is_main(path) else path] = file
    if MAIN not in kept:
        raise SkillError(f"It has no {MAIN}.")
    return kept
