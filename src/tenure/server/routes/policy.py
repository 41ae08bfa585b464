"""Standing rules, why a call would be allowed, asked about or denied, and trust in one's workspace."""

from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter
from pydantic import Field

from tenure.app import own_settings, rulebook, trusting
from tenure.app.explain import Explainer, Explanation
from tenure.app.own_settings import CheckedSettings, SettingsFile
from tenure.app.rulebook import ShownRule
from tenure.app.workspaces import Standing
from tenure.core.runs import Mode
from tenure.core.text import map_text
from tenure.server.access import Me
from tenure.server.shapes import Body

router = APIRouter(prefix="/api/policy", tags=["policy"])


class SettingsText(Body):
    source: str = Field(description="YAML.")


class SettingsChange(SettingsText):
    revision: str | None = Field(None, description="Refuse if the file is no longer at this one.")


class PolicyQuestion(Body):
    command: str = Field(max_length=100_000, description="A shell command, or the JSON arguments of `tool`.")
    tool: str | None = None
    mode: Mode | None = None
    session: str | None = Field(None, description="As if in this conversation.")


class TrustChange(Body):
    trusted: bool
    mode: Mode | None = Field(None, description="For runs there that name none.")


@dataclass(frozen=True)
class Trust:
    workspace: Path
    trusted: bool
    mode: Mode | None


@router.get("")
def list_rules(me: Me) -> list[ShownRule]:
    """The owner's ask and deny rules, which bind everyone, and then your own."""
    me.secrets.refresh()
    return map_text(list(map(rulebook.shown, me.rulebook.rules())), me.redact)


@router.post("/check")
def explain_decision(me: Me, body: PolicyQuestion) -> Explanation:
    """Nothing is run."""
    return Explainer(me, me.workspace, body.session, body.mode).explain(body.command, body.tool)


@router.get("/file")
def get_policy_file(me: Me) -> SettingsFile:
    return own_settings.read(me, "policy.yaml")


@router.put("/file")
def save_policy_file(me: Me, body: SettingsChange) -> SettingsFile:
    return own_settings.save(me, "policy.yaml", body.source, body.revision)


@router.post("/file/check")
def check_policy_file(me: Me, body: SettingsText) -> CheckedSettings:
    """Its first fault, with the line. Nothing is stored."""
    return own_settings.check(me, "policy.yaml", body.source)


@router.get("/trust")
def get_trust(me: Me) -> Trust:
    standing = me.workspaces.standing(me.workspace) or Standing(False)
    return Trust(me.workspace, standing.trusted, standing.mode)


@router.put("/trust")
def set_trust(me: Me, body: TrustChange) -> Trust:
    """Reading the files of a trusted workspace does not taint a conversation."""
    if body.trusted:
        trusting.trust(me, me.workspace, body.mode, None)
    else:
        trusting.distrust(me, me.workspace, body.mode)
    return get_trust(me)
