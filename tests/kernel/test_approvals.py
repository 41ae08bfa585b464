import asyncio
import itertools
import time

import pytest

from tenure import Answer, Context, Effects, InputError, Tenure, tool
from tenure.testing import ScriptedModel, call
from tests.support import results, tenure, tenure_json, write_home

pytestmark = pytest.mark.usefixtures("workspace")

WRITE = call("write_file", path="a.txt", content="new\n")


async def park(model, *steps, **options):
    model.add(*steps)
    async with Tenure(**options) as embedded:
        result = await embedded.run("go")
    assert result.status == "waiting"
    return result


def test_with_nobody_there_a_run_parks_and_another_process_approves_it_once(
    model, workspace, database_url, monkeypatch
):
    (workspace / "a.txt").write_text("old\n")
    model.add(WRITE, "written")
    parked = tenure_json("run", "go", code=3)
    [request] = parked["approvals"]
    assert (parked["status"], request["tool"]) == ("waiting", "write_file")
    assert request["arguments"] == {"path": "a.txt", "content": "new\n"}
    assert (workspace / "a.txt").read_text() == "old\n"

    monkeypatch.chdir("/")
    assert "-old\n    +new" in tenure("approvals").stdout
    assert tenure_json("resume", code=3)["approvals"] == [request]
    done = tenure_json("approve", request["id"])
    assert (done["run"], done["output"], done["usage"]["model_calls"]) == (parked["run"], "written", 2)
    assert (workspace / "a.txt").read_text() == "new\n"
    assert "already approved" in tenure_json("approve", request["id"], code=2)["error"]
    assert tenure_json("approvals") == []


def test_a_denial_carries_its_reason_and_says_that_it_is_final(model, workspace):
    model.add(WRITE, "understood")
    [request] = tenure_json("run", "go", code=3)["approvals"]
    assert tenure("deny", request["id"], "--reason", "use b.txt").stdout == "understood\n"
    [told] = results(model.requests[1])
    assert ("use b.txt" in told, "final" in told) == (True, True)
    assert not (workspace / "a.txt").exists()


async def test_an_approval_does_not_cover_the_same_call_made_again(model):
    parked = await park(model, call("shell", command="echo x >> log"), call("shell", command="echo x >> log"))
    async with Tenure() as embedded:
        again = await embedded.approve(parked.approvals[0].id)
    assert again.status == "waiting"
    assert again.approvals[0].id != parked.approvals[0].id


async def test_independent_calls_go_ahead_and_each_approval_covers_its_own(model, workspace):
    (workspace / "read.txt").write_text("readable")
    other = call("write_file", path="b.txt", content="b")
    parked = await park(
        model, [WRITE, other, call("read_file", path="read.txt"), call("read_file", path="a.txt")], "ok"
    )
    first, second = parked.approvals
    async with Tenure() as embedded:
        assert (await embedded.approve(second.id)).approvals == (first,)
        assert sorted(path.name for path in workspace.iterdir()) == ["b.txt", "read.txt"]
        assert (await embedded.approve(first.id)).output == "ok"
    *_, early, late = results(model.requests[1])
    assert ("readable" in early, "new" in late) == (True, True)


async def test_an_approval_lapses_when_the_diff_is_no_longer_the_one_shown(model, workspace):
    (workspace / "a.txt").write_text("old\n")
    parked = await park(model, WRITE)
    (workspace / "a.txt").write_text("a week of work\n")
    async with Tenure() as embedded:
        again = await embedded.approve(parked.approvals[0].id)
    assert "-a week of work" in again.approvals[0].preview
    assert (workspace / "a.txt").read_text() == "a week of work\n"


async def test_an_approval_lapses_when_the_path_comes_to_lead_elsewhere(model, workspace, tmp_path):
    model.add(WRITE)

    async def swap_then_approve(request):
        if not (workspace / "a.txt").is_symlink():
            (workspace / "a.txt").symlink_to(tmp_path / "outside.txt")
            return True
        return None

    model.add("gave up")
    async with Tenure(approver=swap_then_approve) as embedded:
        await embedded.run("go")
    assert not (tmp_path / "outside.txt").exists()


async def test_nobody_is_asked_about_a_call_that_is_bound_to_fail(model):
    model.add(call("edit_file", path="missing.txt", old="a", new="b"), "I see")
    async with Tenure() as embedded:
        assert (await embedded.run("go")).status == "done"


async def test_an_expired_request_cannot_be_approved_and_counts_as_no(model, workspace, monkeypatch):
    write_home("config.yaml", "approvals_expire: 2h")
    parked = await park(model, WRITE, "never mind")
    later = time.time() + 7201
    monkeypatch.setattr(time, "time", lambda: later)
    async with Tenure() as embedded:
        with pytest.raises(InputError, match="expired"):
            await embedded.approve(parked.approvals[0].id)
        assert (await embedded.resume()).output == "never mind"
    assert "in time" in results(model.requests[1])[0]
    assert not (workspace / "a.txt").exists()


async def test_a_request_can_be_approved_days_later(model, workspace, monkeypatch):
    parked = await park(model, WRITE, "done")
    later = time.time() + 9 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    async with Tenure() as embedded:
        with pytest.raises(InputError, match=f"216 hours.*tenure resume {parked.run}"):
            await embedded.resume()
        assert (await embedded.approve(parked.approvals[0].id)).output == "done"


