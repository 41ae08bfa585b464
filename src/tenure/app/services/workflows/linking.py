"""Checks how a workflow's tasks refer to each other and to its inputs."""

import re
from dataclasses import replace
from itertools import pairwise

from tenure.app.yamlfile import Document, Place, did_you_mean
from tenure.workflows import definition as limits
from tenure.workflows import graph, quoting, templates, values
from tenure.workflows.definition import Input, Task, Workflow


def linked(document: Document, workflow: Workflow) -> Workflow:
    """With the tasks that each one's templates name. Raises InputError, with the line."""
    _check_order(document, workflow)
    before = graph.upstream(graph.needs(workflow))
    tasks = (
        _linked(document, ("tasks", at), task, workflow, before[task.id]) for at, task in enumerate(workflow.tasks)
    )
    return replace(workflow, tasks=tuple(tasks), inputs=_implied(workflow) if workflow.any_inputs else workflow.inputs)


def _implied(workflow: Workflow) -> dict[str, Input]:
    """The inputs that its templates cannot do without. Call it on templates that have been checked."""
    sources = [text for e in workflow.tasks for _, text in templates.texts([e.arguments, e.condition, e.for_each])]
    named = (each[1] for source in sources for each in templates.references(source) if each[0] == "inputs" and each[1:])
    optional = re.findall(r"inputs\.([\w-]+)\s*(?:\|\s*default|is\s+(?:not\s+|un)?defined)", "\n".join(sources))
    return {name: Input("any") for name in named if name not in optional}


def _check_order(document: Document, workflow: Workflow) -> None:
    index_of: dict[str, int] = {}
    for index, task in enumerate(workflow.tasks):
        if index_of.setdefault(task.id, index) != index:
            raise document.error(("tasks", index, "id"), f"two tasks have the id `{task.id}`. Rename one.")
    for index, task in enumerate(workflow.tasks):
        for position, other in enumerate(task.depends_on):
            place = ("tasks", index, "depends_on", position)
            if other not in index_of:
                advice = did_you_mean(other, index_of)
                raise document.error(place, f"`{task.id}` depends on the unknown task `{other[:80]}`. {advice}")
            if workflow.kind == "parallel":
                raise document.error(place, "in a parallel workflow no task waits for another. Use `kind: hybrid`.")
    if loop := graph.cycle(graph.needs(workflow)):
        first = next(id for id, other in pairwise(loop) if other in workflow.task(id).depends_on)
        problem = f"there is a cycle, in which each task waits for the next: {' -> '.join(loop)}."
        raise document.error(("tasks", index_of[first], "depends_on"), problem)


def _linked(document: Document, place: Place, task: Task, workflow: Workflow, before: set[str]) -> Task:
    """Checks what its templates name, and notes the tasks among that."""
    uses: dict[str, None] = {}
    sources = {"with": task.arguments, "if": task.condition, "for_each": task.for_each}
    for at, source in templates.texts(sources):
        try:
            for reference in templates.references(source):
                _check_reference(reference, workflow, before, task.for_each is not None and at[0] != "for_each")
                uses |= dict.fromkeys(reference[1:2] if reference[0] == "tasks" else ())
            if task.is_shell and at == ("with", "command"):
                quoting.check(source)
        except values.TemplateError as error:
            raise document.error((*place, *at), str(error)) from None
    if isinstance(task.for_each, list) and len(task.for_each) > limits.MOST_ITEMS:
        raise document.error((*place, "for_each"), f"a task fans out over {limits.MOST_ITEMS:,} items at most.")
    return replace(task, uses=tuple(uses))


def _check_reference(reference: templates.Reference, workflow: Workflow, before: set[str], has_item: bool) -> None:
    name, key, field, *_ = *reference, "", ""
    ids, problem = [task.id for task in workflow.tasks], ""
    if name == "inputs":
        if key and not workflow.any_inputs and key not in workflow.inputs:
            problem = f"there is no input `{key}`. Declare it under `inputs:`."
    elif name != "tasks":
        if not (name == "item" and has_item):
            problem = f"`{name}` is undefined. A template can name inputs.NAME, tasks.ID.output and, in a task "
            problem += "with `for_each`, item."
    elif key not in ids:
        problem = f"the template names the unknown task `{key}`. {did_you_mean(key, ids)}"
        problem = problem if key else "name one task, as in tasks.ID.output."
    elif key not in before:
        problem = f"the template uses `{key}`, which this task does not wait for. Add it to `depends_on`."
    elif field not in ("output", "status", "error"):
        problem = f"a task has `output`, `status` and `error`. Write tasks.{key}.output."
    if problem:
        raise values.TemplateError(problem)
