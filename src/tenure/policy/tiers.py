"""What a tier lets an agent do, whatever its mode and the rules allow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.runs import IN_A_COPY, RunSettings, Tier
from tenure.policy.rules import Pattern, Rule


def ceiling(context: Context, tier: Tier | None, part: Effects, contained: bool) -> Decision | None:
    """A Student is denied whatever is real, and an Intern asked. `contained` is whether a sandbox holds commands."""
    if tier not in IN_A_COPY or not (real := _what_is_real(context, part, contained)):
        return None
    if tier == "student":
        return Decision("deny", f"a Student changes nothing real, and {real}. Hand back an answer or a diff.", "tier")
    return Decision("ask", f"an Intern asks before anything real, and {real}.", "tier")


def granted(settings: RunSettings, tier: Tier | None, part: Effects) -> Sequence[Rule]:
    """The charter's grants that may settle this part. None settles a destructive one."""
    if tier != "autonomous" or part.effect is not Effect.EXTERNAL or part.dangers:
        return ()
    return [Rule("allow", Pattern.parse(grant), "its charter grants it") for grant in settings.grants]


def as_in_the_workspace(settings: RunSettings, part: Effects) -> Effects:
    """So that a rule about the workspace's files holds for their copies too."""
    if not settings.desk:
        return part
    desk, workspace = Path(settings.desk.path), Path(settings.workspace)
    return replace(
        part, paths=tuple(workspace / p.relative_to(desk) if p.is_relative_to(desk) else p for p in part.paths)
    )


def _what_is_real(context: Context, part: Effects, contained: bool) -> str:
    desk, thrown_away = context.settings.desk, (context.workspace, context.boundary.scratch)
    if part.harmless or (part.effect is Effect.EXTERNAL and part.vouched):
        return ""
    if part.effect.rank >= Effect.EXTERNAL.rank:
        return f"this is {part.effect} ({part.reason.rstrip('.')})" if part.reason else f"this is {part.effect}"
    if not (desk and desk.kind == "copy"):
        return "this run is not in a throwaway copy"
    if part.effect is Effect.EXECUTE:
        return "" if contained else "no sandbox here would keep a command inside the throwaway copy"
    inside = all(any(map(path.is_relative_to, thrown_away)) for path in part.paths)
    return "" if inside else "this reaches beyond the throwaway copy"