async def test_a_request_for_a_role_waits_for_someone_who_has_it(model, workspace):
    async def eager(request):
        return True

    write_home("policy.yaml", "- {ask: write_file, role: editor}")
    parked = await park(model, WRITE, "done", approver=eager, mode="auto")
    write_home("policy.yaml", "")  # the question that was put still stands
    async with Tenure() as embedded:
        with pytest.raises(InputError, match="role `editor`"):
            await embedded.approve(parked.approvals[0].id)
        assert (await embedded.resume()).status == "waiting"
    write_home("config.yaml", "roles: [editor]")
    async with Tenure() as embedded:
        assert (await embedded.approve(parked.approvals[0].id)).status == "done"
    assert (workspace / "a.txt").exists()


async def test_a_deny_rule_added_meanwhile_beats_an_approval(model, workspace):
    parked = await park(model, WRITE, "done")
    write_home("policy.yaml", "- deny: write_file")
    async with Tenure() as embedded:
        await embedded.approve(parked.approvals[0].id)
    assert not (workspace / "a.txt").exists()


async def test_a_new_message_in_the_session_withdraws_the_request(model, workspace):
    parked = await park(model, WRITE, "other things")
    async with Tenure() as embedded:
        await embedded.run("forget that", session=parked.session)
        assert await embedded.approvals() == []
        with pytest.raises(InputError, match="No approval"):
            await embedded.approve(parked.approvals[0].id)
    assert "moved on" in results(model.requests[1])[0]


async def test_always_saves_a_readable_rule_that_covers_the_next_file_and_compound(model, workspace, home):
    asked = []

    async def always(request):
        asked.append(request.always)
        return Answer(True, always=True)

    write_home("policy.yaml", "# mine\n- deny: shell(git push)")
    writes = [WRITE, call("write_file", path="deep/b.txt", content="")]
    model.add(writes, call("shell", command="make a"), call("shell", command="ls && make b | tail -1"), "done")
    async with Tenure(approver=always) as embedded:
        assert (await embedded.run("go")).status == "done"
    assert asked == [("write_file(path:**)",), ("shell(make)",)]
    assert (home / "policy.yaml").read_text().splitlines() == [
        "# mine",
        "- deny: shell(git push)",
        '- allow: "write_file(path:**)"',
        f'  workspace: "{workspace}"',
        '- allow: "shell(make)"',
        f'  workspace: "{workspace}"',
    ]


@pytest.mark.parametrize("answer", [False, None, "no", 1, RuntimeError("the approver broke")])
async def test_only_a_yes_lets_a_call_run(model, workspace, answer):
    async def approver(request):
        if isinstance(answer, Exception):
            raise answer
        return answer

    model.add(WRITE, "done")
    async with Tenure(approver=approver) as embedded:
        await embedded.run("go")
    assert not (workspace / "a.txt").exists()


async def test_cancelling_at_the_question_withdraws_it(model):
    asked = asyncio.Event()

    async def silent(request):
        asked.set()
        await asyncio.Event().wait()

    model.add(WRITE)
    async with Tenure(approver=silent) as embedded:
        run = await embedded.start("go")
        await asked.wait()
        run.cancel()
        result = await run.result()
    assert (result.stop_reason, result.approvals) == ("interrupted", ())


async def test_runs_at_the_same_time_keep_their_own_modes():
    everyone, ran = asyncio.Barrier(3), []

    @tool(effect="read")
    async def meet() -> None:
        """Wait for the others."""
        await everyone.wait()

    async def run_in(mode):
        change = tool(effect="write", name="change")(lambda: ran.append(mode))
        with ScriptedModel(call("meet"), call("change"), "done") as own:
            async with Tenure(model=own.name, base_url=own.url, mode=mode, tools=[meet, change]) as embedded:
                return (await embedded.run("go")).status

    assert await asyncio.gather(*map(run_in, ("plan", "default", "auto"))) == ["done", "waiting", "done"]
    assert ran == ["auto"]


async def test_a_call_that_never_stays_the_same_is_given_up(model):
    changes, asked = itertools.count(), []
    send = tool(effect=lambda: Effects(effect="external", preview=lambda: str(next(changes))), name="send")(
        lambda: "sent"
    )

    async def yes(request):
        return not asked.append(request)

    model.add(call("send"), "ok")
    async with Tenure(tools=[send], approver=yes) as embedded:
        await embedded.run("go")
    assert (len(asked), "kept changing" in results(model.requests[1])[0]) == (3, True)


async def test_a_silent_approver_does_not_outlast_the_expiry(model):
    write_home("config.yaml", "approvals_expire: 0.2s")
    model.add(WRITE, "ok")
    async with Tenure(approver=lambda _: asyncio.Event().wait()) as embedded:
        assert (await embedded.run("go")).status == "done"
    assert "in time" in results(model.requests[1])[0]


async def test_a_programs_own_call_waits_for_that_program_however_deep_and_finds_the_run_as_it_was(model):
    @tool(effect="external")
    def post(context: Context, body: dict) -> int:
        """Send it."""
        return context.room

    write_home("config.yaml", "context_window: 8000")
    parked = await park(model, call("post", '{"body":' + '{"a":' * 63 + "1" + "}" * 64), "ok", tools=[post])
    async with Tenure() as without:
        with pytest.raises(InputError, match="not installed here"):
            await without.approve(parked.approvals[0].id)
    async with Tenure(tools=[post]) as embedded:
        await embedded.approve(parked.approvals[0].id)
    assert 4000 < int(results(model.requests[1])[0]) < 8000
