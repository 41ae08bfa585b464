"""The four kinds of check."""

import json
import re

import pytest

from tenure.core.checks import Check
from tenure.policy.taint import taint_of
from tenure.testing import call
from tests.support import results, write_home

WALRUS = Check("expected", "walrus")


def command(text, **more):
    return Check("command", text, **more)


async def test_a_failed_check_goes_back_to_the_agent(work, model):
    model.add("no", "yes")
    result, state = await work(command("grep -q yes || { echo say yes >&2; exit 1; }"), tier="student")
    assert (result.status, [each.passed for each in state.verdicts]) == ("done", [False, True])
    assert "say yes\nIt exited with code 1." in model.requests[1]["messages"][-1]["content"]
    assert (state.probed.tried, state.probed.no_credit) == (True, "")


async def test_an_expected_answer_is_compared_and_never_shown(work, model):
    model.add('{"n": 1}', '```json\n{ "n":  4711 }\n```')
    result, state = await work(Check("expected", '{"n": 4711}'))
    assert result.status == "done"
    assert "4711" in state.verdicts[0].detail
    assert "4711" not in json.dumps(model.requests)


async def test_retries_are_bounded(work, model):
    model.add(*["no"] * 5)
    result, state = await work(Check("expected", "yes"), retries=1)
    assert (result.stop_reason, result.output, len(model.requests), len(state.verdicts)) == ("failed_check", "no", 2, 2)


async def test_a_command_gets_the_task_and_the_inputs_as_they_were(work, model, workspace):
    (workspace / "a b.log").write_text("before")
    (workspace / ".env").write_text("A=1")
    task = "Read `a b.log` and .env; $(touch x) \0" + "é" * 100_000
    model.add(call("write_file", path="a b.log", content="after"), "fine")
    script = (
        'cat; cd "$TENURE_INPUTS"; ls -A; cat "a b.log" d/e; echo "$TENURE_TASK" | wc -c; wc -c <"$TENURE_TASK_FILE"'
    )
    script += '; echo "${TENURE_EXPECTED-unset} $TENURE_MODEL"; exit 1'
    _, state = await work(command(script), task=task, files={"d/e": b"+sent\n"}, retries=0)
    said = ["fine", "a b.log", "d", "before+sent", "100000", "200039", "unset", "It exited with code 1."]
    assert state.verdict.output.split("\n") == said
    assert not (workspace / "x").exists()


async def test_a_command_judges_in_place_of_the_expected_answer_and_cannot_tell_it(work, model):
    model.add("wrong", "WALRUS")
    result, state = await work(command('diff -i - "$TENURE_EXPECTED" | rev | grep . && exit 1; :'), WALRUS)
    assert (result.status, "surlaw" in state.verdicts[0].detail) == ("done", True)
    assert not re.search("walrus|surlaw", json.dumps(model.requests))


async def test_output_that_happens_to_hold_the_expected_answer_is_withheld(work, model):
    model.add("x", "y", "z")
    await work(command("grep -q x && echo wanted: Walrus || echo try harder; exit 1"), WALRUS)
    first, second = (request["messages"][-1]["content"] for request in model.requests[1:])
    assert ("withheld" in first, "wanted" in first, "try harder" in second) == (True, False, True)


async def test_the_agent_cannot_find_the_expected_answer(work, model, home, workspace):
    (workspace / "seek.sh").write_text(f'grep -raoh "w[a]lrus" {home} "$TMPDIR/.." .; env; echo searched')
    tools = [call("shell", command="sh seek.sh"), call("history", query="walr"), call("history", ref=1)]
    model.add("first", [*tools, call("recall", query="walr"), call("search_sessions", query="expected")], "second")
    result, _ = await work(command('cmp - "$TENURE_EXPECTED"'), WALRUS, retries=1)
    assert result.stop_reason == "failed_check", result
    assert len(found := results(model.requests[-1])) == 5
    assert ("searched" in found[0], "walrus" in "".join(found)) == (True, False)


async def test_a_schema_is_told_and_enforced(work, model):
    model.add('{"n": "one"}', '```json\n{"n": 1}\n```')
    schema = '{"properties": {"n": {"type": "integer"}}, "required": ["n"]}'
    result, state = await work(Check("schema", schema), tier="student")
    assert (result.status, schema in model.requests[0]["messages"][0]["content"]) == ("done", True)
    assert ("/n: " in state.verdicts[0].output, state.verdicts[0].untrusted) == (True, False)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("long", (False, False, "5 is too short")),
        ("yes", (True, False, "")),
        ("crash", (False, True, "crashed")),
        ("picky", (False, False, "crashed")),  # on the answer, and not on junk
        ("sloppy", (False, True, "must return")),
        ("absent", (False, True, "Installed: crash, long")),
    ],
)
async def test_a_plugin_judges_or_is_a_fault(work, model, tmp_path, monkeypatch, name, outcome):
    (info := tmp_path / "site/own_checks-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: own-checks\nVersion: 1\n")
    points = (f"{each} = own_checks:{each}" for each in ("long", "yes", "crash", "picky", "sloppy"))
    (info / "entry_points.txt").write_text("\n".join(["[tenure.checks]", *points]))
    (info.parent / "own_checks.py").write_text(
        "from tenure import CheckResult\n"
        "long = lambda work: CheckResult(False, f'{len(work.answer)} is too short')\n"
        "picky = lambda work: not work.answer.index('junk')\n"
        "yes, crash, sloppy = lambda work: work.task == 'Do it.', lambda work: 1 / 0, lambda work: 'no'\n"
    )
    monkeypatch.syspath_prepend(info.parent)
    model.add("short")
    _, state = await work(Check("plugin", name), retries=0, tier="student" if name == "picky" else None)
    assert (state.verdict.passed, state.verdict.fault, outcome[2] in state.verdict.output) == (*outcome[:2], True)


async def test_a_missing_program_is_a_fault_unless_the_agent_made_it_so(work, model, workspace):
    model.add("a", call("write_file", path="gone", content=""), "b")
    _, state = await work(command("no-such-program"), tier="student")
    assert (state.verdict.fault, state.ended.cause, len(model.requests)) == (True, "fault", 1)
    _, state = await work(command("test -e gone && exit 127; exit 1"), tier="student", retries=0)
    assert (state.verdict.passed, state.verdict.fault) == (False, False)


async def test_running_out_of_time_is_a_failure_and_output_is_bounded_masked_and_untrusted(work, model):
    model.add("a")
    key = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    _, state = await work(command(f"seq 9999; echo {key[:9]}''{key[9:]}; sleep 60", timeout=0.5), retries=0)
    verdict = state.verdict
    assert (verdict.passed, verdict.fault, bool(taint_of(verdict))) == (False, False, True)
    assert (len(verdict.output) < 6100, key in verdict.output, "the limit" in verdict.output) == (True, False, True)


class TestWithNoSandbox:
    @pytest.fixture
    def workspace(self, workspace):
        write_home("config.yaml", "sandbox: {kind: none}")
        return workspace

    async def test_only_an_allowed_command_runs(self, work, model, workspace):
        model.add("a", "b")
        (workspace / "check.sh").write_text("touch ran")
        _, state = await work(command("sh check.sh"))
        assert (state.verdict.fault, (workspace / "ran").exists()) == (True, False)
        write_home("policy.yaml", "- allow: shell(sh check.sh)")
        result, _ = await work(command("sh check.sh"))
        assert (result.status, (workspace / "ran").exists()) == ("done", True)
