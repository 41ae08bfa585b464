"""Gives each occasion to the hooks that match it."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tenure.app.services.hooks import awaited, occasions
from tenure.app.services.hooks.book import Book
from tenure.app.services.hooks.firing import KEPT_SECONDS, Firings, chain_behind, chain_of, log_of, new_firing
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.errors import InputError
from tenure.core.plugins import ProposedCall, Sequel
from tenure.core.runs import CASE_SESSIONS, CHORE_SESSIONS
from tenure.core.sandbox import under
from tenure.triggers.hooks import Hook, Occasion

_STATES = {"allow": "done", "ask": "asked", "deny": "blocked"}


class Runtime:
    def __init__(self, system: System) -> None:
        self._system = system
        self._pruned = 0.0
        self.book = Book(system)
        self.firings = Firings(system)

    async def screen(self, context: Context, text: str) -> Sequence[ev.Intervened]:
        if context.settings.direct or context.settings.ancestors:
            return ()
        occasion = occasions.in_run(context, "prompt", secrets.token_hex(8), prompt=text)
        said = await self._judge(context, occasion)
        if self._is_practice(context):  # where it may refuse, but must not sway the result
            return [each if each.verdict == "deny" else replace(each, text="", untrusted=False) for each in said]
        return said

    async def vet(self, context: Context, call: ProposedCall) -> Sequence[ev.Intervened]:
        return await self._judge(context, occasions.of_call(context, "before_tool", call), call.id)

    def sequel(self, context: Context, call: ProposedCall) -> Sequel | None:
        occasion = occasions.of_call(context, "after_tool", call)
        hooks = [each for each in self._in(context) if each.may_match(occasion)]
        # After a read nothing may change: other calls run beside it, and undo has no checkpoint.
        writes = not call.effects.harmless and any(each.awaited and not each.read_only for each in hooks)

        async def run(result: ev.CallFinished) -> list[ev.Intervened]:
            done, said = occasions.with_result(occasion, result), []
            for hook in (each for each in hooks if each.awaited and each.matches(done)):
                began = time.time()
                said.append(await awaited.follow(self._system, context, hook, done, call.id, writes=writes))
                await self._note(hook, done, said[-1], began)
            await self._set_off(context, hooks, done, result)
            return said

        return Sequel(run, writes) if hooks else None

    async def compacting(self, context: Context) -> None:
        occasion = occasions.in_run(context, "before_compaction", len(context.events))
        await self._set_off(context, self._in(context), occasion)

    async def hear(self, context: Context, event: ev.Event) -> None:
        if hooks := [each for each in self._in(context) if not each.awaited]:
            for occasion in occasions.of_event(self._system, context, event):
                await self._set_off(context, hooks, occasion)

    def outside_a_run(self, occasion: Occasion, service: str = "") -> None:
        """What happened stands, whatever is wrong with the hooks. Blocks."""
        for hook in self._readable(occasion.workspace):
            if hook.matches(occasion):
                self.firings.enter(hook, replace(occasion, chain=chain_of(self._system, service)))

    def prune(self) -> None:
        """Blocks."""
        if (now := time.time()) - self._pruned > 3600:
            self._pruned = now
            log_of(self._system).prune(now - KEPT_SECONDS)

    def _readable(self, workspace: Path) -> list[Hook]:
        try:
            return self.book.at(workspace)
        except InputError as error:
            self._system.announce(f"No hook was run. {error}")
            return []

    def _in(self, context: Context) -> list[Hook]:
        hooks = self.book.at(Path(context.settings.workspace))
        if self._is_practice(context):  # a tier that is earned in training is no practice
            return [each for each in hooks if each.blocks or each.on == "tier_changed"]
        return hooks

    def _is_practice(self, context: Context) -> bool:
        """A trial, a training case or one of Tenure's own chores. A case's children share its folder."""
        settings, own = context.settings, context.session.startswith((CASE_SESSIONS, CHORE_SESSIONS))
        return own or bool(settings.trying) or under(settings.workspace, self._system.home / "work" / "cases")

    async def _judge(self, context: Context, occasion: Occasion, call: str = "") -> list[ev.Intervened]:
        """In the file's order, up to the first that blocks."""
        hooks, said = self._in(context), []
        for hook in (each for each in hooks if each.blocks and each.matches(occasion)):
            began = time.time()
            said.append(await awaited.judge(self._system, context, hook, occasion, call))
            await self._note(hook, occasion, said[-1], began)
            if said[-1].verdict == "deny":
                return said
        await self._set_off(context, hooks, occasion)
        return said

    async def _set_off(
        self, context: Context, hooks: Sequence[Hook], occasion: Occasion, result: ev.CallFinished | None = None
    ) -> None:
        if matching := [each for each in hooks if not each.awaited and each.matches(occasion)]:
            chain = await asyncio.to_thread(chain_behind, self._system, context.settings)
            for hook in matching:
                await self.firings.fire(hook, replace(occasions.tainted(occasion, context, result), chain=chain))
            await asyncio.to_thread(self.prune)

    async def _note(self, hook: Hook, occasion: Occasion, said: ev.Intervened, began: float) -> None:
        """For `hooks log`. What the command printed is only in the run's journal."""
        detail = said.how.rpartition("`.")[2].strip()
        firing = replace(
            new_firing(hook, replace(occasion, key=secrets.token_hex(8))),
            state="failed" if detail and not hook.blocks else _STATES[said.verdict],
            detail=self._system.redact(detail),
            run=occasion.facts["run"],
            created=began,
            started=began,
            ended=time.time(),
        )

        def store() -> None:
            with log_of(self._system).turn(hook.source, hook.name) as turn:
                turn.add(firing)
            self.prune()

        await asyncio.to_thread(store)
