"""Which task waits for which."""

import graphlib
from collections.abc import Mapping

from tenure.workflows.definition import Workflow

Needs = Mapping[str, tuple[str, ...]]


def needs(workflow: Workflow) -> dict[str, tuple[str, ...]]:
    """The tasks that each one waits for directly."""
    ids = [task.id for task in workflow.tasks]
    return {
        task.id: tuple(dict.fromkeys([*task.depends_on, *ids[index - 1 : index] * (workflow.kind == "sequential")]))
        for index, task in enumerate(workflow.tasks)
    }


def cycle(edges: Needs) -> list[str]:
    """Tasks of which each waits for the next, with the first again at the end. Empty if there are none."""
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def stages(edges: Needs) -> list[list[str]]:
    """Each task stands in the stage after the last one that it waits for. Within one, the file's order holds."""
    sorter, found, place = graphlib.TopologicalSorter(edges), [], {id: index for index, id in enumerate(edges)}
    sorter.prepare()
    while ready := sorter.get_ready():
        found.append(sorted(ready, key=place.__getitem__))
        sorter.done(*ready)
    return found


def upstream(edges: Needs) -> dict[str, set[str]]:
    """The tasks that each one waits for, directly or not."""
    found: dict[str, set[str]] = {}
    for stage in stages(edges):
        found |= {id: set(edges[id]).union(*(found[each] for each in edges[id])) for id in stage}
    return found


def mermaid(workflow: Workflow) -> str:
    node = {task.id: f"t{index}" for index, task in enumerate(workflow.tasks, 1)}  # `end` is one of its keywords
    lines = [f'{node[task.id]}["{task.id}<br>{task.label}"]' for task in workflow.tasks]
    lines += [f"{node[each]} --> {node[id]}" for id, before in needs(workflow).items() for each in before]
    return "\n  ".join(["flowchart TD", *lines])


def dot(workflow: Workflow) -> str:
    lines = [f'"{task.id}" [shape=box, label="{task.id}\\n{task.label}"];' for task in workflow.tasks]
    lines += [f'"{each}" -> "{id}";' for id, before in needs(workflow).items() for each in before]
    return "\n  ".join([f'digraph "{workflow.name}" {{', *lines]) + "\n}"
