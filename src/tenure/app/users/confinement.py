"""What a user who is no admin may not do, whichever surface asks."""

from pathlib import Path
from typing import TYPE_CHECKING

from tenure.core.errors import ForbiddenError, InputError
from tenure.core.sandbox import under
from tenure.sandbox.boundary import real

if TYPE_CHECKING:
    from tenure.app.system import System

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


def own_path(system: "System", path: Path) -> Path:
    """A path that the user named, which for a confined one must lead into their workspace. Links are resolved then."""
    if not system.confined:
        return path
    try:
        found = real(path)
    except (ValueError, OSError):
        raise InputError(f"{str(path)[:200]!r} is not a usable path.") from None
    if not under(found, system.workspace):
        raise ForbiddenError(f"{str(path)[:200]} is outside your workspace. Put it there first.")
    return found
