"""A skill as something to start: its files, its commands, and what it asks for."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self

from tenure.core.errors import InputError
from tenure.core.events import Cited
from tenure.skills.bundle import Bundle, digest
from tenure.skills.format import Skill
from tenure.skills.programs.scripts import command_for, is_script, located, runnable

TIMEOUT, LONGEST_TIMEOUT = 120, 24 * 3600  # seconds

CASES = re.compile(r"(?i)tests?/cases\.jsonl")
_TEST = re.compile(r"(?i)tests?/(?:.*/)?(?:test[^/]*|[^/]*[._-]test\.\w+)")


@dataclass(frozen=True, kw_only=True)
class Launch:
    """All but the files. A deployment stores it, so a field may be added only with a default."""

    command: str
    tests: Mapping[str, str] = field(default_factory=dict)  # the command for each file of tests
    cases: str = ""  # the path of its file of cases
    secrets: Sequence[str] = ()
    network: bool = False
    timeout: float = TIMEOUT
    read_only: bool = False  # it answers in a model's place, and nobody has chosen to run it

    def stored(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def load(cls, stored: str) -> Self:
        return cls(**json.loads(stored))


@dataclass(frozen=True)
class Program:
    name: str
    version: int
    digest: str
    folder: Path  # with links resolved
    in_workspace: bool  # where an agent can rewrite it
    files: Bundle = field(repr=False)  # ready to run
    launch: Launch
    cites: tuple[Cited, ...] = ()


def program_of(skill: Skill, bundle: Bundle, folder: Path, version: int, in_workspace: bool) -> Program:
    name, timeout = skill.name, skill.metadata.get("timeout")
    if not skill.entry:
        raise InputError(f"{name} is not a program: its SKILL.md has no `metadata: {{entry: scripts/run.py}}`.")
    entry = _file_named(skill.entry, bundle, name)
    files = runnable(bundle, entry)
    launch = Launch(
        command=command_for(entry, files),
        tests={path: _test(path, files) for path in tests_in(files)},
        cases=next(filter(CASES.fullmatch, files), ""),
        secrets=skill.secrets,
        network="network" in skill.permissions,
        timeout=_seconds(timeout, name) if timeout else TIMEOUT,
        read_only=bool(skill.metadata.get("accepts")),
    )
    return Program(skill.name, version, digest(bundle), folder, in_workspace, files, launch)


def doorman_of(skill: Skill, bundle: Bundle) -> Program:
    """The program that exits with 0 for an input that the skill's own can handle."""
    named = str(skill.metadata["accepts"]).replace("\\", "/")
    return program_of(replace(skill, entry=named), bundle, Path(), 0, False)


def tests_in(files: Bundle) -> list[str]:
    return [path for path in sorted(files) if _TEST.fullmatch(path) and is_script(path, files)]


def _file_named(entry: str, bundle: Bundle, name: str) -> str:
    """A skill that was written on Windows or a Mac may name it in another case."""
    path = str(PurePosixPath(entry))
    alike = [path] if path in bundle else [each for each in bundle if each.lower() == path.lower()]
    if len(alike) != 1:
        raise InputError(f"The entry of {name}, {entry[:200]!r}, is not one of its files.")
    return alike[0]


def _test(path: str, files: Bundle) -> str:
    if not path.lower().endswith(".py"):
        return command_for(path, files)
    return f"python3 -c {shlex.quote(Path(__file__).with_name('run_tests.txt').read_text())} {located(path)}"


def _seconds(given: object, name: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(?:([smh])(?:econds?|ecs?|inutes?|ins?|ours?)?)?", str(given).lower())
    seconds = float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1) if found else 0
    if not 0 < seconds <= LONGEST_TIMEOUT:
        raise InputError(f"The `metadata.timeout` of {name} should be a time such as 90s or 15m, up to 24h.")
    return seconds
