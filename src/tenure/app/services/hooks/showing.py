"""Hooks as the commands print them and the API returns them. All of this blocks."""

from dataclasses import dataclass, fields
from pathlib import Path

from tenure.app.services.hooks import managing
from tenure.app.system import System


@dataclass(frozen=True)
class ShownHook:
    name: str
    on: str
    action: str
    what: str
    workspace: Path | None
    own: bool  # it is the workspace's, and not the home's
    state: str
    why: str


@dataclass(frozen=True)
class HookFindings:
    hooks: int
    problems: list[str]


@dataclass(frozen=True)
class HookFiring:
    id: str
    hook: str
    event: str
    action: str
    workspace: str
    state: str
    detail: str
    run: str
    chain: tuple[str, ...]
    created: float
    ended: float | None


def listing(system: System, workspace: Path) -> list[ShownHook]:
    system.secrets.refresh()
    return [
        ShownHook(h.name, h.on, h.action, system.redact(h.what), h.workspace, bool(h.source), each.state, each.why)
        for each in managing.listing(system, workspace)
        for h in [each.hook]
    ]


def check(system: System, workspace: Path) -> HookFindings:
    count = len(managing.listing(system, workspace))
    return HookFindings(count, list(map(system.redact, managing.doubts(system, workspace))))


def history(system: System, name: str | None, limit: int) -> list[HookFiring]:
    firings = managing.history(system, name, limit)
    return [HookFiring(*(getattr(each, field.name) for field in fields(HookFiring))) for each in firings]
