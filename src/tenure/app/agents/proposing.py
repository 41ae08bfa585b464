"""The assistant may propose a position, and is reminded of that when a kind of task keeps coming."""

import asyncio
import re
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure.agents.position import Position
from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.errors import InputError, ToolError
from tenure.core.events import Recalled
from tenure.core.plugins import Plugin
from tenure.core.runs import ASSISTANT, NOT_THE_USERS
from tenure.core.terms import terms
from tenure.core.text import one_line
from tenure.core.tools import ToolResult, tool
from tenure.kernel.notes import Remarks
from tenure.store.journal import RunInfo

if TYPE_CHECKING:
    from tenure.app.system import System

NAME = "hiring"
RECENT = 40  # runs that are looked at
ENOUGH = 4  # earlier tasks of a kind
_KEYS = ("name", "charter", "declines", "instructions", "tools")  # that a proposal may set
_ALIKE = 0.5  # the share of their words that two tasks of a kind have in common
_say = Remarks(Path(__file__).with_suffix(".toml"))


def plugin(system: "System") -> Plugin:
    def position_of(context: Context, *values: object) -> Position:
        from tenure.app.agents import hiring, positionfile

        if context.settings.agent != ASSISTANT or context.settings.ancestors:
            raise ToolError("Only the assistant proposes positions, and only to its user.")
        try:
            position = hiring.applied(system, positionfile.Given(dict(zip(_KEYS, values, strict=True))), None)
        except InputError as error:
            raise ToolError(str(error)) from None
        if not position.charter or system.staff.find(position.name):
            raise ToolError("The name is taken." if position.charter else "The charter is empty.")
        return position

    def assess(context: Context, name: str, charter: str, declines: str, instructions: str, tools: object) -> Effects:
        from tenure.app.agents.positionfile import write

        text = write(position_of(context, name, charter, declines, instructions, tools))
        return Effects(effect=Effect.NONE, summary=name, preview=lambda: text)

    @tool(effect=assess, rare=True)
    def propose_position(
        context: Context,
        name: str,
        charter: str,
        declines: str = "",
        instructions: str = "",
        tools: list[str] | None = None,
    ) -> ToolResult:
        """Propose hiring a new specialist agent, when a kind of task keeps coming and no charter covers it.

        The user sees the position and decides. `name` is like log-analyst, `charter` says in two sentences what it
        takes on and hands back, `instructions` say how to do such work well, and `tools` are all if left out.
        """
        position = position_of(context, name, charter, declines, instructions, tools)
        system.staff.hire(position, f"proposed by the assistant in run {context.run}")
        return ToolResult(_say("hired", name=position.name), {"note": "hired as Student"})

    async def recall(context: Context, task: str) -> Recalled | None:
        settings = context.settings
        able = settings.tools and settings.only_tools is None and "propose_position" not in system.config.disable
        if settings.agent != ASSISTANT or context.session.startswith(NOT_THE_USERS) or not able:
            return None
        alike = await asyncio.to_thread(recurring, system, task)
        return Recalled(_say("recurring", count=len(alike))) if alike else None

    return Plugin(tools=[propose_position], guard=_guard, recall=recall)


def recurring(system: "System", task: str) -> list[RunInfo]:
    """The assistant's recent tasks of this kind, if there are enough, no charter fits, and it has not been told."""
    if len(words := _words(task)) < 3:
        return []

    def is_alike(other: str) -> bool:
        return len(words & (theirs := _words(other))) >= _ALIKE * len(words | theirs)

    if sum(map(is_alike, set(system.journal.tasks(NOT_THE_USERS, RECENT)) - {task})) < ENOUGH:
        return []
    recent = system.journal.runs(without=NOT_THE_USERS, limit=RECENT)
    own = (info for info in recent if info.settings.agent == ASSISTANT and not info.settings.untrusted_task)
    alike = [info for info in own if is_alike(info.task)]
    others = [info for info in alike if info.task != task]
    if min(len({info.task for info in others}), len({info.session for info in others})) < ENOUGH:
        return []
    from tenure.agents.routing import best_fit

    covered = best_fit(task, [each.position for each in system.staff.all()])
    return [] if covered or any(_was_told(system, info.id) for info in alike) else others


def _words(task: str) -> set[str]:
    """Without figures and file names, which differ from one task of a kind to the next."""
    return set(terms(re.sub(r"\S*(?:\d|\w[./]\w)\S*", " ", one_line(task, 300))))


def _was_told(system: "System", run: str) -> bool:
    opening = takewhile(lambda entry: entry.kind != "continued", system.trail.entries(run))
    return any(isinstance(entry.event, Recalled) and entry.event.plugin == NAME for entry in opening)


def _guard(context: Context, name: str, arguments: Mapping[str, Any], effects: Effects) -> Decision | None:
    return Decision("ask", "only you can hire a specialist.") if name == "propose_position" else None
