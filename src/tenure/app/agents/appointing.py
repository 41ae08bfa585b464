"""Turns a position into the settings of a run, and a task into an assignment. No run of a specialist avoids this."""

from dataclasses import replace
from pathlib import Path

from tenure.agents import rights
from tenure.agents.position import Specialist
from tenure.agents.terms import Terms
from tenure.app.agents import desks
from tenure.app.agents.assigning import assign
from tenure.app.agents.staffing import acting
from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.errors import InputError
from tenure.core.events import Assigned
from tenure.core.runs import ASSISTANT, IN_A_COPY, Desk, RunSettings, lowest

BY_CHARTER = "auto"


def available(system: System, name: str, task: str = "") -> Specialist:
    """The specialist of that name, or for `auto` the one whose charter fits the task."""
    if name.strip().lower() == BY_CHARTER:
        return _by_charter(system, task)
    specialist = system.staff.get(name)
    name, state = specialist.position.name, specialist.standing.state
    if state != "active":
        advice = f" `tenure agents resume {name}` brings it back." * (state == "paused")
        raise InputError(f"{name} is {state}, and takes no tasks.{advice}")
    return specialist


def _by_charter(system: System, task: str) -> Specialist:
    from tenure.agents.routing import best_fit

    active = [each.position for each in system.staff.all() if each.standing.state == "active"]
    if position := best_fit(task, active):
        return system.staff.get(position.name)
    names = f"Name one of: {', '.join(each.name for each in active)}." if active else "There are no specialists."
    raise InputError(f"No charter fits this task. {names}")


def appoint(system: System, specialist: Specialist, base: RunSettings, mode_is_named: bool) -> RunSettings:
    """`base` is what the assistant would have, with the specialist's model."""
    tier = acting(system, specialist, base.model, one_off=base.one_off_model).tier
    named = base.mode if mode_is_named or base.mode == "plan" else None
    return rights.of_position(base, specialist.position, tier, named, system.toolbox.tools)


def admit(
    system: System, run: str, session: str, task: str, settings: RunSettings, terms: Terms, worktree: bool
) -> tuple[RunSettings, Assigned | None]:
    """For each new task, since a tier may have changed since `settings` were made. Blocks."""
    specialist, term, no_credit = None, 0, terms.no_credit
    if settings.agent != ASSISTANT:
        specialist = available(system, settings.agent)
        _check_servers(system, specialist, settings)
        now = acting(system, specialist, settings.model, one_off=settings.one_off_model)
        settings = rights.held_to(specialist.position, replace(settings, tier=lowest(settings.tier, now.tier)))
        term, no_credit = now.term, no_credit or _doubtful_setter(system, settings)
        if now.notice and not terms.no_credit:
            system.announce(now.notice)
        no_credit, worktree = no_credit or now.no_credit, worktree or specialist.position.worktree
    settings = replace(settings, desk=_desk(system, session, settings, worktree))
    desks.ready(system, settings)
    return assign(system, run, task, settings, terms, specialist=specialist, term=term, no_credit=no_credit)


def _check_servers(system: System, specialist: Specialist, settings: RunSettings) -> None:
    for name in specialist.position.servers:
        try:
            system.mcp.book.get(Path(settings.workspace), name)
        except InputError as error:
            raise InputError(f"{settings.agent} requires the MCP server {name}. {error}") from None


def _doubtful_setter(system: System, settings: RunSettings) -> str:
    """Why a task earns nothing. Two new agents must not promote each other with easy ones."""
    setters = [each.agent for each in settings.ancestors if each.agent != ASSISTANT]
    if settings.agent in setters:
        return "it set itself the task"
    low = next((name for name in setters if system.staff.get(name).standing.tier in IN_A_COPY), "")
    return low and f"it was set by {low}, who was not yet Supervised"


def readmit(system: System, had: RunSettings, settings: RunSettings) -> RunSettings:
    """For a run that is resumed, perhaps on another model or in another mode. Blocks."""
    if specialist := system.staff.find(settings.agent):
        settings = rights.held_to(specialist.position, settings)
        if settings.model != had.model:
            now = acting(system, specialist, settings.model, one_off=True)
            settings = replace(settings, tier=lowest(settings.tier, now.tier))
    desks.ready(system, settings)
    return settings


def _desk(system: System, session: str, settings: RunSettings, worktree: bool) -> Desk | None:
    """Whoever is already in a throwaway copy stays there, and so do its children."""
    if settings.mode == "plan" or (settings.desk and settings.desk.kind == "copy"):
        return settings.desk
    if settings.tier in IN_A_COPY:
        return desks.desk_for(system, session, "copy", settings.place)
    if settings.desk or not worktree:
        return settings.desk
    # A worktree has git run outside the sandbox, in a repository that could point at anybody's.
    return desks.desk_for(system, session, "copy" if system.confined else "worktree", settings.place)


def dismiss(system: System, context: Context) -> str:
    """Clears away the desk of a run that has ended. Returns what to tell the user of the changes on it. Blocks."""
    if not desks.is_sessions_own(system, context.settings, context.session):
        return ""
    desks.put_away(system, context.settings)
    return desks.notice(system, context.settings, context.run)
