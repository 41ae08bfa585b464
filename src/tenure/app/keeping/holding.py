"""After a restore, or a repair that lost rows, the database does not know what has happened since.

So nothing that was under way goes on until a person says so, and each owner is told what waits for them.
"""

import secrets
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.app.services.channels import INBOX
from tenure.app.system import OWNER
from tenure.core.errors import TenureError
from tenure.core.events import Administered, RunEnded, RunResumed, RunStarted
from tenure.core.runs import RECORD_SESSIONS, RunSettings
from tenure.core.text import valid_unicode
from tenure.kernel.gate import abandon
from tenure.kernel.state import State
from tenure.store import standstill, users_census
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.journal import Journal
from tenure.store.outbox import Notification, Outbox
from tenure.store.schedules import Schedules
from tenure.store.trail import all_owners
from tenure.triggers import slots

MOST_NAMED = 20
_WHAT = {
    "runs": "Runs that were stopped (`tenure resume RUN`)",
    "approvals": "Runs that still wait for an answer, which may have been given since (`tenure approvals`)",
    "workflows": "Workflow runs that were paused (`tenure workflow rerun RUN`)",
    "jobs": "Jobs that were set aside (`tenure workers --retry JOB`)",
    "schedules": "Schedules whose slots up to now are skipped (`tenure cron run NAME`)",
    "specialists": "Specialists with tasks in their inbox, who were paused (`tenure agents resume NAME`)",
    "notifications": "Notifications that were not sent again (`tenure notifications retry ID`)",
    "hooks": "Hooks whose actions were dropped",
    "unsent": "Gateways whose outgoing messages were dropped",
    "unanswered": "Gateways whose incoming messages were dropped",
}


@dataclass(frozen=True)
class Held:
    user: str
    kind: str
    ids: list[str]

    def __str__(self) -> str:
        named = [f"{id} ({count} times)" if count > 1 else id for id, count in Counter(self.ids).items()]
        more = f" and {len(named) - MOST_NAMED:,} more" * (len(named) > MOST_NAMED)
        return f"{_WHAT[self.kind]}: {', '.join(named[:MOST_NAMED])}{more}"


def hold(database: Database, chain: Chain, cause: str) -> list[Held]:
    """In a database that nothing else has open. `cause` is a sentence."""
    now, why = time.time(), f"{cause} This may have happened since, so check before you repeat it."
    found = standstill.hold(database, now, why)
    for owner in all_owners(database):
        journal = Journal(database, chain, owner)
        found[owner]["approvals"] += [each.id for each in journal.runs(status=["waiting"])]
        for info in journal.runs(status=["running"]):
            found[owner]["runs"].append(info.id)
            _stop(journal, info.id, why)
    for owner in users_census.with_work_due(database, "schedules", now):
        found[owner]["schedules"] += _skip_slots(Schedules(database, owner), now, why)
    held = [Held(owner or OWNER, kind, found[owner][kind]) for owner in sorted(found) for kind in _WHAT]
    held = [each for each in held if each.ids]
    for owner in {each.user for each in held}:
        lines = "".join(f"\n- {each}" for each in held if each.user == owner)
        text = f"{cause} What was under way may have happened since, so check before you repeat it.\n{lines}"
        note = Notification(secrets.token_hex(8), "Work is held for you to check", text, INBOX, "", now)
        Outbox(database, owner).add(replace(note, state="delivered", unread=True))
    return held


def note(database: Database, chain: Chain, home: Path, action: str, detail: str) -> None:
    """For the audit trail, where there is no system to `note_change` with."""
    started = RunStarted(f"{action}: {detail}", RunSettings(valid_unicode(str(home)), "", direct=True))
    writer = Journal(database, chain, OWNER).begin(secrets.token_hex(6), RECORD_SESSIONS + secrets.token_hex(6))
    writer.append([started, Administered("", action, detail, OWNER), RunEnded("answered")])


def _stop(journal: Journal, run: str, why: str) -> None:
    """Its service is not told, since that would send a message."""
    with suppress(TenureError):  # one whose journal is broken cannot be carried on either
        records = journal.records(run=run)
        results = abandon(State.of(each.event for each in records), "restored")
        journal.claim(records[-1]).append([RunResumed(), *results, RunEnded("interrupted", error=why)])


def _skip_slots(store: Schedules, now: float, why: str) -> list[str]:
    due = store.find(due_by=now)
    for schedule in due:
        with store.changing(schedule.id) as change:
            if change:
                for firing in slots.gone_by(schedule, now, why):
                    change.record(replace(firing, outcome="skipped"))
                change.put(slots.from_now(schedule, now))
    return [each.name for each in due]
