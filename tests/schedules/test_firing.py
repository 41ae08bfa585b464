"""Ticks and jobs are called with the clock passed in, as workers would call them."""

import asyncio
import socket
import threading
import time

import pytest

from tenure.app import approvals, launch, preparing
from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.services import jobs, notifying
from tenure.app.services.schedules import firing, keeping, ticking
from tenure.app.services.schedules.planning import Wishes
from tenure.app.services.schedules.ticking import tick
from tenure.core.errors import InputError
from tenure.core.events import Administered, RunStarted
from tenure.store.jobs import Line, Offer
from tenure.store.mail import Letter
from tenure.testing import call, fail
from tests.support import results, until, write_home

HOUR = 3600
WRITE = call("write_file", path="note.txt", content="Tide")


class Clock:
    """One hourly schedule, and the time of its first slot."""

    def __init__(self, system, workspace, **wishes):
        wishes = Wishes(**{"when": "every 1h", "task": "Report the tide", "name": "tide", "zone": "UTC", **wishes})
        added = keeping.add(system, keeping.draft(system, wishes, workspace, time.time() - HOUR))
        self.system, self.id, self.start = system, added.id, added.next

    async def tick(self, hours=0):
        await tick(self.system, self.start + hours * HOUR)

    async def fire(self, hours=0):
        await self.tick(hours)
        for each in keeping.store(self.system).history(self.id, 9, ["due"]):
            await firing.fire(self.system, each, self.start + hours * HOUR)

    @property
    def schedule(self):
        return keeping.get(self.system, self.id)

    @property
    def history(self):
        return keeping.store(self.system).history(self.id, 99)[::-1]

    @property
    def outcomes(self):
        return [each.outcome + f" x{each.slots}" * (each.slots > 1) for each in self.history]

    @property
    def inbox(self):
        return {each.title: each.text for each in notifying.outbox(self.system).unread(99)}

    async def answer(self, approved=True):
        (_, request), *_ = approvals.waiting(self.system)
        await (await launch.answer(self.system, Surface(), request.id, Answer(approved))).finish()


@pytest.fixture
def hourly(open_system, workspace, model):
    return lambda **wishes: Clock(open_system(), workspace, **wishes)


