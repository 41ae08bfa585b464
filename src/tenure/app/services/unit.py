"""The file with which systemd or launchd keeps a worker running."""

import os
import plistlib
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tenure.app import atomic
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.text import valid_unicode

MARK = "Written by `tenure service`"
LABEL = "tenure.serve"
CLOSING_SECONDS = 20  # after the drain
_KEPT = ("PATH", "LANG", "TENURE_CACHE", "TENURE_MACHINE")
_MISSED = re.compile(r"TENURE_\w+|\w+_API_KEY|AWS_(ACCESS_KEY_ID|PROFILE)|(?i:https?_proxy)")


@dataclass(frozen=True)
class Unit:
    path: Path
    text: str
    enable: tuple[str, ...]  # commands
    left_out: tuple[str, ...]  # variables that are set here, and that the service will not have


def unit_for(system: System, manager: str, arguments: Sequence[str], drain: float) -> Unit:
    """`arguments` are those of the `tenure` command. No value that may be a secret goes into it."""
    environ = system.environ
    if environ.get("TENURE_DATABASE_URL"):
        raise InputError(
            "The service would not have TENURE_DATABASE_URL, which may hold a password. "
            f"Put it in {system.home / 'config.yaml'} as `database_url`, and unset the variable."
        )
    variables = {"TENURE_HOME": str(system.home)} | {name: environ[name] for name in _KEPT if environ.get(name)}
    command, patience = [sys.executable, "-P", "-m", "tenure", *arguments], round(drain) + CLOSING_SECONDS
    for word in (*command, *variables.values()):
        if re.search(r"[\x00-\x1f\x7f]", word) or valid_unicode(word) != word:
            raise InputError(f"{word!a} has a character that a service's file cannot hold. Rename it.")
    left_out = tuple(sorted(name for name in environ if _MISSED.fullmatch(name) and name not in variables))
    if manager == "launchd":
        path = Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist"
        enable = f"launchctl bootstrap gui/{os.getuid()} {shlex.quote(str(path))}"
        return Unit(path, _plist(command, variables, patience, system.home / "serve.log"), (enable,), left_out)
    path = Path(environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user/tenure.service")
    commands = ("systemctl --user daemon-reload", "systemctl --user enable --now tenure", "loginctl enable-linger")
    return Unit(path, _systemd(command, variables, patience), commands, left_out)


def write(unit: Unit) -> None:
    def replace_ours(had: str) -> str:
        if had and MARK not in had:
            raise InputError(f"{unit.path} was not written by this command. Move it aside, or see ours with --print.")
        return unit.text

    unit.path.parent.mkdir(parents=True, exist_ok=True)
    atomic.rewrite(unit.path, replace_ours)


def _systemd(command: Sequence[str], variables: dict[str, str], patience: int) -> str:
    words = [command[0], *(each.replace("$", "$$") for each in command[1:])]  # only arguments are expanded
    lines = [f"# {MARK}", "[Unit]", "Description=Tenure", "", "[Service]", f"ExecStart={' '.join(map(_quoted, words))}"]
    lines += [f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()]
    # `mixed` sends SIGTERM to the worker alone, so that the commands of its runs can finish.
    lines += ["Restart=always", "RestartSec=5", "KillMode=mixed", f"TimeoutStopSec={patience}"]
    return "\n".join([*lines, "", "[Install]", "WantedBy=default.target", ""])


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _plist(command: Sequence[str], variables: dict[str, str], patience: int, log: Path) -> str:
    job = {"Label": LABEL, "ProgramArguments": list(command), "EnvironmentVariables": variables, "KeepAlive": True}
    job |= {"RunAtLoad": True, "ExitTimeOut": patience, "StandardErrorPath": str(log)}
    return plistlib.dumps(job).decode().replace("<plist", f"<!-- {MARK} -->\n<plist", 1)
