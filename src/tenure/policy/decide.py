"""Allow, ask or deny: the mode's table, refined by standing rules and the taint rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.runs import Mode, Tier
from tenure.core.sandbox import Sandbox
from tenure.policy import tiers
from tenure.policy.rules import Pattern, Rule
from tenure.policy.suggest import suggest
from tenure.policy.taint import taint

# The most that each mode allows unasked. Beyond it `plan` denies, and the others ask.
CEILING: dict[Mode, Effect] = {
    "plan": Effect.READ,
    "default": Effect.READ,
    "bubble": Effect.READ,
    "accept-edits": Effect.WRITE,
    "auto": Effect.EXECUTE,
}

_DOES = {
    Effect.NONE: "it touches only the agent's own state",
    Effect.READ: "it only reads the workspace",
    Effect.WRITE: "it changes the workspace",
    Effect.EXECUTE: "it runs code",
    Effect.EXTERNAL: "it reaches outside the workspace",
    Effect.DESTRUCTIVE: "it may not be possible to undo",
}


@dataclass(frozen=True)
class Policy:
    rules: Callable[[], Sequence[Rule]]
    sandbox: Sandbox
    approvals_expire_in: float | None = None
    # The tier that a run has now. An agent may be demoted while it works or waits.
    tier_of: Callable[[Context], Tier | None] = lambda context: context.settings.tier

    def decide(self, context: Context, tool: str, effects: Effects) -> Decision:
        """The strictest decision on any part of the call."""
        if effects.forbidden:
            return _forbidden(effects)
        judged = self.judge(context, tool, effects)
        worst = max(judged, key=lambda pair: (pair[1].strictness, pair[0].effect.rank))[1]
        if worst.verdict != "ask":
            return replace(worst, expires_in=self.approvals_expire_in)  # a guard or hook may yet ask
        asks = [decision for _, decision in judged if decision.verdict == "ask"]
        if len(roles := {each.role for each in asks if each.role}) > 1:
            reason = (
                f"its parts need different approvers ({', '.join(sorted(roles))}), so each must be a call of its own."
            )
            return Decision("deny", reason, worst.rule)
        always = dict.fromkeys(rule for each in asks for rule in each.always) if all(e.always for e in asks) else {}
        expires_in = min((each.expires_in for each in asks if each.expires_in), default=self.approvals_expire_in)
        return replace(worst, always=tuple(always), expires_in=expires_in)

    def judge(self, context: Context, tool: str, effects: Effects) -> list[tuple[Effects, Decision]]:
        """Each part of the call, with the decision on it."""
        parts = list(effects.parts)
        if not parts or effects.effect.rank > max(part.effect.rank for part in parts):
            parts.append(replace(effects, parts=()))
        once = (Rule("allow", Pattern.parse(each), "it was approved beforehand") for each in context.settings.allowed)
        rules = [*self.rules(), *once]
        tier = None if all(part.harmless for part in parts) else self.tier_of(context)
        judged = []
        for part in parts:
            decision = self._part(context, tool, part, [*rules, *tiers.granted(context.settings, tier, part)])
            limit = tier and tiers.ceiling(context, tier, part, contained=not self._gap(context.boundary.host))
            judged.append((part, max(limit, decision, key=lambda each: each.strictness) if limit else decision))
        return judged

    def _part(self, context: Context, tool: str, part: Effects, rules: Sequence[Rule]) -> Decision:
        if part.forbidden:
            return _forbidden(part)
        workspace, seen = Path(context.settings.workspace), tiers.as_in_the_workspace(context.settings, part)
        matching = [rule for rule in rules if rule.matches(tool, seen, workspace)]
        by_mode = self._by_mode(context.settings.mode, part, context.boundary.host)
        strict = [_by_rule(rule) for rule in matching if rule.verdict != "allow"]
        strict += [Decision("ask", f"{part.insists}.", "the tool itself")] * bool(part.insists)
        if strict:
            return max([*strict, by_mode], key=lambda decision: decision.strictness)
        if by_mode.verdict != "ask":
            return by_mode
        tainted = taint(context) if part.effect.rank >= Effect.EXTERNAL.rank else ""
        outside = _changed_outside(context, tool, part)
        gaps = [_shortfall(rule.pattern, tool, part, outside, tainted) for rule in matching]
        if "" in gaps:
            return _by_rule(matching[gaps.index("")])
        reason = by_mode.reason + (f" The rule `{matching[0]}` does not settle it: {gaps[0]}." if matching else "")
        pattern = suggest(tool, seen, workspace, outside)
        fits = pattern and pattern.covers(tool, seen, workspace)
        settles = pattern and fits and not _shortfall(pattern, tool, part, outside, tainted)
        return replace(by_mode, reason=reason, always=(str(pattern),) if settles else ())

    def _gap(self, host: str) -> str:
        return (self.sandbox.on(host) if host else self.sandbox).gap

    def _by_mode(self, mode: Mode, part: Effects, host: str) -> Decision:
        why, rule = (part.reason or _DOES[part.effect]).rstrip("."), f"mode {mode}"
        beyond = part.effect.rank > CEILING[mode].rank
        if beyond and mode == "plan":
            return Decision("deny", f"plan mode allows only reading, and this is {part.effect}: {why}.", rule)
        if part.vouched and part.effect is Effect.EXTERNAL:
            return Decision("allow", f"{part.vouched.rstrip('.')}.", rule)
        if part.effect is Effect.EXECUTE and (gap := self._gap(host)):
            return Decision("ask", f"{why}, and no sandbox contains it: {gap.rstrip('.')}.", "no sandbox")
        return Decision("ask" if beyond else "allow", f"{why}.", rule)


def _changed_outside(context: Context, tool: str, part: Effects) -> list[Path]:
    """The places that allowing this part of a command would make writable."""
    if tool != "shell" or part.effect.rank < Effect.EXTERNAL.rank:
        return []
    inside = (context.workspace, context.boundary.scratch, *context.boundary.writable)
    return [path for path in part.paths if not any(map(path.is_relative_to, inside))]


def _shortfall(pattern: Pattern, tool: str, part: Effects, outside: Sequence[Path], tainted: str) -> str:
    """Why an allow rule that matches is still not enough. Empty if it is."""
    to_the_letter = pattern.tool == tool and pattern.prefix == part.words and (bool(part.words) or tool != "shell")
    if (part.effect is Effect.DESTRUCTIVE or part.dangers) and not to_the_letter:
        return "only a rule that names the whole command allows a dangerous one"
    spelled_out = to_the_letter and part.effect is Effect.DESTRUCTIVE
    if outside and (pattern.prefix or pattern.host) and not (pattern.path or spelled_out):
        return f"it may change {outside[0]}, outside the workspace, so a rule must name that with `path:`"
    stays_here = part.effect is Effect.DESTRUCTIVE and part.words and not part.network
    named = pattern.host or (part.destination and pattern.tool.startswith(part.destination))
    if tainted and not stays_here and not (named or (pattern.path and not part.network)):
        return f"this conversation has read untrusted content ({tainted}), so a rule must name the destination"
    return ""


def _by_rule(rule: Rule) -> Decision:
    reason = f"the rule `{rule}` applies{f': {rule.reason}' if rule.reason else ''}".rstrip(".") + "."
    return Decision(rule.verdict, reason, f"rule {rule}", rule.role, rule.expires_in)


def _forbidden(part: Effects) -> Decision:
    return Decision("deny", f"this is refused in every mode: {part.forbidden.rstrip('.')}.", "forbidden")
