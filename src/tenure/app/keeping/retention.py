"""Decides which history has had its time, and removes it.

Conversations that were delegated or forked from one another read each other's journals, so they go together.
"""

import datetime
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from tenure.app.agents.assigning import inputs_folder
from tenure.app.config import Retention
from tenure.app.direct import note_change
from tenure.app.system import System
from tenure.audit import delivery, sinks
from tenure.core.runs import BATCH_SESSIONS, NOT_THE_USERS
from tenure.store import expiry, locks
from tenure.store.expiry import Brief, Expiry
from tenure.store.journal import Journal
from tenure.store.trail import StoredTrail
from tenure.store.verify import verify_runs
from tenure.undo import pruning

EVENTS_AT_ONCE = 2000  # in one transaction, for which other writers wait
WHY_KEPT = {
    "unfinished": "they are at work or wait for an answer",
    "resumable": "they could be resumed, and `retention.resumable` has not passed",
    "needed": "a case, a trial, a review, a job or a workflow run draws on them",
    "changes": "their changes are neither applied nor discarded",
    "unsent": "an audit sink lacks some of their events",
    "broken": "their journal does not verify",
}


@dataclass
class Pruned:
    dry_run: bool
    runs: int = 0
    events: int = 0
    workflow_runs: int = 0
    notifications: int = 0
    kept: dict[str, int] = field(default_factory=dict)  # runs that are old enough, by why they stay

    def __str__(self) -> str:
        counts = ("runs", "events", "workflow_runs", "notifications")
        return ", ".join(f"{name.replace('_', ' ')}: {getattr(self, name):,}" for name in counts)


def prune(server: System, ages: Retention, *, dry_run: bool = False) -> Pruned:
    """For every user. Raises BusyError if another process is at it."""
    done, now = Pruned(dry_run), time.time()
    with nullcontext() if dry_run else locks.hold(server.locks, "retention+retention"):
        for owner in expiry.everybody(server.database):
            _Round(server, Journal(server.database, server.journal.chain, owner), ages, now, done).run()
        if not dry_run and (done.runs or done.workflow_runs or done.notifications):
            note_change(server, "history expired", str(done))
    return done


@dataclass
class _Round:
    server: System
    journal: Journal
    ages: Retention
    now: float
    done: Pruned

    def run(self) -> None:
        store, done = Expiry(self.journal), self.done
        needed, flows = store.needed(), store.workflow_runs()
        over = {id: at for id, status, at in flows if id not in needed and self._is_over(status, at)}
        staying = {id for id, _, _ in flows} - over.keys()
        notes = store.notifications(self.now - self.ages.notifications) if self.ages.notifications else []
        going = list(self._expired(store.runs(), needed | staying))
        done.notifications += len(notes)
        if done.dry_run:
            done.workflow_runs += len(over)
            self._count([each for family in going for each in family])
            return
        store.remove_notifications(notes)
        done.workflow_runs += store.remove_workflow_runs(over)
        self._remove(store, going)
        # A budget that runs share counts the last two days' spending by its own name.
        store.fold_spending(str(datetime.datetime.fromtimestamp(self.now - 86400, datetime.UTC).date()))

    def _is_over(self, status: str, at: float) -> bool:
        age = {"done": self.ages.runs, "cancelled": self.ages.runs}.get(status, self.ages.resumable)
        return status not in ("running", "waiting") and bool(age and at < self.now - age)

    def _expired(self, runs: Sequence[Brief], needed: set[str]) -> Iterator[list[Brief]]:
        if not (ages := [age for age in (self.ages.runs, self.ages.resumable) if age]):
            return
        unsent = self._unsent()
        for family in _families(runs):
            if (at := max(each.updated for each in family) / 1e6) >= self.now - min(ages):
                continue
            last = {each.session: each for each in family}.values()
            if any(each.status in ("running", "waiting") for each in family):
                why = "unfinished"
            elif any(map(_is_resumable, last)):
                why = "" if self._is_over("stopped", at) else "resumable"
            elif self._is_over("done", at):
                why = ""
            else:
                continue
            if why := why or self._why_kept(family, needed, unsent):
                self.done.kept[why] = self.done.kept.get(why, 0) + len(family)
            else:
                yield family

    def _why_kept(self, family: Sequence[Brief], needed: set[str], unsent: set[str]) -> str:
        ids = {each.id for each in family}
        if ids & needed:
            return "needed"
        if ids & unsent:
            return "unsent"
        for info in filter(None, map(self.journal.find, ids)):
            kind, _, served = info.settings.service.partition(":")
            if kind == "workflow" and served.rsplit("/", 3)[0] in needed:
                return "needed"
            if info.settings.desk and os.path.lexists(info.settings.desk.path):
                return "changes"
        return "broken" if verify_runs(self.journal, ids) else ""  # removing it would hide that

    def _unsent(self) -> set[str]:
        trail, server = StoredTrail(self.server.database, self.journal.owner), self.server
        configured = sinks.configured(server.host_of("audit")) if "audit" in server.plugins else []
        return {run for sink in configured for run in trail.behind(delivery.reader_of(sink))}

    def _remove(self, store: Expiry, families: Sequence[list[Brief]]) -> None:
        gone, keys = set[str](), list[int]()
        for batch in _batches(families):
            if (turns := store.remove_runs(batch)) is not None:  # or else the next round looks again
                self._count(batch)
                gone.update(each.id for each in batch)
                keys += [each.key for each in turns]
        if not gone:
            return
        system = self.server.acting_for(self.journal.owner)
        if keys:
            if warning := system.memory.retriever.forget(keys):
                self.server.announce(warning)
            store.trim_indexes()
        pruning.forget(system.home, gone)
        for run in gone:
            shutil.rmtree(inputs_folder(system, run), ignore_errors=True)

    def _count(self, runs: Sequence[Brief]) -> None:
        self.done.runs += len(runs)
        self.done.events += sum(each.length for each in runs)


def _is_resumable(last: Brief) -> bool:
    """A batch knows by their runs which rows it has done. Nobody resumes a schedule's or a hook's failed run."""
    return last.session.startswith(BATCH_SESSIONS) or not (
        last.status == "done" or last.session.startswith(NOT_THE_USERS)
    )


def _families(runs: Sequence[Brief]) -> list[list[Brief]]:
    """Each oldest first."""
    session_of, leaders = {each.id: each.session for each in runs}, {each.session: each.session for each in runs}

    def leader(session: str) -> str:
        while leaders[session] != session:
            leaders[session] = leaders[leaders[session]]
            session = leaders[session]
        return session

    for each in runs:
        if each.parent in session_of:
            leaders[leader(each.session)] = leader(session_of[each.parent])
    families = defaultdict(list)
    for each in runs:
        families[leader(each.session)].append(each)
    return list(families.values())


def _batches(families: Sequence[list[Brief]]) -> Iterator[list[Brief]]:
    batch, size = list[Brief](), 0
    for family in families:
        batch, size = batch + family, size + sum(each.length for each in family)
        if size >= EVENTS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
