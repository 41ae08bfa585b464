"""What runs when something happens, and what it did."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from tenure.app import own_settings, trusting
from tenure.app.own_settings import CheckedSettings, SettingsFile
from tenure.app.services.hooks import managing, showing
from tenure.app.services.hooks.managing import Tried
from tenure.app.services.hooks.showing import HookFindings, HookFiring, ShownHook
from tenure.core.errors import ConflictError
from tenure.server.access import Admin, Me
from tenure.server.routes.policy import SettingsChange, SettingsText
from tenure.server.shapes import Body

router = APIRouter(prefix="/api/hooks", tags=["hooks"])


class HookTest(Body):
    subject: str = Field("", max_length=100_000, description="The event's shell command, file or text.")
    tool: str | None = Field(None, description="A call to this tool; `subject` is its JSON arguments.")


class HookTrust(Body):
    digest: str = Field(description="Of the files that you were shown.")


@dataclass(frozen=True)
class ResumedHook:
    name: str
    state: str = "on"


@dataclass(frozen=True)
class WorkspaceHooks:
    listing: str = ""  # the workspace's own hooks, scripts and config; empty if it has none
    digest: str = ""
    trusted: bool = False


@router.get("")
def list_hooks(me: Me) -> list[ShownHook]:
    return showing.listing(me, me.workspace)


@router.get("/check")
def check_hooks(me: Me) -> HookFindings:
    """What would keep a hook from doing its job. None is run."""
    return showing.check(me, me.workspace)


@router.get("/log")
def hook_log(me: Me, name: str | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 30) -> list[HookFiring]:
    """The latest first."""
    return showing.history(me, name, limit)


@router.get("/file")
def get_hooks_file(me: Me) -> SettingsFile:
    return own_settings.read(me, "hooks.yaml")


@router.put("/file")
def save_hooks_file(me: Me, body: SettingsChange) -> SettingsFile:
    return own_settings.save(me, "hooks.yaml", body.source, body.revision)


@router.post("/file/check")
def check_hooks_file(me: Me, body: SettingsText) -> CheckedSettings:
    """Its first fault, with the line. Nothing is stored."""
    return own_settings.check(me, "hooks.yaml", body.source)


@router.get("/trust")
def get_workspace_hooks(me: Admin) -> WorkspaceHooks:
    """What the `.tenure` folder of your workspace would have Tenure do."""
    if not (offered := trusting.to_approve(me, me.workspace)):
        return WorkspaceHooks()
    return WorkspaceHooks(me.redact(offered.listing()), offered.digest, me.workspaces.approves(me.workspace, offered))


@router.put("/trust")
def trust_workspace_hooks(me: Admin, body: HookTrust) -> WorkspaceHooks:
    """Trust them as they were shown, and the workspace's files with them."""
    offered = trusting.to_approve(me, me.workspace)
    if not offered or offered.digest != body.digest:
        raise ConflictError("The workspace's own hooks and config are not those that you were shown. Look again.")
    trusting.trust_own(me, me.workspace, offered)
    return get_workspace_hooks(me)


@router.delete("/trust")
def distrust_workspace_hooks(me: Admin) -> WorkspaceHooks:
    trusting.distrust_own(me, me.workspace)
    return get_workspace_hooks(me)


@router.post("/{hook}/test")
async def test_hook(me: Me, hook: str, body: HookTest) -> Tried:
    """Run its action, for real, on a made-up event. Unless the hook can block, it is queued: see the log."""
    return await managing.try_out(me, me.workspace, hook, body.subject, body.tool, queued=True)


@router.post("/{hook}/resume")
def resume_hook(me: Me, hook: str) -> ResumedHook:
    """Let it fire again after it was paused at a limit."""
    managing.resume(me, me.workspace, hook)
    return ResumedHook(hook)
