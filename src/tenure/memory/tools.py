"""Memory as a plugin: the profile, recall for each task, and the tools."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, Literal

from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.errors import TenureError, ToolError
from tenure.core.memory import Memory, space_of
from tenure.core.plugins import Plugin
from tenure.core.runs import NO_CONVERSATIONS
from tenure.core.text import one_line
from tenure.core.tools import Tool, ToolResult, tool
from tenure.memory import facts, lines, paths, recalling
from tenure.memory.keeper import Keeper
from tenure.memory.likeness import was_said
from tenure.policy.taint import said_by_user, taint

Open = Callable[[], Keeper]
Place = Literal["profile", "user", "project", "agent", "shared"]


def plugin(keeper: Open) -> Plugin:
    def sections(context: Context) -> dict[str, str]:
        return {"profile": recalling.profile_section(keeper(), context)} if _converses(context) else {}

    async def recall(context: Context, task: str) -> ev.Recalled | None:
        return await asyncio.to_thread(recalling.unasked, keeper(), context, task) if _recalls(context) else None

    tools = [*_everyday_tools(keeper), *_rare_tools(keeper)]
    return Plugin(tools=tools, sections=sections, recall=recall, guard=_guard, review=_review)


def _converses(context: Context) -> bool:
    """Rows of a batch get the same prompt today as tomorrow."""
    return not context.session.startswith(NO_CONVERSATIONS)


def _recalls(context: Context) -> bool:
    tools = context.settings.only_tools
    return _converses(context) and (tools is None or "recall" in tools)


def _own_state(summary: str, **more: Any) -> Effects:
    return Effects(effect=Effect.NONE, idempotent=True, summary=one_line(summary, 2000), **more)


def _everyday_tools(keeper: Open) -> list[Tool]:
    @tool(effect=lambda text: _own_state(text))
    def remember(
        context: Context,
        text: str,
        scope: Annotated[Place | None, "profile is always loaded: only for what matters in most tasks"] = None,
        replaces: Annotated[str, "Path of the memory that this corrects"] = "",
    ) -> ToolResult:
        """When the user states a lasting fact, preference or correction, save it, in their words. One fact a call."""
        return _remember(keeper(), context, text, scope, replaces)

    @tool(effect=lambda query: _own_state(query, concurrent=True))
    def recall(context: Context, query: str) -> ToolResult:
        """Search saved facts. To erase one, use forget (see find_tools)."""
        return recalling.asked(keeper(), context, query)

    @tool(effect=lambda query: _own_state(query, concurrent=True))
    async def search_sessions(context: Context, query: str, summarise: bool = False) -> ToolResult:
        """Search past conversations."""
        return await _search_sessions(keeper(), context, query, summarise)

    return [remember, recall, search_sessions]


def _rare_tools(keeper: Open) -> list[Tool]:
    def erasing(context: Context, memories: list[str], recursive: bool = False) -> Effects:
        def preview() -> str:
            from tenure.memory import forgetting

            return forgetting.plan(keeper(), _doomed(keeper(), context, memories, recursive)).preview()

        # A memory may be named by its text, which the result's summary would write back into the journal.
        named = (each if re.fullmatch(r"/\S*", each) else "(by its text)" for each in memories)
        return replace(_own_state(" ".join(named), preview=preview), idempotent=False)

    @tool(effect=erasing, rare=True)
    def forget(context: Context, memories: Annotated[list[str], "Paths"], recursive: bool = False) -> ToolResult:
        """Erase or delete memories for good, when the user asks you to forget something. They approve it first."""
        from tenure.memory import forgetting

        plan = forgetting.plan(keeper(), _doomed(keeper(), context, memories, recursive), context.run)
        done = forgetting.forget(keeper(), plan)
        note = f"Erased. Memories: {done.memories:,}; versions: {done.versions:,}; journal events: {done.events:,}."
        return ToolResult(" ".join([note, *done.warnings, lines.words("forgotten")]), {"note": note, **vars(done)})

    @tool(effect="none", idempotent=True, rare=True)
    async def extract_facts(context: Context, session: str) -> ToolResult:
        """Have the small model save what the user said of lasting value in a past session."""
        from tenure.memory.extraction import extract

        return await extract(keeper(), context, session)

    return [forget, extract_facts]


def _remember(keeper: Keeper, context: Context, text: str, place: Place | None, replaces: str) -> ToolResult:
    settings, swayed = context.settings, bool(taint(context))
    folders = {"profile": paths.PROFILE, "agent": f"/agents/{settings.agent}", "shared": paths.SHARED}
    scope = paths.scope_of(context)
    if settings.tier:  # the user's own memories steer the assistant, which has more rights
        place = place and (place if place in ("project", "shared") else "agent")
        scope = replace(scope, spaces=(paths.SHARED, folders["agent"]))
    draft = Memory(
        folder=folders.get(place or "", folders["agent"] if settings.tier else paths.USER),
        name="",
        text=text,
        author=settings.agent,
        run=context.run,
        workspace=settings.workspace if place == "project" else "",
        tainted=swayed and not was_said(text, list(said_by_user(context))),
    )
    kept = facts.keep(keeper, draft, scope, replaces, placed=place is not None, swayed=swayed)
    memory, other = kept.memory, kept.conflict
    said, note = [lines.words(kept.outcome, path=memory.path, version=memory.version)], [memory.path]
    if memory.tainted:
        said.append(lines.words("tainted"))
        note.append("untrusted until `tenure memory review`")
    if kept.crowded_out_by is not None:
        entries = "\n".join(map(lines.brief, kept.crowded_out_by))
        said.append(lines.words("profile_full", folder=memory.folder, lines=entries))
        note.append("the profile is full")
    if replaces and kept.outcome != "replaced":
        said.append(lines.words("disputed"))
    elif other and (swayed or not other.tainted):
        said.append(lines.words("conflict", line=lines.line(replace(other, conflict=""))))
    if other:
        note.append(f"may conflict with {other.path}")
    display = {"note": "; ".join(note), "crowded": kept.crowded_out_by is not None}
    return ToolResult("\n".join(said), display, cites=lines.cites([memory]))


async def _search_sessions(keeper: Keeper, context: Context, query: str, summarise: bool) -> ToolResult:
    from tenure.memory import sessions

    budget, reach = (min(context.room // 2, 8000), 4) if summarise else (min(context.room // 4, 2500), 1)
    found = await asyncio.to_thread(partial(sessions.search, keeper, context, query, budget, reach))
    text = found.text or lines.words("nothing")
    if summarise and found.text:
        try:
            text = (await context.ask(lines.words("summary", query=query, excerpts=found.text))).strip() or text
        except TenureError as error:
            text = f"[There is no summary: {error}]\n{text}"
    return ToolResult(
        f"{text}\n{lines.words('degraded', why=found.degraded)}" if found.degraded else text,
        {"note": f"{len({each.thread for each in found.hits})} found"},
        cites=lines.cites(found.hits),
        untrusted=found.tainted,
    )


def _is_typed(context: Context) -> bool:
    return context.settings.direct and not (context.principal.chain or context.settings.service)


def _doomed(keeper: Keeper, context: Context, wanted: list[str], recursive: bool) -> list[Memory]:
    from tenure.memory import forgetting

    found = forgetting.together(forgetting.chosen(keeper, wanted, recursive))
    agent = context.settings.agent
    spaces = (f"/agents/{agent}",) if context.settings.tier else paths.scope_of(context).spaces
    own = (*spaces, f"{paths.SESSIONS}/{agent}")
    if not (found and (_is_typed(context) or all(space_of(each.folder) in own for each in found))):
        raise ToolError("Give the paths of memories of your own. Nothing was erased.")
    return found


def _guard(context: Context, name: str, _: Mapping[str, Any], __: Effects) -> Decision | None:
    return Decision("ask", "it erases memories for good.") if name == "forget" and not _is_typed(context) else None


def _review(context: Context, _: str) -> list[str]:
    """A model may well say "noted" all the same."""
    run = takewhile(lambda event: not isinstance(event, ev.RunStarted), reversed(context.events))
    saves = [event for event in run if isinstance(event, ev.CallFinished) and event.tool == "remember"]
    warnings = []
    if saves and saves[0].outcome != "ok":
        warnings.append(f"A memory was not saved: {one_line(saves[0].text, 200)}")
    if any(each.display.get("crowded") for each in saves):
        warnings.append(
            f"The profile is full, so a fact went to {paths.USER}, from where it is recalled only when relevant. "
            + facts.MAKE_ROOM
        )
    return warnings
