"""Carries a whole home over: its root to the assistant, and each profile to a specialist."""

import re
from pathlib import Path

from tenure.agents.position import LONGEST_CHARTER, LONGEST_NAME, RESERVED, checked_name
from tenure.app import yamlfile
from tenure.app.agents import hiring
from tenure.app.agents.positionfile import Given
from tenure.app.direct import note_change
from tenure.app.hermes import history, knowledge, models, schedules, servers
from tenure.app.hermes.ledger import Ledger
from tenure.app.hermes.source import Report, Source, mapping
from tenure.app.system import System
from tenure.core.errors import ForbiddenError, InputError
from tenure.core.paths import resolved
from tenure.core.text import one_line

_SIGNS = ("config.yaml", "SOUL.md", "memories", "state.db", "cron/jobs.json")
_ELSEWHERE = {
    "approvals": "Write deny rules in policy.yaml, and choose a `mode`.",
    "command_allowlist": "Approve each again with `always`, or write allow rules in policy.yaml.",
    "terminal": "Choose a `sandbox` in config.yaml.",
    "hooks": "Write them in hooks.yaml.",
    "personalities": "Hire a specialist for each.",
}
_FILES = {
    "auth.json": "Sign-ins cannot be moved.",
    "kanban.db": "Tenure has no board of tasks.",
    "plugins": "Hermes's plugins do not run in Tenure.",
    "hooks": "Write them in hooks.yaml.",
    "cron/output": "The jobs' conversations are in the history instead.",
}


def import_home(system: System, folder: Path, workspace: Path, *, dry_run: bool, restore: bool = False) -> Report:
    """`workspace` is where the schedules that name no folder will work. `restore` brings back what was removed."""
    if system is not system.server:
        raise ForbiddenError("Only the owner imports a home, since that sets the server's model and MCP servers.")
    folder = resolved(folder)
    if not any((folder / each).exists() for each in _SIGNS) or (folder / "tenure.db").exists():
        raise InputError(f"{folder} is not a home of Hermes's, which has {', '.join(_SIGNS)}. It is usually ~/.hermes.")
    if system.home.is_relative_to(folder):
        raise InputError(f"Tenure's home lies in {folder}, which must not change. Set TENURE_HOME to another folder.")
    system.secrets.refresh()
    root = Source(system, Report(str(folder), dry_run), Ledger(system, restore=restore), folder)
    models.carry(root)
    knowledge.persona(root)
    _belongings(root, workspace)
    for each in sorted(each for each in (folder / "profiles").glob("[!.]*") if each.is_dir()):
        if profile := _hired(root, each):
            _belongings(profile, workspace)
    if not dry_run:
        root.ledger.save()
    if root.report.imported and not dry_run:
        note_change(system, "imported from Hermes", f"{len(root.report.imported)} things from {folder}")
    return root.report


def _belongings(source: Source, workspace: Path) -> None:
    knowledge.memories(source)
    knowledge.own_skills(source)
    servers.carry(source)
    schedules.carry(source, workspace)
    history.carry(source)
    _the_rest(source)


def _hired(root: Source, folder: Path) -> Source | None:
    """Nothing goes to a specialist that merely has the same name."""
    system, name = root.system, re.sub(r"[^a-z0-9]+", "-", folder.name.lower())[:LONGEST_NAME].strip("-")
    with root.trying("specialist", folder.name):
        name = checked_name(f"hermes-{name}" if name in RESERVED else name)
        source = Source(system, root.report, root.ledger, folder, name, root, {"model", "agent.max_turns"})
        about, soul = "", knowledge.soul(source)
        with source.reading("profile.yaml"):
            about = str(mapping(yamlfile.load(folder / "profile.yaml").data).get("description") or "")
        charter = source.redact(one_line(about or soul or f"What the Hermes profile {name} did.", LONGEST_CHARTER))
        had = system.staff.find(name)
        if had and charter != had.position.charter and not (soul and soul == had.position.instructions):
            raise InputError("You have another specialist of that name. Rename the profile's folder, and import again.")
        values = {"charter": charter, "instructions": soul or None}
        values["max_steps"] = mapping(source.config.get("agent")).get("max_turns")
        with source.trying("setting", "model"):
            values["model"] = models.usable(source, source.config.get("model"))
        hiring.applied(system, Given(values), None)
        if root.takes("specialist", name, "a Student, until it earns more", present=had):
            hiring.hire(system, name, Given(values), None, None)
        return source
    return None


def _the_rest(source: Source) -> None:
    unused = []
    for key, value in source.config.items():
        inner = [f"{key}.{each}" for each in mapping(value)] if key in ("agent", "skills") else [key]
        if key in _ELSEWHERE and value:
            source.skip("setting", key, _ELSEWHERE[key])
        elif value and not key.startswith("_"):
            unused += [each for each in inner if each not in source.used]
    if unused:
        source.skip("setting", ", ".join(unused), "Tenure has no such settings.")
    if names := [name for name in source.env if name not in source.used]:
        advice = "Nothing imported uses them. See `tenure secrets set`, and for bots `tenure gateways add`."
        source.skip("secret", ", ".join(names), advice)
    for name, why in _FILES.items():
        if (path := source.folder / name).is_file() or any(path.glob("*")):
            source.skip("file", name, why)
