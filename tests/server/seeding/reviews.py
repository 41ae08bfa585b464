from pathlib import Path

from tenure.agents.position import Position
from tenure.app import launch, preparing
from tenure.app.agents import desks
from tenure.app.live import Surface


async def seed(system, mark):
    system.staff.hire(Position(name="reviewed", charter=mark))
    settings = await preparing.prepare(system, system.workspace, agent="reviewed")
    result = await (await launch.start(system, Surface(), mark, settings)).done
    settings = system.journal.run(result.run).settings
    desks.ready(system, settings)
    Path(settings.place, "left.txt").write_text(mark)
    return {"run": result.run, "agent": "reviewed"}
