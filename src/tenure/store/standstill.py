"""Stops what would go on by itself in a database that has been set back in time: it may have happened already."""

from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Table, select

from tenure.store import hooks as hook_rows
from tenure.store.database import Database
from tenure.store.gateways_post import UNSENT
from tenure.store.jobs import OPEN
from tenure.store.schema import agents, gateways, hooks, jobs, runs, schedules, server, workflows

Held = dict[str, dict[str, list[str]]]  # by owner, then by kind: ids


def hold(database: Database, now: float, why: str) -> Held:
    """All but runs and schedules' next slots, which take more than a change to a row."""
    held: Held = defaultdict(lambda: defaultdict(list))
    micro = round(now * 1e6)
    with database.write(durable=True) as connection:

        def change(table: Table, chosen: ColumnElement[bool], kind: str = "", id: str = "id", **values: Any) -> None:
            for row in connection.execute(table.update().where(chosen).values(values).returning(table)).mappings():
                if kind:
                    held[row.get("owner", "")][kind].append(row[id])

        job, flow, note = jobs.jobs, workflows.workflow_runs, schedules.notifications
        # Resuming a run or a workflow makes new jobs.
        connection.execute(job.delete().where(job.c.state.in_(OPEN), job.c.kind.in_(("run", "workflow", "schedule"))))
        change(job, job.c.state.in_(OPEN), "jobs", state="failed", error=why, updated=micro)
        moving = (flow.c.status == "running") | ((flow.c.status == "waiting") & flow.c.due.is_not(None))
        change(flow, moving, "workflows", status="stopped", hold="paused", due=None, lease=0)
        unsent = note.c.state == "pending"
        change(note, unsent, "notifications", state="failed", due=None, error=why, unread=True)
        begun = schedules.firings.c.outcome.in_(("queued", "due", "running"))
        change(schedules.firings, begun, outcome="interrupted", detail=why, look=None, since=now)
        begun = hooks.firings.c.state.in_(hook_rows.UNDER_WAY)
        change(hooks.firings, begun, "hooks", "hook", state="skipped", detail=why, ended=now)
        staff, tasks = agents.agents, agents.agent_inbox
        has_tasks = select(tasks.c.id).filter_by(owner=staff.c.owner, agent=staff.c.agent).exists()
        change(staff, (staff.c.state == "active") & has_tasks, "specialists", "agent", state="paused")
        change(gateways.outbox, gateways.outbox.c.state.in_(UNSENT), "unsent", "gateway", state="failed", error=why)
        change(gateways.inbox, gateways.inbox.c.state == "waiting", "unanswered", "gateway", state="done", body="")
        at_work = gateways.chats.c.run.not_in(select(runs.c.id).filter_by(status="waiting"))
        change(gateways.chats, at_work, run="", progress="")
        # As if it were new, or it would fetch again every message that has been answered since.
        connection.execute(gateways.gateways.update().values(cursor="", added=now, holder=""))
        for table in (server.carried, jobs.leases, jobs.processes):
            connection.execute(table.delete())
    return held
