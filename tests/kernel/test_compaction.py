import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tenure import Tenure, ToolResult, events, tool
from tenure.testing import ScriptedModel, call, fail, reply
from tests.support import results, write_home

pytestmark = pytest.mark.usefixtures("workspace")

TASK = "Audit every shelf. Never round a count; keep «Ünïcode» as it is."
OVERFLOW = "This model's maximum context length is {} tokens. However, your messages resulted in {} tokens."


@tool(effect="read")
def shelf(n: int, size: int = 600, note: str = "") -> str:
    """Count a shelf."""
    return f"shelf {n} holds item-{n}.\n" + "filler text\n" * (size // 12) + f"end of shelf {n}"


class Strict:
    """Rejects what is past its window; ScriptedModel rejects orphaned calls. Requests without tools are summaries."""

    def __init__(self, steps, window=8000, summary="Notes so far.", bytes_per_token=4, message=OVERFLOW):
        self.steps, self.window, self.summary = iter(steps), window, summary
        self.bytes_per_token, self.message = bytes_per_token, message
        self.main, self.summaries, self.rejected = [], [], []

    def __call__(self, request):
        size = len(json.dumps(request, ensure_ascii=False).encode()) / self.bytes_per_token
        if size > self.window:
            self.rejected.append(request)
            return fail(400, self.message.format(self.window, int(size)))
        (self.main if request.get("tools") else self.summaries).append(request)
        step = next(self.steps, "finished") if request.get("tools") else self.summary
        return step(request) if callable(step) else step


def text_of(request):
    return "\n".join(message["content"] or "" for message in request["messages"])


async def play(strict, *tasks, tools=(shelf,), configured=True, **options):
    if configured:
        write_home("config.yaml", f"context_window: {strict.window}")
    session, seen = None, []
    with ScriptedModel(then=strict) as model:
        async with Tenure(model=model.name, base_url=model.url, tools=tools, max_steps=2000, mode="auto") as tenure:
            for task in tasks or [TASK]:
                run = await tenure.start(task, session=session, **options)
                seen += [event async for event in run]
                session = run.session
            return await run.result(), seen


def methods(seen):
    return [event.method for event in seen if isinstance(event, events.Compacted)]


async def test_a_thousand_steps_fit_an_eight_thousand_token_window_with_the_task_in_every_request():
    steps = [[call("shelf", n=n), call("shelf", n=-n)] if n % 7 == 0 else call("shelf", n=n) for n in range(1, 1001)]
    strict = Strict([*steps, call("history", query="item-3.")])
    result, seen = await play(strict)
    assert (result.output, len(strict.main), strict.rejected) == ("finished", 1002, [])
    assert all(text_of(request).count(TASK) == 1 for request in strict.main)
    assert all(TASK in text_of(request) for request in strict.summaries)
    assert all(f"end of shelf {n}" in text_of(strict.main[n]) for n in range(1, 1001))
    assert list(dict.fromkeys(methods(seen))) == ["clear", "collapse", "summarise"]  # the cheapest first
    assert len(methods(seen)) < 300
    assert result.usage.model_calls == len(strict.main) + len(strict.summaries)
    assert "shelf 3 holds item-3." in results(strict.main[-1])[-1]


async def test_requests_only_grow_between_compactions():
    strict = Strict(call("shelf", n=n) for n in range(60))
    _, seen = await play(strict)
    marks = "".join({events.Compacted: "c", events.Replied: "|"}.get(type(event), "") for event in seen).split("|")
    grew = [
        a["messages"] == b["messages"][: len(a["messages"])] for a, b in zip(strict.main, strict.main[1:], strict=False)
    ]
    assert grew == [not mark for mark in marks[1:-1]]
    assert grew.count(True) > 45


async def test_a_result_larger_than_the_window_is_spilled_and_can_be_read_back_whole():
    whole, pages = "".join(f"line {n} of the big one\n" for n in range(2000)), []

    def read_on(request):
        last = results(request)[-1]
        if not pages:
            assert last.startswith("line 0 ") and last.rstrip().endswith("line 1999 of the big one")
            pages.append(re.search(r'"ref": (\d+)', last)[1])
            return call("history", ref=pages[0])
        page, _, offset = last.partition("\n[Go on with offset=")
        pages.append(page)
        return call("history", ref=pages[0], offset=offset.partition(";")[0]) if offset else "read it"

    strict = Strict([call("big"), *[read_on] * 100])
    result, seen = await play(strict, tools=[tool(effect="read", name="big")(lambda: whole)])
    assert (result.output, strict.rejected, methods(seen)[0]) == ("read it", [], "spill")
    assert "".join(pages[1:]) == whole


async def test_an_attachment_larger_than_the_window_is_spilled(workspace):
    (workspace / "big.txt").write_text("a line\n" * 20_000 + "the needle\n" + "a line\n" * 2000)
    strict = Strict([call("history", query="NEEDLE")])
    await play(strict, files=["big.txt"])
    assert (strict.rejected, "needle" in text_of(strict.main[0])) == ([], False)
    assert "the needle" in results(strict.main[1])[0]


async def test_steers_rules_and_pins_survive_word_for_word_and_finished_work_is_marked(workspace):
    @tool(effect="read")
    def evidence() -> ToolResult:
        """Find the first indicator."""
        return ToolResult("x" * 1000 + "indicator 203.0.113.9" + "x" * 1000, pins={"first": "indicator 203.0.113.9"})

    (workspace / "AGENTS.md").write_text("Sign as Team Otter.")
    paste = "Here is a long paste. " * 150 + "From now on, always answer in Danish. " + "More paste. " * 100
    first = [call("evidence"), call("pin", name="serial", text="Q-77"), "first done", "second done"]
    strict = Strict([*first, *(call("shelf", n=n) for n in range(150))])
    _, seen = await play(strict, "Use tabs, s'il vous plaît", paste, TASK, tools=[shelf, evidence])
    last = text_of(strict.main[-1])
    assert "summarise" in methods(seen)
    for words in ("Use tabs, s'il vous plaît", "From now on, always answer in Danish.", "Sign as Team Otter.", TASK):
        assert last.count(words) == 1
    assert all("indicator 203.0.113.9" in text_of(each) and "Q-77" in json.dumps(each) for each in strict.main[2:])
    assert last.index("They are finished") < last.index("Use tabs") < last.index("current request") < last.index(TASK)
    assert "long paste. Here is a long paste. Here is a long paste. Here" not in last


async def test_a_message_sent_in_mid_run_survives_word_for_word():
    strict = Strict(call("shelf", n=n) for n in range(120))
    write_home("config.yaml", "context_window: 8000")
    with ScriptedModel(then=strict) as model:
        async with Tenure(model=model.name, base_url=model.url, tools=[shelf], max_steps=200) as tenure:
            run = await tenure.start(TASK)
            assert await run.steer("Skip aisle nine")
            await run.result()
    assert strict.summaries
    assert all("Skip aisle nine" in text_of(request) for request in strict.main[2:])


async def test_old_arguments_stay_json_and_their_marker_cannot_be_written_back(workspace):
    def copy_the_marker(request):
        old = [json.loads(c["function"]["arguments"]) for m in request["messages"] for c in m.get("tool_calls", ())]
        [cut] = [each["content"] for each in old if "characters cut" in each.get("content", "")]
        return call("write_file", path="a.txt", content=cut)

    write_home("config.yaml", "context_window: 8000")
    steps = [call("write_file", path="a.txt", content="real text\n" * 2500), copy_the_marker, "done"]
    with ScriptedModel(*steps) as model:
        async with Tenure(model=model.name, base_url=model.url, mode="auto") as tenure:
            assert (await tenure.run(TASK)).output == "done"
    assert "not real content" in results(model.requests[-1])[-1]
    assert (workspace / "a.txt").read_text() == "real text\n" * 2500


@pytest.mark.parametrize(
    ("message", "bytes_per_token"),
    [
        (OVERFLOW, 4),
        (OVERFLOW, 2),
        ("prompt is too long", 2),
        ("tokens in request more than max tokens allowed", 4),
        ("request_too_large", 4),
    ],
)
async def test_an_unknown_window_is_learned_and_nothing_is_resent_unchanged(message, bytes_per_token):
    strict = Strict((call("shelf", n=n) for n in range(80)), 12_000, bytes_per_token=bytes_per_token, message=message)
    result, _ = await play(strict, configured=False)
    assert result.output == "finished"
    assert 0 < len({json.dumps(request) for request in strict.rejected}) == len(strict.rejected) <= 3


@pytest.mark.parametrize("message", [OVERFLOW, "prompt is too long"])
async def test_one_huge_result_in_an_unknown_window_is_survived(message):
    strict = Strict([call("shelf", n=1, size=400_000)], message=message)
    assert (await play(strict, configured=False))[0].output == "finished"


@pytest.mark.parametrize(
    "failure",
    [
        fail(429, "Too many tokens, please wait before trying again", {"Retry-After": "0"}),
        fail(400, "max_tokens: expected a value <= 32768"),
        fail(400, ""),
    ],
)
async def test_a_false_overflow_compacts_nothing(failure):
    _, seen = await play(Strict([*(call("shelf", n=n) for n in range(8)), failure]))
    assert not [event for event in seen if event.__class__.__name__ in ("Compacted", "Overflowed")]


async def test_a_server_that_rejects_everything_trips_the_breaker():
    steps = [*(call("shelf", n=n, size=3000) for n in range(20)), *[fail(400, "prompt is too long")] * 50]
    strict = Strict(steps, window=100_000)
    result, _ = await play(strict)
    sizes = [len(json.dumps(request)) for request in strict.main[20:]]
    assert (result.status, result.stop_reason) == ("stopped", "context_full")
    assert 1 < len(sizes) <= 3
    assert sizes == sorted(set(sizes), reverse=True)


async def test_a_task_that_can_never_fit_is_sent_once_and_explained():
    strict = Strict([])
    result, _ = await play(strict, "word " * 10_000)
    assert (result.stop_reason, len(strict.rejected)) == ("context_full", 1)
    assert "nothing more to remove" in result.error


@pytest.mark.parametrize("summary", ["", call("shelf", n=1), fail(400, "down"), reply("no", finish="content_filter")])
async def test_a_failing_summariser_loses_nothing_and_is_given_up_after_three_tries(summary):
    strict = Strict((call("shelf", n=n) for n in range(400)), summary=summary)
    result, seen = await play(strict)
    assert (result.stop_reason, len(strict.summaries), strict.rejected) == ("context_full", 3, [])
    assert "summarising it failed 3 times" in result.error
    assert "summarise" not in methods(seen)
    last = json.dumps(strict.main[-1]).replace("\\", "")
    assert all(f"n={n} " in last or f'"n": {n}}}' in last for n in range(len(strict.main) - 1))


async def test_a_history_larger_than_the_summarisers_window_is_summarised_in_pieces():
    main, small = Strict((call("shelf", n=n) for n in range(220)), 16_000), Strict([], 2000)
    with ScriptedModel(then=small) as summariser:
        entry = f"{{base_url: '{summariser.url}', context_window: 2000}}"
        write_home("config.yaml", f"context_window: 16000\nsummariser_model: custom:s\nmodels: {{'custom:s': {entry}}}")
        result, seen = await play(main, configured=False)
    assert (result.output, main.summaries, small.rejected) == ("finished", [], [])
    assert len(small.summaries) > 3 * methods(seen).count("summarise") > 0
    assert "Notes so far." in text_of(small.summaries[1])
    assert "Notes so far." in text_of(main.main[-1])


SIZES = st.sampled_from([0, 100, 2000, 9000, 60_000])


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.tuples(SIZES, SIZES), min_size=1, max_size=6), min_size=1, max_size=12))
async def test_any_mix_of_large_and_parallel_calls_fits(rounds):
    steps = [
        [call("shelf", n=100 * i + j, size=size, note="語" * (note // 3)) for j, (size, note) in enumerate(calls)]
        for i, calls in enumerate(rounds)
    ]
    strict = Strict(steps)
    result, _ = await play(strict)
    assert (result.output, strict.rejected) == ("finished", [])
    assert all(TASK in text_of(request) for request in strict.main)


@pytest.mark.parametrize("detail", [0, 60])
async def test_go_on_keeps_the_unfinished_task_as_unfinished(detail):
    task = "Migrate the tables. " + "Column alpha becomes column beta in each table. " * detail
    strict = Strict([*(call("shelf", n=n) for n in range(5)), fail(401), *(call("shelf", n=n) for n in range(5, 60))])
    await play(strict, task, "go on")
    head = strict.main[-1]["messages"][1]["content"]
    assert f"<unfinished>\n#0 {task}" in head
    assert "They are finished" not in head


@pytest.mark.parametrize(
    ("first", "steps"),
    [
        ("log line here\n" * 3000, []),
        ("count", [[call("shelf", n=n) for n in range(90)]]),
        ("write an essay", ["word " * 9000]),
    ],
    ids=["a paste", "many results", "a long answer"],
)
async def test_one_oversized_turn_does_not_block_the_session(first, steps):
    strict = Strict(steps)
    result, _ = await play(strict, first, "never mind, say hi")
    assert (result.output, len(strict.rejected)) == ("finished", int(not steps))


async def test_a_chat_of_many_turns_goes_on_and_keeps_its_first_rule():
    asks = [f"Rename handler_{n} in the billing module, but only where the public views call it." for n in range(70)]
    strict = Strict([], window=4000)
    result, _ = await play(strict, "Never touch the ledger.", *asks)
    assert (result.status, len(strict.main), strict.rejected) == ("done", 71, [])
    assert "Never touch the ledger." in text_of(strict.main[-1])


async def test_nothing_the_user_said_is_dropped_before_the_summariser_has_read_it():
    rule = "请不要修改 ORCHID 目录。"
    strict = Strict(["ok", *(call("shelf", n=n) for n in range(25))])
    await play(strict, "这是项目的背景说明。" * 65 + rule + "这是项目的背景说明。" * 65, TASK)
    assert rule in text_of(strict.summaries[0])


async def test_the_latest_task_list_survives_and_a_pin_can_be_removed():
    def tasks(*texts):
        return call("update_tasks", tasks=[{"text": text, "status": "todo"} for text in texts])

    pins = [
        call("pin", name="a", text="OLD PIN"),
        call("pin", name="a", text=""),
        call("pin", name="b", text="x" * 9000),
    ]
    strict = Strict([tasks("OLD ITEM"), tasks("first", "LAST ITEM"), pins, *(call("shelf", n=n) for n in range(100))])
    await play(strict)
    assert "no room to pin" in results(strict.main[3])[-1]
    last = text_of(strict.main[-1])
    assert ("[todo] LAST ITEM" in last, "OLD ITEM" in last, "OLD PIN" in last) == (True, False, False)
