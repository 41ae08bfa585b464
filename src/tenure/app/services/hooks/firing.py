"""Sets off the actions that no run waits for: once for each occasion, and within limits."""

import asyncio
import contextvars
import hashlib
import logging
import re
import shlex
import time
from dataclasses import replace

from tenure.app.services import jobs, notifying, working
from tenure.app.system import System
from tenure.core.errors import describe
from tenure.core.runs import RunSettings
from tenure.kernel.run import cleaned
from tenure.store.hooks import UNDER_WAY, Firing, HookLog, Turn
from tenure.triggers.hooks import Hook, Occasion

log = logging.getLogger(__name__)

DEEPEST = 5  # hooks in a row, each set off by the one before
PER_HOUR = {"run": 600, "notify": 600, "ask": 30, "workflow": 30}
GRACE_SECONDS = 10  # before a worker that starts later takes up what this process is carrying out
KEPT_SECONDS = 30 * 86400

# The runs and workflows that a firing starts have its id in their `service`.
_ID = re.compile(r"hook-[0-9a-f]{16}")


def log_of(system: System) -> HookLog:
    return HookLog(system.database, system.principal.user)


def new_firing(hook: Hook, occasion: Occasion) -> Firing:
    return Firing(
        id="hook-" + hashlib.sha256(ascii((hook.key, occasion.on, occasion.key)).encode()).hexdigest()[:16],
        source=hook.source,
        hook=hook.name,
        event=hook.on,
        action=hook.action,
        workspace=str(hook.workspace if hook.on == "tier_changed" and hook.workspace else occasion.workspace),
        chain=(*occasion.chain, hook.key),
        untrusted=occasion.untrusted,
        plan=occasion.plan,
    )


def chain_of(system: System, service: str) -> tuple[str, ...]:
    """The hooks that led to a run with this `service`, or to a workflow's run with this id. Blocks."""
    cause = log_of(system).get(found[0]) if (found := _ID.search(service)) else None
    return cause.chain if cause else ()


def chain_behind(system: System, settings: RunSettings) -> tuple[str, ...]:
    """Blocks."""
    top = system.journal.find(settings.ancestors[0].run) if settings.ancestors else None
    return chain_of(system, (top.settings if top else settings).service)


def pause(system: System, turn: Turn, firing: Firing, why: str) -> None:
    turn.set_pause(why)
    where = f" in {firing.source}" * bool(firing.source)
    text = f"It {why}. See `tenure hooks log`, and then run `tenure hooks resume {shlex.quote(firing.hook)}`{where}."
    turn.after.append(lambda: _tell(system, f"{firing.id}:paused", f"The hook {firing.hook} is paused", text))


def _tell(system: System, key: str, title: str, text: str) -> None:
    notifying.outbox(system).add(notifying.compose(system, key, title, text))
    system.announce(f"{title}. {text}")


class Firings:
    """With a worker running they are its jobs. With none, this process carries them out itself."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._places = asyncio.Semaphore(working.CONCURRENCY)
        self._own: list[Firing] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def fire(self, hook: Hook, occasion: Occasion) -> None:
        await asyncio.to_thread(self.enter, hook, occasion)
        self.set_going()

    def enter(self, hook: Hook, occasion: Occasion) -> None:
        """Blocks."""
        alone = bool(working.warning(self._system))
        with log_of(self._system).turn(hook.source, hook.name) as turn:
            firing = self.admit(turn, hook, occasion, GRACE_SECONDS * alone)
        if firing and alone:
            self._own.append(firing)

    def admit(self, turn: Turn, hook: Hook, occasion: Occasion, delay: float = 0) -> Firing | None:
        """Stores the firing together with its job. None if it was stored before, or is skipped."""
        system, firing = self._system, new_firing(hook, occasion)
        if turn.has(firing.id):
            return None
        if why := self._obstacle(turn, hook, firing):
            turn.add(replace(firing, state="skipped", detail=why, ended=firing.created))
            return None
        turn.add(firing := replace(firing, data=cleaned(hook.event(occasion), system.redact)))
        place = "" if hook.action == "notify" and not hook.to.startswith("file:") else firing.workspace
        job = jobs.Job("hook", firing.id, workspace=place, not_before=time.time() + delay)
        jobs.jobs_of(system).add(replace(jobs.placed(system, job), group=""), turn.connection)
        return firing

    def set_going(self) -> None:
        self._system.bell.set()
        while self._own:
            # It is no part of the job, if any, that set it off.
            task = asyncio.create_task(self._carry_out(self._own.pop(0)), context=contextvars.Context())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        if self._own:
            self.set_going()
        if self._tasks and (await asyncio.wait(self._tasks, timeout=2))[1]:
            self._system.announce("Waiting for hooks to finish. What Ctrl-C leaves stays queued for `tenure serve`.")
        while self._tasks or self._own:
            self.set_going()
            await asyncio.wait(self._tasks)

    def _obstacle(self, turn: Turn, hook: Hook, firing: Firing) -> str:
        paused, since = turn.pause()
        if paused:
            return "The hook is paused."
        # Who changed a file is inferred, and skipping a person's change would lose it.
        if hook.key in firing.chain[:-1] and hook.on != "file_changed":
            return "Its own action led to this."
        if hook.on == "timer" and turn.count(states=(*UNDER_WAY, "waiting")):
            return "The one before has not ended."
        limit = hook.per_hour or (hook.on != "timer" and PER_HOUR[hook.action])
        if len(firing.chain) > DEEPEST:
            why = f"came after {DEEPEST} hooks in a row, each set off by the one before"
        elif limit and turn.count(max(since, time.time() - 3600)) >= limit:
            why = f"reached its limit of {limit} an hour (per_hour)"
        else:
            return ""
        pause(self._system, turn, firing, why)
        return f"It {why}."

    async def _carry_out(self, firing: Firing) -> None:
        from tenure.app.services.hooks.acting import carry_out

        system = self._system
        try:
            async with self._places:
                done = await carry_out(system, firing.id)
            await asyncio.to_thread(jobs.jobs_of(system).withdraw, firing.id)
        except Exception as error:
            log.debug("a hook could not be carried out", exc_info=True)
            system.announce(system.redact(f"The hook {firing.hook} stays queued for `tenure serve`. {describe(error)}"))
        else:
            if done and done.state != "done":
                system.announce(f"Hook {done.hook}, {done.state}: {done.detail}")
