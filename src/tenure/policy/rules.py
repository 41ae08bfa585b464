"""Standing rules: `TOOL`, or `TOOL(COMMAND PREFIX host:NAME path:GLOB)` with any of the three conditions."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Self

from tenure.core.effects import Effect, Effects, Verdict

_FORM = re.compile(r"([\w*.-]+)\s*(?:\((.*)\))?", re.DOTALL)
_HOST = re.compile(r"(\*\.)?[\w.:-]+")


@dataclass(frozen=True)
class Pattern:
    tool: str
    prefix: tuple[str, ...] = ()
    host: str | None = None
    path: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError with the fix."""
        form = _FORM.fullmatch(text.strip())
        if not form:
            raise ValueError(f"{text!r} is not a rule. Write TOOL or TOOL(...), such as shell(git push)")
        tool, prefix = "shell" if form[1].lower() == "shell" else form[1], []
        named: dict[str, str] = {}
        for word in shlex.split(form[2] or ""):
            key, colon, value = word.partition(":")
            if not (colon and key in ("host", "path")):
                prefix.append(word)
            elif not value or named.setdefault(key, value) != value:
                raise ValueError(f"{key}: takes one value, with no space after the colon")
        if prefix and prefix[-1].endswith("*"):
            raise ValueError("a command is matched by its first words, so leave out the *")
        if prefix and not fnmatchcase("shell", tool):
            raise ValueError(f"only shell takes a command. Write {tool}(path:{prefix[0]}) or {tool}(host:{prefix[0]})")
        if "host" in named and not _HOST.fullmatch(named["host"]):
            raise ValueError("host: takes a name such as example.com or *.example.com, with no scheme or path")
        return cls(tool, tuple(prefix), named["host"].lower() if "host" in named else None, named.get("path"))

    def __str__(self) -> str:
        named = [f"{key}:{value}" for key, value in (("host", self.host), ("path", self.path)) if value]
        words = [word if re.fullmatch(r"[^\s'\"\\]+", word) else shlex.quote(word) for word in (*self.prefix, *named)]
        return f"{self.tool}({' '.join(words)})" if words else self.tool

    def covers(self, tool: str, part: Effects, workspace: Path) -> bool:
        """The strict match, for allowing: everything that the part does lies within the pattern."""
        # The paths that a program is given don't bound what it does.
        unbounded = part.words and not self.prefix and (part.effect is Effect.EXECUTE or part.network)
        return (
            fnmatchcase(tool, self.tool)
            and part.words[: len(self.prefix)] == self.prefix
            and (not self.host or (bool(part.hosts) and all(_is_host(each, self.host) for each in part.hosts)))
            and (not self.path or (bool(part.paths) and not unbounded and all(self._paths(part, workspace))))
        )

    def touches(self, tool: str, part: Effects, workspace: Path) -> bool:
        """The wide match, for asking and denying: something that the part does lies within the pattern."""
        return (
            fnmatchcase(tool, self.tool)
            and (not self.prefix or _starts_loosely(part.words, self.prefix))
            and (not self.host or any(_is_host(each, _without_port(self.host)) for each in part.hosts))
            and (not self.path or any(self._paths(part, workspace)))
        )

    def _paths(self, part: Effects, workspace: Path) -> list[bool]:
        steps = Path(os.path.expanduser(self.path or "")).parts  # noqa: PTH111 (Path's own raises for ~$*.docx)
        fixed = next((index for index, step in enumerate(steps) if re.search(r"[*?]", step)), len(steps))
        root = workspace.joinpath(*steps[:fixed]).resolve()  # calls name their paths with links resolved
        return [path.is_relative_to(root) and _glob(path.relative_to(root).parts, steps[fixed:]) for path in part.paths]


@dataclass(frozen=True)
class Rule:
    verdict: Verdict
    pattern: Pattern
    reason: str = ""
    role: str | None = None
    expires_in: float | None = None
    workspace: Path | None = None  # None: in every workspace

    def __str__(self) -> str:
        return f"{self.verdict} {self.pattern}"

    def matches(self, tool: str, part: Effects, workspace: Path) -> bool:
        if self.workspace and not workspace.is_relative_to(self.workspace):
            return False
        match = self.pattern.covers if self.verdict == "allow" else self.pattern.touches
        return match(tool, part, workspace)


def _is_host(host: str, wanted: str) -> bool:
    return fnmatchcase(_ascii(host), _ascii(wanted))


def _ascii(host: str) -> str:
    """As it goes over the wire, which is how the web tools name it."""
    name = host.lower().rstrip(".")
    if not name.isascii():
        import idna

        with suppress(idna.IDNAError):
            return ".".join(
                each if each.isascii() else idna.encode(each, uts46=True).decode() for each in name.split(".")
            )
    return name


def _without_port(host: str) -> str:
    """Calls name no port, so a rule that does allows nothing, and asks about or denies the whole host."""
    return host.partition(":")[0] if host.count(":") == 1 else host


def _starts_loosely(words: tuple[str, ...], prefix: tuple[str, ...]) -> bool:
    """`git push` also matches `/usr/bin/git -C repo push`: options, and the word after one, may come between."""
    if not words or PurePath(words[0]).name != PurePath(prefix[0]).name:
        return False
    wanted = list(prefix[1:])
    for before, word in pairwise(words):
        if wanted and word == wanted[0]:
            del wanted[0]
        elif not (word.startswith("-") or before.startswith("-")):
            break
    return not wanted


def _glob(steps: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """`*` stays within one name and `**` spans folders. What matches a folder matches all that is in it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_glob(steps[skip:], pattern[1:]) for skip in range(len(steps) + 1))
    return bool(steps) and fnmatchcase(steps[0], pattern[0]) and _glob(steps[1:], pattern[1:])
