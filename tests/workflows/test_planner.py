"""The planner, with no engine and no clock."""

import random

import pytest

from tenure.workflows import graph, planner
from tenure.workflows.planner import Board
from tenure.workflows.steps import ENDED, Outcome
from tests.workflows.making import parsed


class Run:
    def __init__(self, *tasks, head=""):
        lines = "".join(f"  - {{tool: t, id: {each}}}\n" for each in tasks)
        self.board = Board(parsed(f"{head}tasks:\n{lines}"), {}, {}, 1000.0)
        planner.advance(self.board)

    def step(self, name):
        return next(step for step in self.board.steps.values() if step.name == name)

    def end(self, name, kind="done", output=None, **more):
        step = self.step(name)
        planner.settle(self.board, step.key, step.attempts, Outcome(kind, output, **more))
        planner.advance(self.board)
        return self.running

    def wait(self, seconds):
        self.board.now += seconds
        planner.advance(self.board)
        return self.running

    def rerun(self):
        planner.reopen(self.board)
        return self.wait(0)

    @property
    def running(self):
        return [step.name for step in self.board.steps.values() if step.status == "running" and step.has_run]

    @property
    def states(self):
        return " ".join(self.board.whole(id).status for id in self.board.tasks)


def test_the_three_kinds_and_the_limit():
    run = Run("a", "b", "c", head="kind: sequential\n")
    assert (run.running, run.end("a"), run.end("b"), run.end("c")) == (["a"], ["b"], ["c"], [])
    run = Run("a", "b", "c", head="kind: parallel\nmax_concurrent_tasks: 2\n")
    assert (run.running, run.end("b", "waiting", approvals=("x",)), run.end("a")) == (["a", "b"], ["a"], ["c"])
    run = Run("d, depends_on: [b, c]", "a", "b, depends_on: a", "c, depends_on: a")
    assert (run.end("a"), run.end("c"), run.end("b"), run.end("d")) == (["b", "c"], ["b"], ["d"], [])
    assert run.board.status == "done"


def test_backoff_doubles_and_a_denial_is_final():
    run = Run("a, retry: {attempts: 4, backoff: 10s}")
    for seconds in (10, 20, 40):
        assert (run.end("a", "failed"), run.board.status, run.board.due - run.board.now) == ([], "running", seconds)
        assert (run.wait(seconds - 1), run.wait(1)) == ([], ["a"])
    assert (run.end("a", "failed"), run.board.status, run.step("a").attempts) == ([], "failed", 4)
    run = Run("a, retry: 4")
    assert (run.end("a", "refused"), run.wait(100), run.board.status) == ([], [], "failed")


@pytest.mark.parametrize(
    ("policy", "states", "status"),
    [
        ("stop", "failed skipped skipped done skipped", "failed"),
        ("skip dependents", "failed skipped skipped done done", "failed"),
        ("continue", "failed done done done done", "done"),
    ],
)
def test_what_a_failure_does_to_the_rest(policy, states, status):
    run = Run(f"a, on_failure: {policy}", "b, depends_on: a", "c, depends_on: b", "x", "y, depends_on: x")
    run.end("a", "failed")
    while run.running:
        run.end(run.running[0])
    assert (run.states, run.board.status) == (states, status)
    if status == "failed":
        assert "a" in run.rerun()
        while run.running:
            run.end(run.running[0])
        assert (run.board.status, [run.step(id).attempts for id in "abcxy"]) == ("done", [2, 1, 1, 1, 1])


def test_conditions_fan_out_and_taint():
    run = Run(
        "a",
        "no, depends_on: a, if: tasks.a.output.n > 5",
        "each, depends_on: no, for_each: tasks.a.output.list, if: item != 2",
        "none, depends_on: a, for_each: []",
        "clean, depends_on: each",
        head="max_concurrent_tasks: 1\n",
    )
    assert run.end("a", output='{"n": 1, "list": [1, 2, 3]}', tainted=True) == ["each[0]"]
    assert (run.end("each[0]", output="x"), run.end("each[1]", output="y")) == (["each[1]"], ["clean"])
    assert (run.board.items, run.board.output("each")) == ({("each", 0): 1, ("each", 1): 3}, ["x", "y"])
    assert (run.states, run.board.output("none")) == ("done skipped done done running", [])
    assert (run.step("each").tainted, run.step("clean").tainted) == (True, False)


def test_a_fan_out_is_bounded_and_is_rerun_from_the_items_that_failed():
    run = Run("a", "b, depends_on: a, for_each: tasks.a.output")
    run.end("a", output="x\n" * 1001)
    assert (run.board.status, "limit is 1,000" in run.step("b").error) == ("failed", True)
    run = Run("a, for_each: [1, 2, 3]", head="max_concurrent_tasks: 1\n")
    assert (run.end("a[0]"), run.end("a[1]", "failed"), run.board.status) == (["a[1]"], [], "failed")
    assert (run.rerun(), run.end("a[1]"), run.end("a[2]"), run.board.status) == (["a[1]"], ["a[2]"], [], "done")


def test_an_unknown_outcome_is_repeated_only_if_that_is_safe_or_a_person_says_so():
    run = Run("a, idempotent: true", "b, retry: 3", "c")
    assert (run.end("a", "unknown"), run.end("b", "unknown"), run.wait(100)) == (["a", "b", "c"], *[["a", "c"]] * 2)
    assert (run.end("a"), run.end("c", "failed"), run.board.status) == (["c"], [], "failed")
    assert (run.rerun(), run.end("c"), run.board.status) == (["c"], [], "waiting")
    planner.decide(run.board, run.step("b").key, "again", None, "ann")
    assert run.wait(0) == ["b"]


@pytest.mark.parametrize("seed", range(5))
def test_in_any_graph_the_order_and_the_limit_hold_and_stale_news_changes_nothing(seed):
    chance = random.Random(seed)
    more = ["", ", for_each: [1, 2, 3]", ", retry: 2", ", if: false", ", on_failure: skip", ", on_failure: continue"]
    before = [chance.sample(range(n), min(n, 2)) for n in range(12)]
    run = Run(
        *(f"{n}, depends_on: {before[n]}{chance.choice(more)}" for n in range(12)), head="max_concurrent_tasks: 3\n"
    )
    board, told = run.board, []
    while board.status != "done":
        while board.status == "running":
            if not (running := run.wait(1)):
                continue
            step = run.step(chance.choice(running))
            assert len(running) <= 3
            assert all(board.whole(each).status in ENDED for each in graph.needs(board.workflow)[step.task])
            run.end(step.name, chance.choice(["done", "done", "failed", "repeat"]))
            told.append(step)
            steps, stale = dict(board.steps), chance.choice(told)
            planner.settle(board, stale.key, stale.attempts, Outcome("failed"))
            assert board.steps == steps
        assert board.status in ("done", "failed")
        if board.status == "failed":
            assert run.rerun()
