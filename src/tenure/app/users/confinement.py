"""What a user who is no admin may not do, whichever surface asks."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.core.checks import Check
from tenure.core.errors import ForbiddenError, InputError, ToolError
from tenure.core.runs import CASE_SESSIONS, RunSettings
from tenure.core.sandbox import under
from tenure.sandbox.boundary import open_file, real

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.triggers.hooks import Hook

READ_ONLY = "A viewer can look, but cannot change or run anything. Ask an admin for the role of member."


def admins_only(system: "System", what: str) -> None:
    """For whatever runs unsandboxed, or reaches the server's files or network. `what` follows "Only an admin can"."""
    if system.confined:
        raise ForbiddenError(f"Only an admin can {what}.")


def why_barred(system: "System") -> str:
    """Why nothing may be changed or run for this user now. Empty if it may."""
    if system is system.server:
        return ""
    account = system.account
    if account.disabled:
        return f"The user {account.name} is {'removed' if account.removed else 'disabled'}."
    if "viewer" in (account.role, system.role):
        return READ_ONLY
    return f"{account.name} is no longer an admin. Try again." if account.role != "admin" == system.role else ""


def check_may_act(system: "System") -> None:
    """The database refuses a viewer by itself. Call this before changing a file."""
    if why := why_barred(system):
        raise ForbiddenError(why)


def check_run(system: "System", settings: RunSettings, session: str) -> None:
    """Before a run starts or is resumed. A specialist's mode is its tier's, and an exercise works in a copy."""
    check_may_act(system)
    if not (settings.tier or session.startswith(CASE_SESSIONS)):
        check_mode(system, settings.mode)
    if settings.host:
        admins_only(system, "use SSH hosts")


def may_choose_auto(system: "System") -> bool:
    return not system.confined or system.config.members.auto or system.server.own_config.mode == "auto"


def check_mode(system: "System", mode: str | None) -> None:
    if mode == "auto" and not may_choose_auto(system):
        raise ForbiddenError(
            "Members cannot choose the mode `auto` here. Use accept-edits and allow rules, "
            "or ask an admin to set `members.auto` in config.yaml."
        )


def check_model(system: "System", name: str) -> None:
    """A model's name can be a file of this machine, or lead to a server or a key that was not meant for all."""
    if not system.confined:
        return
    config = system.server.own_config
    named = (config.model, config.small_model, config.summariser_model, *config.fallback, *config.models)
    panel = (config.plugins.get("mixture") or {}).get("models") or ()
    if not (name in (*named, *panel) or any(fnmatchcase(name, each) for each in config.members.models)):
        raise ForbiddenError(
            f"Members cannot use the model {name[:80]!r} here. An admin can add it to `members.models`."
        )


def check_checks(system: "System", checks: Iterable[Check]) -> None:
    """A loaded plugin knows whether its user is confined. A check that is only an entry point does not."""
    from tenure.agents.checks.plugins import offered

    named = {each.value for each in checks if each.kind == "plugin"}
    if named and named - offered(system.plugins).keys():
        admins_only(system, "use a check from a plugin, which runs outside the sandbox")


def check_hooks(system: "System", hooks: "Iterable[Hook]") -> None:
    for hook in hooks if system.confined else ():
        try:
            if hook.action == "run":
                admins_only(system, "have a hook run a command")
            if hook.workspace not in (None, system.workspace):
                raise ForbiddenError(f"Its workspace must be yours, {system.workspace}.")
            if hook.to:
                check_channel(system, hook.to.partition(":")[0].strip().lower())
            check_mode(system, hook.mode)
        except ForbiddenError as error:
            raise ForbiddenError(f"The hook {hook.name} is refused. {error}") from None


def check_channel(system: "System", kind: str) -> None:
    if kind in ("file", "webhook", "desktop"):
        admins_only(system, f"send notifications to a {kind}. Use `inbox`, or a chat platform")


def own_path(system: "System", path: Path) -> Path:
    """A path that the user named, with its links resolved. A confined user's must lead to a file of their own.

    Open it with `sandbox.boundary.open_file`, since their commands may swap in a link meanwhile.
    """
    try:
        found = real(path)
    except (ValueError, OSError):
        raise InputError(f"{str(path)[:200]!r} is not a usable path.") from None
    if system.confined and not (under(found, system.workspace) or under(found, system.home)):
        raise ForbiddenError(f"{str(path)[:200]} is outside your workspace. Put it there first.")
    return found


def read_own(system: "System", path: Path, most: int = -1) -> bytes:
    """Up to `most` bytes of such a file."""
    try:
        with open_file(own_path(system, path)) as file:
            return file.read(most)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except (OSError, ToolError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
