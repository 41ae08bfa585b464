"""Workflows as the commands print them and the API returns them."""

from dataclasses import dataclass

from tenure.app.services.workflows import naming, records
from tenure.app.services.workflows.library import Definition
from tenure.app.system import System
from tenure.workflows import graph
from tenure.workflows.definition import Workflow


@dataclass(frozen=True, kw_only=True)
class ShownWorkflow(Workflow):
    version: int | None
    granted: tuple[str, ...]
    added: float | None  # Unix time
    removed: bool


@dataclass(frozen=True, kw_only=True)
class WrittenWorkflow(ShownWorkflow):
    source: str


@dataclass(frozen=True)
class Drawing:
    name: str
    needs: dict[str, tuple[str, ...]]
    stages: list[list[str]]
    mermaid: str
    dot: str


@dataclass(frozen=True)
class WorkflowRun:
    run: str
    name: str
    status: str
    created: float
    updated: float


def shown(found: Definition) -> ShownWorkflow:
    return ShownWorkflow(
        **vars(found.workflow),
        version=found.version,
        granted=found.granted,
        added=found.at or None,
        removed=found.removed,
    )


def written(found: Definition) -> WrittenWorkflow:
    return WrittenWorkflow(**vars(shown(found)), source=found.source)


def drawing(workflow: Workflow) -> Drawing:
    edges = graph.needs(workflow)
    return Drawing(workflow.name, edges, graph.stages(edges), graph.mermaid(workflow), graph.dot(workflow))


def runs(system: System, name: str | None, limit: int) -> list[WorkflowRun]:
    """The latest to change comes first. Blocks."""
    heads = naming.runs_of(system).heads(name=(name or "").lower(), limit=limit)
    return [WorkflowRun(each.id, each.name, each.status, each.created, each.updated) for each in heads]


def workflow_of(system: System, run: str) -> Workflow:
    """As it was when the run began. Blocks."""
    return records.look(system, run, lambda standing, _: standing.plan.workflow)
