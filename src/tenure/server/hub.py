"""Wakes whoever follows a conversation, or a user's changes.

The database says what happened. The hub only says when to look, and holds the reply that is being written, so a slow
listener costs nothing.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.progress import HiddenDelta, Progress, Retrying, TextDelta, ThinkingDelta
from tenure.store.watching import Watch

MOST_PASSING = 200


@dataclass(eq=False)
class Draft:
    """A reply that a model is writing in this process."""

    run: str
    deltas: list[TextDelta | ThinkingDelta] = field(default_factory=list)


@dataclass(eq=False)
class Listener:
    me: System
    stale: bool = False  # the journal has more
    passing: deque[tuple[str, Progress]] = field(default_factory=partial(deque, maxlen=MOST_PASSING))  # with its run
    kinds: set[str] = field(default_factory=set)  # that have changed
    bell: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self, seconds: float) -> bool:
        """False if nothing came."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.bell.wait()
        rung = self.bell.is_set()
        self.bell.clear()
        return rung


class Hub:
    def __init__(self) -> None:
        # By user and session; those who follow a user's changes have no session.
        self._listeners: dict[tuple[str, str], set[Listener]] = {}
        self._drafts: dict[tuple[str, str], Draft] = {}
        self._lengths: dict[str, dict[str, int]] = {}
        self._signs: dict[str, dict[str, int]] = {}
        self._systems: dict[str, System] = {}

    def listen_to(self, me: System) -> None:
        if self._systems.get(user := me.principal.user) is not me:
            self._systems[user], me.live.overhear = me, partial(self._hear, user)

    @contextmanager
    def listening(self, me: System, session: str = "") -> Iterator[Listener]:
        key = (me.principal.user, session)
        self._listeners.setdefault(key, set()).add(listener := Listener(me))
        try:
            yield listener
        finally:
            self._listeners[key].discard(listener)
            if not self._listeners[key]:
                del self._listeners[key]

    def draft(self, me: System, session: str) -> Draft | None:
        return self._drafts.get((me.principal.user, session))

    def changed(self, user: str, *kinds: str) -> None:
        for listener in self._listeners.get((user, ""), ()):
            listener.kinds.update(kinds)
            listener.bell.set()

    def wake(self, me: System, session: str) -> None:
        """Something of a conversation that is no event has changed."""
        self._wake((me.principal.user, session), stale=True)

    async def look_at_conversations(self) -> None:
        """For the runs that other processes carry."""
        followed = defaultdict[str, list[str]](list)
        for user, session in self._listeners:
            followed[user] += [session] * bool(session)
        had, self._lengths = self._lengths, {}
        for user, sessions in followed.items():
            watch = Watch(self._systems[user].database, user)
            self._lengths[user] = await asyncio.to_thread(watch.lengths, sessions) if sessions else {}
            for session, _ in self._lengths[user].items() - had.get(user, {}).items():
                self._wake((user, session), stale=True)
        for key, draft in list(self._drafts.items()):
            if draft.run not in self._systems[key[0]].live.runs:  # it was lost, and recorded no end
                del self._drafts[key]

    async def look_for_changes(self) -> None:
        users = {user for user, session in self._listeners if not session}
        self._signs = {user: signs for user, signs in self._signs.items() if user in users}
        for user in users:
            await self.look_for(self._systems[user])

    async def look_for(self, me: System) -> None:
        def signs() -> dict[str, int]:
            return Watch(me.database, user).signs(bool(me.account.approves) or me.account.role == "admin")

        user = me.principal.user
        now = await asyncio.to_thread(signs)
        had, self._signs[user] = self._signs.get(user, now), now
        if kinds := [kind for kind in now if now[kind] != had[kind]]:
            self.changed(user, *kinds, *["spend"] * ("runs" in kinds))

    def _hear(self, user: str, session: str, run: str, event: ev.Event | Progress) -> None:
        key = (user, session)
        match event:
            case HiddenDelta():
                return
            case TextDelta() | ThinkingDelta():
                if draft := self._drafts.get(key):
                    draft.deltas.append(event)
            case ev.Continued() | Retrying():
                self._drafts[key] = Draft(run)
            case ev.Replied() | ev.RunEnded():
                self._drafts.pop(key, None)
        if not isinstance(event, ev.Event | TextDelta | ThinkingDelta):
            for listener in self._listeners.get(key, ()):
                listener.passing.append((run, event))
        self._wake(key, stale=isinstance(event, ev.Event))

    def _wake(self, key: tuple[str, str], stale: bool) -> None:
        for listener in self._listeners.get(key, ()):
            listener.stale |= stale
            listener.bell.set()
