from tenure.app.services.errands import book
from tenure.app.services.jobs import jobs_of
from tenure.app.services.notifying import notify
from tests.trials.making import hire, prose, shelve


async def seed(system, mark):
    hire(system, "runner", "supervised")
    shelve(system, prose(mark, "habit"), "runner")
    errand = await book.start(system, "learn", "runner", system.workspace, {"budget": None, "budget_tokens": None})
    jobs_of(system).call_off(f"errand:{errand.id}")
    await notify(system, f"errand:{errand.id}:done", "Learning has finished", mark)
    return {"agent": "runner", "skill": "habit", "errand": errand.id}
