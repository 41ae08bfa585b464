import pytest

from tenure.app import control, launch
from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.services import notifying
from tenure.app.services.workflows import reports, starting
from tenure.app.services.working import working
from tenure.app.users import accounts, approving, serving
from tenure.core.errors import ForbiddenError, InputError, NotFoundError
from tenure.core.events import ApprovalAnswered
from tenure.testing import call
from tests.support import write_home
from tests.users.acting import eventually, run, user, yes

pytestmark = pytest.mark.anyio


@pytest.fixture
async def asked(model, ann):
    write_home("policy.yaml", "- ask: write_file\n  role: ciso\n- allow: write_file\n")
    (ann.home / "policy.yaml").write_text("- allow: write_file\n")
    model.add(call("write_file", path="note.txt", content="hello"), "Done.")
    return (await run(ann)).approvals[0]


async def test_a_request_for_a_role_is_for_its_holders_alone(database_url, server, ann, bob, asked):
    cyd = user(server, "cyd", "viewer", approves=["ciso"])
    assert [(each.owner, each.request, each.may_approve) for each in approving.waiting_for(cyd)] == [
        ("ann", asked, True)
    ]
    assert [each.may_approve for each in approving.waiting_for(ann)] == [False]
    for other in (bob, server, user(server, "dee", "admin", approves=["cis"])):
        assert approving.waiting_for(other) == []
        for approved in (True, False):
            with pytest.raises(NotFoundError):
                await approving.answer(other, Surface(), asked.id, Answer(approved))
    with pytest.raises(ForbiddenError, match="ciso"):
        await approving.answer(ann, Surface(), asked.id, Answer(True))
    with pytest.raises(InputError, match="only once"):
        await approving.answer(cyd, Surface(), asked.id, Answer(True, always=True))

    assert await approving.answer(cyd, Surface(), asked.id, Answer(True, "fine")) is None
    with pytest.raises(InputError, match="already approved by cyd"):
        await approving.answer(cyd, Surface(), asked.id, Answer(False))
    [info] = ann.journal.runs()
    assert (await (await launch.resume(ann, Surface(), info.id)).finish()).status == "done"
    assert (ann.workspace / "note.txt").read_text() == "hello"
    assert ApprovalAnswered(asked.id, True, "cyd", "fine") in [each.event for each in ann.journal.records(run=info.id)]
    assert cyd.journal.runs() == []


async def test_a_role_that_is_taken_away_answers_no_more(server, asked):
    cyd = user(server, "cyd", approves=["ciso"])
    accounts.change(server, "cyd", approves=[])
    assert approving.waiting_for(cyd) == []
    with pytest.raises(NotFoundError):
        await approving.answer(cyd, Surface(), asked.id, Answer(True))


async def test_a_request_for_nobody_in_particular_stays_with_its_owner(server, model, ann):
    model.add(call("write_file", path="note.txt", content="hello"), "Done.")
    [asked] = (await run(ann)).approvals
    with pytest.raises(NotFoundError):
        await approving.answer(user(server, "cyd", "admin", approves=["ciso"]), Surface(), asked.id, Answer(True))
    launched = await approving.answer(ann, Surface(), asked.id, Answer(True))
    assert (await launched.finish()).status == "done"


async def test_the_configs_roles_are_the_owners(open_server, asked):
    write_home("config.yaml", "roles: [ciso]")
    again = open_server()
    assert [each.request for each in approving.waiting_for(again)] == [asked]
    assert again.acting_for("ann").account.approves == ()


async def test_a_workflow_and_a_child_go_on_as_their_owner_once_answered(server, model, ann):
    write_home("policy.yaml", "- ask: write_file\n  role: ciso\n")
    cyd = user(server, "cyd", "viewer", approves=["ciso"])
    model.add(call("delegate", agent="self", task="Write."), call("write_file", path="a", content=""), "Did.", "Done.")
    parent = await run(ann)
    text = "name: ship\ntasks: [{id: a, approval: {message: Ship it, role: ciso}}]"
    flow = await starting.start(ann, starting.from_text(ann, text, ann.workspace), workspace=ann.workspace)
    async with working(server):
        await eventually(lambda: len(approving.waiting_for(cyd)) == len(notices(cyd)) == 2)
        for each in approving.waiting_for(cyd):
            await approving.answer(cyd, Surface(), each.request.id, Answer(True))
        await eventually(lambda: reports.status(ann, flow).status == ann.journal.run(parent.run).status == "done")
    assert (ann.workspace / "a").exists()


def notices(system):
    return [(each.title, each.unread) for each in notifying.outbox(system).latest(10)]


async def test_holders_are_told_once_and_with_four_eyes_nobody_approves_their_own(model, open_server, home):
    write_home("config.yaml", f"four_eyes: true\nroles: [ciso]\nnotifications: {{to: 'file:{home}/told.md'}}")
    write_home("policy.yaml", "- ask: write_file\n  role: ciso\n")
    server = open_server()
    ann, bob = user(server, "ann", approves=["ciso"]), user(server, "bob", "admin")
    cyd = user(server, "cyd", "viewer", approves=["ciso"])
    model.add(call("write_file", path="note.txt", content="quartzfinch"), "Done.")
    [asked] = (parked := await run(ann, approver=yes)).approvals
    await (await launch.resume(ann, Surface(approver=yes), parked.run)).finish()
    with pytest.raises(ForbiddenError, match="other than you"):
        await approving.answer(ann, Surface(), asked.id, Answer(True))
    assert [each.may_approve for system in (ann, cyd) for each in approving.waiting_for(system)] == [False, True]
    assert (notices(ann), notices(bob), notices(cyd)) == ([], [], [("ann needs your approval as ciso", True)])
    await serving.tick("notifications", server)
    assert f"/approvals/{asked.id}" in (told := (home / "told.md").read_text())
    assert "quartzfinch" not in told

    await approving.answer(cyd, Surface(), asked.id, Answer(True))
    assert notices(cyd) == [("ann needs your approval as ciso", False)]
    assert (await (await launch.resume(ann, Surface(), parked.run)).finish()).status == "done"


@pytest.mark.parametrize("how", ["killed", "superseded"])
async def test_a_request_whose_run_is_over_is_no_longer_news(server, model, ann, how):
    write_home("policy.yaml", "- ask: write_file\n  role: ciso\n")
    cyd = user(server, "cyd", approves=["ciso"])
    model.add(call("write_file", path="note.txt", content="hello"), "Done.")
    parked = await run(ann)
    assert notices(cyd) == [("ann needs your approval as ciso", True)]
    await (control.kill(ann, ann.journal.run(parked.run)) if how == "killed" else run(ann, session=parked.session))
    assert notices(cyd) == [("ann needs your approval as ciso", False)]


async def test_admins_are_told_of_a_request_that_nobody_can_approve(server, bob, asked):
    assert (notices(server), notices(bob)) == ([("Nobody can approve a request of ann's", True)], [])
