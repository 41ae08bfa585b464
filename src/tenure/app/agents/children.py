"""Follows a run's children to their ends, wherever they run, and brings their reports back."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tenure.agents import rights
from tenure.app import approvals, control, launch, locating
from tenure.app.agents import reports
from tenure.app.live import MAIL_SECONDS, TURN, Launched, Surface
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.errors import DatabaseAwayError, InputError, RunLostError, TenureError
from tenure.core.progress import FromChild, Notice, Progress
from tenure.core.tools import ToolResult
from tenure.kernel.run import InterruptError, Run
from tenure.kernel.steps import Step
from tenure.store.journal import RunInfo
from tenure.store.locks import BusyError

QUEUED_SECONDS = 5


def find(system: System, run: str) -> RunInfo | None:
    with suppress(InputError):
        return system.journal.run(run)
    return None


def at_work(system: System, parent: Launched) -> list[Launched]:
    here = (system.live.runs.get(run) for run in parent.run.state.children)
    return [each for each in here if each and not each.done.done()]


async def room(system: System, parent: Launched) -> None:
    """Wait until it may start another."""
    running = partial(system.journal.runs, parent=parent.run.context.run, status=["running"])
    while len(parent.run.state.children) >= (most := system.config.delegation.at_once):
        busy = await asyncio.to_thread(lambda: [each for each in running() if _is_under_way(system, each)])
        if len(busy) < most:
            return
        await asyncio.sleep(0.1)


def _is_under_way(system: System, info: RunInfo) -> bool:
    """A queued child is waited for only briefly: its parent may hold the very place in the worker that it needs."""
    state = locating.state_of(system, info)
    return state == "running" or (state == "queued" and time.time() - info.updated < QUEUED_SECONDS)


def surface_for(parent: Launched, child: ev.Delegated) -> Surface:
    """Its questions go to whoever answers for the parent."""

    def watch(event: ev.Event | Progress) -> None:
        if isinstance(event, ev.Event):
            parent.run.services.watch(FromChild(child.run, child.agent, event))
        elif isinstance(event, FromChild | Notice):
            parent.run.services.watch(event)

    return replace(parent.surface, watch=watch)


async def outcome(system: System, parent: Launched, child: ev.Delegated, *, wake: bool = True) -> ToolResult | None:
    """Its report, or None if it waits for an approval. With `wake`, one that waits is first given another try."""
    while True:
        if launched := system.live.runs.get(child.run):
            await launched.finish()
            wake = False
        info = await asyncio.to_thread(find, system, child.run)
        if info is None or info.status not in ("running", "waiting"):
            return await report(system, child)
        if info.status == "waiting" and not wake:
            return None
        if await asyncio.to_thread(_is_under_way, system, info) and child.run not in system.live.runs:
            await asyncio.sleep(MAIL_SECONDS)
            wake = False
            continue
        try:
            await _take_up(system, parent, child)
        except (BusyError, RunLostError):  # another process has it
            await asyncio.sleep(MAIL_SECONDS)
            wake = False


async def _take_up(system: System, parent: Launched, child: ev.Delegated) -> None:
    given = parent.surface.answers
    answer = next(((each, given.pop(each)) for each in list(given) if approvals.run_of(each) == child.run), None)
    ancestors = rights.lineage(parent.run.context)  # whose budgets may have been raised
    try:
        await launch.resume(
            system, surface_for(parent, child), child.run, answer, change=lambda had: replace(had, ancestors=ancestors)
        )
    except (BusyError, RunLostError, DatabaseAwayError):
        raise
    except TenureError as error:
        await control.end(system, system.journal.run(child.run), f"It could not be resumed. {error}")


async def report(system: System, child: ev.Delegated) -> ToolResult:
    return await asyncio.to_thread(reports.report, system, child)


class Children:
    """Keeps a run open until those in the background have reported, and lets none outlive it."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._watching: dict[str, asyncio.Task[None]] = {}

    async def oversee(self, run: Run, step: Step) -> None:
        parent = self._system.live.runs[run.context.run]
        if isinstance(step, ev.Continued):
            self._watch(parent, run.state.awaited - set(self._watching))
        elif step.stop_reason != "approval" or not await self._wait(parent):
            await self._stop(parent, step)

    def _watch(self, parent: Launched, runs: set[str]) -> None:
        async def follow(child: ev.Delegated, wake: bool) -> None:
            if found := await outcome(self._system, parent, child, wake=wake):
                await parent.run.steer(_as_message(child, found))

        for run in runs:
            self._watching[run] = asyncio.create_task(follow(parent.run.state.children[run], run not in self._watching))

    async def _wait(self, parent: Launched) -> bool:
        """Until the model has something new to read, or all have reported or wait too. False if interrupted."""
        run, state = parent.run, parent.run.state
        self._watch(
            parent, {each for each in state.awaited if each not in self._watching or self._watching[each].done()}
        )
        with suppress(InterruptError):
            while busy := [each for each in self._watching.values() if not each.done()]:
                if state.steered and not state.open_calls:
                    return True
                await run.wait_for(asyncio.wait(busy, timeout=0.1, return_when=asyncio.FIRST_COMPLETED))
            await asyncio.gather(*self._watching.values())  # raises what went wrong in one
        return not run.interrupted

    async def _stop(self, parent: Launched, end: ev.RunEnded) -> None:
        system, state = self._system, parent.run.state
        for each in at_work(system, parent):
            each.run.interrupt()
        for task in self._watching.values():
            task.cancel()
        await asyncio.gather(
            *self._watching.values(), *(e.done for e in at_work(system, parent)), return_exceptions=True
        )
        self._watching.clear()
        if end.stop_reason == "internal_error" or ((turn := TURN.get()) and turn.dropped):
            return  # the run may be another process's by now, and its children with it
        await control.end_children(system, parent.run.context.run)
        for run in sorted(state.awaited):
            await parent.run.record(_as_message(state.children[run], await report(system, state.children[run])))


def _as_message(child: ev.Delegated, found: ToolResult) -> ev.Steered:
    return ev.Steered(found.text, child.run, final=True, untrusted=found.untrusted)
