"""Locks a local account: its password, and by expiring it, its SSH keys. No hash is kept."""

import re
from dataclasses import dataclass
from typing import Any

from tenure import ToolError
from tenure.packs.soc.remedies.ledger import Action
from tenure.packs.soc.remedies.machine import Machine, Step
from tenure.packs.soc.targets import RefusedError, quoted

_NAME = re.compile(r"(?![0-9]+$)[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}\$?")  # digits alone would be taken for a uid
_EXPIRED = "1"  # days since 1970; 0 is ambiguous
_NOT_FOUND = 2  # getent's exit code


@dataclass(frozen=True)
class Shadow:
    password: str  # only its first character
    expiry: str


def name_of(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise RefusedError(f"{quoted(text)} is not a well-formed account name")
    return text


def uid_of(machine: Machine, name: str) -> int:
    entry = machine.read("getent", "-s", "files", "--", "passwd", name, absent=_NOT_FOUND).split(":")
    if entry[0] != name:
        raise ToolError(f"{machine} has no local account {name}. One from a directory must be locked there.")
    return int(entry[2])


def lock(machine: Machine, name: str) -> tuple[Step, dict[str, Any]]:
    """The step, and what it changes. An empty password is left alone: once locked, usermod would not give it back."""
    if not (now := _shadow(machine, name)):
        raise ToolError(f"Cannot read the shadow entry of {name} on {machine}. It has none, or that needs root.")
    changed: dict[str, Any] = {"password": True} if now.password not in ("", "!", "*") else {}
    changed |= {"expiry": now.expiry} if now.expiry != _EXPIRED else {}
    if not changed:
        raise ToolError(f"{name} is already locked on {machine}.")
    options = ["--lock"] * ("password" in changed) + ["--expiredate", _EXPIRED] * ("expiry" in changed)
    return Step(("usermod", *options, "--", name)), changed


def holds(machine: Machine, action: Action) -> bool:
    return bool(undo(machine, action))


def undo(machine: Machine, action: Action) -> list[Step]:
    """Only what the action changed, and nobody has changed since."""
    if not (now := _shadow(machine, action.target)):
        if machine.read("getent", "-s", "files", "--", "passwd", action.target, absent=_NOT_FOUND):
            raise ToolError(f"Cannot read the shadow entry of {action.target} on {machine}. That needs root.")
        return []
    options = ["--unlock"] * ("password" in action.changed and now.password == "!")
    if "expiry" in action.changed and now.expiry == _EXPIRED:
        options += ["--expiredate", action.changed["expiry"]]
    return [Step(("usermod", *options, "--", action.target))] if options else []


def _shadow(machine: Machine, name: str) -> Shadow | None:
    entry = machine.take(Step(("getent", "-s", "files", "--", "shadow", name)), absent=_NOT_FOUND).split(":")
    well_formed = len(entry) == 9 and re.fullmatch(r"[0-9]{0,9}", entry[7])
    return Shadow(entry[1][:1], entry[7]) if well_formed else None
