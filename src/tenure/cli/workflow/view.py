"""How workflows look in a terminal."""

import shlex

from tenure.app.services.workflows.reports import Report, TaskReport
from tenure.cli import view
from tenure.cli.terminal import inert, paint, table
from tenure.core.text import one_line
from tenure.workflows import graph
from tenure.workflows.definition import Workflow
from tenure.workflows.planner import Board
from tenure.workflows.steps import Entry
from tenure.workflows.values import as_text

_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red"), "started": ("▸", "cyan"), "waiting": ("?", "yellow")}
_MARKS |= {"outcome unknown": ("?", "yellow")}


def entry(logged: Entry, board: Board) -> str:
    label = board.tasks[logged.step.partition("[")[0]].label
    again = f", attempt {logged.attempt}" * (logged.attempt > 1 and logged.what == "started")
    said = f"{logged.what}{again}  {one_line(logged.detail, 160) or label * (logged.what == 'started')}".strip()
    return f"{paint(*_MARKS.get(logged.what, ('-', 'dim')))} {paint(logged.step, 'bold')} {paint(said, 'dim')}"


def tasks(report: Report) -> str:
    def row(name: str, task: TaskReport) -> list[str]:
        took = f"{task.ended - task.started:.1f} s" if task.started and task.ended else ""
        shown = task.error or (f"{len(task.items)} items" if task.items is not None else as_text(task.output))
        return [name, task.status, str(task.attempts), took, task.run or "", one_line(shown, 60)]

    rows = []
    for id, task in report.tasks.items():
        odd = [(index, each) for index, each in enumerate(task.items or ()) if each.status not in ("done", "pending")]
        rows += [row(id, task), *(row(f"  {id}[{index}]", each) for index, each in odd[:20])]
    return table(["Task", "Status", "Attempts", "Took", "Run", "Output"], rows)


def outcome(report: Report) -> list[str]:
    """What there is to do next, and how the run stands."""
    lines = []
    for request in report.approvals:
        lines += [view.question(request), paint("Waiting for approval:", "yellow"), view.how_to_answer(request)]
    for name in report.unknown:
        settle = f"  tenure workflow settle {report.run} {shlex.quote(name)}"
        lines.append(paint(f"{name} was cut short, and may or may not have had its effect. Look, then say:", "yellow"))
        lines += [f"{settle} again", f"{settle} done [--output TEXT]", f"{settle} failed"]
    if report.error:
        lines.append(paint(report.error, "red"))
    if report.status in ("failed", "stopped"):
        lines.append(
            paint(f"To carry on: tenure {'resume' if report.interrupted else 'workflow rerun'} {report.run}", "dim")
        )
    spent = f" · {view.spend(report.usage)}" * bool(report.usage.model_calls)
    return [*lines, paint(f"workflow {report.name} · run {report.run} · {report.status}{spent}", "dim")]


def drawing(workflow: Workflow) -> str:
    """A task stands below all that it waits for. Those of one stage can run side by side."""
    edges, lines = graph.needs(workflow), list[str]()
    width = max(len(task.id) for task in workflow.tasks), max(len(task.label) for task in workflow.tasks)
    for stage in graph.stages(edges):
        lines += [paint("│", "dim")] * bool(lines)
        for id in stage:
            task = workflow.task(id)
            stem = "●" if len(stage) == 1 else "┌" if id == stage[0] else "└" if id == stage[-1] else "├"
            notes = [f"← {', '.join(edges[id])}"] * bool(edges[id])
            notes += [f"for each of {one_line(as_text(task.for_each), 50)}"] * (task.for_each is not None)
            notes += [f"if {one_line(task.condition, 50)}"] * bool(task.condition)
            name = paint(id.ljust(width[0]), "bold")
            lines.append(f"{stem} {name}  {task.label.ljust(width[1])}  {inert(' · '.join(notes))}".rstrip())
    return "\n".join(lines)
