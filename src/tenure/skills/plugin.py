"""Joins skills to a run."""

import asyncio
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.events import Briefed, Compacted, Recalled
from tenure.core.plugins import Plugin, Quoted
from tenure.core.runs import ASSISTANT, BATCH_SESSIONS
from tenure.core.text import one_line
from tenure.core.tools import ToolResult, tool
from tenure.skills import declared, offering, own, probation
from tenure.skills.bundle import SkillError
from tenure.skills.catalog import Catalog, Entry
from tenure.skills.library import Library
from tenure.skills.loading import Loader
from tenure.skills.prompts import say
from tenure.skills.saving import Saver

SECTION, OWN_SECTION = "skills", "own skills"
MOST_KEPT = 32  # catalogs, of runs that may be starting side by side


def plugin(
    *,
    catalog: Callable[[Context], Catalog],
    library: Callable[[], Library],
    secrets: Collection[str],
    redact: Callable[[str], str],
    announce: Callable[[str], None],
    in_workspace: Collection[str],
    offered: bool,
) -> Plugin:
    """`in_workspace` names the folders of a workspace whose `skills` are read."""
    loader, saver = Loader(secrets), Saver(library, catalog, redact)
    offers = _Offers(catalog, loader, announce, offered)

    def assess(name: str, file: str | None) -> Effects:
        return Effects(effect=Effect.NONE, concurrent=True, idempotent=True, summary=one_line(f"{name} {file or ''}"))

    @tool(effect=assess)
    def load_skill(context: Context, name: str, file: Annotated[str | None, "One of its files"] = None) -> ToolResult:
        """Read a skill. Given a category or keywords instead, lists the skills that match."""
        return loader.load(context, catalog(context), name, file)

    save_skill = tool(effect=saver.assess, rare=True)(saver.save_skill)

    def guard(context: Context, name: str, arguments: Mapping[str, Any], effects: Effects) -> Decision | None:
        if name == "save_skill" or _changes_a_skill(context.boundary.workspace, in_workspace, effects):
            return Decision("ask", "a skill steers later tasks, so you approve each change to one.")
        objection = declared.objection(context, name, arguments, effects)
        return objection or probation.objection(context, name, arguments, effects, catalog)

    return Plugin(tools=[load_skill, save_skill], sections=offers.sections, recall=offers.recall, guard=guard)


def _changes_a_skill(workspace: Path, folders: Collection[str], effects: Effects) -> bool:
    changing = (part for part in effects.parts or [effects] if part.effect in (Effect.WRITE, Effect.DESTRUCTIVE))
    places = [f"{str(path).removeprefix(str(workspace)).lower()}/" for part in changing for path in part.paths]
    return any(f"/{folder}/skills/" in place for place in places for folder in folders)


class _Offers:
    def __init__(
        self, catalog: Callable[[Context], Catalog], loader: Loader, announce: Callable[[str], None], offered: bool
    ) -> None:
        self._catalog, self._loader, self._announce, self._offered = catalog, loader, announce, offered
        self._latest: dict[object, Catalog | None] = {}
        self._announced = ""

    def sections(self, context: Context) -> dict[str, str | Quoted]:
        whole = self._whole(context)
        if not whole:
            return self._index(context, whole)
        bodies = "\n\n".join(self._loader.body(context, entry, entry.open()) for entry in whole.values())
        return self._index(context, whole) | {OWN_SECTION: _quoted(say("own", skills=bodies), whole)}

    def _whole(self, context: Context) -> dict[str, Entry]:
        """Those that need no loading, since a skill that waits to be loaded often never is."""
        settings = context.settings
        if (settings.agent == ASSISTANT and not settings.trying) or not (catalog := self._at_start(context)):
            return {}
        held = (entry.open().skill for entry in catalog.entries.values() if entry.source.kind == "own")
        if settings.agent == ASSISTANT:  # a trial of the owner's skill, as if it had just been loaded
            names = own.in_prompt((replace(skill, manual=False) for skill in held), math.inf)
        else:
            names = own.in_prompt(held)
        return {name: catalog.entries[name] for name in names}

    def _may_load(self, context: Context) -> bool:
        only = context.settings.only_tools
        allowed = only is None or any(fnmatchcase("load_skill", each) for each in only)
        return self._offered and context.settings.tools and allowed

    def _index(self, context: Context, whole: Collection[str]) -> dict[str, str | Quoted]:
        if not self._may_load(context):
            return {}
        if told := _told(context):  # what changes later comes as a suggestion, and costs no second index
            return {SECTION: told}
        catalog = self._at_start(context)
        listed = offering.listed(catalog) if catalog else {}
        if not (entries := {name: entry for name, entry in listed.items() if name not in whole}):
            return {}
        return {SECTION: _quoted(offering.section(entries, may_save=context.settings.agent == ASSISTANT), entries)}

    async def recall(self, context: Context, task: str) -> Recalled | None:
        return await asyncio.to_thread(self._recalled, context, task)

    def _recalled(self, context: Context, task: str) -> Recalled | None:
        whole = self._whole(context)
        new = [entry for entry in self._suggestions(context, task) if entry.name not in whole]
        if not (given := [*whole.values(), *new]):
            return None
        texts = [say("own_reminder", names=", ".join(whole))] * bool(whole)
        texts += [say("suggested", lines=offering.suggestions(new))] * bool(new)
        return Recalled("\n".join(texts), tuple(map(offering.cite, given)), any(entry.untrusted for entry in given))

    def _suggestions(self, context: Context, task: str) -> list[Entry]:
        if not self._may_load(context) or context.session.startswith(BATCH_SESSIONS):
            return []
        if not (catalog := self._at_start(context)):
            return []
        said: list[str] = []
        for event in reversed(context.events):
            if isinstance(event, Compacted):
                break
            if isinstance(event, Recalled):
                said += (each for each in event.text.split("\n") if each.startswith("- ") and ": " in each)
        told = set(_told(context).split("\n"))
        new = (entry for entry in offering.suggest(task, catalog) if offering.line(entry) not in told)
        return [entry for entry in new if not offering.was_suggested(entry, said)]

    def _at_start(self, context: Context) -> Catalog | None:
        """One look serves a run's start, or all the rows of a batch. A run goes on without skills if it fails."""
        batch = context.session.startswith(BATCH_SESSIONS) and context.settings.agent == ASSISTANT
        key = context.workspace, context.settings.trusted, batch or context.run
        if key in (latest := self._latest):  # which another thread may replace, but never changes
            return latest[key]
        try:
            catalog = self._catalog(context)
            count = len(catalog.faults)
            news = f"Skills skipped: {count}. `tenure skills list` says why." if count else ""
        except SkillError as error:
            catalog, news = None, f"Skills are off for now. {error}"
        if news and news != self._announced:
            self._announce(news)
        earlier = [(its, kept) for its, kept in self._latest.items() if kept and _has_own(kept)][-MOST_KEPT:]
        self._latest, self._announced = dict([*earlier, (key, catalog)]), news
        return catalog


def _has_own(catalog: Catalog) -> bool:
    """Then its run must cite the very versions that its prompt has, whichever runs start meanwhile."""
    return any(entry.source.kind == "own" for entry in catalog.entries.values())


def _quoted(text: str, entries: Mapping[str, Entry]) -> str | Quoted:
    return Quoted(text, "outside") if any(each.untrusted for each in entries.values()) else text


def _told(context: Context) -> str:
    briefs = (event for event in reversed(context.events) if isinstance(event, Briefed))
    return next((each.sections[SECTION] for each in briefs if SECTION in each.sections), "")
