"""Takes finished conversations through extraction, each in a run of its own."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from tenure.app.budgets import today
from tenure.app.direct import perform
from tenure.app.live import Launched, Surface
from tenure.app.result import Result
from tenure.app.system import System
from tenure.core.runs import CHORE_SESSIONS, NOT_THE_USERS, RunSettings, SharedBudget
from tenure.memory import episodes
from tenure.store import locks
from tenure.store.journal import RunInfo

FINISHED_AFTER, STALE_AFTER = 600, 30 * 86_400  # seconds since a conversation's last event
MOST_FAILURES = 3  # in a row. One may be that conversation's own fault, and must not hold up the rest


def is_on(system: System) -> bool:
    return bool(system.config.memory.extract_tokens) and "extract_facts" in system.toolbox.tools


def finished(system: System, settings: RunSettings, at_once: Callable[[str], bool]) -> list[str]:
    """The conversations that wait for it, oldest first, so that a later fact corrects an earlier one.

    Only those that were held with this small model: one with a local model must not reach a hosted one this way.
    """
    from tenure.memory.extraction import READER

    unread, runs = episodes.unread(system.memory, READER), defaultdict[str, list[RunInfo]](list)
    for run in system.journal.runs(without=NOT_THE_USERS, active_since=time.time() - STALE_AFTER) if unread else ():
        runs[run.session].append(run)
    return [
        session
        for session, own in reversed(runs.items())
        if session in unread
        and all(_small(run.settings) == _small(settings) and run.settings.agent == settings.agent for run in own)
        and (time.time() - own[0].updated > FINISHED_AFTER or at_once(session))
    ]


async def extract(
    system: System, settings: RunSettings, sessions: Iterable[str], follow: Callable[[Launched], Awaitable[Result]]
) -> tuple[list[str], str]:
    """Returns the paths of the new facts, and the last thing that went wrong."""
    saved, trouble, failures = list[str](), "", 0
    for session in sessions:
        if locks.is_held(system.locks, session):
            continue
        budget = SharedBudget(f"memory-{today()}", tokens=system.config.memory.extract_tokens)
        own, task = replace(settings, shared_budget=budget, fallback=()), f"Extract facts from session {session}"
        launched = await perform(
            system, Surface(), task, own, "extract_facts", {"session": session}, sessions=CHORE_SESSIONS
        )
        result, call = await follow(launched), launched.run.state.result
        saved += [each.name for each in call.cites] if call else []
        failures = 0 if result.status == "done" else failures + 1
        if failures:
            trouble = f"Facts could not be extracted. {result.error or 'It waits for an approval.'}"
        if failures == MOST_FAILURES or result.status in ("waiting", "stopped") or launched.run.interrupted:
            break
    return list(dict.fromkeys(saved)), trouble


def _small(settings: RunSettings) -> tuple[str, str | None]:
    return (settings.small_model, None) if settings.small_model else (settings.model, settings.base_url)
