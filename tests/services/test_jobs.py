"""The line of jobs, and a worker in this process."""

import asyncio
import socket
import subprocess
import threading
import time
from dataclasses import replace

import pytest

from tenure.app import control, launch, preparing
from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.services import jobs, worker
from tenure.app.services.carrying import carry, tell_again
from tenure.app.services.jobs import Job, LaterError, jobs_of, submit
from tenure.app.services.overview import overview
from tenure.app.services.working import warning, working
from tenure.app.system import System
from tenure.app.users import accounts
from tenure.core.events import RunEnded
from tenure.store.jobs import Line, Offer
from tenure.testing import call
from tests.support import results, tenure, write_home

pytestmark = pytest.mark.anyio


@pytest.fixture
async def system():
    async with System(announce=print) as opened:
        yield opened


@pytest.fixture
def register(monkeypatch):
    named, load = {}, jobs.load
    monkeypatch.setattr(jobs, "load", lambda entry: named.get(entry) or load(entry))

    def add(function, table=jobs.HANDLERS):
        named[function.__name__] = function
        monkeypatch.setitem(table, function.__name__, function.__name__)

    return add


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def taken(system, offer):
    system.presence.join(offer, "")
    line, found = Line(system.database), []
    while entry := line.take(offer, system.presence.id, f"turn-{len(found)}", {}):
        found.append(entry)
    for entry in found:
        line.settle(entry, "waiting")
    return [entry.job.id for entry in found]


async def test_a_worker_is_offered_only_what_it_can_do(database_url, system):
    for job in (
        Job("a", "anywhere"),
        Job("a", "here", workspace="/home/me"),
        Job("a", "shared", workspace="/srv/w_rk/x", machine="far"),
        Job("a", "beside", workspace="/srv/w_rkshop", machine="far"),
        Job("a", "grouped", group="g"),
        Job("a", "later", not_before=time.time() + 3600),
        Job("newer", "unknown"),
    ):
        assert await submit(system, job)
    assert not await submit(system, Job("a", "anywhere", {"other": 1}))
    pinned = [] if database_url else ["shared", "beside"]  # SQLite has one machine, whatever it is called
    assert taken(system, Offer(["a"], system.machine)) == ["anywhere", "here", *pinned, "grouped"]
    assert taken(system, Offer(["a"], system.machine, group="g")) == ["grouped"]
    if database_url:
        assert taken(system, Offer(["a"], "third", ["/srv/w_rk"])) == ["anywhere", "shared", "grouped"]
        stranded = {each.job: each.why for each in overview(system).stranded}
        assert set(stranded) == {"here", "beside", "unknown"}
        assert "Start a worker on far" in stranded["beside"] and "Upgrade" in stranded["unknown"]


async def test_users_take_turns_and_failures_are_retried_then_shown(system, register, monkeypatch):
    order, tries, contacted = [], [], []

    async def note(acting, job):
        order.append(acting.journal.owner)

    async def crash(acting, job):
        tries.append(job.arguments)
        raise LaterError(0.01) if len(tries) == 1 else ValueError("no such thing")

    register(note)
    register(crash)
    monkeypatch.setattr(worker, "RETRY_SECONDS", (0.01, 0.01))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: contacted.append(address))
    for number in range(15):
        await submit(system, Job("note", str(number)))
    accounts.add(system, "ann")
    await submit(system.acting_for("ann"), Job("note", "0"))
    await submit(system, Job("crash", "bad", {"é": ["\0"]}))
    assert warning(system)
    async with working(system, concurrency=1) as at:
        assert not warning(system)
        await eventually(lambda: overview(system).failed)
        assert order == ["owner", "ann", *["owner"] * 14] or order == ["ann", *["owner"] * 15]
        assert tries == [{"é": ["\0"]}] * 4
        assert [(each.job, each.why) for each in overview(system).failed] == [("bad", "ValueError: no such thing")]
        await at.prune()
        assert not await submit(system, Job("note", "0"))
        monkeypatch.setitem(worker.KEPT_SECONDS, "done", 0)
        await at.prune()
        assert jobs_of(system).find("0") is None
        assert jobs_of(system).retry("bad") == 1
        await eventually(lambda: len(tries) == 7)
    assert warning(system) and not contacted


@pytest.mark.parametrize("named", ["bad", "all"])
async def test_the_command_retries_whoevers_failed_job_it_lists(system, named):
    accounts.add(system, "ann")
    ann, line, offer = system.acting_for("ann"), Line(system.database), Offer(["run"], system.machine, [], None, 1)
    await submit(ann, Job("run", "bad"))
    system.presence.join(offer, "")
    line.settle(line.take(offer, system.presence.id, "turn", {}), "failed", error="No.")
    assert [(each.owner, each.job) for each in overview(system).failed] == [("ann", "bad")]
    assert tenure("workers", "--retry", named).returncode == 0
    assert jobs_of(ann).find("bad").state == "waiting"


