import asyncio
import json
import sys
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from tenure import Context, Effects, Tenure, ToolError, ToolResult, events, tool
from tenure.testing import call, reply
from tests.support import results

pytestmark = pytest.mark.usefixtures("workspace")


async def results_of(model, step, *tools, mode="auto"):
    model.add(step, "done")
    async with Tenure(tools=tools, mode=mode) as tenure:
        assert (await tenure.run("go")).status == "done"
    return results(model.requests[-1])


class Point(BaseModel):
    x: int


@tool(effect="read")
def plot(
    point: Point, schema: Annotated[str, "A name."], style: Literal["dot", "bar"] = "dot", size: int | None = None
):
    """Plot a point."""
    return {"point": point, "schema": schema, "style": style, "size": size}


def test_a_typed_function_gives_a_compact_schema():
    assert (plot.spec.name, plot.spec.description) == ("plot", "Plot a point.")
    assert plot.spec.parameters["required"] == ["point", "schema"]
    assert plot.spec.parameters["properties"] == {
        "point": {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]},
        "schema": {"type": "string", "description": "A name."},
        "style": {"type": "string", "enum": ["dot", "bar"], "default": "dot"},
        "size": {"type": "integer"},
    }


def test_tools_that_are_nearly_alike_keep_their_own_schemas():
    def made(hint, default):
        def pick(choice: hint = default) -> None: ...

        return tool(pick).spec.parameters["properties"]["choice"]

    made(float, 1)["default"] = 2
    assert [repr(made(float, default)["default"]) for default in (1, 1.0, True)] == ["1", "1.0", "True"]
    assert made(list[str], ["a"])["default"] == ["a"]


def test_a_type_that_contains_itself_keeps_its_references():
    class Tree(BaseModel):
        branches: list["Tree"]

    def climb(tree: Tree) -> None: ...

    assert "Tree" in tool(climb).spec.parameters["$defs"]


async def test_arguments_arrive_typed_and_results_leave_as_json(model):
    [text] = await results_of(model, call("plot", point={"x": "3"}, schema="s", style=None), plot)
    assert json.loads(text) == {"point": {"x": 3}, "schema": "s", "style": "dot", "size": None}


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (call("plot", schema="s"), "point: Field required"),
        (call("plot", point={"x": "many"}, schema="s"), "point.x: Input should be a valid integer"),
        (call("plot", point={"x": 1}, schema="s", colour="red"), "are: point, schema, style?, size?"),
        (call("plot", "[1]"), "not a JSON object"),
        (call("plot", "{point: 1}"), "not a JSON object"),
        (call("plot", "[" * 100_000), "not a JSON object"),
        (call("plot", '{"schema": "a long te'), "smaller pieces"),
        (reply("", call("plot", '{"schema": "s", '), finish="length"), "smaller pieces"),
        (reply("", call("plot", ""), finish="length"), "smaller pieces"),
        (call("plott"), "no tool named plott"),
    ],
    ids=range(10),
)
async def test_bad_calls_go_back_with_the_reason(model, step, told):
    [text] = await results_of(model, step, plot)
    assert told in text


async def test_what_a_tool_raises_goes_to_the_model(model):
    @tool(effect="read")
    def broken(expected: bool) -> str:
        """Fail."""
        raise ToolError("Try Tuesday.") if expected else KeyError("oops")

    told = await results_of(model, [call("broken", expected=True), call("broken", expected=False)], broken)
    assert told == ["Try Tuesday.", "KeyError: 'oops'"]


async def test_a_result_has_one_part_for_the_model_and_one_for_people(model):
    @tool(effect="read")
    def both(context: Context) -> ToolResult:
        """Show more than is said."""
        return ToolResult(context.workspace.name, {"note": "for your eyes only"})

    model.add(call("both"), "done")
    async with Tenure(tools=[both]) as tenure:
        [finished] = [event async for event in await tenure.start("go") if isinstance(event, events.CallFinished)]
    assert finished.display == {"note": "for your eyes only"}
    assert results(model.requests[1]) == ["workspace"]


def effects_of(context: Context, path: str, effect: str, alone: bool) -> Effects:
    return Effects(effect=effect, paths=(context.workspace / path,), concurrent=not alone)


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (("a", "read"), ("a", "read"), True),
        (("a", "write"), ("b", "write"), True),
        (("a", "write"), ("ab", "read"), True),
        (("a", "write"), ("a", "read"), False),
        (("a", "read"), ("a", "write"), False),
        (("dir", "read"), ("dir/a", "write"), False),
        (("a", "write", True), ("b", "read"), False),
        (("a", "read"), ("b", "write", True), False),
    ],
)
async def test_calls_run_together_unless_their_paths_overlap(model, first, second, together):
    log, second_began = [], asyncio.Event()

    @tool(effect=effects_of)
    async def touch(n: int, path: str, effect: str, alone: bool = False) -> int:
        """Note when this runs."""
        log.append(f"+{n}")
        if n == 2:
            second_began.set()
        else:
            await asyncio.wait([asyncio.create_task(second_began.wait())], timeout=30 if together else 0.2)
        log.append(f"-{n}")
        return n

    calls = [
        call("touch", n=n, **dict(zip(("path", "effect", "alone"), each, strict=False)))
        for n, each in ((1, first), (2, second))
    ]
    assert await results_of(model, calls, touch) == ["1", "2"]
    assert (log.index("+2") < log.index("-1")) == together


async def test_a_file_can_be_written_edited_and_read_in_one_reply(model):
    calls = [
        call("write_file", path="a.txt", content="one\n"),
        call("edit_file", path="a.txt", old="one", new="two"),
        call("read_file", path="a.txt"),
    ]
    assert "two" in (await results_of(model, calls))[2]


async def test_a_rare_tool_is_found_and_called_either_way(model):
    @tool(effect="read", rare=True)
    def weather(city: str) -> str:
        """Forecast the rain."""
        return f"wet in {city}"

    calls = [
        call("find_tools", query="forecasting"),
        call("call_tool", name="weather", arguments={"city": "Bergen"}),
        call("call_tool", name="weather", arguments='{"city": "Cork"}'),
        call("weather", city="Leeds"),
    ]
    found, *answers = await results_of(model, calls, weather)
    assert "weather" not in json.dumps(model.requests[0])
    assert json.loads(found)["parameters"]["required"] == ["city"]
    assert answers == ["wet in Bergen", "wet in Cork", "wet in Leeds"]


async def test_a_tool_that_declares_nothing_asks_even_in_auto_and_through_call_tool(model):
    ran = []

    @tool
    def launch() -> None:
        """Who knows."""
        ran.append(1)

    model.add(call("call_tool", name="launch", arguments={}))
    async with Tenure(tools=[launch], mode="auto") as tenure:
        [request] = (await tenure.run("go")).approvals
    assert (request.tool, request.effect, ran) == ("launch", "destructive", [])


async def test_the_task_list_reaches_the_user_and_needs_no_permission(model):
    tasks = [{"text": "look", "status": "done"}, {"text": "leap", "status": "doing"}]
    assert await results_of(model, call("update_tasks", tasks=tasks), mode="plan") == ["1 of 2 done. Next: leap"]


async def test_a_tool_that_exits_does_not_end_the_program(model):
    assert await results_of(model, call("quit"), tool(effect="read", name="quit")(lambda: sys.exit(2))) == [
        "The tool exited with 2."
    ]
