"""A specialist's inbox, and the assistant's proposals."""

import asyncio
import signal

import pytest

from tenure.agents.position import Position
from tenure.app import launch
from tenure.app.agents import inbox
from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.testing import call, fail
from tests.agents.staffing import LEAN, give
from tests.inside import started
from tests.support import results, tenure_json, write_home

pytestmark = pytest.mark.anyio


@pytest.fixture
async def system(model, workspace):
    write_home("config.yaml", LEAN)
    async with System(announce=print) as system:
        system.staff.hire(Position(name="ada", charter="Counts heaps."))
        yield system


def tasks_run(system):
    return [each.task for each in reversed(system.journal.runs()) if each.settings.agent == "ada"]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_tasks_wait_while_it_is_paused_and_then_run_in_order_once(database_url, system, workspace, model):
    system.staff.set_state("ada", "paused")
    (heap := workspace / "heap.txt").write_text("as it was")
    items = [inbox.assign(system, "ada", task, workspace, [heap]) for task in ("One.", "Two.", "Three.")]
    heap.write_text("as it is now")
    inbox.drop(system, "ada", [items[1].id])
    with pytest.raises(InputError, match="paused"):
        await inbox.work(system, "ada", Surface())
    system.staff.set_state("ada", "active")
    model.add("1", "3")
    shifts = await asyncio.gather(*(inbox.work(system, "ada", Surface()) for _ in range(2)))
    assert [([each.output for each in shift.results], shift.busy) for shift in shifts] == [
        (["1", "3"], False),
        ([], True),
    ]
    assert (tasks_run(system), inbox.inbox_of(system, "ada").items()) == (["One.", "Three."], [])
    assert "as it was" in str(model.requests[0])


async def test_an_outage_keeps_the_queue_and_a_lost_folder_does_not_block_it(system, workspace, model):
    lost = inbox.assign(system, "ada", "Lost.", workspace / "gone")
    for task in ("One.", "Two."):
        inbox.assign(system, "ada", task, workspace)
    model.add(fail(401), "1", "2")
    first = await inbox.work(system, "ada", Surface())
    assert ([each.stop_reason for each in first.results], first.left, list(first.refused)) == (
        ["model_error"],
        3,
        [lost.id],
    )
    second = await inbox.work(system, "ada", Surface())
    assert ([each.output for each in second.results], second.left, tasks_run(system)) == (
        ["1", "2"],
        1,
        ["One.", "Two."],
    )


async def test_a_killed_worker_is_carried_on(system, workspace, model):
    inbox.assign(system, "ada", "One.", workspace)
    tenure_json("agents", "assign", "ada", "-", input="Two.")
    model.add(lambda _: worker.kill() or "Never heard.", "1", "2")
    with started("agents", "work", "ada") as worker:
        worker.join()
    assert worker.exitcode == -signal.SIGKILL
    assert [each["output"] for each in tenure_json("agents", "work", "ada")["results"]] == ["1", "2"]
    assert tasks_run(system) == ["One.", "Two."]


async def test_a_proposal_is_always_asked_about_and_carries_no_rights(system, workspace, model):
    write_home("policy.yaml", "- allow: propose_position")
    given = {"name": "Invoice Clerk", "charter": "Checks invoices."}
    model.add(call("propose_position", **given, grants=["shell"]), call("propose_position", **given), "Hired.")
    [request] = (await give(system, workspace, "Hire.", agent=None)).approvals
    assert "grants" in results(model.requests[1])[0]
    assert (request.preview, system.staff.find("invoice-clerk")) == (
        "name: invoice-clerk\ncharter: Checks invoices.\n",
        None,
    )
    await (await launch.answer(system, Surface(), request.id, Answer(True))).done
    assert system.staff.get("invoice-clerk").position == Position(name="invoice-clerk", charter="Checks invoices.")
    model.add(call("propose_position", name="friend", charter="Helps me."), "No.")
    assert not (await give(system, workspace, "Hire.")).approvals
    assert system.staff.find("friend") is None


@pytest.mark.parametrize(
    ("task", "told"), [("Reconcile invoice {}.pdf with its order.", [4]), ("Count the heaps in yard {}.", [])]
)
async def test_the_assistant_is_told_once_of_a_recurring_task_that_no_charter_covers(
    system, workspace, model, task, told
):
    model.add(*["Done."] * 6)
    for number in range(6):
        await give(system, workspace, task.format(number), agent=None)
    assert [index for index, request in enumerate(model.requests) if "propose_position" in str(request)] == told
