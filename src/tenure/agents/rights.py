"""What a run may do, from its position and from the run that delegated it. Rights only shrink."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

from tenure.agents.position import Position
from tenure.core.context import Context
from tenure.core.runs import ASSISTANT, CHAT_SERVICE, SCHEDULE_SERVICE, Ancestor, Mode, RunSettings, Tier, lowest
from tenure.core.tools import SUPPLIED
from tenure.policy.taint import taint

Number = TypeVar("Number", int, float)

# These touch only the agent's own state, so a position need not list them.
ALWAYS = ("hand_back", "history", "message", "apply_changes", "load_skill", "remember", "recall", "search_sessions")
CANVAS = "canvas_*"  # nor these, which touch only the conversation
SCHEDULED_ONLY = ("nothing_to_report",)
CHAT_ONLY = ("send_file",)
ASSISTANTS_ONLY = ("save_skill", "extract_facts", "propose_position")
SPECIALISTS_ONLY = ("hand_back",)
NO_MODELS = ("reflect",)  # only Tenure calls these
_CAUTION: tuple[Mode, ...] = ("plan", "bubble", "default", "accept-edits", "auto")


def of_position(
    base: RunSettings, position: Position, tier: Tier, named: Mode | None, tools: Collection[str]
) -> RunSettings:
    """`named` is a mode that the user chose. `tools` are all that there are."""
    per_task = [each for each in position.budgets if each.per == "task"]
    listed = position.tools
    wanted = None if listed is None else (*listed, *ALWAYS, CANVAS, *["run_skill"] * ("shell" in listed))
    return replace(
        base,
        agent=position.name,
        tier=tier,
        mode=strictest(named, position.mode),
        max_steps=position.max_steps or base.max_steps,
        budget_usd=_least(base.budget_usd, *(each.usd for each in per_task)),
        budget_tokens=_least(base.budget_tokens, *(each.tokens for each in per_task)),
        only_tools=wanted
        and (*(name for name in tools if any(fnmatchcase(name, e) for e in wanted)), *_supplied(position)),
        grants=position.grants,
        host=position.host or "",
        route_easy_turns=False,
    )


def held_to(position: Position, settings: RunSettings) -> RunSettings:
    """For settings that were made earlier or changed by the user, while the position may have been tightened."""
    grants = tuple(each for each in settings.grants if each in position.grants)
    asks = None if settings.trying and position.mode != "plan" else position.mode  # in a trial nobody can be asked
    return replace(settings, mode=strictest(settings.mode, asks), grants=grants)


def under(parent: Context, own: RunSettings) -> RunSettings:
    """A child's settings. What the assistant would only ask about, a specialist may do if its tier allows."""
    above = parent.settings
    inherits_mode = above.tier or above.mode == "plan" or own.agent == ASSISTANT
    return replace(
        own,
        mode=strictest(own.mode, above.mode) if inherits_mode else own.mode,
        tier=lowest(own.tier, above.tier),
        grants=tuple(each for each in own.grants if not above.tier or each in above.grants),
        only_tools=common(own.only_tools, above.only_tools),
        allowed=above.allowed,
        service="",
        guarded=above.guarded,
        hidden=above.hidden,
        rehearsal=above.rehearsal,
        desk=above.desk,
        host=above.host or own.host,
        trusted=above.trusted,
        untrusted_task=bool(taint(parent)),
        shared_budget=above.shared_budget,
        ancestors=lineage(parent),
        schema=None,
        direct=False,
    )


def lineage(parent: Context) -> tuple[Ancestor, ...]:
    above = parent.settings
    return (*above.ancestors, Ancestor(parent.run, above.agent, above.budget_usd, above.budget_tokens))


def may_use(settings: RunSettings, tool: str) -> bool:
    withheld: tuple[str, ...] = SPECIALISTS_ONLY if settings.agent == ASSISTANT else ASSISTANTS_ONLY
    if tool in SCHEDULED_ONLY:
        return settings.tools and settings.service.startswith(SCHEDULE_SERVICE)
    withheld += () if settings.direct else NO_MODELS
    withheld += () if settings.service.startswith(CHAT_SERVICE) else CHAT_ONLY
    return (
        settings.tools and tool not in withheld and (settings.only_tools is None or _within(tool, settings.only_tools))
    )


def strictest(*modes: Mode | None) -> Mode:
    return min(filter(None, modes), key=_CAUTION.index, default="auto")


def _least(*limits: Number | None) -> Number | None:
    return min((each for each in limits if each is not None), default=None)


def common(one: tuple[str, ...] | None, other: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if one is None or other is None:
        return other if one is None else one
    both = [*(name for name in one if _within(name, other)), *(name for name in other if _within(name, one))]
    return tuple(dict.fromkeys(both))


def _supplied(position: Position) -> list[str]:
    """MCP tools are found late, so their globs stay. It has all of a required server's, unless it names some."""
    named = [each for each in position.tools or () if each.startswith(SUPPLIED)]
    wide = any(each.endswith("*") and SUPPLIED.startswith(each.rstrip("*")) for each in position.tools or ())
    starts = [f"{SUPPLIED}{server}__" for server in position.servers]
    whole = [f"{start}*" for start in starts if not any(each.startswith(start) for each in named)]
    return [f"{SUPPLIED}*"] if wide else [*named, *whole]


def _within(name: str, allowed: Collection[str]) -> bool:
    """`name` may be a glob too. Then all that it matches must be allowed."""
    globs = (each for each in allowed if each.startswith(SUPPLIED) and not ("?" in each and "*" in name))
    return name in allowed or any(fnmatchcase(name, each) for each in globs)
