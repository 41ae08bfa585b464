"""A user's policy.yaml and hooks.yaml, edited as text. A file with a fault is never stored. All of this blocks."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tenure.app import rulebook, yamlfile
from tenure.app.atomic import rewrite
from tenure.app.direct import note_change
from tenure.app.own_files import OwnFiles
from tenure.app.services.hooks.file import read_hooks
from tenure.app.system import System
from tenure.app.users.confinement import check_hooks, check_may_act
from tenure.app.yamlfile import LineError
from tenure.core.errors import ConflictError, InputError
from tenure.core.text import MASK

Name = Literal["policy.yaml", "hooks.yaml"]


@dataclass(frozen=True)
class SettingsFile:
    source: str  # redacted
    revision: str


@dataclass(frozen=True)
class CheckedSettings:
    entries: int = 0
    problem: str = ""
    line: int | None = None


def read(system: System, name: Name) -> SettingsFile:
    system.secrets.refresh()
    text = system.redact(yamlfile.read_text(system.home / name) or "")
    return SettingsFile(text, _revision(text))


def check(system: System, name: Name, source: str) -> CheckedSettings:
    try:
        return CheckedSettings(_count(system, name, yamlfile.as_saved(name, source)))
    except LineError as fault:
        return CheckedSettings(problem=system.redact(fault.problem), line=fault.line)
    except InputError as fault:
        return CheckedSettings(problem=system.redact(str(fault)))


def save(system: System, name: Name, source: str, revision: str | None) -> SettingsFile:
    """With a `revision`, only if the file is still the one that was read."""
    check_may_act(system)
    count = _count(system, name, text := yamlfile.as_saved(name, source))

    def changed(had: str) -> str:
        if revision not in (None, _revision(system.redact(had))):
            raise ConflictError(f"{name} has changed since you opened it. Copy your changes, and open it again.")
        return text

    detail = f"entries: {count}; revision {_revision(text)}"
    rewrite(system.home / name, changed, record=lambda: note_change(system, f"{Path(name).stem} edited", detail))
    return SettingsFile(text, _revision(text))


def _count(system: System, name: Name, text: str) -> int:
    """Of its rules or hooks."""
    system.secrets.refresh()
    for number, line in enumerate(text.split("\n"), 1):
        if MASK in system.redact(line):
            raise LineError(Path(name), number, "this holds a secret, or its mask. Store the secret, and use its name.")
    if name == "hooks.yaml":
        only = system.workspace if system.confined else None
        check_hooks(system, hooks := read_hooks(OwnFiles(Path(), text, "", {}), only=only))
        return len(hooks)
    return len(rulebook.read_rules(yamlfile.from_text(name, text)))


def _revision(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
