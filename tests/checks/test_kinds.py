"""The four kinds of check."""

import json

from tenure.core.checks import Check


def command(text, **more):
    return Check("command", text, **more)


async def test_a_failed_check_goes_back_to_the_agent(work, model):
    model.add("no", "yes")
    result, state = await work(command("grep -q yes || { echo say yes >&2; exit 1; }"), scored=True)
    assert (result.status, [each.passed for each in state.verdicts]) == ("done", [False, True])
    assert "say yes\nIt exited with code 1." in model.requests[1]["messages"][-1]["content"]
    assert (state.probed.tried, state.probed.no_credit) == (True, "")


async def test_an_expected_answer_is_compared_and_never_shown(work, model):
    model.add('{"n": 1}', '```json\n{ "n":  4711 }\n```')
    result, state = await work(Check("expected", '{"n": 4711}'))
    assert result.status == "done"
    assert "4711" in state.verdicts[0].detail
    assert "4711" not in json.dumps(model.requests)
