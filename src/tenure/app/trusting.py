"""Records that the user trusts a folder, and with it the hooks and config that they were shown."""

from dataclasses import replace
from pathlib import Path

from tenure.app.direct import note_change, put_on_record
from tenure.app.own_files import OwnFiles
from tenure.app.system import System
from tenure.app.users.confinement import check_may_act, check_mode
from tenure.app.workspaces import Standing
from tenure.core.errors import InputError
from tenure.core.events import Administered
from tenure.core.runs import ASSISTANT, Mode


def to_approve(system: System, workspace: Path) -> OwnFiles | None:
    """Raises InputError if they could not be used."""
    if offered := system.workspaces.offered(workspace):
        from tenure.app.own_config import read_config
        from tenure.app.services.hooks.file import read_hooks

        read_hooks(offered, workspace)
        read_config(offered)
    return offered


def offer(system: System, workspace: Path) -> OwnFiles | None:
    """For a question about the whole folder, which a fault in these must not hold up."""
    try:
        return to_approve(system, workspace)
    except InputError as error:
        system.announce(f"This folder's own hooks and config stay off. {error}")
        return None


def trust(system: System, workspace: Path, mode: Mode | None, shown: OwnFiles | None) -> Standing:
    """With nothing `shown`, what was approved before stays so."""
    check_may_act(system)
    check_mode(system, mode)
    before = system.workspaces.standing(workspace) or Standing(False)
    standing = Standing(True, mode, shown.digest if shown else before.approved, before.servers)
    if shown:
        system.workspaces.keep_copy(shown)
    if shown and standing.approved != before.approved:
        noted = Administered(ASSISTANT, "hooks trusted", f"{shown.folder}, {shown.digest}", system.principal.user)
        put_on_record(system, f"trusted {shown.folder}", noted)
    _remember(system, workspace, standing)
    return standing


def trust_own(system: System, workspace: Path, shown: OwnFiles) -> None:
    """Its hooks and config, and its files with them. Its mode stays."""
    standing = system.workspaces.standing(workspace)
    trust(system, workspace, standing.mode if standing else None, shown)


def distrust(system: System, workspace: Path, mode: Mode | None = None) -> Standing:
    """Its files, and all that was approved there."""
    check_may_act(system)
    check_mode(system, mode)
    _remember(system, workspace, standing := Standing(False, mode))
    return standing


def distrust_own(system: System, workspace: Path) -> None:
    """Only its hooks and config."""
    check_may_act(system)
    if (standing := system.workspaces.standing(workspace)) and standing.approved:
        system.workspaces.remember(workspace, replace(standing, approved=""))
        note_change(system, "hooks no longer trusted", str(workspace))


def _remember(system: System, workspace: Path, standing: Standing) -> None:
    before = system.workspaces.standing(workspace) or Standing(False)
    if (standing.trusted, standing.mode) != (before.trusted, before.mode):
        action = "folder trusted" if standing.trusted else "folder not trusted"
        note_change(system, action, f"{workspace}, in {standing.mode} mode" if standing.mode else str(workspace))
    system.workspaces.remember(workspace, standing)
