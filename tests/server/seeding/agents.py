from tenure.agents.constitution import Article
from tenure.agents.position import Position
from tenure.app.agents import inbox

BODIES = {"PUT /api/agents/{agent}/position": {"text": "charter: Replaced."}}


async def seed(system, mark):
    system.staff.hire(Position(name="clerk", charter=mark, constitution=(Article(rule=mark),)))
    task = inbox.assign(system, "clerk", mark, system.workspace)
    system.staff.set_state("clerk", "paused")  # so that the task stays
    return {"agent": "clerk", "task": task.id}
