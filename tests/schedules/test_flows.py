import time

import pytest

from tenure.app import approvals
from tenure.app.live import Surface
from tenure.app.services import notifying
from tenure.app.services.schedules import firing, keeping
from tenure.app.services.schedules.planning import Wishes
from tenure.app.services.schedules.ticking import tick
from tenure.app.services.workflows.driving import Driver
from tenure.core.errors import InputError
from tenure.testing import call, fail
from tests.support import tenure_json

FLOW = """
name: tides
inputs:
  port:
tasks:
  - id: report
    agent: assistant
    prompt: Report the tide at {{ inputs.port }}
"""


async def test_a_workflow_runs_as_it_was_approved_and_its_output_is_delivered(open_system, model, workspace):
    system, file = open_system(), workspace / "flow.yaml"
    file.write_text(FLOW)
    with pytest.raises(InputError, match="needs the input `port`"):
        keeping.draft(system, Wishes(when="every 1h", workflow="flow.yaml"), workspace, time.time())
    wishes = Wishes(when="every 1h", workflow="flow.yaml", inputs={"port": "Hull"})
    added = keeping.add(system, keeping.draft(system, wishes, workspace, time.time()))
    file.write_text(FLOW.replace("Report the tide", "Do something else"))
    model.add("Calm.", "Rough.")

    await firing.run_now(system, "flow", Surface())  # named after the file
    await tick(system, added.next)
    await firing.fire(system, keeping.store(system).history(added.id, 1)[0], added.next)
    left_to_workers = keeping.store(system).history(added.id, 1)[0]
    assert left_to_workers.outcome == "running"
    await Driver(system).drive(left_to_workers.run)

    first, second = notifying.outbox(system).unread(9)
    assert (first.text, second.text) == ("Calm.", "Rough.")
    assert all("Report the tide at Hull" in str(request) for request in model.requests)
    model.add("Force 8.")
    tenure_json("run", "--session", second.session, "How rough?")
    assert "Rough." in str(model.requests[-1])


async def test_a_workflow_that_failed_and_waited_is_delivered_once_it_has_gone_on(open_system, model, workspace):
    (workspace / "flow.yaml").write_text(FLOW)
    model.add(fail(400), call("write_file", path="note.txt", content="Tide"), "Noted.")
    system, wishes = open_system(), Wishes(when="@daily", workflow="flow.yaml", inputs={"port": "Hull"}, name="tide")
    keeping.add(system, keeping.draft(system, wishes, workspace, time.time()))
    failed = await firing.run_now(system, "tide", Surface())
    tenure_json("workflow", "rerun", failed.run, code=3)
    ((_, request),) = approvals.waiting(system)
    told = notifying.outbox(system).unread(9)[1].text
    assert f"tenure approve {request.id}" in told and f"approval {request.summary}" not in told
    tenure_json("approve", request.id)
    assert notifying.outbox(system).unread(9)[2].text == "Noted."
