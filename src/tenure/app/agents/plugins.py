"""Joins positions and delegation to a run. What does the work is imported at the first call."""

from typing import TYPE_CHECKING, Annotated, Literal

from tenure.agents.position import Position
from tenure.agents.rights import may_use
from tenure.app.agents.prompts import say
from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import StopError
from tenure.core.events import Declined
from tenure.core.plugins import Plugin
from tenure.core.runs import ASSISTANT, BATCH_SESSIONS, IN_A_COPY
from tenure.core.text import one_line
from tenure.core.tools import ToolResult, tool

if TYPE_CHECKING:
    from tenure.app.system import System

MOST_LISTED = 12
How = Literal["wait", "background", "fork", "teammate"]


def position(system: "System") -> Plugin:
    """A specialist's own part of the prompt, in place of the assistant's."""

    def sections(context: Context) -> dict[str, str]:
        settings, found = context.settings, {}
        if settings.agent != ASSISTANT:
            remembers = "remember" in system.toolbox.tools and may_use(settings, "remember")
            found["role"] = _role(system.staff.get(settings.agent).position, say("memory") * remembers)
        if settings.tier in IN_A_COPY or (settings.tier == "autonomous" and settings.grants):
            in_place_of_the_mode = settings.mode == "auto" and settings.tier != "autonomous"
            found["mode" if in_place_of_the_mode else "tier"] = say(settings.tier, grants=", ".join(settings.grants))
        if settings.desk:
            from tenure.app.agents import desks

            found["desk"] = desks.briefing(context)
        return found

    @tool(effect=lambda reason: Effects(effect=Effect.NONE, idempotent=True, summary=one_line(reason)))
    async def hand_back(context: Context, reason: str) -> str:
        """Decline a task that is outside your charter. Say why, and who might suit it."""
        await system.live.runs[context.run].run.record(Declined(reason))
        return "Handed back."

    @tool(effect=lambda prompt: Effects(effect=Effect.NONE, idempotent=True, summary=one_line(prompt)), rare=True)
    async def reflect(context: Context, prompt: str) -> ToolResult:
        """Put a question to the agent's own model, which gets nothing else."""
        try:
            return ToolResult(await context.ask(prompt, "main"))
        except StopError as error:
            return ToolResult(str(error), {"budget": error.cause}, is_error=True)

    return Plugin(tools=[hand_back, reflect], sections=sections)


def _role(position: Position, memory: str) -> str:
    declines = say("declines", text=position.declines) if position.declines else ""
    instructions = f"\n\n{position.instructions}" if position.instructions else ""
    return say(
        "role",
        name=position.name,
        charter=position.charter,
        declines=declines,
        instructions=instructions,
        memory=memory,
    )


def delegation(system: "System") -> Plugin:
    def assess(context: Context, agent: str, task: str, host: str | None) -> Effects:
        from tenure.app.agents import delegating

        return delegating.assess(system, context, agent, task, host)

    @tool(effect=assess)
    async def delegate(
        context: Context,
        agent: Annotated[str, 'A specialist; "auto" picks by charter; "self" is a copy of you'],
        task: Annotated[str, "Complete in itself: the goal, paths, constraints, and the form of the answer"],
        how: Annotated[How, "fork waits, and shares this conversation; a teammate can be messaged"] = "wait",
        worktree: Annotated[bool, "Give it its own git worktree"] = False,
        host: Annotated[str | None, "A registered SSH host for its commands"] = None,
    ) -> ToolResult:
        """Give a task to another agent, and get its answer with its check's verdict."""
        from tenure.app.agents import delegating

        return await delegating.delegate(system, context, delegating.Order(agent, task, how, worktree, host))

    @tool(effect=lambda to, text: Effects(effect=Effect.NONE, summary=one_line(f"{to}: {text}")), rare=True)
    async def message(
        context: Context,
        to: Annotated[str, 'A run, a name, or "lead" for whoever delegated to you'],
        text: str,
        wait: Annotated[bool, "Until a message comes back"] = False,
    ) -> ToolResult:
        """Send a message to a teammate, to an agent that works for you in the background, or to your lead."""
        from tenure.app.agents import messaging

        return await messaging.message(system, context, to, text, wait)

    def sections(context: Context) -> dict[str, str]:
        settings = context.settings
        if (
            not may_use(settings, "delegate")
            or "delegate" in system.config.disable
            or context.session.startswith(BATCH_SESSIONS)
        ):
            return {}
        others = [e for e in system.staff.all() if e.standing.state == "active" and e.position.name != settings.agent]
        lines = [f"- {e.position.name} ({e.standing.tier}): {one_line(e.position.charter, 160)}" for e in others]
        if len(lines) > MOST_LISTED:
            lines[MOST_LISTED:] = [say("more", count=len(lines) - MOST_LISTED)]
        heading = "roster" if settings.agent == ASSISTANT else "colleagues"
        return {"roster": say(heading, lines="\n".join(lines))} if lines else {}

    return Plugin(tools=[delegate, message], sections=sections)