async def test_s8_a_digest_arrives_with_no_question_and_can_be_answered(hourly, model, site, workspace, monkeypatch):
    def resolve(host, *more, real=socket.getaddrinfo, **options):
        if host == "news.test":
            raise socket.gaierror(socket.EAI_NONAME, "only the proxy knows it")
        return real(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    write_home("config.yaml", f"plugins: {{web: {{searxng_url: {site.url}, proxy: {site.url}}}}}")
    model.add(
        call("web_search", query="tides"), call("web_fetch", url="http://news.test/story"), "1. Fog 2. High water"
    )
    clock = hourly(deliver="file:news.md")
    await clock.fire()
    assert clock.outcomes == ["done"] and "High water at noon" in results(model.requests[2])[-1]
    assert "Nobody is watching" in str(model.requests[0]) and "has not reported" in str(model.requests[0])
    session = f"cron-{clock.history[0].run}"
    assert f'2. High water\n\nTo follow up: tenure run --session {session} "..."' in (workspace / "news.md").read_text()

    model.add("It peaks at noon.", "Calm.")
    settings = await preparing.prepare(clock.system, workspace)
    await (await launch.start(clock.system, Surface(), "more on item two", settings, session)).finish()
    assert "2. High water" in str(model.requests[3]) and "nothing_to_report" not in str(model.requests[3]["tools"])
    await clock.fire(1)
    assert "last reported on" in str(model.requests[4]) and "more on item" not in str(model.requests[4]["messages"][-1])
    assert len(model.requests[4]["messages"]) == len(model.requests[0]["messages"])
    assert "peaks" not in (workspace / "news.md").read_text()


async def test_s5_a_slot_fires_once_with_several_workers(database_url, hourly, open_system, model):
    model.add("Calm.")
    clock = hourly()
    systems = [clock.system, open_system()]
    await asyncio.gather(*(tick(each, clock.start) for each in systems * 3))
    (claim,) = clock.history
    job = jobs.jobs_of(clock.system).find(f"schedule:{claim.id}").job
    await asyncio.gather(*(firing.handle(each, job) for each in systems))
    await firing.handle(clock.system, job)
    assert (len(model.requests), clock.outcomes, clock.schedule.next) == (1, ["done"], clock.start + HOUR)
    assert notifying.outbox(clock.system).count_unread() == 1


async def test_g7_silence_is_a_call_and_never_a_word(hourly, model):
    model.add(call("nothing_to_report", reason="No change"), "Nothing to report.")
    clock = hourly()
    await clock.fire()
    assert (len(model.requests), clock.inbox, clock.history[0].detail) == (1, {}, "No change")
    await clock.fire(1)
    assert (clock.outcomes, clock.inbox) == (["nothing_to_report", "done"], {"tide": "Nothing to report."})


async def test_a_message_that_comes_with_the_silence_is_answered_and_delivered(hourly, model):
    def steered(_):
        clock.system.mail.send(Letter(clock.history[0].run, "Tell me anyway"))
        until(lambda: not clock.system.mail.waiting([clock.history[0].run]))
        return call("nothing_to_report")

    model.add(steered, "Calm.")
    clock = hourly()
    await clock.fire()
    assert clock.inbox == {"tide": "Calm."}


async def test_a1_a_question_parks_for_the_owner_and_holds_up_later_slots(hourly, model, workspace, monkeypatch):
    model.add(WRITE, "Noted.")
    clock = hourly()
    monkeypatch.setenv("TENURE_MODE", "auto")  # a worker's own mode is not the schedule's
    clock.system = type(clock.system)(announce=print)
    for hours in range(4):
        await clock.fire(hours)
    assert clock.outcomes == ["waiting", "skipped x3"] and not (workspace / "note.txt").exists()
    assert list(clock.inbox) == ["tide waits for you", "tide is held up"]
    assert f"tenure approve {clock.history[0].run}-1" in clock.inbox["tide waits for you"]
    with pytest.raises(InputError, match="still waiting"):
        await firing.run_now(clock.system, "tide", Surface())
    await clock.answer()
    assert (clock.outcomes[0], clock.inbox["tide"]) == ("done", "Noted.")
    await clock.system.aclose()


async def test_a_grant_settles_the_question_for_its_schedule_alone(hourly, model, workspace):
    model.add(WRITE, "Noted.", call("write_file", path="other.txt", content="x"))
    clock = hourly(allow=["write_file(path:note.txt)"])
    await clock.fire()
    await clock.fire(1)
    assert clock.outcomes == ["done", "waiting"] and (workspace / "note.txt").exists()


async def test_overlaps_queue_one_or_all_run(hourly, model):
    model.add(WRITE, "Noted.")
    clock = hourly(overlap="queue")
    for hours in range(3):
        await clock.fire(hours)
    assert clock.outcomes == ["waiting", "queued", "skipped"]
    await clock.answer()
    assert clock.outcomes == ["done", "due", "skipped"]
    keeping.edit(clock.system, "tide", Wishes(overlap="Allow", missed="run"), time.time())
    await clock.tick(3)
    assert clock.outcomes == ["done", "due", "skipped", "due"]


async def test_s6_sleep_gives_one_record_and_at_most_one_catch_up(hourly):
    clock = hourly(grace="10m")
    await clock.tick(5000.5)
    assert clock.outcomes == ["missed x5001"] and "tenure cron run tide" in clock.inbox["tide was missed"]
    await clock.tick(5010.1)
    assert clock.outcomes == ["missed x5001", "missed x9", "due"]
    await clock.tick(5011)  # and its job was never taken
    assert clock.outcomes[2:] == ["missed", "due"]
    keeping.edit(clock.system, "tide", Wishes(missed="run"), time.time())
    await clock.tick(5060.9)
    assert clock.outcomes[3:] == ["due", "missed x48", "skipped"]


@pytest.mark.parametrize(("hours", "expected"), [(0.5, ["done"]), (42, ["interrupted", "missed x41", "due"])])
async def test_s6_a_dead_run_is_taken_over_or_recorded(hours, expected, hourly, model, workspace):
    model.add("Calm.")
    clock = hourly()
    await clock.tick()
    schedule, claim = firing._mark_begun(clock.system, clock.history[0], clock.start)
    settings = await preparing.prepare(clock.system, workspace)
    clock.system.journal.begin(claim.run, "cron-dead").append([RunStarted(schedule.plan.task, settings)])
    await clock.tick(hours)
    await firing.fire(clock.system, clock.history[0], clock.start + hours * HOUR)
    assert clock.outcomes == expected and ("tide was interrupted" in clock.inbox) == (hours == 42)


async def test_s4_only_a_recorded_outcome_moves_a_slot_and_paused_time_is_not_missed(hourly):
    clock = hourly()
    system, late = clock.system, clock.start + 2.5 * HOUR
    keeping.edit(system, "tide", Wishes(task="Report the wind", name="Wind"), late)
    assert (clock.schedule.next, clock.history) == (clock.start, [])
    keeping.pause(system, "wind", late)
    await clock.tick(50)
    assert keeping.resume(system, "wind", late + 50 * HOUR).next == clock.start + 53 * HOUR
    assert clock.outcomes == ["missed x3"]  # those before the pause
    keeping.remove(system, "wind")
    events = [record.event for run in system.journal.runs() for record in system.journal.records(run=run.id)]
    actions = [each.action.split()[1] for each in events[::-1] if isinstance(each, Administered)]
    assert actions == ["added", "edited", "paused", "resumed", "removed"]


@pytest.mark.parametrize(("status", "tries"), [(400, 3), (401, 1)])
async def test_b1_failures_are_told_and_pause_it(status, tries, hourly, model):
    model.add(*[fail(status, "it went wrong")] * 5)
    clock = hourly()
    for hours in range(5):
        await clock.fire(hours)
    assert (clock.outcomes, len(model.requests), clock.schedule.state) == (["failed"] * tries, tries, "paused")
    assert "it went wrong" in clock.inbox["tide failed"] and "cron resume tide" in clock.inbox["tide is paused"]


async def test_a_run_that_cannot_start_is_a_failure_and_a_one_shot_finishes(hourly, workspace):
    clock = hourly(when="in 1h")
    workspace.rmdir()
    await clock.fire()
    assert (clock.outcomes, clock.schedule.state) == (["failed"], "finished") and "folder" in clock.inbox["tide failed"]


async def test_s7_only_the_delivery_is_retried(hourly, model, site):
    write_home("config.yaml", f"notifications: {{webhooks: {{ops: {site.url}}}}}")
    model.add("Calm.")
    clock, site.status = hourly(deliver="webhook:ops"), 500
    await clock.fire()
    assert (clock.outcomes, notifying.get(clock.system, clock.history[0].notification).state) == (["done"], "pending")
    site.status = 200
    await notifying.tick(clock.system, time.time() + 60)
    assert (len(site.posts), len(model.requests)) == (2, 1)
    assert notifying.get(clock.system, clock.history[0].notification).state == "delivered"


async def test_a_claim_whose_job_was_given_up_is_a_failure(hourly):
    clock = hourly()
    await clock.tick()
    line, offer, presence = Line(clock.system.database), Offer(["schedule"], ""), clock.system.presence
    presence.join(offer, clock.system.journal.chain.key_id)
    line.settle(line.take(offer, presence.id, "turn", {}), "failed", error="It kept crashing.")
    await clock.tick(0.1)
    assert clock.outcomes == ["failed"] and "kept crashing" in clock.inbox["tide failed"]


async def test_a_waiting_run_that_was_overtaken_holds_nothing_up(hourly, model, workspace):
    model.add(WRITE, "Never mind.")
    clock = hourly()
    await clock.fire()
    settings, session = await preparing.prepare(clock.system, workspace), f"cron-{clock.history[0].run}"
    await (await launch.start(clock.system, Surface(), "Leave it", settings, session)).finish()
    await clock.tick(1)
    assert clock.outcomes == ["interrupted", "due"]


async def test_a_run_by_hand_can_be_stopped_and_moves_no_slot(hourly, model):
    clock, asked, released = hourly(), threading.Event(), threading.Event()
    model.add(lambda _: asked.set() or (released.wait(30) and "Too late."))
    running = asyncio.create_task(firing.run_now(clock.system, "tide", Surface()))
    await asyncio.to_thread(asked.wait, 30)
    running.cancel()
    await asyncio.wait([running])
    released.set()
    assert (clock.outcomes, clock.schedule.next) == (["interrupted"], clock.start)


async def test_old_records_go_but_for_the_last_report(open_system, model, workspace, database_url, monkeypatch):
    monkeypatch.setattr(ticking, "KEPT", 2)
    clock = Clock(open_system(), workspace)
    model.add("High.")
    await clock.fire()
    for hours in (1.5, 2, 3.5, 4):
        await clock.tick(hours * 10 + 0.5)
    assert (clock.outcomes[0], len(clock.history) <= 4, clock.history[-1].slot) == (
        "done",
        True,
        clock.start + 40 * HOUR,
    )