async def test_a_job_and_two_chats_at_once_keep_their_own_modes(model, workspace, system):
    together = threading.Barrier(3)

    def write(request):
        together.wait(60)
        name = next(each for each in ("job", "chat", "plan") if f"Write {each}" in str(request["messages"]))
        return call("write_file", path=name, content="x")

    model.add(write, write, write, "Done.", "Done.")
    settings = await preparing.prepare(system, workspace)
    async with working(system):
        job = await launch.start(system, Surface(), "Write job", replace(settings, mode="accept-edits"), queued=True)
        chat = await launch.start(system, Surface(), "Write chat", settings)
        plan = await launch.start(system, Surface(), "Write plan", replace(settings, mode="plan"))
        assert [(await each.finish()).status for each in (chat, plan)] == ["waiting", "done"]
        await eventually(lambda: system.journal.run(job.run.context.run).status == "done")
    assert [each.name for each in workspace.iterdir()] == ["job"]


async def test_a_run_that_is_handed_back_is_carried_on_and_its_service_told(model, workspace, system, register):
    asked, release, told = threading.Event(), threading.Event(), []

    def hang(_):
        asked.set()
        release.wait(60)
        return "Too late."

    async def digest(acting, id, result):
        told.append((id, result.status))

    def begin():
        return launch.start(system, Surface(), "Write", settings, new_run="r1")

    async def drive(acting, job):
        await carry(acting, "r1", begin)

    register(drive)
    register(digest, jobs.ENDINGS)
    model.add(call("write_file", path="a", content="x"), hang, "Done.")
    settings = replace(await preparing.prepare(system, workspace), mode="accept-edits", service="digest:7:8")
    await submit(system, Job("drive", "j", run="r1", group="g"))
    async with working(system, "g"):
        await eventually(asked.is_set)
    release.set()
    entry = jobs_of(system).find("j")
    assert (entry.state, entry.failures, told) == ("waiting", 0, [])
    assert [each.state for each in control.processes(system)] == ["queued"]
    assert (await carry(system, "r1", begin)).output == "Done." == (await carry(system, "r1", begin)).output
    assert len(results(model.requests[-1])) == 1 and told == [("7:8", "done")]
    assert sum(isinstance(each.event, RunEnded) for each in system.journal.records(run="r1")) == 1


async def test_a_service_that_missed_an_ending_is_told_by_a_job(model, workspace, system, register):
    told = []

    async def flaky(acting, id, result):
        told.append(result.stop_reason)
        assert told[1:]

    register(flaky, jobs.ENDINGS)
    settings = replace(await preparing.prepare(system, workspace), service="flaky:1")
    await launch.start(system, Surface(), "Wait", settings, new_run="r1", queued=True)
    await control.kill(system, system.journal.run("r1"))
    assert not jobs_of(system).will_carry("r1")
    await tell_again(system, jobs_of(system).find("ended:r1:3").job)
    assert told == ["interrupted"] * 2 and not model.requests


async def test_a_drain_ends_commands_and_leaves_parent_and_child_to_be_carried_on(model, workspace, system):
    def sleeping():
        return subprocess.run(["pgrep", "-f", "^sleep 600.25$"], capture_output=True).stdout

    assert tenure("agents", "new", "coder", "--template", "coder").returncode == 0
    system.staff.grant("coder", "autonomous")
    model.add(
        call("delegate", agent="coder", task="Sleep"), call("shell", command="touch a; sleep 600.25"), "Slept.", "Done."
    )
    settings = replace(await preparing.prepare(system, workspace), mode="auto")
    await launch.start(system, Surface(), "Delegate", settings, new_run="r1", queued=True)
    async with working(system):
        await eventually(sleeping)
    await eventually(lambda: not sleeping())
    [parent] = control.processes(system)
    assert [each.state for each in (parent, *parent.children)] == ["queued", "dead"]
    assert (await carry(system, "r1", None)).output == "Done."
    assert "Slept." in results(model.requests[-1])[0]


async def test_a_childs_question_is_answered_through_the_queue(database_url, model, workspace, system, monkeypatch):
    monkeypatch.setattr("tenure.app.agents.children.QUEUED_SECONDS", 0)
    assert tenure("agents", "new", "coder", "--template", "coder").returncode == 0
    system.staff.grant("coder", "autonomous")
    write_home("policy.yaml", "- ask: write_file")
    model.add(call("delegate", agent="coder", task="Write"), call("write_file", path="a", content="x"), "Did.", "Done.")
    settings = replace(await preparing.prepare(system, workspace), mode="auto")
    [request] = (await (await launch.start(system, Surface(), "Delegate", settings, new_run="r1")).finish()).approvals
    await launch.answer(system, Surface(), request.id, Answer(True), queued=True)
    [parent] = control.processes(system)
    assert [(each.state, each.approvals) for each in (parent, *parent.children)] == [("queued", ())] * 2
    assert (await carry(system, "r1", None)).output == "Done."
    assert (workspace / "a").read_text() == "x" and not overview(system).queues
