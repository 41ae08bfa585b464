"""Which articles bind a run, and the plugins that tell its agent of them and of its checks.

Every run loads this, so it imports the rest only where there is something to enforce.
"""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure.core.checks import Check
from tenure.core.context import Context
from tenure.core.effects import Decision, Effects
from tenure.core.events import Assigned, Event, RunEnded, RunStarted
from tenure.core.plugins import Plugin
from tenure.core.runs import ASSISTANT, CASE_SESSIONS, RunSettings
from tenure.kernel.notes import Remarks

if TYPE_CHECKING:
    from tenure.agents.constitution import Article
    from tenure.app.system import System

FILE = "constitution.yaml"

say = Remarks(Path(__file__).with_suffix(".toml"))


def may_bind(system: "System", settings: RunSettings) -> bool:
    return bool(_specialists(settings)) or (system.server.home / FILE).exists()


def binding(system: "System", settings: RunSettings) -> "list[Article]":
    """The home's, the ancestors' and the agent's own, as they stand now, so that an edit reaches runs under way."""
    if not may_bind(system, settings):
        return []
    from tenure.app.agents.checkfile import load_constitution

    articles = list(load_constitution(system.server.home / FILE))
    for name in _specialists(settings):
        articles += specialist.position.constitution if (specialist := system.staff.find(name)) else ()
    return list(dict.fromkeys(articles))


def in_force(system: "System", agent: str | None = None) -> "list[tuple[str, Article]]":
    """The home's and a specialist's own, each with whom it binds. Blocks."""
    from tenure.app.agents.checkfile import load_constitution

    found = [("everyone", each) for each in load_constitution(system.server.home / FILE)]
    if agent and agent.strip().lower() != ASSISTANT:
        position = system.staff.get(agent).position
        found += [(position.name, each) for each in position.constitution]
    return found


def as_data(binds: str, article: "Article") -> dict[str, Any]:
    from tenure.app.agents.checkfile import write_articles

    return {**write_articles([article])[0], "binds": binds, "enforced": article.enforced}


def constitution(system: "System") -> Plugin:
    def sections(context: Context) -> dict[str, str]:
        lines = [_article(each) for each in binding(system, context.settings)]
        return {"constitution": say("constitution", articles="\n".join(lines))} if lines else {}

    def guard(context: Context, tool: str, _: Mapping[str, Any], effects: Effects) -> Decision | None:
        if not (articles := binding(system, context.settings)):
            return None
        from tenure.agents.constitution import denial

        return denial(articles, context, tool, effects)

    return Plugin(sections=sections, guard=guard)


def checking(system: "System") -> Plugin:
    def sections(context: Context) -> dict[str, str]:
        checks = assigned.checks if (assigned := _assigned(context)) else ()
        judged = any(check.is_program for check in checks)
        ways = dict.fromkeys(f"- {_check(check)}" for check in checks if not (judged and check.kind == "expected"))
        lines = [say("checked"), *ways] if ways else []
        if context.settings.guarded:
            lines.append(say("guarded", files=", ".join(context.settings.guarded)))
        return {"checks": "\n".join(lines)} if lines else {}

    async def listener(context: Context, event: Event) -> None:
        """A run that may be resumed, or that waits for a review, keeps its inputs until they are stale."""
        if not (isinstance(event, RunEnded) and (assigned := _assigned(context))) or assigned.drawn:
            return
        sat = context.session.startswith(CASE_SESSIONS) and event.status == "failed"
        if sat or event.stop_reason in ("answered", "violation", "superseded"):
            from tenure.app.agents.assigning import discard_inputs

            await asyncio.to_thread(discard_inputs, system, context.run)

    return Plugin(sections=sections, listener=listener)


def _assigned(context: Context) -> Assigned | None:
    latest = next((each for each in reversed(context.events) if isinstance(each, Assigned | RunStarted)), None)
    return latest if isinstance(latest, Assigned) else None


def _specialists(settings: RunSettings) -> list[str]:
    return [name for name in (*(each.agent for each in settings.ancestors), settings.agent) if name != ASSISTANT]


def _check(check: Check) -> str:
    return say("expected") if check.kind == "expected" else say(check.kind, value=check.value)


def _article(article: "Article") -> str:
    """The patterns of `never_say` are left out, since they may hold the very thing that must not be said."""
    calls = [say("never", calls=", ".join(map(json.dumps, article.never)))] if article.never else []
    return " ".join([f"- {article.rule}", *calls, *map(_check, article.must_pass)])
