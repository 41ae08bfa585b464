import asyncio

import pytest

from tenure.app import launch, skills
from tenure.app.live import Surface
from tenure.app.users import accounts, quotas
from tenure.app.users.accounts import Quota
from tenure.core.errors import ForbiddenError
from tenure.skills.bundle import File
from tenure.skills.drafts import prepare
from tenure.testing import call
from tests.support import program, write_home
from tests.users.acting import run, skill, told, user

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("quota", [Quota(tokens=0), Quota(usd=0.000001, per="day")])
async def test_money_and_tokens_are_checked_before_each_call(model, open_server, quota):
    write_home("config.yaml", "models: {'custom:scripted': {price: {input: 3, output: 15}}}")
    server = open_server()
    ann = user(server, "ann", quota=quota)
    result = await run(ann)
    assert (result.stop_reason, model.requests) == ("budget", [])
    assert "ask an admin" in result.error
    accounts.change(server, "ann", quota=Quota(usd=5))
    model.add("Done.", "Done.")
    assert [(await run(each)).status for each in (ann, server)] == ["done", "done"]
    used = quotas.standing(ann)
    assert used.usd == pytest.approx(quotas.standing(server).usd, rel=0.3)
    assert used.tokens > 0


async def test_runs_at_once_are_counted_across_processes(server, model, open_server, bob):
    ann, asked, answer = user(server, "ann", quota=Quota(runs=1)), asyncio.Event(), asyncio.Event()

    async def slowly(_):
        asked.set()
        return await answer.wait()

    model.add(call("write_file", path="a", content=""), "Done.", call("delegate", agent="self", task="Help."))
    model.add("Helped.", "Done.", "Done.")
    first = await launch.start(ann, Surface(approver=slowly), "Work.", ann.settings(ann.workspace, model.name))
    await asked.wait()
    with pytest.raises(quotas.FullError):
        await run(open_server().acting_for("ann"))
    assert (quotas.standing(ann).runs, quotas.is_full(ann), (await run(bob)).status) == (1, True, "done")
    answer.set()
    assert (await first.finish()).status == "done"  # its child needed no place
    assert (await run(ann)).status == "done"


async def test_past_the_storage_quota_files_can_only_be_read_and_deleted(server, model):
    program("bwrap")
    ann = user(server, "ann", quota=Quota(storage_mb=1))
    (ann.workspace / "large").write_bytes(b"x" * 1_100_000)
    with pytest.raises(ForbiddenError, match="storage quota is 1 MB"):
        quotas.check_storage(ann)
    write = call("write_file", path="a", content="x")
    said = await told(ann, model, write, call("shell", command="touch b"), call("shell", command="ls; rm large"), write)
    assert ["storage quota" in each for each in said] == [True, True, False, False]
    assert [each.name for each in ann.workspace.iterdir()] == ["a"]
    with pytest.raises(ForbiddenError):
        quotas.check_storage(ann, 1_000_000)


async def test_skills_count_against_the_storage_quota(server):
    library = skills.library(user(server, "ann", quota=Quota(storage_mb=1)))
    one, two = (prepare(skill(name, "Do it.") | {"a.png": File(b"\x89PNG\0" * 120_000)}) for name in ("one", "two"))
    library.add(one)
    with pytest.raises(ForbiddenError, match="storage quota is 1 MB"):
        library.add(two)
    assert library.remove("one") and library.add(two)
