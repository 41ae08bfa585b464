from tenure.app.services.workflows import library, starting

SOURCE = "name: {}\ndescription: {}\ntasks:\n  - id: tell\n    notify: {}\n"
ANOTHER = {"source": SOURCE.format("another", "plain", "plain")}
BODIES = {
    "POST /api/workflows": ANOTHER,
    "POST /api/workflows/check": ANOTHER,
    "POST /api/workflow-runs": {"workflow": "{workflow}"},
}


async def seed(system, mark):
    """A stored workflow, and a run of it that waits for a worker."""
    stored = library.add(system, starting.from_text(system, SOURCE.format("seeded", mark, mark), system.workspace))
    return {"workflow": "seeded", "workflow_run": await starting.start(system, stored, workspace=system.workspace)}
